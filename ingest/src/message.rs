//! An event as nextact itself writes it to an input topic.

use std::io::Write;

use nextact_schemas::{Action, Event, EventId, ItemId, Timestamp, UserId};
use serde::Serialize;

const REPEAT_PREFIX: &str = "{\"nextact_repeat\":";

/// Appends an event as a message of an input topic.
pub fn message_of(event: &Event, bytes: &mut Vec<u8>) {
    write_message(event, None, bytes);
}

pub(crate) fn write_message(event: &Event, nextact_repeat: Option<u32>, bytes: impl Write) {
    #[derive(Serialize)]
    struct Message<'a> {
        #[serde(skip_serializing_if = "Option::is_none")]
        nextact_repeat: Option<u32>,
        user: &'a UserId,
        item: &'a ItemId,
        action: &'a Action,
        time: Timestamp,
        #[serde(skip_serializing_if = "Option::is_none")]
        id: &'a Option<EventId>,
    }
    let Event { user, item, action, time, id } = event;
    serde_json::to_writer(bytes, &Message { nextact_repeat, user, item, action, time: *time, id })
        .expect("a Vec takes any write");
}

pub(crate) fn repeat_in(message: &[u8]) -> Option<u32> {
    let digits =
        message.strip_prefix(REPEAT_PREFIX.as_bytes())?.split(|byte| *byte == b',').next()?;
    str::from_utf8(digits).ok()?.parse().ok()
}
