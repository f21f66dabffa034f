//! Produces in rounds, and returns only when the delivery report of every message has been read.

use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use nextact_schemas::Stop;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::{DeliveryResult, Header, OwnedHeaders};
use rdkafka::producer::{BaseRecord, Producer, ProducerContext, ThreadedProducer};
use rdkafka::{ClientContext, Message};

use crate::client::{Logging, is_denial};
use crate::pace::Pace;
use crate::{Bus, BusError, Commits};

/// How long a round may still take once a stop is requested.
const LAST_CHANCE: Duration = Duration::from_secs(2);
/// What Kafka stores beside a message's key, payload and headers, at most.
const RECORD_OVERHEAD: usize = 24;

/// Messages carry the wall clock as their Kafka timestamp, so that a backfill is not expired.
#[derive(Clone, Debug, Default)]
pub struct Record<'a> {
    pub topic: &'a str,
    /// By default the one that Kafka's Java client would pick for the key.
    pub partition: Option<i32>,
    pub key: Option<&'a [u8]>,
    /// `None` is a tombstone.
    pub payload: Option<&'a [u8]>,
    pub headers: Vec<(&'static str, String)>,
}

impl Record<'_> {
    fn stored_size(&self) -> usize {
        let headers = self.headers.iter().map(|(name, value)| name.len() + value.len());
        let parts = [self.key, self.payload].into_iter().flatten().map(<[u8]>::len);
        RECORD_OVERHEAD + headers.chain(parts).sum::<usize>()
    }
}

/// A message's number, and its partition and offset or why it has none.
type Report = (usize, Result<(i32, i64), RDKafkaErrorCode>);

struct Reporting {
    logging: Logging,
    reports: Sender<Report>,
}

impl ClientContext for Reporting {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        self.logging.log(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.logging.error(error, reason);
    }
}

impl ProducerContext for Reporting {
    type DeliveryOpaque = usize;

    fn delivery(&self, result: &DeliveryResult, number: usize) {
        let outcome = match result {
            Ok(message) => Ok((message.partition(), message.offset())),
            Err((error, _)) => Err(code_of(error)),
        };
        let _ = self.reports.send((number, outcome));
    }
}

pub struct Publisher {
    bus: Bus,
    producer: ThreadedProducer<Reporting>,
    reports: Receiver<Report>,
    sent: usize,
    pace: Option<Pace>,
    stop: Stop,
}

impl Publisher {
    pub fn new(bus: &Bus, stop: &Stop) -> Result<Self, BusError> {
        let (producer, reports) = connect(bus)?;
        Ok(Self { bus: bus.clone(), producer, reports, sent: 0, pace: None, stop: stop.clone() })
    }

    /// On the embedded broker, waits for `group` rather than overflow `topic`.
    pub fn paced(mut self, topic: &str, group: &str) -> Result<Self, BusError> {
        if self.bus.is_embedded() {
            self.pace = Some(Pace::new(topic, Commits::new(&self.bus, group)?));
        }
        Ok(self)
    }

    /// Resends whatever fails until all is acknowledged, so a message may arrive twice.
    pub fn deliver(&mut self, records: &[Record]) -> Result<(), BusError> {
        let mut unacknowledged: Vec<&Record> = records.iter().collect();
        loop {
            let failures = self.round(&unacknowledged)?;
            let Some((record, code)) = failures.first() else { return Ok(()) };
            tracing::warn!(
                topic = record.topic,
                "{} messages were not delivered, resending: {code}",
                failures.len()
            );
            unacknowledged = failures.into_iter().map(|(record, _)| record).collect();
            if self.stop.wait(Duration::from_millis(200)) {
                return Err(BusError::Stopped);
            }
            if self.producer.client().fatal_error().is_some() {
                (self.producer, self.reports) = connect(&self.bus)?;
            }
        }
    }

