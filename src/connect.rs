//! Connects to Kafka and the store, and checks that they and the topics belong together.

use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use nextact_bus::{Bus, BusError, TopicSpec, Topics};
use nextact_formats::Fault;
use nextact_ingest::{IngestError, Pipeline, fix_first_starts};
use nextact_runtime::Stop;
use nextact_store::{Identity, StateDir, Store, StoreError};

use crate::settings::Settings;

const RETRY_FOR: Duration = Duration::from_secs(10);

pub fn bus(settings: &Settings) -> anyhow::Result<Bus> {
    Ok(Bus::connect(&settings.brokers, &settings.kafka)?)
}

pub fn store(settings: &Settings) -> anyhow::Result<Store> {
    Ok(Store::open(&settings.store, &settings.name)?)
}

/// Rides out a short absence of Kafka, the store or the schema registry while a worker starts.
pub fn with_retries<T>(
    stop: &Stop,
    mut attempt: impl FnMut() -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    let is_outage = |error: &anyhow::Error| {
        error.downcast_ref().is_some_and(StoreError::is_outage)
            || error.downcast_ref().is_some_and(BusError::is_outage)
            || error.downcast_ref().is_some_and(IngestError::is_outage)
            || matches!(error.downcast_ref(), Some(Fault::Outage(_)))
    };
    let started = Instant::now();
    loop {
        match attempt() {
            Err(error)
                if is_outage(&error)
                    && started.elapsed() < RETRY_FOR
                    && !stop.wait(Duration::from_millis(500)) => {}
            outcome => return outcome,
        }
    }
}

/// For a worker: creates what is missing.
pub fn set_up(settings: &Settings, state: &StateDir, stop: &Stop) -> anyhow::Result<Pipeline> {
    let (bus, store, topics) = (bus(settings)?, store(settings)?, settings.topic_names());
    let stored = store.identity()?;
    let existing = bus.topics()?;
    // The setting counts only at the first start.
    let of_topics = topics.sharded(0).iter().find_map(|topic| existing.get(&topic.name).copied());
    let wanted =
        stored.as_ref().map(|identity| identity.shards).or(of_topics).unwrap_or(settings.shards);
    // Before anything is created on what may be the wrong cluster.
    store.identity_on(bus.cluster_id(), wanted)?;

    bus.require(&topics.external())?;
    let shards = bus.create_missing(&topics.own(wanted), &topics)?[&topics.actions];
    let identity = store.identity_on(bus.cluster_id(), shards)?;
    create_topics(&bus, &topics, shards)?;
    if stored.is_none() && !state.is_claimed() {
        refuse_a_strange_store(&bus, &topics.actions, &store)?;
    }
    state.claim(&identity)?;
    if stored.is_none() {
        store.save_identity(&identity)?;
    }
    store.note_experiment(&settings.experiment().split, settings.clock().now())?;
    let pipeline =
        Pipeline { bus, topics, store, shards, clock: settings.clock(), stop: stop.clone() };
    fix_first_starts(&pipeline, settings.start_from()?)?;
    Ok(pipeline)
}

/// Those that are missing. It also checks the others.
pub fn create_topics(bus: &Bus, topics: &Topics, shards: i32) -> anyhow::Result<()> {
    let existing = bus.create_missing(&topics.own(shards), topics)?;
    for TopicSpec { name, .. } in topics.sharded(shards) {
        let partitions = existing[&name];
        ensure!(
            partitions == shards,
            "{name} has {partitions} partitions and needs {shards}, one for each shard; delete it, and the workers create and fill it again"
        );
    }
    Ok(bus.audit(&topics.all(shards))?)
}

/// Only workers trim the internal topic, and only below snapshots, which an empty store lacks.
fn refuse_a_strange_store(bus: &Bus, actions: &str, store: &Store) -> anyhow::Result<()> {
    for held in bus.offsets_of(&bus.partitions(actions)?) {
        ensure!(
            !held.is_ok_and(|held| held.start > 0),
            "the store {} is empty, but workers have used {actions} with another store. Check --store. \
             If that one is lost for good, delete the topic to begin without its sessions",
            store.location()
        );
    }
    Ok(())
}

/// For commands that act on a pipeline that workers have set up.
pub fn existing(settings: &Settings) -> anyhow::Result<Pipeline> {
    let (pipeline, _) = existing_on_any_cluster(settings)?;
    pipeline.store.identity_on(pipeline.bus.cluster_id(), pipeline.shards)?;
    Ok(pipeline)
}

pub fn existing_on_any_cluster(settings: &Settings) -> anyhow::Result<(Pipeline, Identity)> {
    let store = store(settings)?;
    let identity = store.identity()?.with_context(|| {
        format!("no worker has used the store {}; check --store and --name", store.location())
    })?;
    let (bus, topics, shards) = (bus(settings)?, settings.topic_names(), identity.shards);
    if let Some(found) = bus.topics()?.remove(&topics.actions).filter(|found| *found != shards) {
        return Err(StoreError::ShardCount { stored: shards, found }.into());
    }
    Ok((
        Pipeline { bus, topics, store, shards, clock: settings.clock(), stop: Stop::default() },
        identity,
    ))
}
