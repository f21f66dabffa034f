//! Refreshes lists in small rounds: marked users first, and the sweep in the room that is left.
//!
//! Output is at least once. A mark is cleared only after Kafka has acknowledged lists that were
//! made after the mark was read, so an event that arrives meanwhile keeps a mark of its own.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use nextact_bus::{Bus, BusError, Publisher, Reader, Start, Topics, Urgency};
use nextact_schemas::{Partition, Shard, Stop, UserId};
use nextact_store::{Marks, Sessions};
use parking_lot::Mutex;
use rayon::prelude::*;

use crate::batch::Batch;
use crate::metrics::METRICS;
use crate::output::Output;
use crate::refresh::Occasion;
use crate::sweep::{Allowance, Inputs, Sweep};
use crate::{Live, ScorerError, SweepSettings};

const ROUND_USERS: usize = 512;
/// Marks are read this many users at a time, and a user's events among them cost one list.
const COALESCED_USERS: usize = 50_000;
/// In a round that marked users wait for, the sweep gets one user for this many of them.
const MARKED_TO_SWEPT: usize = 8;
/// During a backlog most lists would soon be replaced, so the scorer rests this many times as long
/// as it works.
const BACKLOG_REST: u32 = 15;
const FOLLOWED_AT_ONCE: usize = 20_000;

pub struct Scorer {
    sweep_every: Duration,
    topic: String,
    live: Arc<Live>,
    stop: Stop,
    follower: Reader,
    publisher: Publisher,
    shards: BTreeMap<Shard, Served>,
    allowance: Allowance,
    rounds: usize,
}

struct Served {
    sessions: Arc<Sessions>,
    output: Output,
    /// The marks being worked through. Their users are taken from the end.
    marks: Option<Marks>,
    sweep: Sweep,
}

impl Scorer {
    /// On the embedded broker, `wait_for_group` names a group that must not miss any list.
    pub fn new(
        bus: &Bus,
        topics: &Topics,
        live: Arc<Live>,
        sweep: SweepSettings,
        wait_for_group: Option<String>,
        stop: &Stop,
    ) -> Result<Self, ScorerError> {
        let mut publisher = Publisher::new(bus, stop)?;
        if let Some(group) = &wait_for_group {
            publisher = publisher.paced(&topics.recommendations, group)?;
        }
        Ok(Self {
            topic: topics.recommendations.clone(),
            follower: Reader::new(bus, &topics.reader_group, Urgency::Relaxed)?,
            allowance: Allowance::new(sweep.rate),
            stop: stop.clone(),
            shards: BTreeMap::new(),
            rounds: 0,
            sweep_every: sweep.every,
            live,
            publisher,
        })
    }

    pub fn run(mut self) -> Result<(), ScorerError> {
        let outcome = ScorerError::unless_stopped(self.score_until_stopped());
        self.live.served.write().clear();
        outcome
    }

    fn score_until_stopped(&mut self) -> Result<(), ScorerError> {
        while !self.stop.is_requested() {
            self.follow_ownership()?;
            let started = Instant::now();
            let is_behind = self.follow_output()?;
            if !self.refresh_round()? && !is_behind {
                self.live.owned.wait_for_write(self.allowance.rest());
            } else if self.live.owned.has_backlog()
                && self.shards.keys().all(|it| self.live.is_serving(*it))
            {
                self.stop.wait((BACKLOG_REST * started.elapsed()).min(Duration::from_secs(1)));
            }
        }
        Ok(())
    }

    fn follow_ownership(&mut self) -> Result<(), ScorerError> {
        for (shard, _) in
            self.shards.extract_if(.., |_, served| !self.live.owned.holds(&served.sessions))
        {
            self.follower.unassign(&Partition::new(&self.topic, shard.0))?;
        }
        for sessions in self.live.owned.all() {
            let shard = sessions.shard();
            if !self.shards.contains_key(&shard) {
                let (output, start) = Output::resume(&sessions)?;
                self.follower.assign(Partition::new(&self.topic, shard.0), start)?;
                self.shards.insert(
                    shard,
                    Served { sessions, output, marks: None, sweep: Sweep::default() },
                );
            }
        }
        Ok(())
    }

