//! Reads partitions from exact positions, and never skips: a break in the log is a [`Gap`].
//!
//! Before reading on, it checks that the position lies within the partition's offsets, and reads
//! the position's landmark again to see that the log is the one that was read before.
//!
//! [`Gap`]: crate::Gap

mod cursor;
mod fetcher;
mod lookups;
mod start;

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use nextact_runtime::{Signal, Timer, wait_for_any};
use nextact_schemas::{Landmark, Partition, Position, Timestamp};
use rdkafka::error::RDKafkaErrorCode;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::client::{is_denial, is_unknown_topic};
use crate::{Bus, BusError, commits};
use cursor::Cursor;
use fetcher::{Fetched, Fetcher, Notice, RawMessage};
use lookups::{Answer, Lookups};
pub use start::Start;

/// About fifteen seconds, in which brokers would have learned of a new topic.
const LOOKUPS_FOR_A_TOPIC: u32 = 60;
/// It also bounds a batch's unpacked size. librdkafka triples its buffer until the batch fits, so
/// a third of this, 170 MiB, is always read.
const RECEIVE_BYTES: &str = "536870912";

/// How long a fetch may wait for data. The embedded broker always waits it out.
#[derive(Clone, Copy)]
pub enum Urgency {
    /// On the way from an event to its list.
    Prompt,
    /// Messages may gather for half a second.
    Relaxed,
}

pub struct Message<'a> {
    pub partition: &'a Partition,
    /// The position just after this message.
    pub position: Position,
    /// Where to assign the partition to read it again.
    pub before: Position,
    raw: RawMessage<'a>,
}

impl Message<'_> {
    pub fn offset(&self) -> i64 {
        self.raw.offset()
    }

    pub fn key(&self) -> Option<&[u8]> {
        self.raw.key()
    }

    pub fn payload(&self) -> Option<&[u8]> {
        self.raw.payload()
    }

    pub fn timestamp(&self) -> Option<Timestamp> {
        self.raw.timestamp()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        str::from_utf8(self.raw.header(name)?).ok()
    }
}

pub struct Reader {
    fetcher: Fetcher,
    lookups: Lookups,
    ready: Signal,
    uncompacted: BTreeSet<String>,
    /// Sorted by partition.
    slots: Vec<Slot>,
    end_check: EndCheck,
}

struct Slot {
    cursor: Cursor,
    phase: Phase,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    /// Waiting for the lookup with this ticket, after so many failed ones.
    Checking {
        ticket: u64,
        failures: u32,
    },
    Fetching,
    /// A gap has been reported.
    Stopped,
}

/// Not every broker objects to a fetch beyond the end, so partitions' ends are looked up in turn.
struct EndCheck {
    timer: Timer,
    turn: usize,
    /// The open lookup's ticket, and the offset that had been reached when it was asked.
    open: Option<(u64, i64)>,
}

impl Reader {
    pub fn new(bus: &Bus, group: &str, urgency: Urgency) -> Result<Self, BusError> {
        Self::with(bus, group, urgency, &[])
    }

    /// For topics in which every message counts. It is stricter where they are not compacted.
    pub fn exact(bus: &Bus, group: &str, topics: &[String]) -> Result<Self, BusError> {
        let uncompacted = bus.uncompacted(topics)?;
        // When a topic is recreated, librdkafka goes on at the old offset. Only this log tells.
        Ok(Self { uncompacted, ..Self::with(bus, group, Urgency::Prompt, &[("debug", "topic")])? })
    }

