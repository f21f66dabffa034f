//! Builds the two roles, worker and trainer, from the settings.

use std::sync::Arc;

use nextact_ingest::{Appender, Keeper, Pipeline, Router, Upkeep};
use nextact_models::Rules;
use nextact_schemas::Stop;
use nextact_schemas::tally::Tally;
use nextact_scorer::{Live, ModelWatcher, Scorer, Scoring, SweepSettings, TrendSharer};
use nextact_store::{OwnedShards, StateDir, Store};
use nextact_trainer::{Trainer, Training};
use parking_lot::Mutex;

use crate::connect;
use crate::settings::Settings;
use crate::supervisor::Supervisor;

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
        let state =
            StateDir::lock(&settings.state_dir.join(&settings.name), settings.memory_mib << 20)?;
        let pipeline = connect::set_up(settings, &state, stop)?;
        let owned = Arc::<OwnedShards>::default();
        let upkeep = Upkeep {
            snapshot_every: settings.snapshot_every,
            grace: settings.snapshot_grace,
            retention: settings.retention,
        };
        let keeper = Arc::new(Mutex::new(Keeper::new(&pipeline, owned.clone(), upkeep)));
        nextact_ingest::metrics::register();
        nextact_scorer::metrics::register();
        Ok(Self { pipeline, owned, live: Arc::default(), state: Arc::new(state), keeper })
    }

    pub fn start_ingest(
        &self,
        settings: &Settings,
        supervisor: &mut Supervisor,
    ) -> anyhow::Result<()> {
        let router = Router::new(&self.pipeline, settings.sources()?)?;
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

    pub fn start_keeper(&self, supervisor: &mut Supervisor) {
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

    pub fn start_scorer(
        &self,
        settings: &Settings,
        wait_for_group: Option<String>,
        supervisor: &mut Supervisor,
    ) -> anyhow::Result<()> {
        let Pipeline { bus, topics, store, shards, clock, stop } = self.pipeline.clone();
        let (owned, live) = (&self.owned, &self.live);
        let sharer =
            TrendSharer::new(&bus, &topics, shards, owned.clone(), live.clone(), clock, &stop)?;
        supervisor.spawn("trend sharer", || Ok(sharer.run()?));
        let scoring = Scoring {
            rules: Rules { roles: settings.roles(), length: settings.list_length, fill: true },
            sweep: SweepSettings { rate: settings.sweep_rate, every: settings.sweep_every },
            shards,
            clock,
            wait_for_group,
        };
        let scorer = Scorer::new(&bus, &topics, owned.clone(), live.clone(), scoring, &stop)?;
        supervisor.spawn("scorer", || Ok(scorer.run()?));
        let watcher = ModelWatcher::new(store, settings.roles(), live.clone());
        supervisor.spawn_abandonable("model watcher", move || watcher.run(&stop));
        Ok(())
    }

    /// Says what the worker is still waiting for, if anything.
    pub fn readiness(&self) -> Result<(), String> {
        if !self.owned.is_complete() {
            return Err("joining the group, or catching up with its shards".into());
        }
        match self.owned.all().iter().find(|sessions| !self.live.is_serving(sessions.shard())) {
            Some(sessions) => Err(format!(
                "shard {} is catching up with the output, trends or model",
                sessions.shard()
            )),
            None => Ok(()),
        }
    }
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
    supervisor.spawn_abandonable("trainer", move || trainer.run(every, &stop));
}
