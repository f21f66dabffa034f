//! Takes the owned shards' snapshots, and runs their other maintenance: expiry, removing the traces
//! of erased events, and clean-up. No failure here loses anything, so each is tried again.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;
use nextact_bus::Publisher;
use nextact_runtime::{Alarm, Timer, Trouble, wait_for_any};
use nextact_schemas::Shard;
use nextact_store::{Sessions, ShardEvent, ShardState, Shards, StoreError, Uploader};

use super::cleanup::Cleanup;
use crate::Pipeline;
use crate::metrics::METRICS;

/// After a shard's maintenance the thread rests this many times as long. If all shards flushed and
/// merged their files at once, lists would wait.
const PAUSE_FACTOR: u32 = 10;
const PASS_EVERY: Duration = Duration::from_millis(250);
const RETRY_AFTER: Duration = Duration::from_secs(5);
const EXPIRE_EVERY: Duration = Duration::from_secs(3_600);
const DROP_FADED_EVERY: Duration = Duration::from_hours(6);
/// Removing the traces of erased events rewrites a whole shard, and the next snapshot uploads it
/// all. So it is done at most once in this many periods of `snapshot_grace`.
const GRACES_PER_REWRITE: u32 = 6;

#[derive(Clone, Debug)]
pub struct MaintenanceConfig {
    pub snapshot_every: Duration,
    pub grace: Duration,
    pub retention: Option<Duration>,
    pub impression_retention: Duration,
}

pub struct Snapshotter {
    pipeline: Pipeline,
    config: MaintenanceConfig,
    shards: Arc<Shards>,
    events: Receiver<ShardEvent>,
    open: BTreeMap<Shard, Maintained>,
    /// For heartbeats. Most workers never need it.
    publisher: Option<Publisher>,
}

/// Lasts while a shard is open, so one that comes back after an outage uploads only what is new.
struct Maintained {
    sessions: Arc<Sessions>,
    /// From when on it is ours to maintain, if it is.
    active_from: Option<Instant>,
    uploader: Uploader,
    /// How many events the last snapshot held.
    uploaded_events: u64,
    cleanup: Cleanup,
    cleanup_alarm: Alarm,
    snapshot: Timer,
    expiry: Timer,
    fading: Timer,
    rewrite: Timer,
    pruning: Timer,
    requests: Timer,
}

impl Snapshotter {
    pub fn new(pipeline: &Pipeline, shards: &Arc<Shards>, config: MaintenanceConfig) -> Self {
        let (pipeline, events) = (pipeline.clone(), shards.subscribe());
        Self {
            pipeline,
            config,
            shards: shards.clone(),
            events,
            open: BTreeMap::new(),
            publisher: None,
        }
    }

    pub fn run(&mut self) {
        let mut alarm = Alarm::new(Trouble::Store);
        while !self.pipeline.stop.is_requested() {
            let outcome = self.pass();
            METRICS.snapshot_failures.inc_by(outcome.is_err().into());
            let pause = if outcome.is_ok() { PASS_EVERY } else { RETRY_AFTER };
            alarm.set(outcome.map_err(|error| format!("snapshots are failing, retrying: {error}")));
            self.rest(pause.min(self.config.snapshot_every));
        }
    }

    /// Brings the snapshot of every open shard up to date.
    pub fn snapshot_now(&mut self) -> Result<(), StoreError> {
        self.take_events(Instant::now());
        self.open.values_mut().try_for_each(|shard| shard.take_snapshot(&self.pipeline))
    }

    /// One shard's failure holds up no other. Returns the last.
    fn pass(&mut self) -> Result<(), StoreError> {
        let longest_rest = self.config.snapshot_every / (2 * self.pipeline.shards as u32);
        let mut outcome = Ok(());
        for shard in Shard::all(self.pipeline.shards) {
            let Self { open, pipeline, config, publisher, shards, .. } = self;
            let now = Instant::now();
            let is_active = |it: &&mut Maintained| it.active_from.is_some_and(|from| from <= now);
            let Some(shard) = open.get_mut(&shard).filter(is_active) else { continue };
            if pipeline.stop.is_requested() {
                break;
            }
            // First, because on a full store this is what makes room.
            shard.clean_up(pipeline, config.grace, publisher, now);
            outcome = shard.maintain(pipeline, config, shards.has_backlog(), now).and(outcome);
            self.rest((PAUSE_FACTOR * now.elapsed()).min(longest_rest));
        }
        outcome
    }

