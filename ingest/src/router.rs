//! Routes every event to its user's shard, whatever its topic, key and partition.
//!
//! An offset is committed only after everything before it has been acknowledged, so a crash can
//! repeat events but not lose them. The shards drop the repeats.

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use nextact_bus::{BusError, Commits, Gap, Membership, Publisher, Reader, Start, Urgency};
use nextact_schemas::Partition;
use nextact_store::OwnedShards;

use crate::positions::{Positions, back_up, starts};
use crate::round::Round;
use crate::{Decoding, IngestError, Pipeline, Sources, lag};

/// Under steady load rounds are this far apart, or every event would cost each hop a request.
const ROUND_GAP: Duration = Duration::from_millis(15);
/// In a backlog a round is read while the one before travels. Commits wait for this many.
const OVERLAPPED_ROUNDS: usize = 8;

pub struct Router {
    pipeline: Pipeline,
    sources: Sources,
    owned: Arc<OwnedShards>,
    membership: Membership,
    commits: Commits,
    reader: Reader,
    publisher: Publisher,
}

impl Router {
    pub fn new(
        pipeline: &Pipeline,
        sources: Sources,
        owned: Arc<OwnedShards>,
    ) -> Result<Self, IngestError> {
        let Pipeline { bus, topics, stop, .. } = pipeline;
        Ok(Self {
            membership: Membership::join(bus, &topics.router_group, &topics.inputs)?,
            commits: Commits::new(bus, &topics.router_group)?,
            reader: Reader::new(bus, &topics.reader_group, Urgency::Prompt)?,
            publisher: Publisher::new(bus, stop)?.paced(&topics.actions, &topics.shard_group)?,
            pipeline: pipeline.clone(),
            sources,
            owned,
        })
    }

    pub fn run(mut self) -> Result<(), IngestError> {
        let pipeline = self.pipeline.clone();
        let commits = Commits::new(&pipeline.bus, &pipeline.topics.router_group)?;
        std::thread::scope(|scope| {
            let (backups, to_back_up) = mpsc::channel();
            scope.spawn(|| back_up(&pipeline.store, to_back_up));
            let (assignments, to_measure) = mpsc::channel();
            scope.spawn(|| lag::measure(&pipeline.bus, &commits, to_measure));
            match self.route_until_stopped(&backups, &assignments) {
                // The unacknowledged round is not committed, so it will be read again.
                Err(IngestError::Bus(BusError::Stopped)) => Ok(()),
                outcome => outcome,
            }
        })
    }

    fn route_until_stopped(
        &mut self,
        backups: &mpsc::Sender<Positions>,
        assignments: &mpsc::Sender<Vec<Partition>>,
    ) -> Result<(), IngestError> {
        let mut outcome = Ok(());
        while outcome.is_ok() && !self.pipeline.stop.is_requested() {
            let gap = self.route_rounds()?;
            self.membership.commit_when_due(|| {
                let positions = self.reader.positions();
                let _ = backups.send(positions.clone());
                positions
            });
            outcome = match gap
                .map_or(Ok(()), |gap| self.bridge(gap))
                .and_then(|()| self.follow_group(assignments))
            {
                Err(error) if error.is_outage() => {
                    tracing::warn!("cannot start reading yet, retrying: {error}");
                    self.pipeline.stop.wait(Duration::from_secs(1));
                    Ok(())
                }
                outcome => outcome,
            };
        }
        let _ = backups.send(self.reader.positions());
        self.membership.commit(self.reader.positions());
        outcome
    }

    /// Returns when all that was read has been acknowledged.
    fn route_rounds(&mut self) -> Result<Option<Box<Gap>>, BusError> {
        let (mut round, mut polled) = self.read_round(Duration::from_millis(50));
        let first_sent = Instant::now();
        for left in (0..OVERLAPPED_ROUNDS).rev() {
            round.send(&mut self.publisher, &self.pipeline.topics)?;
            let next = (round.is_full() && left > 0).then(|| self.read_round(Duration::ZERO));
            round.settle(&mut self.publisher, &self.pipeline.topics)?;
            let Some(next) = next else { break };
            (round, polled) = next;
        }
        self.pipeline.stop.wait(ROUND_GAP.saturating_sub(first_sent.elapsed()));
        match polled {
            Err(BusError::Gap(gap)) => Ok(Some(gap)),
            polled => polled.map(|()| None),
        }
    }

    /// A round that an error cut short is not full.
    fn read_round(&mut self, wait: Duration) -> (Round, Result<(), BusError>) {
        let (mut round, mut decoding) = (Round::new(self.pipeline.shards), Decoding::default());
        let wall = self.pipeline.clock.now();
        let polled = self.reader.poll(wait, |message| {
            let produced = message.timestamp().unwrap_or(wall);
            let (topic, payload) =
                (&message.partition.topic, message.payload().unwrap_or_default());
            let decoded = self.sources.decode(topic, payload, produced, wall, &mut decoding);
            Ok(round.add(message, decoded, &mut decoding))
        });
        if round.is_backlog() {
            self.owned.note_backlog();
        }
        (round, polled)
    }

    fn follow_group(
        &mut self,
        assignments: &mpsc::Sender<Vec<Partition>>,
    ) -> Result<(), IngestError> {
        let mut assigned = self.membership.assigned()?.unwrap_or_default();
        if !self.reader.partitions().eq(&assigned) {
            let _ = assignments.send(assigned.iter().cloned().collect());
        }
        let revoked: Vec<_> = self
            .reader
            .partitions()
            .filter(|partition| !assigned.remove(partition))
            .cloned()
            .collect();
        revoked.iter().try_for_each(|partition| self.reader.unassign(partition))?;
        if assigned.is_empty() {
            return Ok(());
        }
        let added: Vec<_> = assigned.into_iter().collect();
        for (partition, start) in
            added.iter().zip(starts(&self.pipeline.store, &self.commits, &added)?)
        {
            self.reader.assign(partition.clone(), start.map_or(Start::Earliest, Start::At))?;
        }
        Ok(())
    }

    /// A gap is no loss if another router read across it, say while this one was paused.
    fn bridge(&mut self, gap: Box<Gap>) -> Result<(), IngestError> {
        self.reader.unassign(&gap.partition)?;
        let store = &self.pipeline.store;
        if starts(store, &self.commits, std::slice::from_ref(&gap.partition))?[0]
            > Some(gap.position)
        {
            return Ok(());
        }
        // `accept-loss` must find the same gap.
        store.advance(&gap.partition, gap.position)?;
        Err(IngestError::Loss(gap))
    }
}
