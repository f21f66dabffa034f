//! What Kafka's offsets, the store and the workers' reports say of a pipeline.

use std::fmt;
use std::time::Duration;

use nextact_bus::Commits;
use nextact_ingest::Pipeline;
use nextact_schemas::{Shard, Timestamp, WallClock};
use nextact_store::{Failure, StoreError, WorkerReport};
use serde::Serialize;

use crate::reporter::REPORT_EVERY;
use crate::versions::{self, Listed};

#[derive(Serialize)]
pub struct Status {
    at: Timestamp,
    unrouted_messages: i64,
    unstored_batches: i64,
    dead_letters: i64,
    shards: i32,
    shards_without_worker: Vec<Shard>,
    shards_without_snapshot: Vec<Shard>,
    snapshot_events: u64,
    newest_snapshot: Option<Timestamp>,
    /// The share of recent traffic on listed items, once a whole catalogue is loaded.
    catalogue_coverage: Option<f64>,
    models: Vec<Listed>,
    workers: Vec<WorkerReport>,
    last_failure: Option<Failure>,
}

impl Status {
    pub fn gather(pipeline: &Pipeline) -> anyhow::Result<Self> {
        let Pipeline { bus, topics, store, shards, .. } = pipeline;
        let at = WallClock::System.now();
        let workers = store.reports(at - 5 * REPORT_EVERY)?;
        let (mut manifests, mut shards_without_snapshot) = (Vec::new(), Vec::new());
        for shard in Shard::all(*shards) {
            match store.latest_manifest(shard) {
                Err(StoreError::NoSnapshot(_) | StoreError::NoIntactSnapshot { .. }) => {
                    shards_without_snapshot.push(shard)
                }
                manifest => manifests.push(manifest?),
            }
        }
        let dead_letters = bus.partitions(&topics.dead_letters)?;
        let dead_letters = dead_letters.iter().map(|partition| bus.lag(partition, None));
        let is_unowned =
            |shard: &Shard| workers.iter().all(|worker| !worker.shards.contains(shard));
        let traffic = |part: usize| {
            workers.iter().filter_map(|worker| Some(worker.listed_traffic?[part])).sum::<f64>()
        };
        Ok(Self {
            at,
            unrouted_messages: bus.group_lag(
                &Commits::new(bus, &topics.router_group)?,
                &pipeline.input_partitions()?,
            )?,
            unstored_batches: bus.group_lag(
                &Commits::new(bus, &topics.shard_group)?,
                &bus.partitions(&topics.actions)?,
            )?,
            dead_letters: dead_letters.sum::<Result<_, _>>()?,
            shards: *shards,
            shards_without_worker: Shard::all(*shards).filter(is_unowned).collect(),
            shards_without_snapshot,
            snapshot_events: manifests.iter().map(|manifest| manifest.events).sum(),
            newest_snapshot: manifests.iter().map(|manifest| manifest.taken_at).max(),
            catalogue_coverage: (traffic(1) > 0.0).then(|| traffic(0) / traffic(1)),
            models: versions::list(store)?,
            last_failure: store.last_failure()?,
            workers,
        })
    }

    fn ago(&self, time: Option<Timestamp>) -> String {
        let Some(time) = time else { return "never".into() };
        format!(
            "{} ago",
            humantime::format_duration(Duration::from_secs(
                self.at.seconds_since(time).max(0.0) as u64
            ))
        )
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let listed =
            |shards: &[Shard]| shards.iter().map(Shard::to_string).collect::<Vec<_>>().join(", ");
        writeln!(
            f,
            "Lag           {} messages to route, {} batches to store",
            self.unrouted_messages, self.unstored_batches
        )?;
        let last_stored =
            self.ago(self.workers.iter().filter_map(|worker| worker.last_stored).max());
        match self.workers.iter().filter_map(|worker| worker.waiting_since).min() {
            _ if self.workers.is_empty() => writeln!(f, "Freshness     no worker is running")?,
            None => {
                writeln!(f, "Freshness     last event stored {last_stored}; no list is waiting")?
            }
            since => writeln!(
                f,
                "Freshness     last event stored {last_stored}; lists are waiting for events from {}",
                self.ago(since)
            )?,
        }
        match self.models.iter().find(|listed| listed.live).map(|listed| &listed.card) {
            Some(card) => writeln!(
                f,
                "Model         {}, fitted {}",
                card.label(),
                self.ago(Some(card.fitted_at))
            )?,
            None => writeln!(f, "Model         none yet")?,
        }
        writeln!(
            f,
            "Snapshots     {} events, last taken {}",
            self.snapshot_events,
            self.ago(self.newest_snapshot)
        )?;
        if !self.shards_without_snapshot.is_empty() {
            writeln!(f, "              none for shards {}", listed(&self.shards_without_snapshot))?;
        }
        if let Some(share) = self.catalogue_coverage {
            writeln!(f, "Catalogue     lists the items of {:.1}% of recent events", 100.0 * share)?;
        }
        writeln!(f, "Dead letters  {}", self.dead_letters)?;
        writeln!(f, "Workers       {} for {} shards", self.workers.len(), self.shards)?;
        for WorkerReport { process, shards, ready, model, events, .. } in &self.workers {
            let (state, model) = (
                if *ready { "ready" } else { "catching up" },
                model.as_deref().unwrap_or("no model"),
            );
            writeln!(
                f,
                "              {process}: {state}, {events} events in shards {}, serving {model}",
                listed(shards)
            )?;
        }
        if !self.shards_without_worker.is_empty() {
            writeln!(f, "              none for shards {}", listed(&self.shards_without_worker))?;
        }
        match &self.last_failure {
            Some(Failure { at, process, message }) => {
                writeln!(f, "Last failure  {}, in {process}: {message}", self.ago(Some(*at)))
            }
            None => writeln!(f, "Last failure  none"),
        }
    }
}
