//! What Kafka's offsets, the store and the processes' reports say of a pipeline.

mod problems;
mod text;

use nextact_bus::Commits;
use nextact_ingest::{IngestError, Pipeline, Requests, count_letters};
use nextact_schemas::{Shard, Timestamp, WallClock};
use nextact_store::{Failure, Period, Rejects, StoreError, TrainerReport, WorkerReport};
use serde::Serialize;

use crate::versions::{self, Listed};

#[derive(Serialize)]
pub struct Status {
    at: Timestamp,
    /// What is wrong now.
    problems: Vec<String>,
    /// What stops nothing, but needs a look.
    notices: Vec<String>,
    #[serde(flatten)]
    lag: Lag,
    /// As the workers count them, and for a shard with no worker as its snapshot does.
    events: u64,
    shards: i32,
    shards_without_worker: Vec<Shard>,
    shards_without_snapshot: Vec<Shard>,
    /// Those that may still hold a user who is to be forgotten. `None` if nobody ever was.
    shards_forgetting: Option<Vec<Shard>>,
    snapshot_events: u64,
    newest_snapshot: Option<Timestamp>,
    /// The share of recent traffic on listed items, once a whole catalogue is loaded.
    catalogue_coverage: Option<f64>,
    /// The events that the live model was fitted from, over those that are stored now.
    model_coverage: Option<f64>,
    models: Vec<Listed>,
    workers: Vec<WorkerReport>,
    trainer: Option<Trainer>,
    last_failure: Option<LastFailure>,
    /// Dead letters and skipped messages, by cause.
    rejects: Vec<Rejects>,
    experiments: Vec<Period>,
}

/// Each is `None` if Kafka does not say.
#[derive(Default, Serialize)]
struct Lag {
    unrouted_messages: Option<i64>,
    /// Those of them that wait for a producer to end its transaction.
    behind_transactions: Option<i64>,
    unstored_batches: Option<i64>,
    dead_letters: Option<i64>,
}

#[derive(Serialize)]
struct Trainer {
    #[serde(flatten)]
    report: TrainerReport,
    running: bool,
}

#[derive(Serialize)]
struct LastFailure {
    #[serde(flatten)]
    failure: Failure,
    /// No process has the problem now, and the one that had it is running or has been replaced.
    cured: bool,
}

impl Status {
    pub fn gather(pipeline: &Pipeline) -> anyhow::Result<Self> {
        let Pipeline { store, shards, .. } = pipeline;
        // First, since it may take long and the reports age meanwhile.
        let lag = Lag::measure(pipeline);
        let has_letters = lag.as_ref().is_ok_and(|lag| lag.dead_letters > Some(0));
        let letters =
            has_letters.then(|| count_letters(&pipeline.bus, &pipeline.topics)).transpose();
        let at = WallClock::System.now();
        let workers = store.reports(at)?;
        let is_unowned =
            |shard: &Shard| workers.iter().all(|worker| !worker.shards.contains(shard));
        let mut events = workers.iter().map(|worker| worker.events).sum();
        let is_counted = |shard| {
            !is_unowned(&shard) || workers.iter().any(|it| it.handing_over.contains(&shard))
        };
        let (mut manifests, mut shards_without_snapshot) = (Vec::new(), Vec::new());
        for shard in Shard::all(*shards) {
            match store.latest_manifest(shard) {
                Err(StoreError::NoSnapshot(_) | StoreError::NoIntactSnapshot { .. }) => {
                    shards_without_snapshot.push(shard)
                }
                manifest => {
                    let manifest = manifest?;
                    events += if is_counted(shard) { 0 } else { manifest.events };
                    manifests.push(manifest);
                }
            }
        }
        let traffic = |part: usize| {
            workers.iter().filter_map(|worker| Some(worker.listed_traffic?[part])).sum::<f64>()
        };
        let requests = Some(Requests::all(store)?).filter(|requests| !requests.is_empty());
        let mut models = versions::list(store, &workers)?;
        // Here it is what workers say that they serve, and not what they should.
        for model in &mut models {
            model.live = workers.iter().any(|worker| worker.model == Some(model.card.label()));
        }
        let stored: f64 = workers.iter().map(|worker| worker.events as f64).sum();
        let fitted = models.iter().find(|it| it.live).map(|it| it.card.stored_events() as f64);
        let mut status = Self {
            model_coverage: fitted
                .filter(|_| stored > 0.0)
                .map(|fitted| (fitted / stored).min(1.0)),
            at,
            problems: Vec::from_iter(
                (lag.as_ref().err().map(|it| format!("the lag is unknown: {it}"))).or(letters
                    .as_ref()
                    .err()
                    .map(|it| format!("cannot read the dead letters: {it}"))),
            ),
            events,
            rejects: [letters.unwrap_or_default().unwrap_or_default(), store.skipped(at)?].concat(),
            experiments: store.experiments()?,
            lag: lag.unwrap_or_default(),
            shards: *shards,
            shards_without_worker: Shard::all(*shards).filter(is_unowned).collect(),
            shards_without_snapshot,
            shards_forgetting: requests.map(|requests| requests.unfinished(store)).transpose()?,
            snapshot_events: manifests.iter().map(|manifest| manifest.events).sum(),
            newest_snapshot: manifests.iter().map(|manifest| manifest.taken_at).max(),
            catalogue_coverage: (traffic(1) > 0.0).then(|| traffic(0) / traffic(1)),
            models,
            trainer: store
                .trainer_report()?
                .map(|it| Trainer { running: it.is_running(at), report: it }),
            last_failure: None,
            notices: Vec::new(),
            workers,
        };
        status.problems.extend(status.find_problems());
        status.last_failure = store
            .last_failure(status.at)?
            .map(|it| LastFailure { cured: status.is_cured(&it), failure: it });
        status.notices = status.find_notices();
        Ok(status)
    }
}

impl Lag {
    fn measure(pipeline: &Pipeline) -> Result<Self, IngestError> {
        let Pipeline { bus, topics, .. } = pipeline;
        let inputs = Commits::new(bus, &topics.router_group)?.lag(&pipeline.input_partitions()?)?;
        let actions =
            Commits::new(bus, &topics.shard_group)?.lag(&bus.partitions(&topics.actions)?)?;
        let letters = bus.offsets_of(&bus.partitions(&topics.dead_letters)?).into_iter();
        Ok(Self {
            unrouted_messages: Some(inputs.messages),
            behind_transactions: Some(inputs.behind_transactions),
            unstored_batches: Some(actions.messages),
            dead_letters: Some(
                letters.map(|it| it.map(|it| it.end - it.start)).sum::<Result<_, _>>()?,
            ),
        })
    }
}

fn listed<T: ToString>(values: &[T]) -> String {
    values.iter().map(T::to_string).collect::<Vec<_>>().join(", ")
}
