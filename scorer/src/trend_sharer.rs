//! Makes trends live and global: each shard's leading items go to the trends topic, and every
//! worker adds up those of all shards. Each message also announces who serves its shard.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;
use nextact_bus::{Bus, BusError, Publisher, Reader, Record, Start, Topics, Urgency};
use nextact_models::trends::DecayedCounts;
use nextact_models::{SHARED_LEADERS, Trends};
use nextact_runtime::{Stop, Timer, wait_for_any};
use nextact_schemas::format::Format;
use nextact_schemas::{EventClock, Partition, Shard, Timestamp};
use nextact_store::{Claim, Sessions, ShardEvent, ShardState};

use crate::error::ScorerError;
use crate::inputs::TrendSnapshot;
use crate::live::Live;

const SHARE_EVERY: Duration = Duration::from_secs(3);
/// A quiet shard shares less often: once it has had an event for so many bytes of its message.
const BYTES_PER_EVENT: u64 = 4_096;
/// Counts decay even when nothing happens.
const REMERGE_EVERY: Duration = Duration::from_secs(60);
/// How long the first merge waits for every shard's counts. Lists lose little without one's.
const FIRST_MERGE_PATIENCE: Duration = Duration::from_secs(10);
const ADDRESS_HEADER: &str = "nextact-address";
const PROOF_HEADER: &str = "nextact-proof";
const PROCESS_HEADER: &str = "nextact-process";
const MESSAGE_BYTES: usize = 900_000;

pub struct TrendSharer {
    topic: String,
    reader: Reader,
    publisher: Publisher,
    live: Arc<Live>,
    events: Receiver<ShardEvent>,
    stop: Stop,
    /// The latest known of every shard.
    counts: BTreeMap<Shard, DecayedCounts>,
    served: BTreeMap<Shard, Served>,
    /// Rises when `counts` or `served` change.
    revision: u64,
    merged: Option<u64>,
    /// Whether the last merge pooled variants.
    has_variants: bool,
    remerge: Timer,
    longest_silence: Duration,
}

struct Served {
    sessions: Arc<Sessions>,
    /// The revision of its counts that `message` holds.
    revision: Option<u64>,
    message: Vec<u8>,
    /// When `message` was made.
    totals: Totals,
    /// Our last message, unless someone else's has come after it.
    shared: Option<Vec<u8>>,
    /// Whether `message` differs from that.
    is_changed: bool,
    share: Timer,
    /// Of our last message.
    sent_at: Instant,
    sent_totals: Totals,
}

/// A shard's.
#[derive(Clone, Copy, Default)]
struct Totals {
    events: u64,
    erasures: u64,
}

impl TrendSharer {
    /// A shard's news waits for `longest_silence` at most.
    pub fn new(
        bus: &Bus,
        topics: &Topics,
        live: Arc<Live>,
        longest_silence: Duration,
        stop: &Stop,
    ) -> Result<Self, ScorerError> {
        let mut reader = Reader::new(bus, &topics.reader_group, Urgency::Relaxed)?;
        Shard::all(live.serving.shards).try_for_each(|shard| {
            reader.assign(Partition::new(&topics.trends, shard.0), Start::Last)
        })?;
        Ok(Self {
            topic: topics.trends.clone(),
            reader,
            publisher: Publisher::new(bus, stop)?,
            events: live.shards.subscribe(),
            live,
            stop: stop.clone(),
            counts: BTreeMap::new(),
            served: BTreeMap::new(),
            revision: 0,
            merged: None,
            has_variants: false,
            longest_silence,
            remerge: Timer::after(FIRST_MERGE_PATIENCE, Instant::now()),
        })
    }

    pub fn run(mut self) -> Result<(), ScorerError> {
        let mut recount_at = Instant::now();
        while !self.stop.is_requested() {
            let now = Instant::now();
            let has_moved = self.take_events(now);
            self.read_shared()?;
            if has_moved || recount_at <= now {
                let wall = self.live.serving.clock.now();
                self.read_served(wall);
                self.merge_if_stale(wall, now);
                // A large catalogue is merged less often, so that trends take a small share of a core.
                let took = now.elapsed();
                let pause = (100 * took).min(SHARE_EVERY).max(20 * took);
                let pause = pause.clamp(Duration::from_millis(100), Duration::from_secs(10));
                recount_at = Instant::now() + pause;
            }
            self.share(now)?;
            wait_for_any(
                &[&self.stop, &self.events, self.reader.ready()],
                recount_at.min(now + SHARE_EVERY),
            );
        }
        Ok(())
    }

    /// Returns whether the served shards have changed.
    fn take_events(&mut self, now: Instant) -> bool {
        let before = self.revision;
        for ShardEvent { shard, state } in self.events.try_iter() {
            if let ShardState::Serving(sessions) = state {
                let share = Timer::every(SHARE_EVERY, now);
                let served = Served {
                    sessions,
                    revision: None,
                    message: Vec::new(),
                    shared: None,
                    is_changed: true,
                    share,
                    totals: Totals::default(),
                    sent_at: now,
                    sent_totals: Totals::default(),
                };
                self.served.insert(shard, served);
                self.revision += 1;
            } else if self.served.remove(&shard).is_some() {
                self.publisher.abandon(Some(shard.0));
                self.revision += 1;
            }
        }
        self.revision != before
    }

