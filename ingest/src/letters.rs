//! Reads the dead letters back, to list them or to try them again.

use std::ops::Range;
use std::time::{Duration, Instant};

use foldhash::HashSet;
use nextact_bus::{Bus, BusError, Message, Reader, Start, Topics, Urgency};
use nextact_formats::{Decoding, Fault, Field, Input, Rejection, Skip, Sources};
use nextact_schemas::{Partition, Position, Record, Timestamp};
use nextact_store::Rejects;
use parking_lot::Mutex;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::IngestError;
use crate::router::headers;

const COUNTED: i64 = 2_000;
const SHOWN_BYTES: usize = 200;
const PATIENCE: Duration = Duration::from_secs(20);

pub struct Letter<'m> {
    pub topic: &'m str,
    pub partition: &'m str,
    pub offset: &'m str,
    pub kind: &'m str,
    pub cause: &'m str,
    pub payload: Option<&'m [u8]>,
    message: &'m Message<'m>,
}

/// What a letter gives under the present settings.
pub enum Retried {
    Records(Vec<Record>),
    Skipped(Skip),
    Rejected(Rejection),
}

/// Visits each letter up to the topic's end, once, though a crash may have written it twice.
pub fn read_letters<E: From<BusError>>(
    bus: &Bus,
    topics: &Topics,
    visit: impl FnMut(&Letter) -> Result<(), E>,
) -> Result<(), E> {
    let starts = bus.partitions(&topics.dead_letters)?.into_iter().map(|it| (it, Start::Earliest));
    read_from(bus, topics, starts.collect(), visit)
}

/// By cause. Only the latest are read, and the rest count as one more cause, so that they add up.
pub fn count_letters(bus: &Bus, topics: &Topics) -> Result<Vec<Rejects>, BusError> {
    type Held = Vec<(Partition, Range<i64>)>;
    // An open console asks every other second.
    static LAST: Mutex<(Held, Vec<Rejects>)> = Mutex::new((Vec::new(), Vec::new()));
    let partitions = bus.partitions(&topics.dead_letters)?;
    let offsets = bus.offsets_of(&partitions).into_iter().collect::<Result<Vec<_>, _>>()?;
    let (held, last): (Held, _) =
        (partitions.into_iter().zip(offsets).collect(), &mut *LAST.lock());
    if last.0 != held {
        *last = (held.clone(), count_latest(bus, topics, held)?);
    }
    Ok(last.1.clone())
}

fn count_latest(
    bus: &Bus,
    topics: &Topics,
    held: Vec<(Partition, Range<i64>)>,
) -> Result<Vec<Rejects>, BusError> {
    let (each, mut starts, mut total) = (COUNTED / held.len().max(1) as i64, Vec::new(), 0);
    for (partition, held) in held {
        let next = held.start.max(held.end - each);
        starts.extend(
            (next < held.end)
                .then_some((partition, Start::At(Position { next, ..Position::default() }))),
        );
        total += (held.end - held.start) as u64;
    }
    let mut all = Vec::new();
    read_from(bus, topics, starts, |letter| {
        let Letter { topic, partition, offset, cause, payload, message, .. } = letter;
        let start = payload.map_or(&[][..], |it| &it[..it.len().min(SHOWN_BYTES)]);
        let text = String::from_utf8_lossy(start);
        all.push(Rejects {
            kind: letter.group(),
            is_fault: true,
            messages: 1,
            last: message.timestamp(),
            example: format!("{cause}, at offset {offset} of {topic}/{partition}: {text}"),
        });
        Ok::<_, BusError>(())
    })?;
    let messages = total.saturating_sub(all.len() as u64);
    let (kind, example) =
        ("older_or_repeated".into(), "the command dead-letters lists them all".into());
    all.extend((messages > 0).then_some(Rejects {
        kind,
        is_fault: true,
        messages,
        last: None,
        example,
    }));
    Ok(Rejects::add_up(all))
}

fn read_from<E: From<BusError>>(
    bus: &Bus,
    topics: &Topics,
    starts: Vec<(Partition, Start)>,
    mut visit: impl FnMut(&Letter) -> Result<(), E>,
) -> Result<(), E> {
    if starts.is_empty() {
        return Ok(());
    }
    let (mut reader, mut seen) =
        (Reader::new(bus, &topics.reader_group, Urgency::Prompt)?, HashSet::default());
    starts.into_iter().try_for_each(|(partition, start)| reader.assign(partition, start))?;
    let mut last_read = Instant::now();
    while !reader.has_caught_up_everywhere() {
        if last_read.elapsed() > PATIENCE {
            return Err(BusError::Kafka(format!(
                "timed out reading {}; check the brokers and try again",
                topics.dead_letters
            ))
            .into());
        }
        reader.poll(Duration::from_millis(100), |message| {
            let [topic, partition, offset, kind, cause] = [
                headers::TOPIC,
                headers::PARTITION,
                headers::OFFSET,
                headers::KIND,
                headers::CAUSE,
            ]
            .map(|name| message.header(name).unwrap_or_default());
            let letter = Letter {
                topic,
                partition,
                offset,
                kind,
                cause,
                payload: message.payload(),
                message,
            };
            last_read = Instant::now();
            if seen.insert(letter.identity()) {
                visit(&letter)?;
            }
            Ok::<_, E>(true)
        })?;
    }
    Ok(())
}

impl Letter<'_> {
    /// What it is counted under. Two producers may lack different fields, and one would hide the other.
    pub fn group(&self) -> String {
        let is_its = |field: &Field| Rejection::Missing(*field).to_string() == self.cause;
        let missing = Field::ALL.into_iter().find(is_its);
        missing.map_or(self.kind.into(), |field| format!("{} ({field})", self.kind))
    }

    /// With the bytes, because a topic that is recreated uses its offsets again.
    fn identity(&self) -> u64 {
        let origin = format!("{}/{}/{}", self.topic, self.partition, self.offset);
        xxh3_64_with_seed(self.payload.unwrap_or_default(), xxh3_64(origin.as_bytes()))
    }

    /// Each record gets an id, so that it counts once however often it is retried.
    pub fn retry(&self, sources: &Sources, wall: Timestamp) -> Result<Retried, IngestError> {
        if self.message.header(headers::TRUNCATED).is_some() {
            return Ok(Retried::Rejected(Rejection::Malformed(
                "the dead letter was cut short, so it cannot be retried; send the original from its topic and offset".into(),
            )));
        }
        let produced = self.message.header(headers::TIME).and_then(|time| time.parse().ok());
        let produced = produced.or(self.message.timestamp()).unwrap_or(wall);
        let input =
            Input { topic: self.topic, key: self.message.key(), payload: self.payload, produced };
        let mut decoding = Decoding::default();
        Ok(match sources.decode(input, wall, &mut decoding) {
            Ok(None) => {
                let identity = self.identity();
                for (record, line) in decoding.records.iter_mut().zip(0..) {
                    let id = || format!("letter-{identity:016x}-{line}").as_str().into();
                    record.event.id.get_or_insert_with(id);
                }
                Retried::Records(decoding.records)
            }
            Ok(Some(skip)) => Retried::Skipped(skip),
            Err(Fault::Rejected(cause)) => Retried::Rejected(cause),
            Err(outage) => return Err(outage.into()),
        })
    }
}
