//! The connection to a cluster: its identity, topics and offsets.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::executor::block_on;
use nextact_schemas::{Partition, Position};
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::{Offset, TopicPartitionList};

use crate::client::{Logging, Properties, REQUEST_TIMEOUT};
use crate::{BusError, Commits, TopicSpec, Topics};

const CONNECT_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Bus {
    pub(crate) properties: Properties,
    probe: Arc<BaseConsumer<Logging>>,
    cluster_id: String,
}

impl Bus {
    pub fn connect(brokers: &str, chosen: &BTreeMap<String, String>) -> Result<Self, BusError> {
        let properties = Properties::new(brokers, chosen)?;
        let probe: BaseConsumer<Logging> =
            properties.config(&[]).create_with_context(Logging::default())?;
        let started = Instant::now();
        while let Err(error) = probe.fetch_metadata(None, Duration::from_secs(2)) {
            drain_reports(&probe);
            if started.elapsed() > CONNECT_PATIENCE {
                let cause = probe.context().last_failure.lock().take();
                let cause = cause.unwrap_or_else(|| error.to_string());
                return Err(BusError::Unreachable { brokers: brokers.to_owned(), cause });
            }
        }
        let cluster_id = probe.client().fetch_cluster_id(CONNECT_PATIENCE).ok_or_else(|| {
            BusError::Unreachable {
                brokers: brokers.to_owned(),
                cause: "it did not give its cluster id".into(),
            }
        })?;
        Ok(Self { properties, probe: Arc::new(probe), cluster_id })
    }

    pub fn cluster_id(&self) -> &str {
        &self.cluster_id
    }

    /// Whether this is librdkafka's mock cluster, which keeps only 5 MiB of each partition.
    pub fn is_embedded(&self) -> bool {
        self.cluster_id.starts_with("mockCluster")
    }

    /// Every topic with its number of partitions. Asking for all of them never creates one.
    pub fn topics(&self) -> Result<BTreeMap<String, i32>, BusError> {
        drain_reports(&self.probe);
        let metadata = self.probe.fetch_metadata(None, REQUEST_TIMEOUT)?;
        let topics = metadata.topics().iter().filter(|topic| !topic.partitions().is_empty());
        Ok(topics.map(|topic| (topic.name().to_owned(), topic.partitions().len() as i32)).collect())
    }

    pub fn partitions(&self, topic: &str) -> Result<Vec<Partition>, BusError> {
        let count = self.topics()?.remove(topic).ok_or_else(|| BusError::NoTopic(topic.into()))?;
        Ok((0..count).map(|index| Partition::new(topic, index)).collect())
    }

    /// The offsets that a partition holds, up to the first transaction that is still open.
    pub fn offsets(&self, partition: &Partition) -> Result<Range<i64>, BusError> {
        drain_reports(&self.probe);
        let ask =
            || self.probe.fetch_watermarks(&partition.topic, partition.index, REQUEST_TIMEOUT);
        // librdkafka goes by cached leaders for a quarter of an hour, however wrong they have become.
        let (low, high) = ask()
            .or_else(|_| self.probe.fetch_metadata(None, REQUEST_TIMEOUT).and_then(|_| ask()))?;
        Ok(low..high)
    }

    /// How many offsets lie beyond `read`, or in the whole partition if nothing has been read.
    pub fn lag(&self, partition: &Partition, read: Option<Position>) -> Result<i64, BusError> {
        let held = self.offsets(partition)?;
        Ok((held.end - read.map_or(held.start, |position| position.next)).max(0))
    }

    /// How many offsets of `partitions` lie beyond a group's commits.
    pub fn group_lag(&self, commits: &Commits, partitions: &[Partition]) -> Result<i64, BusError> {
        if partitions.is_empty() {
            return Ok(0);
        }
        let read = partitions.iter().zip(commits.get(partitions)?);
        read.map(|(partition, commit)| self.lag(partition, commit)).sum()
    }

    /// The same cluster, with [`offsets`](Self::offsets) that reach past open transactions.
    pub fn uncommitted(&self) -> Result<Self, BusError> {
        let config = self.properties.config(&[("isolation.level", "read_uncommitted")]);
        Ok(Self {
            probe: Arc::new(config.create_with_context(Logging::default())?),
            ..self.clone()
        })
    }

