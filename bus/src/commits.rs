//! Positions as a consumer group's committed offsets. The rest of a position rides as metadata.

use nextact_schemas::{Landmark, Partition, Position};
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext};
use rdkafka::{Offset, TopicPartitionList};

use crate::client::{Closing, Logging, REQUEST_TIMEOUT};
use crate::cluster::drain_reports;
use crate::{Bus, BusError};

/// A view of a group's commits from outside the group.
pub struct Commits(Closing<BaseConsumer<Logging>>);

impl Commits {
    pub fn new(bus: &Bus, group: &str) -> Result<Self, BusError> {
        let config = bus.properties.config(&[("group.id", group), ("enable.auto.commit", "false")]);
        Ok(Self(Closing::new(config.create_with_context(Logging::default())?)))
    }

    pub fn get(&self, partitions: &[Partition]) -> Result<Vec<Option<Position>>, BusError> {
        drain_reports(&self.0);
        let mut asked = TopicPartitionList::new();
        for partition in partitions {
            asked.add_partition(&partition.topic, partition.index);
        }
        let answer = self.0.committed_offsets(asked, REQUEST_TIMEOUT)?;
        let position = |partition: &Partition| {
            let Some(found) = answer.find_partition(&partition.topic, partition.index) else {
                return Ok(None);
            };
            found.error()?;
            let Offset::Offset(next) = found.offset() else { return Ok(None) };
            Ok(Some(parse(next, found.metadata())))
        };
        partitions.iter().map(position).collect()
    }
}

/// Commits without waiting. A lost commit costs only some redelivery.
pub(crate) fn commit<C: ConsumerContext>(
    consumer: &BaseConsumer<C>,
    positions: &[(Partition, Position)],
) -> Result<(), BusError> {
    if positions.is_empty() {
        return Ok(());
    }
    let mut offsets = TopicPartitionList::new();
    for (partition, position) in positions {
        let mut element = offsets.add_partition(&partition.topic, partition.index);
        element.set_offset(Offset::Offset(position.next))?;
        element.set_metadata(metadata(position));
    }
    Ok(consumer.commit(&offsets, CommitMode::Async)?)
}

fn metadata(position: &Position) -> String {
    match position.landmark {
        Some(Landmark { offset, digest }) => format!("{} {offset} {digest}", position.generation),
        None => position.generation.to_string(),
    }
}

/// An offset that the operator set with Kafka's own tools has no metadata.
fn parse(next: i64, metadata: &str) -> Position {
    let mut words = metadata.split(' ');
    let generation = words.next().and_then(|word| word.parse().ok()).unwrap_or(0);
    let mut landmark = || {
        Some(Landmark { offset: words.next()?.parse().ok()?, digest: words.next()?.parse().ok()? })
    };
    Position { generation, next, landmark: landmark() }
}
