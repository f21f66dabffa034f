//! What every list obeys, whichever model makes it.

use std::collections::BTreeMap;
use std::time::Duration;

use nextact_schemas::{Action, Role, Roles, Timestamp};

#[derive(Clone, Debug)]
pub struct Rules {
    /// An item on which the user took a target or a negative action is barred.
    pub roles: Roles,
    pub length: usize,
    /// Whether trending items, and then those of a complete catalogue, fill a short list.
    pub fill: bool,
    /// How long an action bars its item. Absent is for ever, and zero is not at all.
    pub bar_for: BTreeMap<Action, Duration>,
    /// The most items of one category in a list.
    pub per_category: Option<usize>,
    /// The share of slots for catalogue items with no events yet, in the user's categories.
    pub new_item_share: f64,
}

impl Rules {
    /// The greatest `length` that a setting or a request may ask for.
    pub const LONGEST: usize = 200;

    pub fn new(roles: Roles) -> Self {
        let bar_for = BTreeMap::new();
        Self { roles, length: 10, fill: true, bar_for, per_category: None, new_item_share: 0.1 }
    }

    /// Whether `action`, taken at `done`, still bars its item.
    pub fn bars(&self, action: &Action, done: Timestamp, now: Timestamp) -> bool {
        done > self.barring_after(action, now)
    }

    /// `action` bars its item if it was taken after this.
    pub(crate) fn barring_after(&self, action: &Action, now: Timestamp) -> Timestamp {
        match (self.roles.of(action), self.bar_for.get(action)) {
            (Role::Other, _) | (_, Some(&Duration::ZERO)) => Timestamp::MAX,
            (_, Some(span)) => now - *span,
            (_, None) => Timestamp::MIN,
        }
    }
}
