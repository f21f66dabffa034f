//! Owns the shards that the group gives this worker, and appends what is routed to them.
//!
//! A shard's position lives in its database, so the group's commits only show lag. Two workers
//! may hold one shard for a while: both then write the same events, each to its own disk.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use nextact_bus::{BusError, Gap, Membership, Message, Reader, Start, Urgency};
use nextact_schemas::format::{Format, FormatError};
use nextact_schemas::tally::Tally;
use nextact_schemas::{Partition, Position, Routed, RoutedRun, Shard};
use nextact_store::{OwnedShards, Sessions, StateDir, StoreError};

use crate::metrics::METRICS;
use crate::{IngestError, Pipeline};

const ROUND_BYTES: usize = 2 << 20;

/// A shard's sessions, and where to read on from.
type Opened = Result<(Sessions, Position), StoreError>;

pub struct Appender {
    pipeline: Pipeline,
    state: Arc<StateDir>,
    owned: Arc<OwnedShards>,
    empty_tally: Tally,
    /// How long the folder of a shard that has moved away is kept, in case it comes back.
    grace: Duration,
    membership: Membership,
    reader: Reader,
    opening: BTreeMap<Shard, JoinHandle<Opened>>,
    /// Where a gap last made each shard open afresh.
    reopened_at: BTreeMap<Shard, Position>,
    away_since: BTreeMap<Shard, Instant>,
}

/// Events read for a shard and not yet written.
#[derive(Default)]
struct Unwritten {
    runs: Vec<RoutedRun>,
    position: Position,
}

impl Appender {
    pub fn new(
        pipeline: &Pipeline,
        state: Arc<StateDir>,
        owned: Arc<OwnedShards>,
        empty_tally: Tally,
        grace: Duration,
    ) -> Result<Self, IngestError> {
        let Pipeline { bus, topics, shards, .. } = pipeline;
        Ok(Self {
            membership: Membership::join(
                bus,
                &topics.shard_group,
                std::slice::from_ref(&topics.actions),
            )?,
            reader: Reader::new(bus, &topics.reader_group, Urgency::Prompt)?,
            away_since: Shard::all(*shards).map(|shard| (shard, Instant::now())).collect(),
            pipeline: pipeline.clone(),
            state,
            owned,
            empty_tally,
            grace,
            opening: BTreeMap::new(),
            reopened_at: BTreeMap::new(),
        })
    }

    pub fn run(mut self) -> Result<(), IngestError> {
        while !self.pipeline.stop.is_requested() {
            self.follow_group()?;
            match self.append_round() {
                Err(IngestError::Bus(BusError::Gap(gap))) => self.bridge(gap)?,
                appended => appended?,
            }
            self.membership.commit_when_due(|| self.reader.positions());
        }
        self.membership.commit(self.reader.positions());
        Ok(())
    }

    fn append_round(&mut self) -> Result<(), IngestError> {
        let Self { reader, owned, pipeline, .. } = self;
        let write = |shard, Unwritten { runs, position }| {
            let appended =
                sessions_of(owned, shard).append(runs, position, pipeline.clock.now())?;
            METRICS.stored.inc_by(appended.stored);
            METRICS.dropped.inc_by(appended.dropped);
            Ok::<_, StoreError>(())
        };
        let mut unwritten: BTreeMap<Shard, Unwritten> = BTreeMap::new();
        let mut bytes = 0;
        let wait = Duration::from_millis(if self.opening.is_empty() { 50 } else { 5 });
        let polled = reader.poll(wait, |message| {
            let shard = Shard(message.partition.index);
            let pending = unwritten.entry(shard).or_default();
            match decode(message)? {
                Routed::Events(runs) => pending.runs.extend(runs),
                Routed::Forget { user, ends } => {
                    if !pending.runs.is_empty() {
                        write(shard, std::mem::take(pending))?;
                    }
                    sessions_of(owned, shard).forget(
                        &user,
                        &ends,
                        message.position,
                        pipeline.clock.now(),
                    )?;
                }
            }
            pending.position = message.position;
            bytes += message.payload().map_or(0, <[u8]>::len);
            Ok::<_, IngestError>(bytes < ROUND_BYTES)
        });
        if let Err(IngestError::Store(_) | IngestError::Batch { .. }) = polled {
            return polled;
        }
        if !unwritten.is_empty() {
            unwritten.into_iter().try_for_each(|(shard, pending)| write(shard, pending))?;
            owned.announce_write();
        }
        polled
    }

