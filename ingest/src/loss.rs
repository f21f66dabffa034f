//! Accepting that events are gone, so that the workers can go on.

use std::time::{Duration, Instant};

use nextact_bus::{BusError, Commits, Gap, GapKind, Reader, Start, Urgency};
use nextact_schemas::{Partition, Position, Shard};
use nextact_store::{Identity, StoreError};

use crate::positions::starts;
use crate::{IngestError, Pipeline};

/// Finds every gap that would stop a worker and moves the start past it. Returns the gaps.
pub fn accept_loss(pipeline: &Pipeline, identity: Identity) -> Result<Vec<Gap>, IngestError> {
    let Pipeline { bus, store, .. } = pipeline;
    let has_moved = identity.cluster != bus.cluster_id();
    let mut reader = Reader::new(bus, &pipeline.topics.reader_group, Urgency::Prompt)?;
    let mut gaps = Vec::new();
    for (partition, position) in read_positions(pipeline)? {
        if has_moved {
            let earliest = bus.offsets(&partition)?.start;
            gaps.push(Gap { partition, position, earliest, kind: GapKind::Recreated });
        } else {
            gaps.extend(find_gap(&mut reader, partition, position)?);
        }
    }
    gaps.iter().try_for_each(|gap| store.advance(&gap.partition, gap.beyond()))?;
    store.save_identity(&Identity { cluster: bus.cluster_id().to_owned(), ..identity })?;
    Ok(gaps)
}

/// Where a worker would start in each partition that has been read before.
fn read_positions(pipeline: &Pipeline) -> Result<Vec<(Partition, Position)>, IngestError> {
    let Pipeline { bus, topics, store, .. } = pipeline;
    let inputs = pipeline.input_partitions()?;
    let starts = starts(store, &Commits::new(bus, &topics.router_group)?, &inputs)?;
    let mut positions: Vec<_> = inputs
        .into_iter()
        .zip(starts)
        .filter_map(|(partition, start)| Some((partition, start?)))
        .collect();

    for shard in Shard::all(pipeline.shards) {
        let partition = Partition::new(&topics.actions, shard.0);
        let restorable = match store.open_snapshot(shard) {
            Ok((manifest, _)) => manifest.position,
            Err(StoreError::NoSnapshot(_) | StoreError::NoIntactSnapshot { .. }) => {
                Position::default()
            }
            Err(error) => return Err(error.into()),
        };
        let accepted = store.position(&partition)?.unwrap_or_default();
        positions.push((partition, restorable.max(accepted)));
    }
    Ok(positions)
}

fn find_gap(
    reader: &mut Reader,
    partition: Partition,
    position: Position,
) -> Result<Option<Gap>, IngestError> {
    reader.assign(partition.clone(), Start::At(position))?;
    let (started, mut continues) = (Instant::now(), false);
    let gap = loop {
        let polled = reader.poll(Duration::from_millis(20), |_| {
            continues = true;
            Ok(false)
        });
        match polled {
            Err(BusError::Gap(gap)) => break Some(*gap),
            polled => polled?,
        }
        if continues || reader.has_caught_up(&partition) {
            break None;
        }
        if started.elapsed() > Duration::from_secs(30) {
            return Err(IngestError::Unanswered(partition));
        }
    };
    reader.unassign(&partition)?;
    Ok(gap)
}