    fn with(
        bus: &Bus,
        group: &str,
        urgency: Urgency,
        more: &[(&str, &str)],
    ) -> Result<Self, BusError> {
        let (wait, least_bytes, check_an_end_ms) = match urgency {
            Urgency::Prompt if bus.is_embedded() => ("5", "1", 500),
            Urgency::Relaxed if bus.is_embedded() => ("50", "1", 500),
            Urgency::Prompt => ("250", "1", 500),
            // Or each message would cost a request, and an idle worker would make dozens a second.
            Urgency::Relaxed => ("500", "262144", 5_000),
        };
        let defaults = [
            ("group.id", group),
            ("enable.auto.commit", "false"),
            ("enable.auto.offset.store", "false"),
            ("enable.partition.eof", "true"),
            ("auto.offset.reset", "error"),
            ("isolation.level", "read_committed"),
            ("fetch.wait.max.ms", wait),
            ("fetch.min.bytes", least_bytes),
            ("fetch.queue.backoff.ms", "10"),
            ("fetch.error.backoff.ms", "100"),
            ("queued.max.messages.kbytes", "16384"),
            ("receive.message.max.bytes", RECEIVE_BYTES),
        ];
        let (consumer, ready) =
            (bus.connector.client(&[&defaults, more].concat(), ())?, Signal::default());
        // Log lines may be queued already, and only an empty queue raises the signal.
        ready.raise();
        let timer = Timer::after(Duration::from_millis(check_an_end_ms), Instant::now());
        Ok(Self {
            fetcher: Fetcher::new(consumer, ready.clone()),
            lookups: Lookups::start(bus.clone(), ready.clone()),
            ready,
            uncompacted: BTreeSet::new(),
            slots: Vec::new(),
            end_check: EndCheck { timer, turn: 0, open: None },
        })
    }

    /// Raised when [`poll`](Self::poll) has something to do. Poll about once a second regardless.
    pub fn ready(&self) -> &Signal {
        &self.ready
    }

    /// Reading begins, and any gap is reported, in [`poll`](Self::poll).
    pub fn assign(&mut self, partition: Partition, start: Start) -> Result<(), BusError> {
        self.unassign(&partition)?;
        let place = self.slots.partition_point(|slot| slot.cursor.partition < partition);
        let is_uncompacted = self.uncompacted.contains(&partition.topic);
        let cursor = Cursor::new(partition, start, is_uncompacted);
        self.slots.insert(place, Slot { cursor, phase: Phase::Stopped });
        self.check_again(place)
    }

    pub fn unassign(&mut self, partition: &Partition) -> Result<(), BusError> {
        if let Some(place) = self.find(partition) {
            self.enter(place, Phase::Stopped)?;
            self.slots.remove(place);
        }
        Ok(())
    }

    pub fn partitions(&self) -> impl Iterator<Item = &Partition> {
        self.slots.iter().map(|slot| &slot.cursor.partition)
    }

    /// Whether the partition has been read to the end that it had when it was assigned.
    pub fn has_caught_up(&self, partition: &Partition) -> bool {
        self.find(partition).is_some_and(|place| self.slots[place].cursor.has_caught_up)
    }

    pub fn has_caught_up_everywhere(&self) -> bool {
        self.slots.iter().all(|slot| slot.cursor.has_caught_up)
    }

    pub fn position(&self, partition: &Partition) -> Option<Position> {
        self.slots[self.find(partition)?].cursor.position()
    }

    /// The first message returned since the partition was assigned.
    pub fn first_read(&self, partition: &Partition) -> Option<Landmark> {
        self.slots[self.find(partition)?].cursor.first_read
    }

    /// Where each partition stands, past the messages returned and any transaction markers.
    pub fn positions(&self) -> Vec<(Partition, Position)> {
        let position =
            |Slot { cursor, .. }: &Slot| Some((cursor.partition.clone(), cursor.position()?));
        self.slots.iter().filter_map(position).collect()
    }

    /// Commits [`positions`](Self::positions) for a group that has no members.
    pub fn commit(&self) -> Result<(), BusError> {
        commits::commit(&self.fetcher.consumer, &self.positions())
    }

