//! Builds the two roles, worker and trainer, from the settings.

use std::sync::Arc;

use nextact_ingest::{Appender, CatalogueReader, Keeper, Pipeline, Router, Upkeep};
use nextact_schemas::Stop;
use nextact_schemas::tally::Tally;
use nextact_scorer::{ItemLists, Live, ModelWatcher, Scorer, Serving, SweepSettings, TrendSharer};
use nextact_store::{OwnedShards, StateDir, Store};
use nextact_trainer::{Trainer, Training};
use parking_lot::Mutex;

use crate::connect;
use crate::settings::Settings;
use crate::supervisor::{Supervisor, give_way};

/// Ingest and scorer in one process, because RocksDB has one writer.
#[derive(Clone)]
pub struct Worker {
    pub pipeline: Pipeline,
    pub owned: Arc<OwnedShards>,
    pub live: Arc<Live>,
    state: Arc<StateDir>,
    keeper: Arc<Mutex<Keeper>>,
}

impl Worker {
    pub fn connect(settings: &Settings, stop: &Stop) -> anyhow::Result<Self> {
        // The allocator asks for huge pages. They speed up a fit, but swell a worker by a tenth or more.
        #[cfg(target_os = "linux")]
        let _ = rustix::thread::disable_transparent_huge_pages(true);
        let state =
            StateDir::lock(&settings.state_dir.join(&settings.name), settings.memory_mib << 20)?;
        let pipeline = connect::patiently(stop, || connect::set_up(settings, &state, stop))?;
        let owned = Arc::<OwnedShards>::default();
        let upkeep = Upkeep {
            snapshot_every: settings.snapshot_every,
            grace: settings.snapshot_grace,
            retention: settings.retention,
        };
        let keeper = Arc::new(Mutex::new(Keeper::new(&pipeline, owned.clone(), upkeep)));
        nextact_ingest::metrics::register();
        nextact_scorer::metrics::register();
        let serving = Serving {
            rules: settings.rules(),
            holdout: settings.holdout,
            shards: pipeline.shards,
            clock: pipeline.clock,
        };
        let live = Arc::new(Live::new(serving, owned.clone()));
        Ok(Self { pipeline, owned, live, state: Arc::new(state), keeper })
    }

    pub fn start_ingest(
        &self,
        settings: &Settings,
        supervisor: &mut Supervisor,
    ) -> anyhow::Result<()> {
        let router = Router::new(&self.pipeline, settings.sources()?, self.owned.clone())?;
        supervisor.spawn("router", || Ok(router.run()?));
        let tally = Tally::new(settings.roles(), settings.models.trending.clone());
        let appender = Appender::new(
            &self.pipeline,
            self.state.clone(),
            self.owned.clone(),
            tally,
            settings.snapshot_grace,
        )?;
        supervisor.spawn("appender", || Ok(appender.run()?));
        Ok(())
    }

    fn start_keeper(&self, supervisor: &mut Supervisor) {
        let keeper = self.keeper.clone();
        supervisor.spawn("keeper", move || {
            keeper.lock().run();
            Ok(())
        });
    }

    /// Not while the keeper runs.
    pub fn snapshot_now(&self) -> anyhow::Result<()> {
        Ok(self.keeper.lock().snapshot_now()?)
    }

    /// Other workers are told to ask for this one's users at `address`.
    pub fn start_scorer(
        &self,
        settings: &Settings,
        address: String,
        wait_for_group: Option<String>,
        supervisor: &mut Supervisor,
    ) -> anyhow::Result<()> {
        let Pipeline { bus, topics, store, stop, .. } = self.pipeline.clone();
        let sharer = TrendSharer::new(&bus, &topics, self.live.clone(), address, &stop)?;
        supervisor.spawn("trend sharer", || Ok(sharer.run()?));
        let (catalogue, live) = (
            connect::patiently(&stop, || Ok(CatalogueReader::new(&bus, &topics)?))?,
            self.live.clone(),
        );
        let stop_following = stop.clone();
        supervisor.spawn("catalogue", move || follow_catalogue(catalogue, &live, &stop_following));
        let sweep = SweepSettings { rate: settings.sweep_rate, every: settings.sweep_every };
        let scorer = Scorer::new(&bus, &topics, self.live.clone(), sweep, wait_for_group, &stop)?;
        supervisor.spawn("scorer", || Ok(scorer.run()?));
        let watcher = ModelWatcher::new(store, self.live.clone());
        supervisor.spawn_abandonable("model watcher", move || watcher.run(&stop));
        Ok(())
    }

    fn start_item_lists(
        &self,
        settings: &Settings,
        supervisor: &mut Supervisor,
    ) -> anyhow::Result<()> {
        let Pipeline { bus, topics, stop, .. } = &self.pipeline;
        let lists = ItemLists::new(bus, topics, self.live.clone(), settings.sweep_every, stop)?;
        supervisor.spawn("item lists", || {
            give_way();
            Ok(lists.run()?)
        });
        Ok(())
    }

    /// Everything that a worker does, at once.
    pub fn start(
        &self,
        settings: &Settings,
        address: String,
        wait_for_group: Option<String>,
        supervisor: &mut Supervisor,
    ) -> anyhow::Result<()> {
        self.start_ingest(settings, supervisor)?;
        self.start_keeper(supervisor);
        self.start_scorer(settings, address, wait_for_group, supervisor)?;
        self.start_item_lists(settings, supervisor)
    }

    /// Says what the worker is still waiting for, if anything.
    pub fn readiness(&self) -> Result<(), String> {
        if !self.owned.is_complete() {
            return Err("joining the group, or catching up with its shards".into());
        }
        if self.live.view().is_none() {
            return Err("reading the model, the trends and the catalogue".into());
        }
        match self.owned.all().iter().find(|sessions| !self.live.is_serving(sessions.shard())) {
            Some(sessions) => {
                Err(format!("shard {} is catching up with its output", sessions.shard()))
            }
            None => Ok(()),
        }
    }
}

fn follow_catalogue(mut reader: CatalogueReader, live: &Live, stop: &Stop) -> anyhow::Result<()> {
    let mut had_caught_up = false;
    while !stop.is_requested() {
        let changes = reader.poll()?;
        if !changes.is_empty() || had_caught_up != reader.has_caught_up() {
            had_caught_up = reader.has_caught_up();
            live.change_catalogue(had_caught_up, |catalogue| {
                changes.into_iter().for_each(|change| change.apply(catalogue))
            });
        }
    }
    Ok(())
}

pub fn trainer(settings: &Settings, store: Store) -> anyhow::Result<Trainer> {
    nextact_trainer::metrics::register();
    let training = Training {
        model: settings.live_model()?,
        settings: settings.models.clone(),
        roles: settings.roles(),
        max_events: settings.train_events,
        clock: settings.clock(),
    };
    Ok(Trainer::new(store, training))
}

pub fn start_trainer(trainer: Trainer, settings: &Settings, supervisor: &mut Supervisor) {
    let (every, stop) = (settings.train_every, supervisor.stop.clone());
    supervisor.spawn_abandonable("trainer", move || {
        give_way();
        trainer.run(every, &stop);
    });
}
