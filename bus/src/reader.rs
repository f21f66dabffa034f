//! Reads partitions from exact positions, and never skips: a break in the log is a [`Gap`].
//!
//! Before reading on, it checks that the position lies within the partition's offsets, and reads
//! the position's landmark again to see that the topic is the one that was read before.

use std::time::{Duration, Instant};

use nextact_schemas::{Landmark, Partition, Position, Timestamp};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::{BorrowedMessage, Headers};
use rdkafka::{Message as _, Offset, TopicPartitionList};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::client::{Closing, Logging, is_denial};
use crate::{Bus, BusError, Gap, GapKind, commits};

const RETRY_EVERY: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug)]
pub enum Start {
    Earliest,
    Latest,
    /// At the last message, if there is one.
    Last,
    At(Position),
}

/// How long a fetch may wait for data. The embedded broker always waits it out.
#[derive(Clone, Copy)]
pub enum Urgency {
    /// On the way from an event to its list.
    Prompt,
    Relaxed,
}

pub struct Message<'a> {
    pub partition: &'a Partition,
    /// The position just after this message.
    pub position: Position,
    native: BorrowedMessage<'a>,
}

impl Message<'_> {
    pub fn offset(&self) -> i64 {
        self.native.offset()
    }

    pub fn key(&self) -> Option<&[u8]> {
        self.native.key()
    }

    pub fn payload(&self) -> Option<&[u8]> {
        self.native.payload()
    }

    pub fn timestamp(&self) -> Option<Timestamp> {
        self.native.timestamp().to_millis().map(Timestamp::from_millis)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        let header = self.native.headers()?.iter().find(|header| header.key == name)?;
        str::from_utf8(header.value?).ok()
    }
}

pub struct Reader {
    bus: Bus,
    consumer: Closing<BaseConsumer<Logging>>,
    /// Sorted by partition.
    slots: Vec<Slot>,
    /// When to start the slots that are not fetching, if there are any.
    start_due: Option<Instant>,
    /// When an end was last checked, and whose turn is next.
    end_checked: (Instant, usize),
}

struct Slot {
    partition: Partition,
    /// `At` from the first check on.
    start: Start,
    fetching: bool,
    /// A message has come since fetching began, so librdkafka's own position is current.
    flowing: bool,
    /// When it was last checked in vain, and how often.
    failures: Option<(Instant, u32)>,
    earliest: i64,
    /// The end offset when the partition was first checked.
    first_end: Option<i64>,
    reached_end: bool,
}

impl Slot {
    fn position(&self) -> Option<Position> {
        if let Start::At(position) = self.start { Some(position) } else { None }
    }

    fn gap(&self, position: Position, kind: GapKind) -> BusError {
        Box::new(Gap { partition: self.partition.clone(), position, earliest: self.earliest, kind })
            .into()
    }
}

impl Reader {
    pub fn new(bus: &Bus, group: &str, urgency: Urgency) -> Result<Self, BusError> {
        let wait = match urgency {
            Urgency::Prompt if bus.is_embedded() => "5",
            Urgency::Relaxed if bus.is_embedded() => "50",
            _ => "200",
        };
        let config = bus.properties.config(&[
            ("group.id", group),
            ("enable.auto.commit", "false"),
            ("enable.auto.offset.store", "false"),
            ("enable.partition.eof", "true"),
            ("auto.offset.reset", "error"),
            ("isolation.level", "read_committed"),
            ("fetch.wait.max.ms", wait),
            ("fetch.queue.backoff.ms", "10"),
            ("fetch.error.backoff.ms", "100"),
            ("queued.max.messages.kbytes", "16384"),
        ]);
        let consumer = Closing::new(config.create_with_context(Logging::default())?);
        Ok(Self {
            bus: bus.clone(),
            consumer,
            slots: Vec::new(),
            start_due: None,
            end_checked: (Instant::now(), 0),
        })
    }

    /// Reading begins, and any gap is reported, in [`poll`](Self::poll).
    pub fn assign(&mut self, partition: Partition, start: Start) -> Result<(), BusError> {
        self.unassign(&partition)?;
        let place = self.slots.partition_point(|slot| slot.partition < partition);
        let slot = Slot {
            partition,
            start,
            fetching: false,
            flowing: false,
            failures: None,
            earliest: 0,
            first_end: None,
            reached_end: false,
        };
        self.slots.insert(place, slot);
        self.start_due = Some(Instant::now());
        Ok(())
    }

