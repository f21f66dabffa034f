//! Makes one user's list, and decides whether it is worth publishing.

use std::cell::Cell;
use std::hash::{Hash, Hasher};

use nextact_models::{Request, Rules, recommend};
use nextact_schemas::{History, ItemId, List, Recommendation, Timestamp, UserId};
use nextact_store::{Fingerprint, Sessions, StoreError};
use xxhash_rust::xxh3::Xxh3Default;

use crate::live::{LiveModel, Outlook};

#[derive(Clone, Copy, PartialEq)]
pub enum Occasion {
    /// The user acted, or the user's last message is not ours.
    Marked,
    /// Scores drift all the time, so a sweep publishes only other items, order or reasons.
    Sweep,
}

pub enum Refreshed {
    Unchanged,
    List(Vec<u8>, Fingerprint),
    Tombstone,
}

pub struct Refresher<'a> {
    pub model: &'a LiveModel,
    pub outlook: &'a Outlook,
    pub rules: &'a Rules,
    pub now: Timestamp,
}

impl Refresher<'_> {
    pub fn refresh(
        &self,
        sessions: &Sessions,
        user: &UserId,
        version: u64,
        occasion: Occasion,
    ) -> Result<Refreshed, StoreError> {
        let Some(items) = self.items(sessions, user)? else { return Ok(Refreshed::Tombstone) };
        let fingerprint = fingerprint(self.model.name(), &items);
        let is_same = |published: Fingerprint| match occasion {
            Occasion::Marked => published == fingerprint,
            Occasion::Sweep => published.items == fingerprint.items,
        };
        if sessions.published(user)?.is_some_and(is_same) {
            return Ok(Refreshed::Unchanged);
        }
        let list = List {
            user: user.clone(),
            version,
            as_of: self.now,
            model: self.model.label.clone(),
            items,
        };
        Ok(Refreshed::List(serde_json::to_vec(&list).expect("a list is plain data"), fingerprint))
    }

    /// `None` for a user without events.
    fn items(
        &self,
        sessions: &Sessions,
        user: &UserId,
    ) -> Result<Option<Vec<Recommendation>>, StoreError> {
        let steps = sessions.latest_steps(user)?;
        if steps.is_empty() {
            return Ok(None);
        }
        let history = History::latest(&steps);
        let failure = Cell::new(None);
        let was_barred_earlier = |item: &ItemId| {
            history.truncated
                && self.rules.roles.barring().any(|action| {
                    let done = sessions.last_done(user, action, item);
                    done.map_err(|error| failure.set(Some(error))).is_ok_and(|done| done.is_some())
                })
        };
        let request = Request {
            history,
            trends: &self.outlook.trends,
            rules: self.rules,
            excluded: &was_barred_earlier,
            now: self.now,
        };
        let items = recommend(self.model.trained.as_ref().map(|(_, model)| model), &request);
        failure.into_inner().map_or(Ok(Some(items)), Err)
    }
}

fn fingerprint(model: &str, items: &[Recommendation]) -> Fingerprint {
    let mut hasher = Xxh3Default::new();
    model.hash(&mut hasher);
    items.iter().for_each(|entry| (&entry.item, &entry.reason).hash(&mut hasher));
    let of_items = hasher.finish();
    items.iter().for_each(|entry| entry.score.to_bits().hash(&mut hasher));
    Fingerprint { items: of_items, scores: hasher.finish() }
}