    /// Meanwhile it lets go of shards that close: opening one again waits for that.
    fn rest(&mut self, pause: Duration) {
        let until = Instant::now() + pause;
        loop {
            self.take_events(Instant::now());
            if Instant::now() >= until || self.pipeline.stop.is_requested() {
                return;
            }
            wait_for_any(&[&self.pipeline.stop, &self.events], until);
        }
    }

    fn take_events(&mut self, now: Instant) {
        for ShardEvent { shard, state } in self.events.try_iter() {
            let Some(sessions) = state.sessions() else {
                self.open.remove(&shard);
                continue;
            };
            let open = || Maintained::new(sessions.clone(), &self.config, now);
            self.open.entry(shard).or_insert_with(open).active_from = match state {
                ShardState::Serving(_) => Some(now),
                // A new owner's first snapshot waits for it to catch up, unless that takes long.
                ShardState::CatchingUp(_) => Some(now + self.config.snapshot_every),
                _ => None,
            };
        }
    }
}

impl Maintained {
    fn new(sessions: Arc<Sessions>, config: &MaintenanceConfig, now: Instant) -> Self {
        let shortest = config.retention.unwrap_or(Duration::MAX).min(config.impression_retention);
        let expire_every = EXPIRE_EVERY.min(shortest / 4);
        Self {
            sessions,
            active_from: None,
            uploader: Uploader::default(),
            uploaded_events: 0,
            cleanup: Cleanup::default(),
            cleanup_alarm: Alarm::new(Trouble::Cleanup),
            snapshot: Timer::every(config.snapshot_every, now),
            expiry: Timer::every(expire_every, now),
            fading: Timer::after(DROP_FADED_EVERY, now),
            rewrite: Timer::every(GRACES_PER_REWRITE * config.grace, now),
            pruning: Timer::every(config.grace / 2, now),
            requests: Timer::every(config.snapshot_every.min(config.grace / 2), now),
        }
    }

    fn clean_up(
        &mut self,
        pipeline: &Pipeline,
        grace: Duration,
        publisher: &mut Option<Publisher>,
        now: Instant,
    ) {
        let Self { cleanup, sessions, .. } = self;
        // A failure stands until the next pruning finds none.
        let is_pruning = self.pruning.fire(now);
        let mut outcome = Ok(());
        if self.requests.fire(now) || is_pruning {
            outcome = cleanup.follow_requests(sessions, pipeline, publisher);
        }
        if is_pruning {
            outcome = outcome
                .and(cleanup.prune(sessions.shard(), pipeline, grace))
                .and(cleanup.keep_segments_rolling(sessions, pipeline, publisher));
        } else if outcome.is_ok() {
            return;
        }
        METRICS.cleanup_failures.inc_by(outcome.is_err().into());
        self.cleanup_alarm.set(
            outcome.map_err(|error| format!("cannot delete old snapshots and events: {error}")),
        );
    }

    fn maintain(
        &mut self,
        pipeline: &Pipeline,
        config: &MaintenanceConfig,
        has_backlog: bool,
        now: Instant,
    ) -> Result<(), StoreError> {
        if self.expiry.is_due(now) {
            config
                .retention
                .iter()
                .try_for_each(|age| self.sessions.expire(*age, pipeline.clock.now()))?;
            self.sessions.expire_impressions(config.impression_retention, pipeline.clock.now())?;
            self.expiry.restart(now);
        }
        if self.fading.fire(now) {
            self.sessions.drop_faded(pipeline.clock.now())?;
        }
        if self.rewrite.is_due(now) && self.sessions.rewrite()? {
            self.rewrite.restart(now);
        }
        // The end of a backfill must reach the trainer at once, or a model of its start would last.
        let has_grown = self.sessions.events() > self.uploaded_events * 5 / 4 + 100;
        if self.snapshot.is_due(now) || has_grown && !has_backlog {
            self.take_snapshot(pipeline)?;
            self.snapshot.restart(Instant::now());
        }
        Ok(())
    }

    fn take_snapshot(&mut self, pipeline: &Pipeline) -> Result<(), StoreError> {
        let events = self.sessions.events();
        if let Some(bytes) = self.uploader.snapshot(&self.sessions, &pipeline.store)? {
            METRICS.snapshots.inc();
            METRICS.snapshot_bytes.inc_by(bytes);
        }
        self.uploaded_events = events;
        Ok(())
    }
}