    /// Waits up to `wait` for something to happen, then hands `take` every message that is ready,
    /// until it returns `false`. After a gap, assign or unassign its partition. After an
    /// unreadable offset, the next poll goes on behind it.
    pub fn poll<E: From<BusError>>(
        &mut self,
        wait: Duration,
        take: impl FnMut(&Message) -> Result<bool, E>,
    ) -> Result<(), E> {
        if !wait.is_zero() {
            wait_for_any(&[&self.ready], Instant::now() + wait);
        }
        self.ready.take();
        let is_drained = self.drain(take);
        if !matches!(is_drained, Ok(true)) {
            self.ready.raise();
        }
        is_drained.map(drop)
    }

    /// Returns whether nothing is left.
    fn drain<E: From<BusError>>(
        &mut self,
        mut take: impl FnMut(&Message) -> Result<bool, E>,
    ) -> Result<bool, E> {
        self.check_one_end(Instant::now());
        while let Some(answer) = self.lookups.answer() {
            self.take_answer(answer)?;
        }
        let mut last_place = None;
        loop {
            let notice = match self.fetcher.next() {
                None => return Ok(true),
                Some(Fetched::Notice(notice)) => notice,
                Some(Fetched::Message(raw)) => {
                    // Messages come in runs from one partition.
                    let source = raw.source();
                    let is_same = |place: &usize| self.slots[*place].source() == source;
                    last_place = last_place.filter(is_same).or_else(|| self.place_of(source));
                    let slot = last_place.map(|place| &mut self.slots[place]);
                    let Some(slot) = slot.filter(|slot| slot.phase == Phase::Fetching) else {
                        continue;
                    };
                    let before = slot.cursor.position().unwrap_or_default();
                    match slot.cursor.pass_message(landmark_of(&raw)) {
                        Ok(None) => {}
                        Ok(Some(position)) => {
                            if !take(&Message {
                                partition: &slot.cursor.partition,
                                position,
                                before,
                                raw,
                            })? {
                                return Ok(false);
                            }
                        }
                        Err(gap) => {
                            slot.phase = Phase::Stopped;
                            self.fetcher.stop(&gap.partition)?;
                            return Err(BusError::Gap(gap).into());
                        }
                    }
                    continue;
                }
            };
            match notice {
                Notice::Fatal(reason) => return Err(BusError::Client(reason).into()),
                Notice::Error { code, reason, at } => self.take_error(code, reason, at)?,
                Notice::Log(line) if tells_of_a_new_topic(&line) => self.check_all_again()?,
                Notice::Log(line) => tracing::debug!(target: "librdkafka", "{line}"),
            }
        }
    }

    fn take_answer(&mut self, Answer { partition, ticket, held }: Answer) -> Result<(), BusError> {
        let reached = self.end_check.open.take_if(|(open, _)| *open == ticket).unzip().1;
        let Some(place) = self.find(&partition) else { return Ok(()) };
        let failures = match self.slots[place].phase {
            Phase::Checking { ticket: awaited, failures } if awaited == ticket => failures + 1,
            Phase::Fetching if held.as_ref().is_ok_and(|held| Some(held.end) < reached) => {
                return self.check_again(place);
            }
            _ => return Ok(()),
        };
        match held {
            Ok(held) => {
                self.slots[place].phase = Phase::Stopped;
                self.fetcher.start(&partition, self.slots[place].cursor.begin(held)?)?;
                self.slots[place].phase = Phase::Fetching;
            }
            Err(denied @ BusError::Denied { .. }) => return Err(denied),
            // Its reader would otherwise wait for ever, and never come to the publisher's error.
            Err(BusError::NoTopic(topic))
                if failures >= LOOKUPS_FOR_A_TOPIC && !self.slots[place].cursor.has_caught_up =>
            {
                return Err(BusError::Deleted(topic));
            }
            Err(error) => {
                if failures >= 8 && failures.is_power_of_two() {
                    tracing::warn!("cannot read {partition} yet, retrying: {error}");
                }
                let ticket = self.lookups.ask(&partition);
                self.slots[place].phase = Phase::Checking { ticket, failures };
            }
        }
        Ok(())
    }