    pub fn unassign(&mut self, partition: &Partition) -> Result<(), BusError> {
        if let Some(place) = self.find(&partition.topic, partition.index) {
            self.stop_fetching(place)?;
            self.slots.remove(place);
        }
        Ok(())
    }

    pub fn partitions(&self) -> impl Iterator<Item = &Partition> {
        self.slots.iter().map(|slot| &slot.partition)
    }

    /// Whether the partition has been read to the end that it had when it was assigned.
    pub fn has_caught_up(&self, partition: &Partition) -> bool {
        self.find(&partition.topic, partition.index)
            .is_some_and(|place| self.slots[place].reached_end)
    }

    pub fn has_caught_up_everywhere(&self) -> bool {
        self.slots.iter().all(|slot| slot.reached_end)
    }

    /// Where each partition stands, past the messages returned and any transaction markers.
    pub fn positions(&self) -> Vec<(Partition, Position)> {
        let passed = self.consumer.position().unwrap_or_default();
        let position = |slot: &Slot| {
            let mut position = slot.position()?;
            let passed = passed.find_partition(&slot.partition.topic, slot.partition.index);
            if let Some(Offset::Offset(next)) =
                passed.filter(|_| slot.flowing).map(|passed| passed.offset())
            {
                position.next = position.next.max(next);
            }
            Some((slot.partition.clone(), position))
        };
        self.slots.iter().filter_map(position).collect()
    }

    /// Commits [`positions`](Self::positions) for a group that has no members.
    pub fn commit(&self) -> Result<(), BusError> {
        commits::commit(&self.consumer, &self.positions())
    }

    /// Waits up to `wait` for a message, then hands `take` every one that is ready, until it
    /// returns `false`. After a gap, assign or unassign its partition.
    pub fn poll<E: From<BusError>>(
        &mut self,
        mut wait: Duration,
        mut take: impl FnMut(&Message) -> Result<bool, E>,
    ) -> Result<(), E> {
        if self.start_due.is_some_and(|due| due <= Instant::now()) {
            self.start_waiting_slots()?;
        }
        let mut last_place = None;
        let error = loop {
            let native = match self.consumer.poll(wait) {
                None if wait.is_zero() => return Ok(()),
                None => return Ok(self.check_one_end()?),
                Some(Ok(native)) => native,
                Some(Err(KafkaError::PartitionEOF(index))) => {
                    // The event does not name its topic, so it counts only where that is plain.
                    let mut slots =
                        self.slots.iter_mut().filter(|slot| slot.partition.index == index);
                    if let (Some(slot), None) = (slots.next(), slots.next()) {
                        slot.reached_end = true;
                    }
                    wait = Duration::ZERO;
                    continue;
                }
                Some(Err(error)) => break error,
            };
            wait = Duration::ZERO;
            // Messages come in runs from one partition.
            let (topic, index) = (native.topic(), native.partition());
            let is_same = |place: &usize| {
                let known = &self.slots[*place].partition;
                known.index == index && known.topic == topic
            };
            last_place = last_place.filter(is_same).or_else(|| self.find(topic, index));
            let Some(place) = last_place else { continue };
            let slot = &mut self.slots[place];
            let Some(before) = slot.position() else { continue };
            slot.flowing = true;
            let landmark = landmark_of(&native);
            if landmark.offset < before.next {
                if before
                    .landmark
                    .is_some_and(|known| known.offset == landmark.offset && known != landmark)
                {
                    return Err(slot.gap(before, GapKind::Recreated).into());
                }
                slot.reached_end |= slot.first_end.is_some_and(|end| before.next >= end);
                continue;
            }
            let position =
                Position { next: landmark.offset + 1, landmark: Some(landmark), ..before };
            slot.start = Start::At(position);
            slot.reached_end |= slot.first_end.is_some_and(|end| position.next >= end);
            if !take(&Message { partition: &slot.partition, position, native })? {
                return Ok(());
            }
        };
        Ok(self.recover(error)?)
    }

    /// Not every broker objects to a fetch beyond the end of a recreated topic, so an idle reader
    /// looks at its partitions in turn.
    fn check_one_end(&mut self) -> Result<(), BusError> {
        let (at, turn) = self.end_checked;
        if at.elapsed() < RETRY_EVERY || self.slots.is_empty() {
            return Ok(());
        }
        let place = turn % self.slots.len();
        let Slot { partition, fetching, .. } = &self.slots[place];
        let has_shrunk = |position: Position| {
            self.bus.offsets(partition).is_ok_and(|held| held.end < position.next)
        };
        if *fetching && self.slots[place].position().is_some_and(has_shrunk) {
            self.stop_fetching(place)?;
            self.start_due = Some(Instant::now());
        }
        self.end_checked = (Instant::now(), turn + 1);
        Ok(())
    }

