//! The shards that this worker owns: where ingest hands over to the scorer.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use nextact_schemas::Shard;
use parking_lot::{Condvar, Mutex, RwLock};

use crate::Sessions;

/// Longer than a round of routing takes.
const BACKLOG_LINGERS: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct OwnedShards {
    shards: RwLock<BTreeMap<Shard, Arc<Sessions>>>,
    complete: AtomicBool,
    backlog_seen: Mutex<Option<Instant>>,
    written: Mutex<bool>,
    wake: Condvar,
}

impl OwnedShards {
    pub fn insert(&self, sessions: Arc<Sessions>) {
        self.shards.write().insert(sessions.shard(), sessions);
    }

    pub fn remove(&self, shard: Shard) {
        self.shards.write().remove(&shard);
    }

    pub fn get(&self, shard: Shard) -> Option<Arc<Sessions>> {
        self.shards.read().get(&shard).cloned()
    }

    /// Whether these very sessions are still ours. A shard can leave and come back as new ones.
    pub fn holds(&self, sessions: &Arc<Sessions>) -> bool {
        self.get(sessions.shard()).is_some_and(|held| Arc::ptr_eq(&held, sessions))
    }

    pub fn all(&self) -> Vec<Arc<Sessions>> {
        self.shards.read().values().cloned().collect()
    }

    /// Those that have reached the end that their shard had at assignment.
    pub fn caught_up(&self) -> Vec<Arc<Sessions>> {
        self.shards.read().values().filter(|sessions| sessions.has_caught_up()).cloned().collect()
    }

    /// Whether the group has answered and every shard that it gave us is here and caught up.
    pub fn is_complete(&self) -> bool {
        self.complete.load(Ordering::Acquire)
    }

    pub fn set_complete(&self, complete: bool) {
        self.complete.store(complete, Ordering::Release);
    }

    /// Says that more input is waiting than a round of routing holds, or that a log is being sent.
    pub fn note_backlog(&self) {
        *self.backlog_seen.lock() = Some(Instant::now());
    }

    pub fn has_backlog(&self) -> bool {
        self.backlog_seen.lock().is_some_and(|seen| seen.elapsed() < BACKLOG_LINGERS)
    }

    pub fn announce_write(&self) {
        *self.written.lock() = true;
        self.wake.notify_one();
    }

    pub fn wait_for_write(&self, timeout: Duration) {
        let mut written = self.written.lock();
        self.wake.wait_while_for(&mut written, |written| !*written, timeout);
        *written = false;
    }
}
