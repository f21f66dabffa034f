use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::Action;

/// Which actions lists should lead to, and which ones reject an item.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Roles {
    pub targets: Vec<Action>,
    pub negatives: Vec<Action>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    Target,
    Negative,
    Other,
}

impl Roles {
    #[inline]
    pub fn of(&self, action: &Action) -> Role {
        if self.targets.contains(action) {
            Role::Target
        } else if self.negatives.contains(action) {
            Role::Negative
        } else {
            Role::Other
        }
    }

    /// The actions that take an item out of their user's list.
    pub fn barring(&self) -> impl Iterator<Item = &Action> {
        self.targets.iter().chain(&self.negatives)
    }
}

/// How often each action occurs.
#[derive(Clone, Debug, Default)]
pub struct ActionCounts(HashMap<Action, u64>);

#[derive(Debug, thiserror::Error)]
#[error("the target action {target} never occurs; set --target to one of those that do: {seen}")]
pub struct UnseenTarget {
    target: String,
    seen: String,
}

impl FromIterator<(Action, u64)> for ActionCounts {
    fn from_iter<I: IntoIterator<Item = (Action, u64)>>(counts: I) -> Self {
        Self(counts.into_iter().collect())
    }
}

impl ActionCounts {
    pub fn add(&mut self, action: &Action) {
        match self.0.get_mut(action) {
            Some(count) => *count += 1,
            None => drop(self.0.insert(action.clone(), 1)),
        }
    }

    pub fn distinct(&self) -> usize {
        self.0.len()
    }

    pub fn total(&self) -> u64 {
        self.0.values().sum()
    }

    pub fn commonest_first(&self) -> Vec<(&Action, u64)> {
        let mut counts: Vec<_> = self.0.iter().map(|(action, count)| (action, *count)).collect();
        counts.sort_by_key(|(action, count)| (std::cmp::Reverse(*count), *action));
        counts
    }

    /// Fails if none of `targets` occurs.
    pub fn require_any(&self, targets: &[Action]) -> Result<(), UnseenTarget> {
        if targets.iter().any(|target| self.0.contains_key(target)) {
            return Ok(());
        }
        let targets: Vec<_> =
            targets.iter().map(|target| format!("{:?}", target.as_str())).collect();
        let seen = self.commonest_first().into_iter().take(20);
        let seen: Vec<_> =
            seen.map(|(action, count)| format!("{:?} ({count})", action.as_str())).collect();
        Err(UnseenTarget { target: targets.join(" or "), seen: seen.join(", ") })
    }

    pub fn require_each(&self, targets: &[Action]) -> Result<(), UnseenTarget> {
        targets.chunks(1).try_for_each(|target| self.require_any(target))
    }
}
