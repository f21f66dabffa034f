//! What is counted in memory about a shard's events, and counted again whenever it is opened.
//! Outsized users are left out, so that one crawler does not make the trends.

use nextact_schemas::tally::Tally;
use nextact_schemas::{History, Step, Timestamp, UserId};
use xxhash_rust::xxh3::xxh3_64;

const BUCKETS: usize = 1 << 17;

pub struct Census {
    pub tally: Tally,
    buckets: Vec<Bucket>,
    /// Rises with every change.
    pub revision: u64,
}

/// Some users' events together: upper bounds for each of them, in fixed memory.
#[derive(Clone, Copy, Default)]
struct Bucket {
    events: u32,
    /// That of the latest event ever added.
    latest_second: u32,
}

impl Census {
    pub fn new(tally: Tally) -> Self {
        Self { tally, buckets: vec![Bucket::default(); BUCKETS], revision: 0 }
    }

    pub fn add(&mut self, user: &UserId, step: &Step) {
        let bucket = &mut self.buckets[bucket(user)];
        bucket.events += 1;
        bucket.latest_second = bucket.latest_second.max(second(step.time));
        self.tally.add(step);
        self.revision += 1;
    }

    pub fn remove(&mut self, user: &UserId, step: &Step) {
        self.buckets[bucket(user)].events -= 1;
        self.tally.remove(step);
        self.revision += 1;
    }

    pub fn may_be_outsized(&self, user: &UserId) -> bool {
        self.buckets[bucket(user)].events as usize > History::LIMIT
    }

    pub fn may_have_event_at(&self, user: &UserId, time: Timestamp) -> bool {
        let Bucket { events, latest_second } = self.buckets[bucket(user)];
        events > 0 && second(time) <= latest_second
    }
}

fn bucket(user: &UserId) -> usize {
    xxh3_64(user.as_bytes()) as usize % BUCKETS
}

/// It saturates at both ends, which keeps the order.
fn second(time: Timestamp) -> u32 {
    time.seconds() as u32
}