    fn take_error(
        &mut self,
        code: RDKafkaErrorCode,
        reason: String,
        at: Option<(Partition, i64)>,
    ) -> Result<(), BusError> {
        use RDKafkaErrorCode::*;
        let log_may_have_changed = is_unknown_topic(code)
            || matches!(code, AutoOffsetReset | OffsetOutOfRange | LogTruncation | AllBrokersDown);
        if code != PartitionEOF {
            tracing::debug!(target: "librdkafka", %code, "{reason}");
        }
        let is_fetching = |place: &usize| self.slots[*place].phase == Phase::Fetching;
        let Some((partition, offset)) = at else {
            if is_denial(code) {
                return Err(BusError::Client(reason));
            }
            return if log_may_have_changed { self.check_all_again() } else { Ok(()) };
        };
        let Some(place) = self.find(&partition).filter(is_fetching) else { return Ok(()) };
        match code {
            PartitionEOF => self.slots[place].cursor.pass_end(offset).or_else(|gap| {
                self.enter(place, Phase::Stopped)?;
                Err(gap.into())
            }),
            BadCompression => {
                self.enter(place, Phase::Stopped)?;
                let (lost, next) = self.slots[place].cursor.pass_unreadable(offset)?;
                self.fetcher.start(&partition, next)?;
                self.slots[place].phase = Phase::Fetching;
                lost.map_or(Ok(()), |offset| Err(BusError::Unreadable { partition, offset }))
            }
            // librdkafka would skip such a batch.
            BadMessage | NotImplemented => Err(BusError::Corrupt { partition, offset, reason }),
            _ if is_denial(code) => Err(BusError::denied("Read", &partition.topic)),
            _ if log_may_have_changed => self.check_again(place),
            _ => Ok(()),
        }
    }

    fn check_one_end(&mut self, now: Instant) {
        let check = &mut self.end_check;
        if check.open.is_some() || self.slots.is_empty() || !check.timer.fire(now) {
            return;
        }
        check.turn += 1;
        let Slot { cursor, phase } = &self.slots[check.turn % self.slots.len()];
        if let Some(position) = cursor.position().filter(|_| *phase == Phase::Fetching) {
            check.open = Some((self.lookups.ask(&cursor.partition), position.next));
        }
    }

    fn check_all_again(&mut self) -> Result<(), BusError> {
        (0..self.slots.len()).try_for_each(|place| match self.slots[place].phase {
            Phase::Fetching => self.check_again(place),
            _ => Ok(()),
        })
    }

    fn check_again(&mut self, place: usize) -> Result<(), BusError> {
        let ticket = self.lookups.ask(&self.slots[place].cursor.partition);
        self.enter(place, Phase::Checking { ticket, failures: 0 })
    }

    /// Stops any fetching of the slot.
    fn enter(&mut self, place: usize, phase: Phase) -> Result<(), BusError> {
        let slot = &mut self.slots[place];
        match std::mem::replace(&mut slot.phase, phase) {
            Phase::Fetching => self.fetcher.stop(&slot.cursor.partition),
            _ => Ok(()),
        }
    }

    fn find(&self, partition: &Partition) -> Option<usize> {
        self.place_of((partition.topic.as_bytes(), partition.index))
    }

    fn place_of(&self, source: (&[u8], i32)) -> Option<usize> {
        self.slots.binary_search_by(|slot| slot.source().cmp(&source)).ok()
    }
}

impl Slot {
    fn source(&self) -> (&[u8], i32) {
        (self.cursor.partition.topic.as_bytes(), self.cursor.partition.index)
    }
}

/// librdkafka also logs a change from the all-zero id when it first sees a topic. That is ignored.
fn tells_of_a_new_topic(line: &str) -> bool {
    line.contains(" changed id from ") && !line.contains("AAAAAAAAAAAAAAAAAAAAAA")
}

fn landmark_of(message: &RawMessage) -> Landmark {
    let seed = message.timestamp().map_or(0, |time| time.micros() / 1_000) as u64;
    Landmark {
        offset: message.offset(),
        digest: xxh3_64_with_seed(message.payload().unwrap_or_default(), seed),
    }
}
