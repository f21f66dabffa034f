//! Publishes a message when a user has taken a watched action and then not decided in time.
//!
//! Output is at least once, and a repeat has the same id. A shard stores the time up to which its
//! watched actions are judged. A new owner goes on from there, and skips what the topic already has.

mod barrier;
mod rule;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Weak};
use std::time::Duration;

use nextact_bus::{Bus, BusError, Publisher, Reader, Record, Start, Topics, Urgency};
use nextact_runtime::Stop;
use nextact_schemas::{Abandonment, Partition, Shard, Timestamp, UserId};
use nextact_store::{Sessions, ShardState};

use self::barrier::Barrier;
pub use self::rule::AbandonedSettings;
use crate::error::ScorerError;
use crate::live::Live;
use crate::metrics::METRICS;
use crate::view::Visitor;

/// Users to one look at the catalogue, and to one delivery.
const AT_ONCE: usize = 200;

pub struct Abandonments {
    settings: AbandonedSettings,
    topic: String,
    live: Arc<Live>,
    barrier: Barrier,
    follower: Reader,
    publisher: Publisher,
    shards: BTreeMap<Shard, Watched>,
    stop: Stop,
}

struct Watched {
    /// Weak, so that waiting for Kafka never keeps a shard open.
    sessions: Weak<Sessions>,
    judged_until: Timestamp,
    /// The topic's messages for actions after that.
    sent: BTreeSet<(Timestamp, UserId)>,
}

impl Abandonments {
    pub fn new(
        bus: &Bus,
        topics: &Topics,
        live: Arc<Live>,
        settings: AbandonedSettings,
        stop: &Stop,
    ) -> Result<Self, ScorerError> {
        Ok(Self {
            settings,
            topic: topics.abandoned.clone(),
            live,
            barrier: Barrier::new(bus, topics, stop)?,
            follower: Reader::new(bus, &topics.reader_group, Urgency::Relaxed)?,
            publisher: Publisher::new(bus, stop)?,
            shards: BTreeMap::new(),
            stop: stop.clone(),
        })
    }

    pub fn run(mut self) -> Result<(), ScorerError> {
        let every =
            (self.settings.after / 20).clamp(Duration::from_millis(200), Duration::from_secs(10));
        while !self.stop.wait(every) {
            ScorerError::unless_stopped(self.round())?;
        }
        Ok(())
    }

    fn round(&mut self) -> Result<(), ScorerError> {
        let wall = self.live.serving.clock.now();
        self.watch_served(wall)?;
        // A purchase that still waits in Kafka would look like none.
        let stored = self.barrier.wait(&self.live.shards).unwrap_or_else(|error| {
            tracing::debug!("cannot tell whether all events are stored: {error}");
            Vec::new()
        });
        self.follow()?;
        for shard in stored {
            if self.follower.has_caught_up(&Partition::new(&self.topic, shard.0)) {
                self.judge(shard, wall - self.settings.after)?;
            }
        }
        Ok(())
    }

    fn watch_served(&mut self, wall: Timestamp) -> Result<(), ScorerError> {
        for (shard, state) in self.live.shards.all() {
            let partition = Partition::new(&self.topic, shard.0);
            let ShardState::Serving(sessions) = state else {
                if self.shards.remove(&shard).is_some() {
                    self.follower.unassign(&partition)?;
                }
                continue;
            };
            let weak = Arc::downgrade(&sessions);
            if self.shards.get(&shard).is_none_or(|it| !it.sessions.ptr_eq(&weak)) {
                let AbandonedSettings { actions, after, expires, .. } = &self.settings;
                let since =
                    sessions.judged_until()?.unwrap_or(wall - *after).max(wall - *after - *expires);
                sessions.watch(actions, since)?;
                self.follower.assign(partition, Start::Earliest)?;
                self.shards.insert(
                    shard,
                    Watched { sessions: weak, judged_until: since, sent: BTreeSet::new() },
                );
            }
        }
        Ok(())
    }

    fn follow(&mut self) -> Result<(), BusError> {
        let mut is_behind = true;
        while std::mem::take(&mut is_behind) && !self.stop.is_requested() {
            let polled = self.follower.poll(Duration::from_millis(20), |message| {
                let sent =
                    serde_json::from_slice::<Abandonment>(message.payload().unwrap_or_default());
                if let Some((watched, sent)) =
                    self.shards.get_mut(&Shard(message.partition.index)).zip(sent.ok())
                {
                    watched.sent.extend(
                        (sent.time > watched.judged_until).then_some((sent.time, sent.user)),
                    );
                }
                is_behind = true;
                Ok(true)
            });
            match polled {
                Err(BusError::Gap(gap)) => self.follower.assign(gap.partition, Start::Earliest)?,
                Err(foreign @ BusError::Unreadable { .. }) => {
                    tracing::warn!("{foreign}, so it is skipped")
                }
                polled => polled?,
            }
        }
        Ok(())
    }

    fn judge(&mut self, shard: Shard, until: Timestamp) -> Result<(), ScorerError> {
        let Some(watched) = self.shards.get_mut(&shard) else { return Ok(()) };
        let served = |watched: &Watched| match self.live.shards.get(shard) {
            ShardState::Serving(sessions)
                if watched.sessions.ptr_eq(&Arc::downgrade(&sessions)) =>
            {
                Some(sessions)
            }
            _ => None,
        };
        let Some(mut due) = served(watched).map(|it| it.watched(until)) else { return Ok(()) };
        let oldest = self.live.serving.clock.now() - self.settings.after - self.settings.expires;
        due.retain(|action| !watched.sent.contains(action));
        let expired = due.drain(..due.partition_point(|(time, _)| *time < oldest)).count();
        if expired > 0 {
            tracing::warn!(
                "{expired} abandoned carts get no message, because it would be later than abandoned.expires allows"
            );
        }
        for due in due.chunks(AT_ONCE) {
            let mut messages = Vec::new();
            let Some((sessions, view)) = served(watched).zip(self.live.view()) else {
                return Ok(());
            };
            for (time, user) in due {
                let visitor =
                    Visitor { history: view.history(user, &sessions, [])?, ..Visitor::default() };
                let found = self.settings.abandonment(&view, user, &visitor, *time);
                messages.extend(
                    found.map(|it| (user, serde_json::to_vec(&it).expect("it is plain data"))),
                );
            }
            drop((sessions, view));
            let records = messages.iter().map(|(user, payload)| Record {
                topic: &self.topic,
                partition: Some(shard.0),
                key: Some(user.as_bytes()),
                payload: Some(payload),
                ..Record::default()
            });
            self.publisher.deliver(&Vec::from_iter(records))?;
            METRICS.abandoned.inc_by(messages.len() as u64);
        }
        if let Some(sessions) = served(watched) {
            sessions.judge_until(until)?;
            watched.judged_until = until;
            watched.sent.retain(|(time, _)| *time > until);
        }
        Ok(())
    }
}
