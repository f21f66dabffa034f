//! A Kafka broker inside this process: librdkafka's mock cluster, on a random loopback port.
//!
//! It speaks the real protocol, but keeps only 5 MiB of each partition and nothing after exit.

use rdkafka::ClientConfig;
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{BaseProducer, DefaultProducerContext, Producer};

use crate::{BusError, TopicSpec};

pub struct EmbeddedBroker {
    /// The cluster lives as long as the client that was configured with it.
    host: BaseProducer,
}

impl EmbeddedBroker {
    pub fn start() -> Result<Self, BusError> {
        let host: BaseProducer = ClientConfig::new().set("test.mock.num.brokers", "1").create()?;
        // SAFETY: `host` owns a mock cluster, which outlives this call. The safe wrapper has no
        // way to lift the three seconds that a group's first member otherwise waits.
        #[allow(unsafe_code)]
        unsafe {
            use rdkafka::bindings as native;
            let cluster = native::rd_kafka_handle_mock_cluster(host.client().native_ptr());
            native::rd_kafka_mock_group_initial_rebalance_delay_ms(cluster, 50);
        }
        Ok(Self { host })
    }

    /// The cluster's controls, including fault injection.
    pub fn cluster(&self) -> MockCluster<'_, DefaultProducerContext> {
        self.host.client().mock_cluster().expect("the host was configured with a mock cluster")
    }

    pub fn address(&self) -> String {
        self.cluster().bootstrap_servers()
    }

    pub fn create(&self, topics: &[TopicSpec]) -> Result<(), BusError> {
        let create =
            |topic: &TopicSpec| self.cluster().create_topic(&topic.name, topic.partitions, 1);
        Ok(topics.iter().try_for_each(create)?)
    }
}
