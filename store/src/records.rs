//! The store's small records: whose it is, read positions, and what `status` shows.

use std::collections::BTreeMap;
use std::time::Duration;

use nextact_schemas::format::Format;
use nextact_schemas::{Holdout, Partition, Position, Shard, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{Store, StoreError};

const IDENTITY: &str = "identity";
const HOLDOUT: &str = "holdout";
const LAST_FAILURE: &str = "status/last-failure";
const WORKERS: &str = "status/workers";

/// Offsets mean something only on one cluster, and sessions only under one number of shards.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    /// The cluster that the pipeline began on. State folders are tied to this one.
    pub first_cluster: String,
    pub cluster: String,
    pub shards: i32,
}

impl Format for Identity {
    const NAME: &str = "identity";
    const TAG: [u8; 4] = *b"NXid";
    const VERSION: u16 = 1;
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub at: Timestamp,
    pub process: String,
    pub message: String,
}

impl Format for Failure {
    const NAME: &str = "failure report";
    const TAG: [u8; 4] = *b"NXfa";
    const VERSION: u16 = 1;
}

/// What a running worker last said of itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WorkerReport {
    pub process: String,
    pub at: Timestamp,
    pub shards: Vec<Shard>,
    pub ready: bool,
    pub model: Option<String>,
    pub events: u64,
    /// When the oldest event arrived whose user still waits for a list.
    pub waiting_since: Option<Timestamp>,
    pub last_stored: Option<Timestamp>,
    pub events_per_second: f64,
    pub lists_per_second: f64,
    /// By cause, since the worker started.
    pub dead_letters: BTreeMap<String, u64>,
    /// Recent traffic on listed items and on all, once a whole catalogue is loaded.
    pub listed_traffic: Option<[f64; 2]>,
}

impl Format for WorkerReport {
    const NAME: &str = "worker report";
    const TAG: [u8; 4] = *b"NXwo";
    const VERSION: u16 = 1;
}

impl Store {
    pub fn identity(&self) -> Result<Option<Identity>, StoreError> {
        self.find(IDENTITY)
    }

    pub fn save_identity(&self, identity: &Identity) -> Result<(), StoreError> {
        self.put(IDENTITY, identity)
    }

    /// The store's identity if it fits the cluster, or a new one, unsaved, if it has none.
    pub fn identity_on(&self, cluster: &str, shards: i32) -> Result<Identity, StoreError> {
        let Some(identity) = self.identity()? else {
            return Ok(Identity { first_cluster: cluster.into(), cluster: cluster.into(), shards });
        };
        if identity.cluster != cluster {
            let (store, expected) = (self.location().to_owned(), identity.cluster);
            return Err(StoreError::ForeignStore { store, expected, found: cluster.into() });
        }
        if identity.shards != shards {
            return Err(StoreError::ShardCount { stored: identity.shards, found: shards });
        }
        Ok(identity)
    }

    /// Reading never starts below this. For an input partition it backs up the group's commit,
    /// which can expire; for any partition it is where an accepted loss ends.
    pub fn position(&self, partition: &Partition) -> Result<Option<Position>, StoreError> {
        self.find(&position_name(partition))
    }

    /// Saves `position` unless a later one is there.
    pub fn advance(&self, partition: &Partition, position: Position) -> Result<(), StoreError> {
        if self.position(partition)? >= Some(position) {
            return Ok(());
        }
        self.put(&position_name(partition), &position)
    }

    pub fn partitions_with_positions(&self) -> Result<Vec<Partition>, StoreError> {
        let parse = |name: &str| {
            let mut parts = name.rsplit('/');
            let index = parts.next()?.parse().ok()?;
            Some(Partition::new(parts.next()?, index))
        };
        Ok(self.list("positions")?.iter().filter_map(|object| parse(&object.name)).collect())
    }

    pub fn holdout(&self) -> Result<Option<Holdout>, StoreError> {
        self.find(HOLDOUT)
    }

    /// Notes when the held-out share changed, so that a report counts only from then.
    pub fn note_holdout(&self, share: f64, wall: Timestamp) -> Result<(), StoreError> {
        if self.holdout()?.map_or(0.0, |holdout| holdout.share) == share {
            Ok(())
        } else if share == 0.0 {
            self.delete(HOLDOUT)
        } else {
            self.put(HOLDOUT, &Holdout { share, since: wall })
        }
    }

    pub fn save_failure(&self, failure: &Failure) -> Result<(), StoreError> {
        self.put(LAST_FAILURE, failure)
    }

    pub fn last_failure(&self) -> Result<Option<Failure>, StoreError> {
        self.find(LAST_FAILURE)
    }

    pub fn save_report(&self, report: &WorkerReport) -> Result<(), StoreError> {
        self.put(&format!("{WORKERS}/{}", report.process), report)
    }

    pub fn withdraw_report(&self, process: &str) -> Result<(), StoreError> {
        self.delete(&format!("{WORKERS}/{process}"))
    }

    /// The reports written since `since`.
    pub fn reports(&self, since: Timestamp) -> Result<Vec<WorkerReport>, StoreError> {
        let fresh = self.list(WORKERS)?.into_iter().filter(|object| object.modified >= since);
        fresh.filter_map(|object| self.find(&object.name).transpose()).collect()
    }

    /// Deletes the reports of workers that died long ago.
    pub fn prune_reports(&self, wall: Timestamp) -> Result<(), StoreError> {
        let stale = wall - Duration::from_secs(3_600);
        let reports = self.list(WORKERS)?;
        reports
            .iter()
            .filter(|object| object.modified < stale)
            .try_for_each(|object| self.delete(&object.name))
    }
}

fn position_name(partition: &Partition) -> String {
    format!("positions/{}/{}", partition.topic, partition.index)
}
