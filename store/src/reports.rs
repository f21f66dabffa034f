//! What running processes say of themselves, for `status` and the dashboard.

use std::collections::BTreeMap;
use std::time::Duration;

use nextact_schemas::format::{Format, unpack};
use nextact_schemas::{Action, Shard, Split, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{Store, StoreError};

const LAST_FAILURE: &str = "status/last-failure";
const WORKERS: &str = "status/workers";
const TRAINER: &str = "status/trainer";

pub const REPORT_EVERY: Duration = Duration::from_secs(2);
/// A process that has not reported for this long is taken for dead.
pub const REPORT_LASTS: Duration = Duration::from_secs(10);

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

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct WorkerReport {
    pub process: String,
    pub at: Timestamp,
    /// Those that it owns.
    pub shards: Vec<Shard>,
    /// Whether it serves every one of them.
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
    /// Shards that it no longer owns and still answers for.
    pub handing_over: Vec<Shard>,
    /// It has been asked to stop.
    pub leaving: bool,
    /// The versions that it would prefer to its model and cannot use, with the reasons.
    pub refused_models: BTreeMap<String, String>,
    /// Empty if it is not known.
    pub targets: Vec<Action>,
    pub split: Split,
    pub problems: Vec<String>,
    /// The fingerprint of the placements in force. 0 if it is not known.
    pub rules: u64,
}

impl Format for WorkerReport {
    const NAME: &str = "worker report";
    const TAG: [u8; 4] = *b"NXwo";
    const VERSION: u16 = 2;
    const OLDEST: u16 = 1;

    /// Version 1 ended at `listed_traffic`. Zero bytes are the later fields' empty values.
    fn migrate(_: u16, payload: &[u8]) -> Option<Self> {
        unpack(&[payload, &[0; 12]].concat())
    }
}

/// It stays when the trainer has gone, and so shows since when.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TrainerReport {
    pub process: String,
    pub at: Timestamp,
    /// It was `trainer --once`, and has ended well.
    pub stopped: bool,
    pub targets: Vec<Action>,
    pub problems: Vec<String>,
}

impl Format for TrainerReport {
    const NAME: &str = "trainer report";
    const TAG: [u8; 4] = *b"NXtn";
    const VERSION: u16 = 1;
}

impl TrainerReport {
    pub fn is_running(&self, wall: Timestamp) -> bool {
        !self.stopped && self.at >= wall - REPORT_LASTS
    }
}

impl Store {
    pub fn save_failure(&self, failure: &Failure) -> Result<(), StoreError> {
        self.put(LAST_FAILURE, failure)
    }

    /// A worker that is killed cannot save its failure, but it leaves its report behind.
    pub fn last_failure(&self, wall: Timestamp) -> Result<Option<Failure>, StoreError> {
        let left = self.list(WORKERS)?.into_iter().filter(|it| it.modified < wall - REPORT_LASTS);
        let vanished = left.map(|report| Failure {
            at: report.modified,
            process: report.name.rsplit('/').next().unwrap_or_default().to_owned(),
            message: "it stopped reporting: it was killed, ran out of memory, froze or cannot reach the store".into(),
        });
        Ok(vanished.chain(self.find(LAST_FAILURE)?).max_by_key(|failure| failure.at))
    }

    pub fn save_trainer_report(&self, report: &TrainerReport) -> Result<(), StoreError> {
        self.put(TRAINER, report)
    }

    pub fn trainer_report(&self) -> Result<Option<TrainerReport>, StoreError> {
        self.find(TRAINER)
    }

    pub fn save_report(&self, report: &WorkerReport) -> Result<(), StoreError> {
        self.put(&format!("{WORKERS}/{}", report.process), report)
    }

    pub fn withdraw_report(&self, process: &str) -> Result<(), StoreError> {
        self.delete(&format!("{WORKERS}/{process}"))
    }

    /// The reports of the workers that are running at `wall`.
    pub fn reports(&self, wall: Timestamp) -> Result<Vec<WorkerReport>, StoreError> {
        let listed = self.list(WORKERS)?;
        let fresh = listed.iter().filter(|object| object.modified >= wall - REPORT_LASTS);
        fresh.filter_map(|object| self.find(&object.name).transpose()).collect()
    }

    /// Deletes the reports of workers that died long ago.
    pub fn prune_reports(&self, wall: Timestamp) -> Result<(), StoreError> {
        let (reports, stale) = (self.list(WORKERS)?, wall - Duration::from_secs(3_600));
        let mut old = reports.iter().filter(|object| object.modified < stale);
        old.try_for_each(|object| self.delete(&object.name))
    }
}