    /// Fails rather than resend, for messages that must not arrive twice.
    pub fn deliver_once(&mut self, records: &[Record]) -> Result<(), BusError> {
        match self.round(&records.iter().collect::<Vec<_>>())?.first() {
            None => Ok(()),
            Some((record, code)) => {
                Err(BusError::Undelivered { topic: record.topic.into(), code: *code })
            }
        }
    }

    /// Returns the failures that a resend may cure.
    fn round<'a>(
        &mut self,
        records: &[&'a Record<'a>],
    ) -> Result<Vec<(&'a Record<'a>, RDKafkaErrorCode)>, BusError> {
        if let Some(pace) = &mut self.pace {
            pace.wait_for_readers(&self.stop)?;
        }
        let first = self.sent;
        self.sent += records.len();
        for (place, record) in records.iter().enumerate() {
            self.enqueue(record, first + place);
        }
        let mut failures = Vec::new();
        let mut awaited = records.len();
        let mut give_up_at = None;
        while awaited > 0 {
            let Ok((number, outcome)) = self.reports.recv_timeout(Duration::from_millis(100))
            else {
                if self.stop.is_requested()
                    && *give_up_at.get_or_insert(Instant::now() + LAST_CHANCE) < Instant::now()
                {
                    return Err(BusError::Stopped);
                }
                continue;
            };
            // Lower numbers belong to a round that was given up.
            let Some(place) = number.checked_sub(first) else { continue };
            awaited -= 1;
            let record = records[place];
            match (outcome, &mut self.pace) {
                (Err(code), _) => failures.push((place, code)),
                (Ok((partition, offset)), Some(pace)) if pace.topic == record.topic => {
                    pace.delivered(partition, offset, record.stored_size());
                }
                _ => {}
            }
        }
        if let Some((place, code)) = failures.iter().find(|(_, code)| is_permanent(*code)) {
            return Err(BusError::Refused { topic: records[*place].topic.into(), code: *code });
        }
        failures.sort_by_key(|(place, _)| *place);
        Ok(failures.into_iter().map(|(place, code)| (records[place], code)).collect())
    }

    fn enqueue(&self, record: &Record, number: usize) {
        let mut native = BaseRecord::with_opaque_to(record.topic, number);
        (native.partition, native.key, native.payload) =
            (record.partition, record.key, record.payload);
        native.headers = (!record.headers.is_empty()).then(|| {
            record.headers.iter().fold(OwnedHeaders::new(), |headers, (key, value)| {
                headers.insert(Header { key, value: Some(value) })
            })
        });
        while let Err((error, returned)) = self.producer.send(native) {
            if code_of(&error) != RDKafkaErrorCode::QueueFull
                || self.stop.wait(Duration::from_millis(5))
            {
                let _ = self.producer.context().reports.send((number, Err(code_of(&error))));
                return;
            }
            native = returned;
        }
    }
}

fn connect(bus: &Bus) -> Result<(ThreadedProducer<Reporting>, Receiver<Report>), BusError> {
    let config = bus.properties.config(&[
        ("acks", "all"),
        ("enable.idempotence", "true"),
        // librdkafka's default is not the Java client's.
        ("partitioner", "murmur2_random"),
        ("compression.type", "lz4"),
        ("linger.ms", "1"),
        ("message.timeout.ms", "30000"),
        // A dead letter is as large as its original; the broker is the judge of that.
        ("message.max.bytes", "33554432"),
        ("queue.buffering.max.kbytes", "65536"),
    ]);
    let (reports, receiver) = mpsc::channel();
    Ok((config.create_with_context(Reporting { logging: Logging::default(), reports })?, receiver))
}

fn code_of(error: &KafkaError) -> RDKafkaErrorCode {
    error.rdkafka_error_code().unwrap_or(RDKafkaErrorCode::Unknown)
}

fn is_permanent(code: RDKafkaErrorCode) -> bool {
    use RDKafkaErrorCode::*;
    is_denial(code)
        || matches!(
            code,
            MessageSizeTooLarge
                | InvalidRecord
                | InvalidTopic
                | UnknownTopic
                | UnknownTopicOrPartition
                | UnknownPartition
        )
}