    fn follow_group(&mut self) -> Result<(), IngestError> {
        let Some(assigned) = self.membership.assigned()? else { return Ok(()) };
        let assigned: BTreeSet<_> =
            assigned.iter().map(|partition| Shard(partition.index)).collect();
        if let Some(Shard(highest)) =
            assigned.last().filter(|highest| highest.0 >= self.pipeline.shards)
        {
            return Err(StoreError::ShardCount {
                stored: self.pipeline.shards,
                found: highest + 1,
            }
            .into());
        }
        let revoked: Vec<_> = self
            .owned
            .all()
            .iter()
            .map(|sessions| sessions.shard())
            .filter(|shard| !assigned.contains(shard))
            .collect();
        for shard in revoked {
            tracing::info!(%shard, "the shard has moved to another worker");
            self.release(shard)?;
        }
        self.adopt_opened(&assigned)?;
        for shard in &assigned {
            if self.owned.get(*shard).is_none() && !self.opening.contains_key(shard) {
                self.start_opening(*shard);
            }
        }
        for (shard, _) in self.away_since.extract_if(.., |_, since| since.elapsed() > self.grace) {
            self.state.discard(shard)?;
        }

        for sessions in self.owned.all() {
            if self.reader.has_caught_up(&self.partition(sessions.shard())) {
                sessions.set_caught_up();
            }
        }
        self.owned.set_complete(self.owned.caught_up().len() == assigned.len());
        METRICS.shards.set(self.owned.all().len() as i64);
        Ok(())
    }

    /// On a thread of its own, so that a long restore does not hold up the other shards.
    fn start_opening(&mut self, shard: Shard) {
        self.away_since.remove(&shard);
        let (state, tally, partition) =
            (self.state.clone(), self.empty_tally.clone(), self.partition(shard));
        let Pipeline { store, clock, stop, .. } = self.pipeline.clone();
        let open = move || {
            let accepted = store.position(&partition)?.unwrap_or_default();
            let sessions = state.open(shard, &store, &tally, clock.now())?;
            let start = sessions.position().max(accepted);
            Ok((sessions, start))
        };
        let open_once_possible = move || loop {
            match open() {
                Err(error)
                    if StoreError::is_outage(&error) && !stop.wait(Duration::from_secs(1)) =>
                {
                    tracing::error!(%shard, "cannot open the shard yet, retrying: {error}");
                }
                opened => return opened,
            }
        };
        self.opening.insert(shard, std::thread::spawn(open_once_possible));
    }

    fn adopt_opened(&mut self, assigned: &BTreeSet<Shard>) -> Result<(), IngestError> {
        let finished: Vec<_> =
            self.opening.extract_if(.., |_, opening| opening.is_finished()).collect();
        for (shard, opening) in finished {
            let (sessions, start) =
                opening.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            if assigned.contains(&shard) {
                self.reader.assign(self.partition(shard), Start::At(start))?;
                self.owned.insert(Arc::new(sessions));
            } else {
                self.away_since.insert(shard, Instant::now());
            }
        }
        Ok(())
    }

    fn release(&mut self, shard: Shard) -> Result<(), BusError> {
        self.owned.remove(shard);
        self.away_since.insert(shard, Instant::now());
        self.reader.unassign(&self.partition(shard))
    }

    /// A gap is no loss if a snapshot reaches across it, say one taken while this worker was paused.
    /// So the shard is opened afresh, and only the same gap a second time is one.
    fn bridge(&mut self, gap: Box<Gap>) -> Result<(), IngestError> {
        let shard = Shard(gap.partition.index);
        if self.reopened_at.insert(shard, gap.position) == Some(gap.position) {
            return Err(IngestError::Loss(gap));
        }
        Ok(self.release(shard)?)
    }

    fn partition(&self, shard: Shard) -> Partition {
        Partition::new(&self.pipeline.topics.actions, shard.0)
    }
}

fn sessions_of(owned: &OwnedShards, shard: Shard) -> Arc<Sessions> {
    owned.get(shard).expect("only owned shards are read")
}

fn decode(message: &Message) -> Result<Routed, IngestError> {
    let (partition, offset) = (message.partition, message.offset());
    match Routed::decode(message.payload().unwrap_or_default()) {
        Err(FormatError::Foreign { .. }) => {
            tracing::error!(
                "offset {offset} of {partition} was not written by nextact and is skipped; produce events to an input topic"
            );
            Ok(Routed::Events(Vec::new()))
        }
        decoded => decoded.map_err(|cause| IngestError::Batch {
            partition: partition.clone(),
            offset,
            cause,
        }),
    }
}
