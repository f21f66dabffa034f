//! A message that gave no events because it is faulty, on its way to the dead letters.

use nextact_bus::{Message, Record};
use nextact_formats::Rejection;
use nextact_schemas::{Partition, Timestamp};

use crate::metrics::METRICS;

/// What is kept of a letter that is too large.
const CUT_BYTES: usize = 64 << 10;
/// No broker is asked to take more.
const LARGEST_BYTES: usize = 16 << 20;

pub mod headers {
    pub const TOPIC: &str = "nextact-topic";
    pub const PARTITION: &str = "nextact-partition";
    pub const OFFSET: &str = "nextact-offset";
    pub const KIND: &str = "nextact-kind";
    pub const CAUSE: &str = "nextact-cause";
    pub const TRUNCATED: &str = "nextact-truncated";
    pub const TIME: &str = "nextact-time";
}

pub struct DeadLetter {
    key: Option<Vec<u8>>,
    payload: Option<Vec<u8>>,
    partition: Partition,
    offset: i64,
    produced: Option<Timestamp>,
    cause: Rejection,
    is_cut: bool,
}

impl DeadLetter {
    pub fn of(message: &Message, cause: Rejection) -> Self {
        let parts = [message.key(), message.payload()];
        let is_cut = parts.iter().flatten().any(|bytes| bytes.len() > LARGEST_BYTES);
        let limit = if is_cut { CUT_BYTES } else { usize::MAX };
        let [key, payload] = parts.map(|part| part.map(|it| it[..it.len().min(limit)].to_vec()));
        let (partition, offset) = (message.partition.clone(), message.offset());
        Self { key, payload, partition, offset, produced: message.timestamp(), cause, is_cut }
    }

    /// For an offset whose message could not be unpacked. It can only say where that lies.
    pub fn unreadable(partition: Partition, offset: i64) -> Self {
        let cause = Rejection::limit("its batch is damaged, or its unpacked size", 170, "MiB");
        Self { key: None, payload: None, partition, offset, produced: None, cause, is_cut: true }
    }

    pub fn bytes(&self) -> usize {
        256 + self.key.iter().chain(&self.payload).map(Vec::len).sum::<usize>()
    }

    /// Whether the broker may refuse it, so that it has to be cut.
    pub fn is_large(&self) -> bool {
        self.key.iter().chain(&self.payload).any(|bytes| bytes.len() > CUT_BYTES)
    }

    pub fn cut(&mut self) {
        self.key.iter_mut().chain(&mut self.payload).for_each(|bytes| bytes.truncate(CUT_BYTES));
        self.is_cut = true;
    }

    pub fn record<'a>(&'a self, topic: &'a str) -> Record<'a> {
        let mut headers = vec![
            (headers::TOPIC, self.partition.topic.clone()),
            (headers::PARTITION, self.partition.index.to_string()),
            (headers::OFFSET, self.offset.to_string()),
            (headers::KIND, self.cause.kind().to_owned()),
            (headers::CAUSE, self.cause.to_string()),
        ];
        headers.extend(self.produced.map(|time| (headers::TIME, time.to_string())));
        headers.extend(self.is_cut.then(|| (headers::TRUNCATED, "true".to_owned())));
        let (key, payload) = (self.key.as_deref(), self.payload.as_deref());
        Record { topic, partition: None, key, payload, headers }
    }

    /// Counts it, once Kafka has it.
    pub fn note_delivered(&self, topic: &str) {
        let Self { partition, offset, cause, .. } = self;
        let count = METRICS.dead_letters.with_label_values(&[cause.kind()]);
        count.inc();
        // Ever more rarely, so that a burst does not flood the log.
        if count.get().is_power_of_two() {
            let of_this_kind = count.get();
            tracing::warn!(of_this_kind, "offset {offset} of {partition} went to {topic}: {cause}");
        }
    }
}
