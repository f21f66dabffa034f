use std::fmt;

use nextact_schemas::{Partition, Position};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};

#[derive(Clone, Debug, thiserror::Error)]
pub enum BusError {
    #[error(
        "cannot reach Kafka at {brokers}: {cause}. Check that the broker is up, --brokers, and \
         kafka.security.protocol with its certificates"
    )]
    Unreachable { brokers: String, cause: String },
    #[error(
        "Kafka refused the login: {0}. Check kafka.sasl.mechanism, and the user name and password or the token"
    )]
    Login(String),
    #[error("cannot get a token to log in to Kafka: {0}")]
    Token(String),
    #[error(
        "Kafka's ACLs do not allow {operation} on the topic {topic}; grant that to nextact's user"
    )]
    Denied { operation: &'static str, topic: String },
    #[error(
        "--brokers must not hold a login; set kafka.sasl.username and kafka.sasl.password instead"
    )]
    Credentials,
    #[error("the setting kafka.{0} cannot be changed: nextact's guarantees rest on it")]
    Protected(String),
    #[error("kafka.{0} and kafka.{1} are one setting, and are given different values; remove one")]
    Aliases(String, String),
    #[error("the setting kafka.{key} is not valid: {cause}")]
    Property { key: String, cause: String },
    #[error("a Kafka client failed: {0}. Check the kafka settings")]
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
    #[error(
        "the input topic {topic} does not exist; {}check --topics, or create it",
        similar.as_ref().map_or(String::new(), |similar| format!("did you mean {similar}? Otherwise "))
    )]
    NoInput { topic: String, similar: Option<String> },
    #[error(
        "the topic {0} was deleted, or has lost partitions. Start the worker again: it creates the topics \
         that it lacks, and publishes its lists anew"
    )]
    Deleted(String),
    #[error("{0} has no leader, so it cannot be read or written; check the brokers that hold it")]
    NoLeader(Partition),
    #[error(
        "offset {offset} of {partition} is in a batch that is damaged, or over 170 MiB unpacked"
    )]
    Unreadable { partition: Partition, offset: i64 },
    #[error("offset {offset} of {partition} cannot be read: {reason}")]
    Corrupt { partition: Partition, offset: i64, reason: String },
    #[error("Kafka refused a message for {topic}: {code}. Check the topic's settings and ACLs")]
    Refused { topic: String, code: RDKafkaErrorCode },
    #[error("a message for {topic} was not delivered: {code}")]
    Undelivered { topic: String, code: RDKafkaErrorCode },
    #[error(
        "Kafka does not let nextact into the group {group}: {cause}. Check its ACLs and the kafka settings"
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
    pub(crate) fn denied(operation: &'static str, topic: &str) -> Self {
        Self::Denied { operation, topic: topic.to_owned() }
    }

    /// Whether trying again later may succeed.
    pub fn is_outage(&self) -> bool {
        matches!(self, Self::Kafka(_) | Self::NoLeader(_))
    }

    pub fn is_too_large_for(&self, name: &str) -> bool {
        matches!(self, Self::Refused { code: RDKafkaErrorCode::MessageSizeTooLarge, topic } if topic == name)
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
    /// Retention deleted messages that had not been read.
    Trimmed,
    /// The last message read is no longer there: the topic was recreated, or lost its tail.
    Diverged,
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
            GapKind::Diverged => write!(
                f,
                "{partition} no longer holds what was read up to offset {next}: \
                 the topic was recreated or truncated"
            ),
        }
    }
}
