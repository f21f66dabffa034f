//! `local`: the whole pipeline on an embedded broker.

mod examples;
mod lists;
mod shop;
mod ticker;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use nextact_bus::{Commits, EmbeddedBroker};
use nextact_ingest::{Pipeline, Repeats, Sender, replace_catalogue};
use nextact_runtime::Stop;
use nextact_schemas::{ActionCounts, Role};
use nextact_store::StoreError;

use crate::backfill::Backfill;
use crate::feed;
use crate::process::Process;
use crate::settings::{Flags, Settings};
use crate::supervisor::{self, Supervisor};
use crate::worker::Worker;
use crate::{outputs, trainer};
use lists::Lists;
use shop::Shop;

#[derive(clap::Args)]
pub struct Args {
    /// A log of events [default: a simulated shop]
    log: Option<PathBuf>,
    /// Exit once the log is stored, a model is live and every list is published
    #[arg(long)]
    once: bool,
    /// Save each user's last list, as read from the output topic
    #[arg(long, value_name = "FILE")]
    lists: Option<PathBuf>,
    /// Load this feed as the catalogue first
    #[arg(long, value_name = "FILE")]
    catalogue: Option<PathBuf>,
}

/// An empty folder setting stands for a temporary one.
pub fn defaults() -> Settings {
    Settings {
        brokers: String::new(),
        state_dir: PathBuf::new(),
        store: String::new(),
        snapshot_every: Duration::from_secs(3),
        train_every: Duration::from_secs(30),
        ..Settings::default()
    }
}

pub fn run(args: Args, mut settings: Settings, flags: &Flags) -> anyhow::Result<()> {
    let started = Instant::now();
    if let Some(lists) = &args.lists {
        outputs::check(lists, &[args.log.as_deref(), args.catalogue.as_deref()])?;
    }
    let backfill = args.log.as_deref().map(|log| Backfill::of(log, &settings)).transpose()?;
    let mut shop = backfill.is_none().then(Shop::new);
    let history = shop.as_mut().map_or(Vec::new(), |shop| shop.history(settings.clock().now()));
    let mut actions =
        backfill.as_ref().map_or(ActionCounts::default(), |backfill| backfill.actions.clone());
    history.iter().for_each(|record| actions.add(&record.event.action));
    actions.require_each(&settings.target)?;
    settings.live_model()?;
    settings.placements()?;
    let catalogue =
        args.catalogue.as_deref().map(|file| feed::read(file, &settings)).transpose()?;
    if let Some((catalogue, backfill)) = catalogue.as_ref().zip(backfill.as_ref()) {
        feed::tell_coverage(catalogue, backfill.items.iter());
    }

    if shop.is_some()
        && settings.abandoned.actions.is_empty()
        && settings.roles().of(&"cart".into()) == Role::Other
    {
        (settings.abandoned.actions, settings.abandoned.after) =
            (vec!["cart".into()], Duration::from_secs(30));
    }

    let stop = supervisor::stop_on_signal()?;
    let broker = Arc::new(EmbeddedBroker::start()?);
    broker.create(&settings.topic_names().all(settings.shards))?;
    let scratch = tempfile::Builder::new().prefix("nextact-").tempdir()?;
    point_at(&broker, scratch.path(), flags, &mut settings);
    let mut worker =
        Worker::connect(&settings, &stop, &stop).map_err(|error| match error.downcast_ref() {
            Some(StoreError::ForeignStore { .. } | StoreError::ForeignState { .. }) => {
                anyhow::anyhow!(
                    "--store or --state-dir holds sessions from another Kafka cluster. \
             The embedded broker is new at each start, so `local` needs empty folders"
                )
            }
            _ => error,
        })?;
    worker.pipeline.bus.host = Some(broker.clone());
    let Pipeline { bus, topics, .. } = &worker.pipeline;
    if let Some(catalogue) = catalogue {
        eprintln!("{}", feed::load(&catalogue, bus, topics, &settings, false)?);
    } else if shop.is_some() {
        replace_catalogue(bus, topics, settings.item_messages()?, &shop::listings(), false)?;
    }
    let mut process =
        Process::start(&settings, &worker.pipeline.store, Some(&worker), true, &stop)?;
    let lists = args
        .lists
        .as_deref()
        .map(|path| Lists::collect(path, &worker.pipeline, &mut process.supervisor))
        .transpose()?;

    let examples = (!args.once).then(|| examples::text(backfill.as_ref(), process.http.address()));
    let feed = |stop: &Stop| match backfill {
        Some(backfill) => {
            backfill.send(&worker.pipeline.bus, &worker.pipeline.topics, stop).map(drop)
        }
        None => {
            let mut sender = Sender::new(
                &worker.pipeline.bus,
                &worker.pipeline.topics,
                Repeats::default(),
                stop,
            )?;
            history.into_iter().try_for_each(|record| sender.send(record))?;
            Ok(sender.flush()?)
        }
    };
    let source =
        args.log.as_ref().map_or("a simulated shop".to_owned(), |log| log.display().to_string());
    let mut local = Local {
        settings: &settings,
        worker: &worker,
        process: &mut process,
        lists: lists.as_ref(),
    };
    let outcome = match examples {
        None => local.once(feed),
        Some(examples) => {
            println!("nextact is running on an embedded broker, fed with {source}.\n");
            local.until_stopped(feed, shop, &examples)
        }
    };
    let events: u64 = worker.shards.owned().iter().map(|sessions| sessions.events()).sum();
    process.finish(outcome)?;

    if args.once {
        let model = worker
            .live
            .model_label()
            .context("the model did not go live; see the messages above")?;
        println!(
            "Stored {events} of {} events from {source} and published lists from {model} in {:.1} s.",
            actions.total(),
            started.elapsed().as_secs_f64()
        );
    }
    lists.map_or(Ok(()), Lists::save)
}