    /// Creates those of `wanted` that are missing, with the broker's replication factor. Returns
    /// a listing that has them all: the next one may come from a broker that has not heard yet.
    pub fn create_missing(
        &self,
        wanted: &[TopicSpec],
        of: &Topics,
    ) -> Result<BTreeMap<String, i32>, BusError> {
        let (started, mut attempt) = (Instant::now(), None);
        loop {
            let existing = self.topics()?;
            let missing: Vec<_> =
                wanted.iter().filter(|topic| !existing.contains_key(&topic.name)).collect();
            let cause = match &attempt {
                _ if missing.is_empty() => return Ok(existing),
                // Even after a refusal, look again: another worker may have created them meanwhile.
                None => {
                    attempt = Some(if self.is_embedded() {
                        self.create_by_asking(&missing)
                    } else {
                        self.create_as_admin(&missing, true)
                            .or_else(|_| self.create_as_admin(&missing, false))
                    });
                    continue;
                }
                Some(Ok(())) if started.elapsed() < 3 * CONNECT_PATIENCE => {
                    std::thread::sleep(Duration::from_millis(100));
                    continue;
                }
                Some(Ok(())) => "they did not appear".to_owned(),
                Some(Err(refusal)) => refusal.to_string(),
            };
            let topics: Vec<_> = missing.iter().map(|topic| format!("  {topic}")).collect();
            return Err(BusError::CannotCreate {
                cause,
                topics: topics.join("\n"),
                rights: of.rights(),
            });
        }
    }

    /// The audit finds any precaution that was refused and is not the broker's own default.
    fn create_as_admin(
        &self,
        topics: &[&TopicSpec],
        with_precautions: bool,
    ) -> Result<(), BusError> {
        let requests: Vec<_> = topics
            .iter()
            .map(|topic| {
                let new = NewTopic::new(&topic.name, topic.partitions, TopicReplication::Fixed(-1));
                let precautions = topic.keeping.precautions().iter().filter(|_| with_precautions);
                topic
                    .keeping
                    .config()
                    .iter()
                    .chain(precautions)
                    .fold(new, |new, (key, value)| new.set(key, value))
            })
            .collect();
        for outcome in block_on(self.admin()?.create_topics(&requests, &admin_options()))? {
            match outcome {
                Ok(_) | Err((_, RDKafkaErrorCode::TopicAlreadyExists)) => {}
                Err((topic, code)) => return Err(BusError::Kafka(format!("{topic}: {code}"))),
            }
        }
        Ok(())
    }

    /// The embedded broker has no `CreateTopics`, but makes any topic that is asked about.
    fn create_by_asking(&self, topics: &[&TopicSpec]) -> Result<(), BusError> {
        let config = self.properties.config(&[("allow.auto.create.topics", "true")]);
        let asker: BaseConsumer<Logging> = config.create_with_context(Logging::default())?;
        for topic in topics {
            asker.fetch_metadata(Some(&topic.name), REQUEST_TIMEOUT)?;
        }
        Ok(())
    }

    /// Deletes a partition's messages below `offset`.
    pub fn trim(&self, partition: &Partition, offset: i64) -> Result<(), BusError> {
        if self.is_embedded() || self.offsets(partition)?.start >= offset {
            return Ok(());
        }
        let mut below = TopicPartitionList::new();
        below.add_partition_offset(&partition.topic, partition.index, Offset::Offset(offset))?;
        let outcome = block_on(self.admin()?.delete_records(&below, &admin_options()))?;
        Ok(outcome.elements().iter().try_for_each(|element| element.error())?)
    }

    pub(crate) fn admin(&self) -> Result<AdminClient<Logging>, BusError> {
        Ok(self.properties.config(&[]).create_with_context(Logging::default())?)
    }
}

pub(crate) fn admin_options() -> AdminOptions {
    AdminOptions::new().request_timeout(Some(CONNECT_PATIENCE))
}

/// librdkafka queues errors and log lines until a poll takes them.
pub(crate) fn drain_reports(client: &BaseConsumer<Logging>) {
    while client.poll(Duration::from_millis(1)).is_some() {}
}
