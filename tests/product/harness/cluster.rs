//! The broker under test.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::executor::block_on;
use nextact_bus::{
    Bus, BusError, EmbeddedBroker, Keeping, Publisher, Reader, Record, Start, TopicSpec, Topics,
    Urgency,
};
use nextact_schemas::Stop;
use rdkafka::ClientConfig;
use rdkafka::admin::{AdminClient, AdminOptions};

use super::wait_until;

pub struct Cluster {
    pub address: String,
    pub bus: Bus,
    embedded: Option<EmbeddedBroker>,
}

#[derive(Clone, Debug)]
pub struct Received {
    pub partition: i32,
    pub key: Option<Vec<u8>>,
    pub payload: Option<Vec<u8>>,
    pub headers: BTreeMap<&'static str, String>,
}

impl Cluster {
    pub fn any() -> Self {
        std::env::var("TEST_BROKERS")
            .map_or_else(|_| Self::embedded(), |address| Self::at(address, None))
    }

    /// For tests that inject faults, or need a second cluster.
    pub fn embedded() -> Self {
        let broker = EmbeddedBroker::start().unwrap();
        Self::at(broker.address(), Some(broker))
    }

    fn at(address: String, embedded: Option<EmbeddedBroker>) -> Self {
        Self { bus: Bus::connect(&address, &BTreeMap::new()).unwrap(), address, embedded }
    }

    pub fn broker(&self) -> Option<&EmbeddedBroker> {
        self.embedded.as_ref()
    }

    pub fn create(&self, topics: &[TopicSpec]) {
        match &self.embedded {
            Some(broker) => broker.create(topics).unwrap(),
            None => drop(self.bus.create_missing(topics, &Topics::new("tests", &[])).unwrap()),
        }
    }

    pub fn recreate(&self, topic: &str, partitions: i32, keeping: Keeping) {
        match &self.embedded {
            Some(broker) => broker.delete(topic).unwrap(),
            None => {
                let admin: AdminClient<_> =
                    ClientConfig::new().set("bootstrap.servers", &self.address).create().unwrap();
                block_on(admin.delete_topics(&[topic], &AdminOptions::new()))
                    .unwrap()
                    .remove(0)
                    .unwrap();
                wait_until("the topic is gone", || !self.bus.topics().unwrap().contains_key(topic));
            }
        }
        self.create(&[TopicSpec::new(topic, partitions, keeping)]);
    }

    pub fn produce(&self, records: &[Record]) {
        Publisher::new(&self.bus, &Stop::default()).unwrap().deliver(records).unwrap();
    }

    pub fn reader(&self, topic: &str) -> Reader {
        let mut reader = Reader::new(&self.bus, "tests", Urgency::Prompt).unwrap();
        for partition in self.bus.partitions(topic).unwrap() {
            reader.assign(partition, Start::Earliest).unwrap();
        }
        reader
    }

    /// All that the topic holds now.
    pub fn read(&self, topic: &str) -> Vec<Received> {
        let (mut reader, mut received) = (self.reader(topic), Vec::new());
        wait_until("the topic is read", || {
            received.extend(poll(&mut reader));
            reader.has_caught_up_everywhere()
        });
        received
    }
}

pub fn poll(reader: &mut Reader) -> Vec<Received> {
    const HEADERS: [&str; 6] = [
        "nextact-topic",
        "nextact-partition",
        "nextact-offset",
        "nextact-kind",
        "nextact-cause",
        "nextact-version",
    ];
    let mut received = Vec::new();
    let polled = reader.poll(Duration::from_millis(20), |message| {
        let headers = HEADERS
            .into_iter()
            .filter_map(|name| Some((name, message.header(name)?.to_owned())))
            .collect();
        let (key, payload) = (message.key().map(Vec::from), message.payload().map(Vec::from));
        received.push(Received { partition: message.partition.index, key, payload, headers });
        Ok::<_, BusError>(received.len() < 10_000)
    });
    polled.unwrap();
    received
}
