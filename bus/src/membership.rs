//! A seat in a consumer group, which says which partitions are ours and reads none of them.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use nextact_schemas::{Partition, Position, Stop};
use parking_lot::Mutex;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::types::RDKafkaRespErr;
use rdkafka::{ClientContext, TopicPartitionList};

use crate::client::{Closing, Logging, is_denial};
use crate::{Bus, BusError, commits};

/// An idle member repeats its commit, in case the last one was lost in a rebalance.
const RECOMMIT_EVERY: Duration = Duration::from_secs(2);

pub struct Membership {
    consumer: Closing<Arc<BaseConsumer<Seat>>>,
    group: String,
    leave: Stop,
    poller: Option<JoinHandle<()>>,
    commit_every: Duration,
    committed: (Instant, Vec<(Partition, Position)>),
}

#[derive(Default)]
struct Seat {
    logging: Logging,
    /// `None` until the group has answered.
    assigned: Mutex<Option<BTreeSet<Partition>>>,
    failure: Mutex<Option<KafkaError>>,
}

impl ClientContext for Seat {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        self.logging.log(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.logging.error(error, reason);
    }
}

impl ConsumerContext for Seat {
    fn rebalance(
        &self,
        consumer: &BaseConsumer<Self>,
        kind: RDKafkaRespErr,
        moved: &mut TopicPartitionList,
    ) {
        let moved = moved.elements();
        let moved = moved.iter().map(|moved| Partition::new(moved.topic(), moved.partition()));
        let mut assigned = self.assigned.lock();
        let assigned = assigned.get_or_insert_default();
        // librdkafka waits for an answer. An empty one keeps this client from fetching.
        let nothing = TopicPartitionList::new();
        let answered = if kind == RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS {
            assigned.extend(moved);
            consumer.incremental_assign(&nothing)
        } else {
            moved.for_each(|partition| drop(assigned.take(&partition)));
            consumer.incremental_unassign(&nothing)
        };
        if let Err(error) = answered {
            tracing::debug!(%error, "could not answer a rebalance");
        }
    }
}

impl Membership {
    pub fn join(bus: &Bus, group: &str, topics: &[String]) -> Result<Self, BusError> {
        let config = bus.properties.config(&[
            ("group.id", group),
            ("enable.auto.commit", "false"),
            ("partition.assignment.strategy", "cooperative-sticky"),
            ("session.timeout.ms", "10000"),
            ("heartbeat.interval.ms", "500"),
            // How soon partitions added to a topic are noticed.
            ("topic.metadata.refresh.interval.ms", "10000"),
        ]);
        let consumer: Arc<BaseConsumer<Seat>> =
            Arc::new(config.create_with_context(Seat::default())?);
        consumer.subscribe(&topics.iter().map(String::as_str).collect::<Vec<_>>())?;
        let leave = Stop::default();
        let poller = std::thread::spawn({
            let (consumer, leave, group) = (consumer.clone(), leave.clone(), group.to_owned());
            move || keep_seat(&consumer, &group, &leave)
        });
        Ok(Self {
            consumer: Closing::new(consumer),
            group: group.to_owned(),
            leave,
            poller: Some(poller),
            // On the embedded broker, producers wait for these commits.
            commit_every: Duration::from_millis(if bus.is_embedded() { 20 } else { 500 }),
            committed: (Instant::now(), Vec::new()),
        })
    }

    /// Our partitions, or `None` while joining.
    pub fn assigned(&self) -> Result<Option<BTreeSet<Partition>>, BusError> {
        let seat = self.consumer.context();
        match seat.failure.lock().take() {
            Some(error) => {
                Err(BusError::Group { group: self.group.clone(), cause: error.to_string() })
            }
            None => Ok(seat.assigned.lock().clone()),
        }
    }

    /// Commits what `positions` returns, unless the last commit was only a moment ago.
    pub fn commit_when_due(&mut self, positions: impl FnOnce() -> Vec<(Partition, Position)>) {
        let since = self.committed.0.elapsed();
        if since < self.commit_every {
            return;
        }
        let positions = positions();
        if positions != self.committed.1 || since > RECOMMIT_EVERY {
            self.commit(positions);
        }
    }

    pub fn commit(&mut self, positions: Vec<(Partition, Position)>) {
        if let Err(error) = commits::commit(&self.consumer, &positions) {
            tracing::debug!(%error, "could not commit");
        }
        self.committed = (Instant::now(), positions);
    }
}

fn keep_seat(consumer: &BaseConsumer<Seat>, group: &str, leave: &Stop) {
    let mut warned: Option<Instant> = None;
    while !leave.is_requested() {
        let Some(Err(error)) = consumer.poll(Duration::from_millis(50)) else { continue };
        let code = error.rdkafka_error_code().unwrap_or(RDKafkaErrorCode::Unknown);
        let is_fatal = matches!(error, KafkaError::MessageConsumptionFatal(_));
        if is_fatal || is_denial(code) || code == RDKafkaErrorCode::InvalidSessionTimeout {
            *consumer.context().failure.lock() = Some(error);
        } else if warned.is_none_or(|warned| warned.elapsed() > Duration::from_secs(10)) {
            let cause = consumer.context().logging.last_failure.lock().take();
            tracing::warn!(
                group,
                "trouble with Kafka, retrying: {}",
                cause.unwrap_or(error.to_string())
            );
            warned = Some(Instant::now());
        }
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        self.leave.request();
        let _ = self.poller.take().map(JoinHandle::join);
    }
}
