//! Producing events to an input topic.

use std::ops::Range;

use nextact_bus::{Bus, BusError, Publisher, Record, Topics};
use nextact_schemas::{Action, Event, EventId, ItemId, Stop, Timestamp, UserId};
use serde::Serialize;

const ROUND_BYTES: usize = 1 << 20;

/// Appends an event as a message of an input topic.
pub fn message_of(event: &Event, bytes: &mut Vec<u8>) {
    #[derive(Serialize)]
    struct Message<'a> {
        user: &'a UserId,
        item: &'a ItemId,
        action: &'a Action,
        time: Timestamp,
        #[serde(skip_serializing_if = "Option::is_none")]
        id: &'a Option<EventId>,
    }
    let Event { user, item, action, time, id } = event;
    serde_json::to_writer(bytes, &Message { user, item, action, time: *time, id })
        .expect("a Vec takes any write");
}

/// Events are keyed by user, so that a user's equal times keep the order of the file.
pub struct Sender {
    publisher: Publisher,
    topic: String,
    bytes: Vec<u8>,
    waiting: Vec<(UserId, Range<usize>)>,
    sent: u64,
}

impl Sender {
    pub fn new(bus: &Bus, topics: &Topics, stop: &Stop) -> Result<Self, BusError> {
        let topic = topics.inputs[0].clone();
        let publisher = Publisher::new(bus, stop)?.paced(&topic, &topics.router_group)?;
        Ok(Self { publisher, topic, bytes: Vec::new(), waiting: Vec::new(), sent: 0 })
    }

    pub fn send(&mut self, event: Event) -> Result<(), BusError> {
        let start = self.bytes.len();
        message_of(&event, &mut self.bytes);
        self.waiting.push((event.user, start..self.bytes.len()));
        if self.bytes.len() >= ROUND_BYTES { self.flush() } else { Ok(()) }
    }

    pub fn flush(&mut self) -> Result<(), BusError> {
        let records = self.waiting.iter().map(|(user, payload)| Record {
            topic: &self.topic,
            key: Some(user.as_bytes()),
            payload: Some(&self.bytes[payload.clone()]),
            ..Record::default()
        });
        self.publisher.deliver_once(&records.collect::<Vec<_>>())?;
        self.sent += self.waiting.len() as u64;
        self.waiting.clear();
        self.bytes.clear();
        Ok(())
    }

    /// How many events Kafka has acknowledged.
    pub fn sent(&self) -> u64 {
        self.sent
    }
}
