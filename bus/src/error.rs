use std::fmt;

use nextact_schemas::{Partition, Position};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};

#[derive(Debug, thiserror::Error)]
pub enum BusError {
    #[error("cannot reach Kafka at {brokers}: {cause}. Check --brokers and that the broker is up")]
    Unreachable { brokers: String, cause: String },
    #[error(
        "--brokers must not hold a login; set kafka.sasl.username and kafka.sasl.password instead"
    )]
    Credentials,
    #[error("the setting kafka.{0} cannot be changed: nextact's guarantees rest on it")]
    Protected(String),
    #[error("the setting kafka.{key} is not valid: {cause}")]
    Property { key: String, cause: String },
    #[error("cannot make a Kafka client: {0}. Check the kafka settings")]
    Client(String),
    #[error(
        "cannot create topics ({cause}). Create these, or allow Describe on any that exist, and start again:\n{topics}\nnextact needs these ACLs:\n{rights}"
    )]
    CannotCreate { cause: String, topics: String, rights: String },
    #[error(
        "these topic settings would break nextact's guarantees; change them and start again:\n{0}"
    )]
    TopicSettings(String),
    #[error("topic {0} does not exist; check --name and --topics, or start a worker to create it")]
    NoTopic(String),
    #[error("Kafka refused a message for {topic}: {code}")]
    Refused { topic: String, code: RDKafkaErrorCode },
    #[error("a message for {topic} was not delivered: {code}")]
    Undelivered { topic: String, code: RDKafkaErrorCode },
    #[error(
        "Kafka does not let this worker into the group {group}: {cause}. Check its ACLs and the kafka settings"
    )]
    Group { group: String, cause: String },
    #[error("stopped before Kafka acknowledged every message")]
    Stopped,
    #[error(transparent)]
    Gap(#[from] Box<Gap>),
    #[error("Kafka: {0}")]
    Kafka(String),
}

impl From<KafkaError> for BusError {
    fn from(error: KafkaError) -> Self {
        match error {
            // The value may be a secret, and librdkafka's description may quote it.
            KafkaError::ClientConfig(_, cause, key, value) => Self::Property {
                key,
                cause: if value.len() > 3 { cause.replace(&value, "…") } else { cause },
            },
            KafkaError::ClientCreation(cause) => Self::Client(cause),
            other => Self::Kafka(other.to_string()),
        }
    }
}

impl BusError {
    /// Whether trying again later may succeed.
    pub fn is_outage(&self) -> bool {
        matches!(self, Self::Kafka(_))
    }

    pub fn is_too_large(&self) -> bool {
        matches!(self, Self::Refused { code: RDKafkaErrorCode::MessageSizeTooLarge, .. })
    }
}

/// A partition no longer continues from where it was last read.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub struct Gap {
    pub partition: Partition,
    pub position: Position,
    /// The earliest offset that the partition holds now.
    pub earliest: i64,
    pub kind: GapKind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum GapKind {
    Trimmed,
    Recreated,
}

impl Gap {
    /// Where to go on from once the loss is accepted.
    pub fn beyond(&self) -> Position {
        let generation = self.position.generation + u32::from(self.kind == GapKind::Recreated);
        Position { generation, next: self.earliest, landmark: None }
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (partition, next) = (&self.partition, self.position.next);
        match self.kind {
            GapKind::Trimmed => write!(
                f,
                "{partition} lost offsets {next} to {} to retention before they were read",
                self.earliest - 1
            ),
            GapKind::Recreated => write!(
                f,
                "{partition} no longer holds what was read up to offset {next}: \
                 the topic was recreated or truncated"
            ),
        }
    }
}
