use serde::{Deserialize, Serialize};

/// How far a partition has been read. A later position compares greater.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    /// Raised when the operator accepts that the topic was recreated and its offsets began again.
    pub generation: u32,
    /// The offset to read next.
    pub next: i64,
    /// A hash of the message before `next`. Reading it again shows whether the topic is the same.
    pub digest: Option<u64>,
}
