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
