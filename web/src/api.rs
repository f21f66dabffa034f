//! The read API. Any worker answers for any user.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use axum::extract::rejection::PathRejection;
use axum::extract::{Path, RawQuery, State};
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use nextact_models::OpenSession;
use nextact_schemas::{ItemId, ItemList, Reason, Recommendation, Step, Timestamp, UserId, Variant};
use nextact_scorer::{Home, Live, Narrowing, UserList, View};
use nextact_store::Sessions;
use schemars::JsonSchema;
use serde::Serialize;

use crate::failure::Failure;
use crate::forward::{self, Forwarder};
use crate::parameters::{FILTERS, Parameters};

const SHOWN_EVENTS: usize = 200;

#[derive(Clone)]
struct Api {
    live: Arc<Live>,
    forwarder: Forwarder,
}

/// The catalogue's titles for the items that an answer names.
type Titles = BTreeMap<ItemId, String>;

#[derive(Serialize, JsonSchema)]
pub struct ListAnswer {
    user: UserId,
    /// Whether the user has any events. An unknown user gets trending items.
    known: bool,
    as_of: Timestamp,
    model: String,
    variant: Variant,
    items: Vec<Recommendation>,
    titles: Titles,
}

#[derive(Serialize, JsonSchema)]
pub struct SessionsAnswer {
    user: UserId,
    as_of: Timestamp,
    /// Newest first.
    sessions: Vec<OpenSession>,
    titles: Titles,
}

#[derive(Serialize, JsonSchema)]
pub struct EventsAnswer {
    user: UserId,
    /// Newest first.
    events: Vec<Step>,
}

#[derive(Serialize, JsonSchema)]
pub struct ItemsAnswer {
    #[serde(flatten)]
    list: ItemList,
    titles: Titles,
}

pub fn routes(live: Arc<Live>) -> Router {
    static OPENAPI: LazyLock<serde_json::Value> = LazyLock::new(crate::openapi);
    Router::new()
        .route("/v1/users/{user}/list", get(list))
        .route("/v1/users/{user}/sessions", get(sessions))
        .route("/v1/users/{user}/events", get(events))
        .route("/v1/items/{item}/similar", get(similar))
        .route("/v1/basket", get(basket))
        .route("/v1/trending", get(trending))
        .route("/openapi.json", get(async || Json(&*OPENAPI)))
        .with_state(Api { live, forwarder: Forwarder::new() })
}

type Id = Result<Path<String>, PathRejection>;

async fn list(State(api): State<Api>, user: Id, request: Parts) -> Result<Response, Failure> {
    let parameters = Parameters::parse(request.uri.query(), &FILTERS)?;
    api.for_user(user, &request, |view, sessions, user| {
        let excluded = &|item: &ItemId| parameters.excludes(item, view.catalogue());
        let UserList { model, variant, is_known, items } =
            view.user_list(sessions, &user, Narrowing { length: parameters.length, excluded })?;
        let titles = titles(view, named_in(&items));
        Ok(ListAnswer {
            user,
            known: is_known,
            as_of: view.now,
            model: model.to_owned(),
            variant,
            items,
            titles,
        })
    })
    .await
}

async fn sessions(State(api): State<Api>, user: Id, request: Parts) -> Result<Response, Failure> {
    Parameters::parse(request.uri.query(), &[])?;
    api.for_user(user, &request, |view, sessions, user| {
        let sessions = view.open_sessions(sessions, &user)?;
        let titles = titles(view, sessions.iter().map(|session| &session.item));
        Ok(SessionsAnswer { user, as_of: view.now, sessions, titles })
    })
    .await
}

async fn events(State(api): State<Api>, user: Id, request: Parts) -> Result<Response, Failure> {
    Parameters::parse(request.uri.query(), &[])?;
    api.for_user(user, &request, |_, sessions, user| {
        let events = sessions.latest_steps(&user)?.into_iter().rev().take(SHOWN_EVENTS).collect();
        Ok(EventsAnswer { user, events })
    })
    .await
}

async fn similar(
    State(api): State<Api>,
    item: Id,
    RawQuery(query): RawQuery,
) -> Result<Json<ItemsAnswer>, Failure> {
    let item = ItemId::from(item.map_err(Failure::bad_request)?.as_str());
    let parameters = Parameters::parse(query.as_deref(), &FILTERS)?;
    let mut answer =
        api.for_anyone(&parameters, |view, narrowing| view.similar(&item, narrowing))?;
    answer.list.item = Some(item);
    Ok(answer)
}

async fn basket(
    State(api): State<Api>,
    RawQuery(query): RawQuery,
) -> Result<Json<ItemsAnswer>, Failure> {
    let parameters = Parameters::parse(query.as_deref(), &[&FILTERS[..], &["item"]].concat())?;
    api.for_anyone(&parameters, |view, narrowing| view.for_basket(&parameters.basket, narrowing))
}

async fn trending(
    State(api): State<Api>,
    RawQuery(query): RawQuery,
) -> Result<Json<ItemsAnswer>, Failure> {
    let mut answer = api
        .for_anyone(&Parameters::parse(query.as_deref(), &FILTERS)?, |view, narrowing| {
            view.trending(narrowing)
        })?;
    answer.list.model = "trending".into();
    Ok(answer)
}

impl Api {
    fn view(&self) -> Result<View<'_>, Failure> {
        self.live.view().ok_or_else(|| {
            Failure::unavailable(
                "the worker is still reading the model, trends and catalogue; try again",
            )
        })
    }

    async fn for_user<T: Serialize>(
        &self,
        user: Id,
        request: &Parts,
        answer: impl FnOnce(&View, &Sessions, UserId) -> Result<T, nextact_store::StoreError>,
    ) -> Result<Response, Failure> {
        let user = UserId::from(user.map_err(Failure::bad_request)?.as_str());
        match self.live.home_of(&user) {
            Home::Here(sessions) => {
                Ok(Json(answer(&self.view()?, &sessions, user).map_err(Failure::internal)?)
                    .into_response())
            }
            Home::At(owner) => self.forwarder.ask(&owner, request).await,
            Home::Unknown => Err(forward::moving()),
        }
    }

    fn for_anyone(
        &self,
        parameters: &Parameters,
        items: impl FnOnce(&View, Narrowing) -> Vec<Recommendation>,
    ) -> Result<Json<ItemsAnswer>, Failure> {
        let view = self.view()?;
        let excluded = &|item: &ItemId| parameters.excludes(item, view.catalogue());
        let items = items(&view, Narrowing { length: parameters.length, excluded });
        let titles = titles(&view, named_in(&items));
        Ok(Json(ItemsAnswer {
            list: ItemList {
                item: None,
                as_of: view.now,
                model: view.model_label().to_owned(),
                items,
            },
            titles,
        }))
    }
}

fn named_in(items: &[Recommendation]) -> impl Iterator<Item = &ItemId> {
    let sources = items.iter().filter_map(|entry| {
        if let Reason::SimilarTo { item } = &entry.reason { Some(item) } else { None }
    });
    items.iter().map(|entry| &entry.item).chain(sources)
}

fn titles<'a>(view: &View, items: impl Iterator<Item = &'a ItemId>) -> Titles {
    items
        .filter_map(|item| Some((item.clone(), view.catalogue().get(item)?.title.clone()?)))
        .collect()
}
