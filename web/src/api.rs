//! The read API. Any worker answers for any user: itself, through the user's worker or, for a
//! list that nobody can make, as for an unknown user.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use axum::body::Bytes;
use axum::extract::rejection::{BytesRejection, PathRejection};
use axum::extract::{DefaultBodyLimit, Path, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use nextact_models::{Objective, Rules};
use nextact_schemas::{ItemId, UserId};
use nextact_scorer::{Home, ListOptions, Live, View, Visitor};
use nextact_store::Sessions;
use prometheus::{IntCounter, register_int_counter};
use serde::Serialize;

use crate::answers::{EventsAnswer, ItemsAnswer, ListAnswer, SessionsAnswer, named_in, titles};
use crate::failure::{Failure, off_the_loop};
use crate::forward::{self, Forwarder, MOST_REQUEST_BYTES};
use crate::parameters::Parameters;

const SHOWN_EVENTS: usize = 200;

static FALLBACKS: LazyLock<IntCounter> = LazyLock::new(|| {
    let help = "Requests for a user's list that got trending items, because no worker could answer";
    register_int_counter!("nextact_fallback_lists_total", help).expect("the name is unique")
});

#[derive(Clone)]
struct Api {
    live: Arc<Live>,
    forwarder: Forwarder,
}

pub fn routes(live: Arc<Live>) -> Router {
    static OPENAPI: LazyLock<serde_json::Value> = LazyLock::new(crate::openapi::openapi);
    LazyLock::force(&FALLBACKS);
    Router::new()
        .route("/v1/lists/{placement}", get(list).post(rerank))
        .route("/v1/users/{user}/list", get(user_list))
        .route("/v1/users/{user}/sessions", get(sessions))
        .route("/v1/users/{user}/events", get(events))
        .route("/v1/items/{item}/similar", get(similar))
        .route("/v1/basket", get(basket))
        .route("/v1/trending", get(trending))
        .route("/console/why/{placement}", get(why_missing))
        .route("/openapi.json", get(async || Json(&*OPENAPI)))
        .layer(DefaultBodyLimit::max(MOST_REQUEST_BYTES))
        .with_state(Api { live, forwarder: Forwarder::new() })
}

type Id = Result<Path<String>, PathRejection>;
type Answer = Result<Response, Failure>;

fn text_of(id: Id) -> Result<String, Failure> {
    Ok(id.map_err(Failure::bad_request)?.0)
}

async fn list(State(api): State<Api>, placement: Id, request: Parts) -> Answer {
    let parameters =
        Parameters::parse(text_of(placement)?, request.uri.query(), &["user", "item"])?;
    api.list(parameters, &request, Bytes::new()).await
}

async fn rerank(
    State(api): State<Api>,
    placement: Id,
    request: Parts,
    body: Result<Bytes, BytesRejection>,
) -> Answer {
    let body = body.map_err(|refusal| Failure(refusal.status(), refusal.body_text()))?;
    let parameters =
        Parameters::parse(text_of(placement)?, request.uri.query(), &["user", "item"])?;
    api.list(parameters.with_body(&body)?, &request, body).await
}

async fn user_list(State(api): State<Api>, user: Id, request: Parts) -> Answer {
    let mut parameters =
        Parameters::parse(Objective::ForYou.name().into(), request.uri.query(), &[])?;
    parameters.user = Some(text_of(user)?.as_str().into());
    api.list(parameters, &request, Bytes::new()).await
}

async fn similar(State(api): State<Api>, item: Id, request: Parts) -> Answer {
    let mut parameters =
        Parameters::parse(Objective::Similar.name().into(), request.uri.query(), &[])?;
    let item = ItemId::from(text_of(item)?.as_str());
    parameters.items.push(item.clone());
    api.item_list(Some(item), parameters).await
}

async fn basket(State(api): State<Api>, request: Parts) -> Answer {
    api.item_list(
        None,
        Parameters::parse(Objective::ForYou.name().into(), request.uri.query(), &["item"])?,
    )
    .await
}

async fn trending(State(api): State<Api>, request: Parts) -> Answer {
    api.item_list(
        None,
        Parameters::parse(Objective::Trending.name().into(), request.uri.query(), &[])?,
    )
    .await
}

async fn sessions(State(api): State<Api>, user: Id, request: Parts) -> Answer {
    Parameters::refuse_any(request.uri.query())?;
    let user = UserId::from(text_of(user)?.as_str());
    api.for_user(&user.clone(), &request, Bytes::new(), |view, sessions| {
        let visitor = Visitor { history: view.history(&user, sessions, [])?, ..Visitor::default() };
        let sessions = view.open_sessions(&visitor, true);
        let titles = titles(view.catalogue(), sessions.iter().map(|session| &session.item));
        Ok(SessionsAnswer { user, as_of: view.now, sessions, titles })
    })
    .await
}

async fn events(State(api): State<Api>, user: Id, request: Parts) -> Answer {
    Parameters::refuse_any(request.uri.query())?;
    let user = UserId::from(text_of(user)?.as_str());
    api.for_user(&user.clone(), &request, Bytes::new(), |_, sessions| {
        let events = sessions.latest_steps(&user)?.into_iter().rev().take(SHOWN_EVENTS).collect();
        Ok(EventsAnswer { user, events })
    })
    .await
}

async fn why_missing(State(api): State<Api>, placement: Id, request: Parts) -> Answer {
    let names = ["user", "item", "missing"];
    let parameters = Parameters::parse(text_of(placement)?, request.uri.query(), &names)?;
    let item =
        parameters.missing.clone().ok_or_else(|| Failure::bad_request("give missing=ITEM"))?;
    let user = parameters.user.clone();
    let answer = move |view: &View, sessions: Option<&Sessions>| {
        with_request(
            view,
            &parameters,
            sessions,
            |rules, visitor, options| serde_json::json!({"why": view.why_missing(rules, &visitor, options, &item)}),
        )
    };
    match user {
        Some(user) => {
            api.for_user(&user, &request, Bytes::new(), move |view, it| answer(view, Some(it)))
                .await
        }
        None => api.with_view(move |view| answer(view, None)).await,
    }
}

/// Every list route ends here.
fn make_list(
    view: &View,
    parameters: &Parameters,
    sessions: Option<&Sessions>,
) -> Result<ListAnswer, Failure> {
    let Parameters { placement, user, filters, .. } = parameters;
    let ((model, items), visitor) =
        with_request(view, parameters, sessions, |rules, visitor, options| {
            (view.list(rules, &visitor, options), visitor)
        })?;
    filters.iter().try_for_each(|it| it.check_cost()).map_err(Failure::bad_request)?;
    if items.is_empty() {
        view.placements.check(placement, view.catalogue()).map_err(Failure::bad_request)?;
    }
    Ok(ListAnswer {
        placement: placement.clone(),
        user: user.clone(),
        known: visitor.is_known(),
        fallback: user.is_some() && sessions.is_none(),
        as_of: view.now,
        model: model.to_owned(),
        variant: visitor.variant,
        titles: titles(view.catalogue(), named_in(&items)),
        items,
    })
}

/// Checks the parameters against the rules and the catalogue, and reads the user's history.
fn with_request<T>(
    view: &View,
    parameters: &Parameters,
    sessions: Option<&Sessions>,
    answer: impl FnOnce(&Rules, Visitor, ListOptions) -> T,
) -> Result<T, Failure> {
    let Parameters { placement, user, items, length, offset, filters, candidates, .. } = parameters;
    let variant = user.as_ref().map(|user| view.arm_of(user)).unwrap_or_default();
    let rules = view
        .placements
        .of_arm(&variant)
        .get(placement)
        .map_err(|it| Failure(StatusCode::NOT_FOUND, it.to_string()))?;
    if rules.objective.needs_item() && items.is_empty() {
        return Err(Failure::bad_request(format!(
            "the placement {placement} needs an item; add item=ID to the request"
        )));
    }
    let catalogue = view.catalogue();
    filters.iter().try_for_each(|it| catalogue.check(it)).map_err(Failure::bad_request)?;
    let history =
        |(user, sessions)| view.history(user, sessions, rules.expressions().chain(filters));
    let history = user.as_ref().zip(sessions).map(history).transpose()?.unwrap_or_default();
    let mut visitor = Visitor { variant, history };
    visitor.history.context.extend(parameters.context.clone());
    let products = BTreeSet::from_iter(parameters.excluded.iter().map(|it| catalogue.product(it)));
    let excluded =
        &|item: &ItemId| !products.is_empty() && products.contains(catalogue.product(item));
    let options = ListOptions {
        length: *length,
        offset: *offset,
        filters,
        items,
        excluded,
        candidates: candidates.as_deref(),
    };
    Ok(answer(rules, visitor, options))
}

impl Api {
    async fn list(&self, parameters: Parameters, request: &Parts, body: Bytes) -> Answer {
        let parameters = Arc::new(parameters);
        if let Some(user) = &parameters.user {
            let asked = parameters.clone();
            let personal =
                move |view: &View, sessions: &Sessions| make_list(view, &asked, Some(sessions));
            match self.for_user(user, request, body, personal).await {
                Err(Failure(status, cause))
                    if status.is_server_error() && !forward::is_forwarded(&request.headers) =>
                {
                    tracing::debug!("answering as for an unknown user: {cause}");
                }
                answer => return answer,
            }
        }
        self.with_view(move |view| {
            make_list(view, &parameters, None)
                .inspect(|list| FALLBACKS.inc_by(list.fallback.into()))
        })
        .await
    }

    async fn item_list(&self, item: Option<ItemId>, parameters: Parameters) -> Answer {
        self.with_view(move |view| Ok(ItemsAnswer::new(item, make_list(view, &parameters, None)?)))
            .await
    }

    async fn with_view<T: Serialize>(
        &self,
        answer: impl FnOnce(&View) -> Result<T, Failure> + Send + 'static,
    ) -> Answer {
        let live = self.live.clone();
        off_the_loop(move || {
            let view = live.view().ok_or_else(Failure::starting)?;
            Ok(Json(answer(&view)?).into_response())
        })
        .await
    }

    async fn for_user<T: Serialize>(
        &self,
        user: &UserId,
        request: &Parts,
        body: Bytes,
        answer: impl FnOnce(&View, &Sessions) -> Result<T, Failure> + Send + 'static,
    ) -> Answer {
        let forwarded = match self.live.home_of(user) {
            Home::Here(sessions) => {
                return self.with_view(move |view| answer(view, &sessions)).await;
            }
            Home::At(owner) if !forward::is_forwarded(&request.headers) => {
                self.forwarder.ask(&self.live.peers, &owner, request, body).await
            }
            _ => None,
        };
        forwarded.ok_or_else(|| {
            Failure::unavailable("no worker can answer for this user right now; try again")
        })
    }
}
