//! Where routers stand in the input topics, beyond the group's own commits.

use std::collections::BTreeMap;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use nextact_bus::Commits;
use nextact_schemas::{Partition, Position};
use nextact_store::Store;

use crate::IngestError;

const BACK_UP_EVERY: Duration = Duration::from_secs(5);

pub type Positions = Vec<(Partition, Position)>;

/// The later of each partition's commit and its backup. With neither, this is the first start.
pub fn starts(
    store: &Store,
    commits: &Commits,
    partitions: &[Partition],
) -> Result<Vec<Option<Position>>, IngestError> {
    let committed = partitions.iter().zip(commits.get(partitions)?);
    committed.map(|(partition, commit)| Ok(commit.max(store.position(partition)?))).collect()
}

/// Copies positions to the store, where they outlive the group's commits: those expire, and are
/// deleted with their topic.
pub fn back_up(store: &Store, updates: mpsc::Receiver<Positions>) {
    let mut saved: BTreeMap<Partition, Position> = BTreeMap::new();
    let (mut latest, mut last_pass, mut is_open) = (Positions::new(), Instant::now(), true);
    while is_open {
        match updates.recv() {
            Ok(positions) => latest = updates.try_iter().last().unwrap_or(positions),
            Err(_) => is_open = false,
        }
        let is_due = !is_open || last_pass.elapsed() > BACK_UP_EVERY;
        for (partition, position) in &latest {
            let known = saved.get(partition);
            // The first landmark cannot wait: without one a recreated topic looks like the old one.
            if known == Some(position)
                || !(is_due || known.is_none_or(|known| known.landmark.is_none()))
            {
                continue;
            }
            if let Err(error) = store.advance(partition, *position) {
                tracing::warn!("cannot back up the position in {partition}: {error}");
                std::thread::sleep(Duration::from_secs(1));
                break;
            }
            saved.insert(partition.clone(), *position);
        }
        if is_due {
            last_pass = Instant::now();
        }
    }
}
