//! What a router has read and not yet had acknowledged: a batch per shard, and dead letters.

use std::collections::BTreeMap;

use nextact_bus::{BusError, Message, Publisher, Record, Topics};
use nextact_schemas::format::Format;
use nextact_schemas::{Partition, Routed, RoutedEvent, RoutedRun, Shard, Source};

use crate::Decoding;
use crate::input::{Decoded, Rejection, Skip};
use crate::metrics::METRICS;

/// With one more message on top, a batch still fits Kafka's default limit of 1 MB.
const BATCH_BYTES: usize = 256 << 10;
const DEAD_LETTER_BYTES: usize = 1 << 20;
const MESSAGES: u64 = 50_000;
/// So many messages from `send` in one round are a backfill, however slowly it comes.
const BACKFILL_MESSAGES: u64 = 1_000;
/// What is kept of a dead letter that the broker finds too large.
const CUT_BYTES: usize = 64 << 10;

pub struct Round {
    batches: Vec<Batch>,
    dead_letters: Vec<DeadLetter>,
    dead_letter_bytes: usize,
    skipped: BTreeMap<Skip, u64>,
    messages: u64,
    backfilled: u64,
    is_full: bool,
}

#[derive(Clone, Default)]
struct Batch {
    runs: Vec<RoutedRun>,
    bytes: usize,
}

struct DeadLetter {
    key: Option<Vec<u8>>,
    payload: Option<Vec<u8>>,
    partition: Partition,
    offset: i64,
    cause: Rejection,
}

impl Round {
    pub fn new(shards: i32) -> Self {
        let batches = vec![Batch::default(); shards as usize];
        Self {
            batches,
            dead_letters: Vec::new(),
            dead_letter_bytes: 0,
            skipped: BTreeMap::new(),
            messages: 0,
            backfilled: 0,
            is_full: false,
        }
    }

    /// Adds a message's events or its rejection. Returns whether there is room for another.
    pub fn add(&mut self, message: &Message, decoded: Decoded, decoding: &mut Decoding) -> bool {
        self.messages += 1;
        self.backfilled += u64::from(decoding.repeat.is_some());
        match decoded {
            Ok(None) => {
                for (event, index) in decoding.events.drain(..).zip(0..) {
                    // An event with an id needs no other way to be told from its copies.
                    let repeat = decoding.repeat.filter(|_| event.id.is_none());
                    self.route(
                        message,
                        RoutedEvent { offset: message.offset(), index, repeat, event },
                    );
                }
            }
            Ok(Some(skip)) => *self.skipped.entry(skip).or_default() += 1,
            Err(cause) => self.reject(message, cause),
        }
        self.is_full |= self.messages >= MESSAGES;
        !self.is_full
    }

    pub fn is_full(&self) -> bool {
        self.is_full
    }

    /// Whether many more events are likely to follow at once.
    pub fn is_backlog(&self) -> bool {
        self.is_full || self.backfilled >= BACKFILL_MESSAGES
    }

    fn route(&mut self, message: &Message, routed: RoutedEvent) {
        let event = &routed.event;
        let shard = Shard::of(&event.user, self.batches.len() as i32);
        let batch = &mut self.batches[shard.0 as usize];
        let texts = [event.user.as_str(), event.item.as_str(), event.action.as_str()];
        batch.bytes += 24
            + texts.map(str::len).iter().sum::<usize>()
            + event.id.as_ref().map_or(0, |id| id.as_str().len());
        let generation = message.position.generation;
        let continues = |run: &RoutedRun| {
            run.source.partition == *message.partition && run.source.generation == generation
        };
        if !batch.runs.last().is_some_and(continues) {
            let source = Source { partition: message.partition.clone(), generation };
            batch.bytes += 16 + source.partition.topic.len();
            batch.runs.push(RoutedRun { source, events: Vec::new() });
        }
        let run = batch.runs.last_mut().expect("one was just ensured");
        run.events.push(routed);
        self.is_full |= batch.bytes >= BATCH_BYTES;
    }

