//! The messages of the internal topic.

use serde::{Deserialize, Serialize};

use crate::Event;
use crate::format::Format;

/// A partition of an input topic, for as long as its offsets only rise.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Source {
    pub topic: String,
    pub partition: i32,
    pub generation: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RoutedEvent {
    /// The offset of the message that carried the event.
    pub offset: i64,
    /// The event's place within that message.
    pub index: u16,
    pub event: Event,
}

/// Events of one source by rising offset. One message's events for a shard share a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RoutedRun {
    pub source: Source,
    pub events: Vec<RoutedEvent>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RoutedBatch {
    pub runs: Vec<RoutedRun>,
}

impl Format for RoutedBatch {
    const NAME: &str = "batch of events";
    const TAG: [u8; 4] = *b"NXev";
    const VERSION: u16 = 1;
}