fn point_at(
    broker: &EmbeddedBroker,
    scratch: &std::path::Path,
    flags: &Flags,
    settings: &mut Settings,
) {
    if !settings.brokers.is_empty() {
        tracing::warn!(
            "`local` has a broker of its own. It ignores the setting brokers, and takes --store \
             and --state-dir only as flags; `run` uses yours"
        );
        // These settings are a real pipeline's, whose folders must not get this one's events.
        let is_flag = |key| flags.given().any(|(given, _)| given == key);
        if !is_flag("store") {
            settings.store.clear();
        }
        if !is_flag("state_dir") {
            settings.state_dir.clear();
        }
        settings.kafka.clear();
    }
    settings.brokers = broker.address();
    if settings.state_dir.as_os_str().is_empty() {
        settings.state_dir = scratch.join("state");
    }
    if settings.store.is_empty() {
        settings.store = scratch.join("store").display().to_string();
    }
}

struct Local<'a> {
    settings: &'a Settings,
    worker: &'a Worker,
    process: &'a mut Process,
    lists: Option<&'a Lists>,
}

impl Local<'_> {
    /// One stage after another, so that no list is made only to be replaced.
    fn once(&mut self, feed: impl FnOnce(&Stop) -> anyhow::Result<()>) -> anyhow::Result<()> {
        let Self { settings, worker, lists, .. } = *self;
        worker.start_ingest(settings, &mut self.process.supervisor)?;
        feed(&worker.pipeline.stop)?;
        self.wait_until_stored()?;
        worker.snapshot_now()?;
        worker.save_catalogue(settings)?;
        for trainer in trainer::all(settings, &worker.pipeline.store)? {
            trainer.train_promptly()?;
        }

        let supervisor = &mut self.process.supervisor;
        worker.start_scorer(settings, lists.map(Lists::group), supervisor)?;
        for sessions in worker.shards.owned() {
            supervisor.wait_until(|| Ok(sessions.marks(1)?.is_none()))?;
        }
        let output = &worker.pipeline.topics.recommendations;
        lists.map_or(Ok(()), |lists| {
            wait_for_group(&worker.pipeline, &lists.group(), output, supervisor)
        })
    }

    fn until_stopped(
        &mut self,
        feed: impl FnOnce(&Stop) -> anyhow::Result<()>,
        shop: Option<Shop>,
        examples: &str,
    ) -> anyhow::Result<()> {
        let Self { settings, worker, lists, .. } = *self;
        let invitation = ticker::invitation(settings, shop.is_some());
        println!("Broker:     {}", settings.brokers);
        println!("Console:    http://{}/", self.process.http.address());
        println!("Store:      {}\n", settings.store);
        println!("{examples}\n{invitation}");

        let supervisor = &mut self.process.supervisor;
        worker.start(settings, lists.map(Lists::group), supervisor)?;
        let stop = &worker.pipeline.stop;
        let fed = feed(stop).and_then(|()| self.wait_until_stored());
        let fed = fed.and_then(|()| self.start_trainer());
        let shown = fed
            .and_then(|()| ticker::run(&worker.pipeline, &settings.sources()?, shop, &invitation));
        if stop.is_requested() { Ok(()) } else { shown }
    }

    /// Once snapshots hold all that is stored, so that the first model knows the whole log.
    fn start_trainer(&mut self) -> anyhow::Result<()> {
        let (store, supervisor) = (&self.worker.pipeline.store, &mut self.process.supervisor);
        for sessions in self.worker.shards.owned() {
            let (shard, events) = (sessions.shard(), sessions.events());
            let is_held = |held| held >= events.min(sessions.events());
            supervisor.wait_until(|| {
                Ok(store.latest_manifest(shard).is_ok_and(|it| is_held(it.events)))
            })?;
        }
        trainer::start(trainer::all(self.settings, store)?, self.settings, supervisor);
        Ok(())
    }

    fn wait_until_stored(&self) -> anyhow::Result<()> {
        let (pipeline, supervisor) = (&self.worker.pipeline, &self.process.supervisor);
        let topics = &pipeline.topics;
        for (group, topic) in
            [(&topics.router_group, &topics.events), (&topics.shard_group, &topics.actions)]
        {
            wait_for_group(pipeline, group, topic, supervisor)?;
        }
        let shards = &self.worker.shards;
        supervisor.wait_until(|| {
            Ok(shards.is_settled() && shards.owned().iter().all(|it| !it.has_logins_due()))
        })?;
        // Those logins have sent events on.
        wait_for_group(pipeline, &topics.shard_group, &topics.actions, supervisor)
    }
}

/// Waits until `group` has committed all that `topic` holds now.
fn wait_for_group(
    pipeline: &Pipeline,
    group: &str,
    topic: &str,
    supervisor: &Supervisor,
) -> anyhow::Result<()> {
    let commits = Commits::new(&pipeline.bus, group)?;
    let partitions = pipeline.bus.partitions(topic)?;
    let ends = partitions.iter().map(|partition| Ok(pipeline.bus.offsets(partition)?.end));
    let ends: Vec<i64> = ends.collect::<anyhow::Result<_>>()?;
    supervisor.wait_until(|| {
        let committed =
            commits.get(&partitions)?.into_iter().map(|commit| commit.unwrap_or_default().next);
        Ok(committed.zip(&ends).all(|(next, end)| next >= *end))
    })
}
