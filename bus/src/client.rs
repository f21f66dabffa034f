//! What all Kafka clients share: their properties, their logging and a bounded close.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::mpsc;
use std::time::Duration;

use parking_lot::Mutex;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::ConsumerContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{ClientConfig, ClientContext};

use crate::BusError;

pub(crate) const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);

/// Properties that the user may not set, with their aliases.
const PROTECTED: &[&str] = &[
    "acks",
    "allow.auto.create.topics",
    "auto.commit.enable",
    "auto.offset.reset",
    "bootstrap.servers",
    "delivery.report.only.error",
    "enable.auto.commit",
    "enable.auto.offset.store",
    "enable.idempotence",
    "enable.partition.eof",
    "group.id",
    "group.protocol",
    "isolation.level",
    "metadata.broker.list",
    "partition.assignment.strategy",
    "partitioner",
    "request.required.acks",
    "test.mock.num.brokers",
    "transactional.id",
];

#[derive(Clone)]
pub(crate) struct Properties(BTreeMap<String, String>);

impl Properties {
    pub fn new(brokers: &str, chosen: &BTreeMap<String, String>) -> Result<Self, BusError> {
        if brokers.contains('@') {
            return Err(BusError::Credentials);
        }
        // librdkafka also takes any topic property under the prefix `topic.`.
        let is_protected = |key: &&String| PROTECTED.contains(&key.trim_start_matches("topic."));
        if let Some(key) = chosen.keys().find(is_protected) {
            return Err(BusError::Protected(key.clone()));
        }
        let mut properties = chosen.clone();
        properties.insert("bootstrap.servers".into(), brokers.into());
        Ok(Self(properties))
    }

    /// The user's properties over `defaults`.
    pub fn config(&self, defaults: &[(&str, &str)]) -> ClientConfig {
        let mut config = ClientConfig::new();
        config.set_log_level(RDKafkaLogLevel::Warning);
        if self.0.contains_key("debug") {
            config.set_log_level(RDKafkaLogLevel::Debug);
        }
        let common = [
            ("client.id", "nextact"),
            ("allow.auto.create.topics", "false"),
            ("reconnect.backoff.max.ms", "1000"),
            ("socket.nagle.disable", "true"),
            // How long a connection that has gone silent holds things up.
            ("socket.timeout.ms", "20000"),
        ];
        for (key, value) in common.iter().chain(defaults) {
            config.set(*key, *value);
        }
        config.extend(self.0.clone());
        config
    }
}

/// Sends librdkafka's log to ours, and remembers why a connection last failed.
#[derive(Default)]
pub(crate) struct Logging {
    pub last_failure: Mutex<Option<String>>,
}

impl ClientContext for Logging {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        tracing::debug!(target: "librdkafka", facility, "{message}");
    }

    fn error(&self, error: KafkaError, reason: &str) {
        use RDKafkaErrorCode::{AllBrokersDown, PartitionEOF};
        if !matches!(error.rdkafka_error_code(), Some(PartitionEOF | AllBrokersDown)) {
            tracing::debug!(target: "librdkafka", %error, "{reason}");
            *self.last_failure.lock() = Some(reason.to_owned());
        }
    }
}

impl ConsumerContext for Logging {}

/// Errors that no retry will cure.
pub(crate) fn is_denial(code: RDKafkaErrorCode) -> bool {
    use RDKafkaErrorCode::*;
    matches!(code, TopicAuthorizationFailed | GroupAuthorizationFailed | ClusterAuthorizationFailed)
}

/// Closing a consumer can hang while its broker is down, so this gives up after a while.
pub(crate) struct Closing<T: Send + 'static>(Option<T>);

impl<T: Send + 'static> Closing<T> {
    pub fn new(client: T) -> Self {
        Self(Some(client))
    }
}

impl<T: Send + 'static> Deref for Closing<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect("taken only on drop")
    }
}

impl<T: Send + 'static> Drop for Closing<T> {
    fn drop(&mut self) {
        let client = self.0.take();
        let (closed, wait) = mpsc::channel::<()>();
        std::thread::spawn(move || {
            drop(client);
            drop(closed);
        });
        let _ = wait.recv_timeout(Duration::from_secs(2));
    }
}
