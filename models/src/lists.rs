//! Every kind of list that is served. Each passes through the one final filter.

use std::cmp::Reverse;

use nextact_schemas::{Action, History, ItemId, Recommendation, Role, Step, Timestamp};
use schemars::JsonSchema;
use serde::Serialize;

use crate::query::{Coding, Query};
use crate::shortlist::Shortlist;
use crate::{Model, Request, new_items};

fn with_query<T>(model: Option<&Model>, request: &Request, work: impl FnOnce(&Query) -> T) -> T {
    match model {
        Some(model) => work(&Query::new(&model.coding, request)),
        None => work(&Query::new(&Coding::default(), request)),
    }
}

/// One user's list, best first. Without a model it mixes their recent items with trending ones.
pub fn recommend(model: Option<&Model>, request: &Request) -> Vec<Recommendation> {
    with_query(model, request, |query| {
        let mut list = Shortlist::new(query);
        match model {
            Some(model) => model.fitted.rank(query, &mut list),
            None => {
                list.extend_recent(request.rules.length.div_ceil(2));
                list.fill_from_trends();
                list.extend_recent(usize::MAX);
                list.sort();
            }
        }
        list.fill();
        new_items::place(query, &mut list);
        list.finish()
    })
}

/// Items like `item`, never itself. The request's history is not read.
pub fn similar(model: Option<&Model>, item: &ItemId, request: &Request) -> Vec<Recommendation> {
    // What a model knows of an item is what it offers someone who took that item and no other.
    let target = model.and_then(|model| model.roles().targets.first());
    let taken =
        target.map(|action| Step { item: item.clone(), action: action.clone(), time: request.now });
    let excluded = &|other: &ItemId| other == item || (request.excluded)(other);
    let request = Request { history: History::latest(taken.as_slice()), excluded, ..*request };
    with_query(model, &request, |query| {
        let mut list = Shortlist::new(query);
        if let Some(model) = model {
            model.fitted.rank_similar(query, &mut list);
        }
        list.fill();
        list.finish()
    })
}

/// What is trending, with its scores: the list for someone of whom nothing is known.
pub fn trending(request: &Request) -> Vec<Recommendation> {
    with_query(None, request, |query| {
        let mut list = Shortlist::new(query);
        list.extend_trending();
        list.fill();
        list.finish()
    })
}

/// An item on which the user has acted without deciding.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct OpenSession {
    pub item: ItemId,
    pub last_action: Action,
    /// When the last action was taken.
    pub time: Timestamp,
    /// The probability of a target action within the model's horizon, if the model gives one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub intent: Option<f32>,
}

/// All the user's open sessions on items that may be served, newest first.
pub fn open_sessions(model: Option<&Model>, request: &Request) -> Vec<OpenSession> {
    with_query(model, request, |query| {
        let step = |position: u32| &request.history.steps[position as usize];
        let mut open: Vec<_> = query.sessions.iter().map(|session| session.last()).collect();
        open.sort_unstable_by_key(|last| Reverse(last.position));
        open.retain(|last| {
            let Step { item, action, .. } = step(last.position);
            request.rules.roles.of(action) == Role::Other
                && query.allows(item)
                && !(request.excluded)(item)
        });
        let items: Vec<u32> = open.iter().map(|last| last.item).collect();
        let intents = model.and_then(|model| model.fitted.intents(query, &items));
        let session = |(place, position): (usize, u32)| {
            let Step { item, action, time } = step(position).clone();
            let intent = intents.as_ref().map(|intents| intents[place]);
            OpenSession { item, last_action: action, time, intent }
        };
        open.iter().map(|last| last.position).enumerate().map(session).collect()
    })
}