    fn recover(&mut self, error: KafkaError) -> Result<(), BusError> {
        use RDKafkaErrorCode::*;
        match error {
            // The log may have changed beneath us, so check every position again.
            KafkaError::MessageConsumption(
                AutoOffsetReset
                | OffsetOutOfRange
                | LogTruncation
                | UnknownTopicOrPartition
                | UnknownTopic
                | UnknownPartition
                | UnknownTopicId
                | AllBrokersDown,
            ) => {
                for (partition, position) in self.positions() {
                    let place =
                        self.find(&partition.topic, partition.index).expect("it is assigned");
                    self.slots[place].start = Start::At(position);
                    self.stop_fetching(place)?;
                }
                self.start_due.get_or_insert_with(Instant::now);
                Ok(())
            }
            // librdkafka would skip a batch that it cannot read.
            KafkaError::MessageConsumption(code)
                if !is_denial(code)
                    && !matches!(code, BadCompression | BadMessage | NotImplemented) =>
            {
                Ok(())
            }
            fatal => Err(fatal.into()),
        }
    }

    fn start_waiting_slots(&mut self) -> Result<(), BusError> {
        let is_due = |slot: &&mut Slot| {
            !slot.fetching && slot.failures.is_none_or(|(at, _)| at.elapsed() >= RETRY_EVERY)
        };
        let mut due: Vec<_> = self.slots.iter_mut().filter(is_due).collect();
        // Asking can take seconds, so one failure ends the pass, and that slot goes last next time.
        due.sort_by_key(|slot| slot.failures);
        for slot in due {
            let held = match self.bus.offsets(&slot.partition) {
                Ok(held) => held,
                Err(error) => {
                    let failures = slot.failures.map_or(1, |(_, failures)| failures + 1);
                    if failures > 1 && failures.is_power_of_two() {
                        tracing::warn!("cannot read {} yet, retrying: {error}", slot.partition);
                    }
                    slot.failures = Some((Instant::now(), failures));
                    break;
                }
            };
            let position = match slot.start {
                Start::Earliest => Position { next: held.start, ..Position::default() },
                Start::Latest => Position { next: held.end, ..Position::default() },
                Start::Last => {
                    Position { next: held.start.max(held.end - 1), ..Position::default() }
                }
                Start::At(position) => position,
            };
            slot.earliest = held.start;
            if position.next > held.end {
                return Err(slot.gap(position, GapKind::Recreated));
            }
            if position.next < held.start {
                return Err(slot.gap(position, GapKind::Trimmed));
            }
            let landmark = position.landmark.filter(|landmark| held.contains(&landmark.offset));
            slot.start = Start::At(position);
            let end = *slot.first_end.get_or_insert(held.end);
            slot.reached_end |= landmark.is_none() && position.next >= end;
            // The offset goes into the assignment: a seek right after one fails.
            let from = Offset::Offset(landmark.map_or(position.next, |landmark| landmark.offset));
            let mut assignment = TopicPartitionList::new();
            assignment.add_partition_offset(&slot.partition.topic, slot.partition.index, from)?;
            self.consumer.incremental_assign(&assignment)?;
            (slot.fetching, slot.failures) = (true, None);
        }
        self.start_due =
            self.slots.iter().any(|slot| !slot.fetching).then(|| Instant::now() + RETRY_EVERY / 5);
        Ok(())
    }

    fn stop_fetching(&mut self, place: usize) -> Result<(), BusError> {
        let slot = &mut self.slots[place];
        slot.flowing = false;
        if std::mem::take(&mut slot.fetching) {
            let mut assignment = TopicPartitionList::new();
            assignment.add_partition(&slot.partition.topic, slot.partition.index);
            self.consumer.incremental_unassign(&assignment)?;
        }
        Ok(())
    }

    fn find(&self, topic: &str, index: i32) -> Option<usize> {
        let order = |slot: &Slot| {
            (slot.partition.topic.as_str(), slot.partition.index).cmp(&(topic, index))
        };
        self.slots.binary_search_by(order).ok()
    }
}

fn landmark_of(message: &BorrowedMessage) -> Landmark {
    let seed = message.timestamp().to_millis().unwrap_or(0) as u64;
    Landmark {
        offset: message.offset(),
        digest: xxh3_64_with_seed(message.payload().unwrap_or_default(), seed),
    }
}
