use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Action, EventId, ItemId, Timestamp, UserId};

/// One action of one user on one item.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct Event {
    pub user: UserId,
    pub item: ItemId,
    pub action: Action,
    pub time: Timestamp,
    /// Events with equal user, item, action and id count once, at the earliest of their times.
    pub id: Option<EventId>,
}
