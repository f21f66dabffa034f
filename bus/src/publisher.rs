//! Produces in rounds. A round is settled only when the delivery report of every message is read.

use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use nextact_schemas::Stop;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::{DeliveryResult, Header, OwnedHeaders, OwnedMessage};
use rdkafka::producer::{BaseRecord, Producer, ProducerContext, ThreadedProducer};
use rdkafka::{ClientContext, Message, Timestamp};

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
type Report = (usize, Result<(i32, i64), Box<Failure>>);
type Native<'a> = BaseRecord<'a, [u8], [u8], usize>;

struct Failure {
    code: RDKafkaErrorCode,
    message: OwnedMessage,
}

/// What a delivery report does not say of its message.
#[derive(Clone, Copy)]
struct Sent {
    /// As asked for. A message that may go anywhere is not tied to a partition that failed it.
    partition: Option<i32>,
    /// Set if its topic is paced.
    size: Option<usize>,
}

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
            Err((error, message)) => {
                Err(Box::new(Failure { code: code_of(error), message: message.detach() }))
            }
        };
        let _ = self.reports.send((number, outcome));
    }
}

pub struct Publisher {
    bus: Bus,
    linger_ms: &'static str,
    producer: ThreadedProducer<Reporting>,
    reports: Receiver<Report>,
    /// The number of the round's first message. Lower ones belong to a round that was given up.
    first: usize,
    round: Vec<Sent>,
    pace: Option<Pace>,
    stop: Stop,
}

impl Publisher {
    pub fn new(bus: &Bus, stop: &Stop) -> Result<Self, BusError> {
        Self::lingering(bus, "1", stop)
    }

    /// For a long run of messages that nobody waits for. It lets them gather into larger batches.
    pub fn bulk(bus: &Bus, stop: &Stop) -> Result<Self, BusError> {
        Self::lingering(bus, "10", stop)
    }

    fn lingering(bus: &Bus, linger_ms: &'static str, stop: &Stop) -> Result<Self, BusError> {
        let (producer, reports) = connect(bus, linger_ms)?;
        let (bus, stop) = (bus.clone(), stop.clone());
        Ok(Self {
            bus,
            linger_ms,
            producer,
            reports,
            first: 0,
            round: Vec::new(),
            pace: None,
            stop,
        })
    }

    /// On the embedded broker, waits for `group` rather than overflow `topic`.
    pub fn paced(mut self, topic: &str, group: &str) -> Result<Self, BusError> {
        if self.bus.is_embedded() {
            self.pace = Some(Pace::new(topic, Commits::new(&self.bus, group)?));
        }
        Ok(self)
    }

    /// A whole round.
    pub fn deliver(&mut self, records: &[Record]) -> Result<(), BusError> {
        self.begin()?;
        records.iter().for_each(|record| self.send(record));
        self.settle()
    }

    /// A whole round, of messages that must not arrive twice.
    pub fn deliver_once(&mut self, records: &[Record]) -> Result<(), BusError> {
        self.begin()?;
        records.iter().for_each(|record| self.send(record));
        self.settle_once()
    }

    /// Waits until the broker has room for a round.
    pub fn begin(&mut self) -> Result<(), BusError> {
        self.pace.iter_mut().try_for_each(|pace| pace.wait_for_readers(&self.stop))
    }

    /// Adds a message to the round, and starts it on its way.
    pub fn send(&mut self, record: &Record) {
        let headers = (!record.headers.is_empty()).then(|| {
            record.headers.iter().fold(OwnedHeaders::new(), |headers, (key, value)| {
                headers.insert(Header { key, value: Some(value) })
            })
        });
        let Record { topic, partition, key, payload, .. } = *record;
        let is_paced = self.pace.as_ref().is_some_and(|pace| pace.topic == topic);
        let native = Native { key, payload, headers, ..self.blank(topic) };
        self.enqueue(native, Sent { partition, size: is_paced.then(|| record.stored_size()) });
    }

