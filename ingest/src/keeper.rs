//! Takes the owned shards' snapshots, and clears away what is no longer needed: events past their
//! retention, traces of erased events, old snapshots and the start of the internal topic.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use nextact_schemas::Partition;
use nextact_store::{OwnedShards, Sessions, Uploader};

use crate::metrics::METRICS;
use crate::{IngestError, Pipeline};

/// After a shard's chores the keeper rests this many times as long. If all shards flushed and merged
/// their files at once, lists would wait.
const REST: u32 = 10;
const RETRY_AFTER: Duration = Duration::from_secs(5);
/// Purging rewrites a whole shard, and the next snapshot uploads it all.
const PURGE_EVERY: Duration = Duration::from_secs(3_600);

#[derive(Clone, Debug)]
pub struct Upkeep {
    pub snapshot_every: Duration,
    pub grace: Duration,
    pub retention: Option<Duration>,
}

pub struct Keeper {
    pipeline: Pipeline,
    owned: Arc<OwnedShards>,
    upkeep: Upkeep,
    ownerships: Vec<Ownership>,
}

struct Ownership {
    sessions: Weak<Sessions>,
    uploader: Uploader,
    began: Chore,
    snapshot: Chore,
    expiry: Chore,
    purge: Chore,
    pruning: Chore,
}

/// Due at once, and then a while after each time that it is done.
#[derive(Default)]
struct Chore(Option<Instant>);

impl Chore {
    fn is_due(&self, every: Duration) -> bool {
        self.0.is_none_or(|done| done.elapsed() >= every)
    }

    fn done(&mut self) {
        self.0 = Some(Instant::now());
    }
}

impl Keeper {
    pub fn new(pipeline: &Pipeline, owned: Arc<OwnedShards>, upkeep: Upkeep) -> Self {
        Self { pipeline: pipeline.clone(), owned, upkeep, ownerships: Vec::new() }
    }

    /// No failure here loses anything, so each is reported and tried again.
    pub fn run(&mut self) {
        let mut pause = Duration::ZERO;
        while !self.pipeline.stop.wait(pause) {
            pause = self.upkeep.snapshot_every.min(Duration::from_millis(250));
            if let Err(error) = self.do_chores() {
                tracing::error!("snapshots are failing, retrying: {error}");
                METRICS.snapshot_failures.inc();
                pause = RETRY_AFTER.min(self.upkeep.snapshot_every);
            }
        }
    }

    /// Brings every owned shard's snapshot up to date.
    pub fn snapshot_now(&mut self) -> Result<(), IngestError> {
        for (sessions, ownership) in current(&mut self.ownerships, &self.owned) {
            ownership.take_snapshot(&sessions, &self.pipeline)?;
        }
        Ok(())
    }

    /// One shard's failure holds up no other. Returns the last.
    fn do_chores(&mut self) -> Result<(), IngestError> {
        let mut outcome = Ok(());
        let longest_rest = self.upkeep.snapshot_every / (2 * self.pipeline.shards as u32);
        for (sessions, ownership) in current(&mut self.ownerships, &self.owned) {
            // A new owner's first snapshot waits for it to catch up, unless that takes long.
            let is_ready =
                sessions.has_caught_up() || ownership.began.is_due(self.upkeep.snapshot_every);
            if is_ready && !self.pipeline.stop.is_requested() {
                let started = Instant::now();
                outcome = ownership.do_chores(&sessions, &self.pipeline, &self.upkeep).and(outcome);
                // They hold the shard's lock, which a new opening of it waits for.
                drop(sessions);
                self.pipeline.stop.wait((REST * started.elapsed()).min(longest_rest));
            }
        }
        outcome
    }
}

impl Ownership {
    fn do_chores(
        &mut self,
        sessions: &Sessions,
        pipeline: &Pipeline,
        upkeep: &Upkeep,
    ) -> Result<(), IngestError> {
        // First, because on a full store this is what makes room.
        if self.pruning.is_due(upkeep.grace / 2) {
            self.pruning.done();
            if let Err(error) = prune(sessions, pipeline, upkeep.grace) {
                tracing::error!(shard = %sessions.shard(), "cannot clear away old snapshots and events: {error}");
                METRICS.cleanup_failures.inc();
            }
        }
        if let Some(age) =
            upkeep.retention.filter(|age| self.expiry.is_due(PURGE_EVERY.min(*age / 4)))
        {
            sessions.expire(age, pipeline.clock.now())?;
            self.expiry.done();
        }
        if self.purge.is_due(PURGE_EVERY) && sessions.purge()? {
            self.purge.done();
        }
        if self.snapshot.is_due(upkeep.snapshot_every) {
            self.take_snapshot(sessions, pipeline)
        } else {
            Ok(())
        }
    }

    fn take_snapshot(
        &mut self,
        sessions: &Sessions,
        pipeline: &Pipeline,
    ) -> Result<(), IngestError> {
        if let Some(bytes) = self.uploader.snapshot(sessions, &pipeline.store)? {
            METRICS.snapshots.inc();
            METRICS.snapshot_bytes.inc_by(bytes);
        }
        self.snapshot.done();
        Ok(())
    }
}

/// Drops the ownerships that have ended and adds those that have begun.
fn current<'a>(
    ownerships: &'a mut Vec<Ownership>,
    owned: &OwnedShards,
) -> impl Iterator<Item = (Arc<Sessions>, &'a mut Ownership)> {
    ownerships.retain(|ownership| {
        ownership.sessions.upgrade().is_some_and(|sessions| owned.holds(&sessions))
    });
    for sessions in owned.all().iter().map(Arc::downgrade) {
        if !ownerships.iter().any(|ownership| ownership.sessions.ptr_eq(&sessions)) {
            let [snapshot, expiry, purge, pruning] = <[Chore; 4]>::default();
            let began = Chore(Some(Instant::now()));
            ownerships.push(Ownership {
                sessions,
                uploader: Uploader::default(),
                began,
                snapshot,
                expiry,
                purge,
                pruning,
            });
        }
    }
    ownerships.iter_mut().filter_map(|ownership| Some((ownership.sessions.upgrade()?, ownership)))
}

fn prune(sessions: &Sessions, pipeline: &Pipeline, grace: Duration) -> Result<(), IngestError> {
    let shard = sessions.shard();
    let Some(oldest) = pipeline.store.prune_snapshots(shard, grace)? else { return Ok(()) };
    let partition = Partition::new(&pipeline.topics.actions, shard.0);
    let accepted = pipeline.store.position(&partition)?.unwrap_or_default();
    // Offsets of an earlier generation say nothing about today's topic. The landmark stays.
    match oldest.landmark.filter(|_| oldest.generation >= accepted.generation) {
        Some(landmark) => Ok(pipeline.bus.trim(&partition, landmark.offset)?),
        None => Ok(()),
    }
}
