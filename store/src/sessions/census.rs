//! What is counted in memory about a shard's events, and counted again whenever it is opened.
//! Outsized users are left out, so that one crawler does not make the trends.

use nextact_schemas::tally::Tally;
use nextact_schemas::{History, Step, UserId};
use xxhash_rust::xxh3::xxh3_64;

const BUCKETS: usize = 1 << 17;

pub struct Census {
    pub tally: Tally,
    /// Events per bucket of users: an upper bound on each user's, in fixed memory.
    volumes: Vec<u32>,
    /// Rises with every change.
    pub revision: u64,
}

impl Census {
    pub fn new(tally: Tally) -> Self {
        Self { tally, volumes: vec![0; BUCKETS], revision: 0 }
    }

    pub fn add(&mut self, user: &UserId, step: &Step) {
        self.volumes[bucket(user)] += 1;
        self.tally.add(step);
        self.revision += 1;
    }

    pub fn remove(&mut self, user: &UserId, step: &Step) {
        self.volumes[bucket(user)] -= 1;
        self.tally.remove(step);
        self.revision += 1;
    }

    pub fn may_be_outsized(&self, user: &UserId) -> bool {
        self.volumes[bucket(user)] as usize > History::LIMIT
    }
}

fn bucket(user: &UserId) -> usize {
    xxh3_64(user.as_bytes()) as usize % BUCKETS
}