    /// Resends whatever fails until the round is acknowledged, so a message may arrive twice.
    pub fn settle(&mut self) -> Result<(), BusError> {
        loop {
            let failures = self.read_reports()?;
            let Some((Failure { code, message }, _)) = failures.first() else { return Ok(()) };
            tracing::warn!(
                topic = message.topic(),
                "{} messages were not delivered, resending: {code}",
                failures.len()
            );
            if self.stop.wait(Duration::from_millis(200)) {
                return Err(BusError::Stopped);
            }
            if self.producer.client().fatal_error().is_some() {
                (self.producer, self.reports) = connect(&self.bus, self.linger_ms)?;
            }
            for (Failure { mut message, .. }, sent) in failures {
                let headers = message.detach_headers();
                let (key, payload, blank) =
                    (message.key(), message.payload(), self.blank(message.topic()));
                self.enqueue(Native { key, payload, headers, ..blank }, sent);
            }
        }
    }

    /// Fails rather than resend.
    pub fn settle_once(&mut self) -> Result<(), BusError> {
        match self.read_reports()?.first() {
            None => Ok(()),
            Some((Failure { code, message }, _)) => {
                Err(BusError::Undelivered { topic: message.topic().into(), code: *code })
            }
        }
    }

    /// Ends the round. Returns the failures that a resend may cure, in order.
    fn read_reports(&mut self) -> Result<Vec<(Failure, Sent)>, BusError> {
        let (first, round) = (self.first, std::mem::take(&mut self.round));
        self.first += round.len();
        let mut failures = Vec::new();
        let mut awaited = round.len();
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
            let Some(place) = number.checked_sub(first) else { continue };
            awaited -= 1;
            match (outcome, self.pace.as_mut().zip(round[place].size)) {
                (Err(failure), _) => failures.push((place, *failure)),
                (Ok((partition, offset)), Some((pace, size))) => {
                    pace.delivered(partition, offset, size)
                }
                _ => {}
            }
        }
        if let Some((_, it)) = failures.iter().find(|(_, it)| is_permanent(it.code)) {
            return Err(BusError::Refused { topic: it.message.topic().into(), code: it.code });
        }
        failures.sort_by_key(|(place, _)| *place);
        Ok(failures.into_iter().map(|(place, failure)| (failure, round[place])).collect())
    }

    /// The round's next message, with nothing in it yet.
    fn blank<'a>(&self, topic: &'a str) -> Native<'a> {
        Native::with_opaque_to(topic, self.first + self.round.len())
    }

    fn enqueue(&mut self, mut native: Native, sent: Sent) {
        self.round.push(sent);
        native.partition = sent.partition;
        while let Err((error, returned)) = self.producer.send(native) {
            let code = code_of(&error);
            if code != RDKafkaErrorCode::QueueFull || self.stop.wait(Duration::from_millis(5)) {
                let number = returned.delivery_opaque;
                let failure = Box::new(Failure { code, message: owned(returned) });
                let _ = self.producer.context().reports.send((number, Err(failure)));
                return;
            }
            native = returned;
        }
    }
}

fn owned(Native { topic, key, payload, headers, .. }: Native) -> OwnedMessage {
    let (payload, key) = (payload.map(Vec::from), key.map(Vec::from));
    OwnedMessage::new(payload, key, topic.into(), Timestamp::NotAvailable, -1, 0, headers)
}

fn connect(
    bus: &Bus,
    linger_ms: &str,
) -> Result<(ThreadedProducer<Reporting>, Receiver<Report>), BusError> {
    let config = bus.properties.config(&[
        ("acks", "all"),
        ("enable.idempotence", "true"),
        // librdkafka's default is not the Java client's.
        ("partitioner", "murmur2_random"),
        ("compression.type", "lz4"),
        ("linger.ms", linger_ms),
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