    fn read_served(&mut self, wall: Timestamp) {
        for (shard, served) in &mut self.served {
            let totals =
                Totals { events: served.sessions.events(), erasures: served.sessions.erasures() };
            let counted = served.sessions.counts_since(served.revision);
            let Some((revision, all)) = counted else { continue };
            let mut leaders = SHARED_LEADERS;
            let counts = loop {
                let counts = all.leaders(leaders, wall);
                served.message = counts.encode();
                if served.message.len() <= MESSAGE_BYTES {
                    break counts;
                }
                leaders /= 2;
            };
            served.is_changed = served.shared.as_ref() != Some(&served.message);
            (served.revision, served.totals) = (Some(revision), totals);
            self.counts.insert(*shard, counts);
            self.revision += 1;
        }
    }

    fn read_shared(&mut self) -> Result<(), BusError> {
        let polled = self.reader.poll(Duration::ZERO, |message| {
            let (shard, payload) =
                (Shard(message.partition.index), message.payload().unwrap_or_default());
            let [address, proof, process] = [ADDRESS_HEADER, PROOF_HEADER, PROCESS_HEADER]
                .map(|name| message.header(name).unwrap_or_default());
            let peers = &self.live.peers;
            // Even a worker with another token ends a handover: the group has given it the shard.
            let claim = match peers.hear(shard, address, proof) && process == peers.process {
                true => Claim::Ours,
                false => Claim::Another,
            };
            self.live.shards.note_claim(shard, claim);
            if let Some(served) = self.served.get_mut(&shard) {
                // If a stale owner wrote this, ours must come after it.
                served.shared.take_if(|shared| shared != payload || claim != Claim::Ours);
                return Ok(true);
            }
            match DecayedCounts::decode(payload) {
                Ok(counts) => drop(self.counts.insert(shard, counts)),
                Err(error) => {
                    tracing::warn!("ignoring a message in {}: {error}", message.partition)
                }
            }
            self.revision += 1;
            Ok(true)
        });
        match polled {
            // Each message replaces the one before, so nothing is missed.
            Err(BusError::Gap(gap)) => {
                self.served.values_mut().for_each(|served| served.shared = None);
                self.reader.assign(gap.partition, Start::Last)
            }
            Err(unreadable @ BusError::Unreadable { .. }) => {
                tracing::warn!("{unreadable}, so it is skipped");
                Ok(())
            }
            polled => polled,
        }
    }

    fn merge_if_stale(&mut self, wall: Timestamp, now: Instant) {
        let catalogue = self.live.catalogue.read();
        let has_news = match self.merged {
            None => self.reader.has_caught_up_everywhere(),
            Some(revision) => {
                revision != self.revision || self.has_variants != catalogue.has_variants()
            }
        };
        if !has_news && !self.remerge.is_due(now) {
            return;
        }
        (self.merged, self.remerge) = (Some(self.revision), Timer::after(REMERGE_EVERY, now));
        let mut clock = EventClock::default();
        self.counts.values().for_each(|counts| clock.merge(&counts.clock));
        let trends = Trends::merge_products(self.counts.values(), &catalogue, clock.now(wall));
        self.has_variants = catalogue.has_variants();
        drop(catalogue);
        let local = self.served.keys().copied().collect();
        let snapshot = TrendSnapshot { trends, clock, local, revision: self.revision };
        *self.live.trends.write() = Some(Arc::new(snapshot));
        self.live.shards.written.raise();
    }

    fn share(&mut self, now: Instant) -> Result<(), BusError> {
        self.publisher.collect()?;
        // An announcement makes the old owner let go, so this worker must be able to answer.
        if !self.live.is_loaded() {
            return Ok(());
        }
        let peers = &self.live.peers;
        for (shard, served) in &mut self.served {
            if self.publisher.is_settled(Some(shard.0))
                && served.share.is_due(now)
                && served.has_news(now, self.longest_silence)
            {
                self.publisher.send(&Record {
                    topic: &self.topic,
                    partition: Some(shard.0),
                    key: Some(b"tally"),
                    payload: Some(&served.message),
                    headers: vec![
                        (ADDRESS_HEADER, peers.own_address().to_owned()),
                        (PROOF_HEADER, peers.announce(*shard)),
                        (PROCESS_HEADER, peers.process.clone()),
                    ],
                });
                (served.shared, served.is_changed) = (Some(served.message.clone()), false);
                served.share.restart(now);
                (served.sent_at, served.sent_totals) = (now, served.totals);
            }
        }
        Ok(())
    }
}

impl Served {
    fn has_news(&self, now: Instant, longest_silence: Duration) -> bool {
        let earned = BYTES_PER_EVENT * self.totals.events.abs_diff(self.sent_totals.events);
        self.shared.is_none()
            || self.is_changed
                && (now >= self.sent_at + longest_silence
                    || earned >= self.message.len() as u64
                    || self.totals.erasures != self.sent_totals.erasures)
    }
}
