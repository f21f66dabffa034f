//! Refreshes lists in small rounds: marked users first, and the sweep in the room that is left.
//!
//! Output is at least once. A mark is cleared only after Kafka has acknowledged lists that were
//! made after the mark was read, so an event that arrives meanwhile keeps a mark of its own.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use nextact_bus::{Bus, BusError, Publisher, Reader, Record, Start, Topics, Urgency};
use nextact_schemas::{Partition, Shard, Stop, UserId};
use nextact_store::{Marks, Sessions};
use rayon::prelude::*;

use crate::metrics::METRICS;
use crate::output::Output;
use crate::refresh::{Occasion, Refreshed, refresh};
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

struct Due {
    shard: Shard,
    user: UserId,
    version: u64,
    occasion: Occasion,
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

        let due = self
            .gather(&ready, Inputs { edition: &view.edition(), trends: view.outlook.revision })?;
        let shards = &self.shards;
        let refresh = |due: &Due| {
            refresh(&view, &shards[&due.shard].sessions, &due.user, due.version, due.occasion)
        };
        let has_marked = due.iter().any(|due| due.occasion == Occasion::Marked);
        // A sweep alone stays on this thread, and leaves the other cores to HTTP.
        let refreshed: Vec<_> = match has_marked {
            true => due.par_iter().with_min_len(8).map(refresh).collect::<Result<_, _>>()?,
            false => due.iter().map(refresh).collect::<Result<_, _>>()?,
        };
        drop(view);
        self.publish(&due, &refreshed)?;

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

    fn gather(&mut self, ready: &[Shard], inputs: Inputs) -> Result<Vec<Due>, ScorerError> {
        let mut due = Vec::new();
        for occasion in [Occasion::Marked, Occasion::Sweep] {
            let most = match due.len() {
                0 => ROUND_USERS,
                marked => ROUND_USERS.min(marked + marked.div_ceil(MARKED_TO_SWEPT)),
            };
            for shard in ready {
                let served = self.shards.get_mut(shard).expect("ready shards are served");
                let room = most - due.len();
                let users = match occasion {
                    Occasion::Marked => served.take_marked(room)?,
                    Occasion::Sweep => {
                        let limit = room.min(self.allowance.available());
                        let users = served.sweep.next_users(
                            &served.sessions,
                            inputs,
                            self.sweep_every,
                            limit,
                        )?;
                        self.allowance.spend(users.len());
                        users
                    }
                };
                for user in users {
                    // One list a user in a round: a resend may reorder them.
                    if occasion == Occasion::Marked || due.iter().all(|due: &Due| due.user != user)
                    {
                        due.push(Due {
                            shard: *shard,
                            user,
                            version: served.output.next_version(),
                            occasion,
                        });
                    }
                }
            }
        }
        Ok(due)
    }

    fn publish(&mut self, due: &[Due], refreshed: &[Refreshed]) -> Result<(), ScorerError> {
        let mut records = Vec::new();
        let mut published: BTreeMap<Shard, Vec<_>> = BTreeMap::new();
        for (due, refreshed) in due.iter().zip(refreshed) {
            let (payload, fingerprint) = match refreshed {
                Refreshed::Unchanged => continue,
                Refreshed::List(payload, fingerprint) => {
                    (Some(payload.as_slice()), Some(*fingerprint))
                }
                Refreshed::Tombstone => (None, None),
            };
            let (key, headers) =
                (Some(due.user.as_bytes()), self.shards[&due.shard].output.headers(due.version));
            records.push(Record {
                topic: &self.topic,
                partition: Some(due.shard.0),
                key,
                payload,
                headers,
            });
            published.entry(due.shard).or_default().push((&due.user, due.version, fingerprint));
        }
        self.publisher.deliver(&records)?;
        for (shard, lists) in published {
            let served = self.shards.get_mut(&shard).expect("only served shards are due");
            served.output.acknowledged(&served.sessions, &lists)?;
        }
        METRICS.published.inc_by(records.len() as u64);
        METRICS.unchanged.inc_by((due.len() - records.len()) as u64);
        Ok(())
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
