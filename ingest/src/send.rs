//! Producing a log's events to the pipeline's own input topic.
//!
//! Sending a log twice doubles nothing. An event without an id is sent with its *repeat*: how many
//! equal events came before it in the log. A shard stores each repeat of an event once.

use std::ops::Range;

use foldhash::HashMap;
use nextact_bus::{Bus, BusError, Publisher, Record, Topics};
use nextact_schemas::{Event, Stop, UserId};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::message::write_message;

const ROUND_BYTES: usize = 1 << 20;

/// A first pass over a log, which finds the events that occur more than once: 8 bytes an event.
#[derive(Default)]
pub struct Repeats(Vec<u64>);

impl Repeats {
    pub fn observe(&mut self, event: &Event) {
        self.0.push(digest(event));
    }
}

/// Two events that merely collide get other numbers than they need, which does no harm.
fn digest(event: &Event) -> u64 {
    let texts = [event.user.as_bytes(), event.item.as_bytes(), event.action.as_bytes()];
    texts.into_iter().fold(event.time.micros() as u64, |seed, text| xxh3_64_with_seed(text, seed))
}

/// Events are keyed by user, so that a user's equal times keep the order of the log.
pub struct Sender {
    publisher: Publisher,
    topic: String,
    /// How often each repeated event has been sent so far.
    repeated: HashMap<u64, u32>,
    bytes: Vec<u8>,
    waiting: Vec<(UserId, Range<usize>)>,
    sent: u64,
}

impl Sender {
    pub fn new(
        bus: &Bus,
        topics: &Topics,
        Repeats(mut digests): Repeats,
        stop: &Stop,
    ) -> Result<Self, BusError> {
        digests.sort_unstable();
        let repeated =
            digests.windows(2).filter(|pair| pair[0] == pair[1]).map(|pair| (pair[0], 0)).collect();
        let topic = topics.events.clone();
        let publisher = Publisher::new(bus, stop)?.paced(&topic, &topics.router_group)?;
        Ok(Self { publisher, topic, repeated, bytes: Vec::new(), waiting: Vec::new(), sent: 0 })
    }

    pub fn send(&mut self, event: Event) -> Result<(), BusError> {
        let repeat = self
            .repeated
            .get_mut(&digest(&event))
            .map_or(0, |sent| std::mem::replace(sent, *sent + 1));
        let start = self.bytes.len();
        write_message(&event, Some(repeat), &mut self.bytes);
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