    fn reject(&mut self, message: &Message, cause: Rejection) {
        let (key, payload) = (message.key().map(Vec::from), message.payload().map(Vec::from));
        self.dead_letter_bytes += 256 + key.iter().chain(&payload).map(Vec::len).sum::<usize>();
        self.is_full |= self.dead_letter_bytes >= DEAD_LETTER_BYTES;
        let (partition, offset) = (message.partition.clone(), message.offset());
        self.dead_letters.push(DeadLetter { key, payload, partition, offset, cause });
    }

    /// Settle a round before sending the next: a batch that overtook a failed one would raise the
    /// shard's high-water marks over the resend.
    pub fn send(&mut self, publisher: &mut Publisher, topics: &Topics) -> Result<(), BusError> {
        publisher.begin()?;
        for (batch, shard) in self.batches.drain(..).zip(0..).filter(|it| !it.0.runs.is_empty()) {
            publisher.send(&Record {
                topic: &topics.actions,
                partition: Some(shard),
                payload: Some(&Routed::Events(batch.runs).encode()),
                ..Record::default()
            });
        }
        Ok(())
    }

    /// Returns once Kafka has acknowledged the batches and the dead letters.
    pub fn settle(self, publisher: &mut Publisher, topics: &Topics) -> Result<(), BusError> {
        publisher.settle()?;

        let (small, large): (Vec<_>, Vec<_>) =
            self.dead_letters.iter().partition(|letter| !letter.exceeds(CUT_BYTES));
        let topic = &topics.dead_letters;
        publisher.deliver(
            &small.iter().map(|letter| letter.record(topic, usize::MAX)).collect::<Vec<_>>(),
        )?;
        for letter in large {
            match publisher.deliver(&[letter.record(topic, usize::MAX)]) {
                Err(error) if error.is_too_large() => {
                    publisher.deliver(&[letter.record(topic, CUT_BYTES)])?
                }
                delivered => delivered?,
            }
        }

        METRICS.messages.inc_by(self.messages);
        for (skip, messages) in self.skipped {
            let count = METRICS.skipped.with_label_values(&[skip.label()]);
            if count.get() == 0 {
                tracing::info!(
                    reason = skip.label(),
                    "skipping messages; nextact_messages_skipped_total counts them"
                );
            }
            count.inc_by(messages);
        }
        for letter in &self.dead_letters {
            let count = METRICS.dead_letters.with_label_values(&[letter.cause.kind()]);
            count.inc();
            // Ever more rarely, so that a burst does not flood the log.
            if count.get().is_power_of_two() {
                let DeadLetter { partition, offset, cause, .. } = letter;
                tracing::warn!(
                    of_this_kind = count.get(),
                    "offset {offset} of {partition} went to {topic}: {cause}"
                );
            }
        }
        Ok(())
    }
}

impl DeadLetter {
    fn exceeds(&self, limit: usize) -> bool {
        self.key.iter().chain(&self.payload).any(|bytes| bytes.len() > limit)
    }

    fn record<'a>(&'a self, topic: &'a str, limit: usize) -> Record<'a> {
        let cut = |bytes: &'a Option<Vec<u8>>| {
            bytes.as_deref().map(|bytes| &bytes[..bytes.len().min(limit)])
        };
        let mut headers = vec![
            ("nextact-topic", self.partition.topic.clone()),
            ("nextact-partition", self.partition.index.to_string()),
            ("nextact-offset", self.offset.to_string()),
            ("nextact-kind", self.cause.kind().to_owned()),
            ("nextact-cause", self.cause.to_string()),
        ];
        if self.exceeds(limit) {
            headers.push(("nextact-truncated", "true".to_owned()));
        }
        Record { topic, partition: None, key: cut(&self.key), payload: cut(&self.payload), headers }
    }
}