    /// Returns whether there is more to follow.
    fn follow_output(&mut self) -> Result<bool, ScorerError> {
        let mut followed = 0;
        let polled = self.follower.poll(Duration::ZERO, |message| {
            if let Some(served) = self.shards.get_mut(&Shard(message.partition.index)) {
                served.output.follow(message);
            }
            followed += 1;
            Ok(followed < FOLLOWED_AT_ONCE)
        });
        for served in self.shards.values_mut() {
            served.output.save(
                &served.sessions,
                self.live.serving.shards,
                self.live.serving.clock.now(),
            )?;
        }
        match polled {
            Err(BusError::Gap(gap)) => {
                tracing::info!("republishing the shard's lists, because {gap}");
                if let Some(served) = self.shards.get_mut(&Shard(gap.partition.index)) {
                    served.output.distrust(&served.sessions)?;
                    served.sweep = Sweep::default();
                }
                self.follower.assign(gap.partition, Start::Earliest)?;
            }
            polled => polled?,
        }
        Ok(followed > 0)
    }

    /// Returns whether marked users are waiting.
    fn refresh_round(&mut self) -> Result<bool, ScorerError> {
        self.publisher.begin()?;
        let live = self.live.clone();
        let Some(view) = live.view() else { return Ok(false) };
        let mut ready = Vec::new();
        for (shard, served) in &mut self.shards {
            // A new owner publishes only after reaching the ends that it saw at assignment.
            let has_caught_up = served.sessions.has_caught_up()
                && self.follower.has_caught_up(&Partition::new(&self.topic, shard.0));
            if has_caught_up && view.outlook.local.contains(shard) {
                served.output.confirm(&served.sessions)?;
                ready.push(*shard);
            }
        }
        *live.served.write() = ready.iter().copied().collect();
        // Each shard goes first in turn.
        self.rounds += 1;
        let first = self.rounds % ready.len().max(1);
        ready.rotate_left(first);

        let inputs = Inputs { edition: &view.edition(), trends: view.outlook.revision };
        let mut batches = self.gather(&ready, inputs)?;
        let has_marked = batches.iter().any(Batch::has_marked);
        let publisher = Mutex::new(&mut self.publisher);
        // A shard's lists leave as soon as they are made.
        let make_and_send = |batch: &mut Batch| {
            let Served { sessions, output, .. } = &self.shards[&batch.shard];
            batch.make(&view, sessions)?;
            batch.send(&mut publisher.lock(), &self.topic, output);
            Ok::<_, ScorerError>(())
        };
        // A sweep alone takes one shard at a time, which leaves more of the cores to HTTP.
        match has_marked {
            true => batches.par_iter_mut().with_max_len(1).try_for_each(make_and_send)?,
            false => batches.iter_mut().try_for_each(make_and_send)?,
        }
        drop(view);
        self.publisher.settle()?;
        for batch in batches {
            let served = self.shards.get_mut(&batch.shard).expect("only served shards are due");
            batch.record(&served.sessions, &mut served.output)?;
        }

        for served in self.shards.values_mut() {
            if let Some(marks) = served.marks.take_if(|marks| marks.users.is_empty()) {
                served.sessions.clear(&marks)?;
                METRICS
                    .refresh_seconds
                    .observe(self.live.serving.clock.now().seconds_since(marks.since));
            }
        }
        Ok(has_marked)
    }

    fn gather(&mut self, ready: &[Shard], inputs: Inputs) -> Result<Vec<Batch>, ScorerError> {
        let mut batches: Vec<_> = ready.iter().copied().map(Batch::new).collect();
        let mut room = ROUND_USERS;
        for batch in &mut batches {
            let served = self.shards.get_mut(&batch.shard).expect("ready shards are served");
            let users = served.take_marked(room)?;
            room -= users.len();
            batch.extend(users, Occasion::Marked, &mut served.output);
        }
        if room < ROUND_USERS {
            room = room.min((ROUND_USERS - room).div_ceil(MARKED_TO_SWEPT));
        }
        for batch in &mut batches {
            let served = self.shards.get_mut(&batch.shard).expect("ready shards are served");
            let limit = room.min(self.allowance.available());
            let users =
                served.sweep.next_users(&served.sessions, inputs, self.sweep_every, limit)?;
            self.allowance.spend(users.len());
            room -= users.len();
            batch.extend(users, Occasion::Sweep, &mut served.output);
        }
        batches.retain(|batch| !batch.is_empty());
        Ok(batches)
    }
}

impl Served {
    fn take_marked(&mut self, limit: usize) -> Result<Vec<UserId>, ScorerError> {
        if self.marks.is_none() && limit > 0 {
            self.marks = self.sessions.marks(COALESCED_USERS)?;
        }
        let Some(Marks { users, .. }) = &mut self.marks else { return Ok(Vec::new()) };
        Ok(users.split_off(users.len().saturating_sub(limit)))
    }
}
