//! Reads every shard's snapshot into what a model is fitted on.

use std::collections::BTreeMap;

use nextact_models::{Histories, HistoriesBuilder};
use nextact_schemas::{ActionCounts, History, Shard, Timestamp, UserId};
use nextact_store::{Frozen, Manifest, Store, StoreError};

pub struct Corpus {
    pub manifests: Vec<Manifest>,
    pub histories: Histories,
    pub actions: ActionCounts,
}

impl Corpus {
    /// Takes the newest `max_events` or so, and leaves out outsized users.
    pub fn read(store: &Store, max_events: u64) -> Result<Self, StoreError> {
        let opened = Shard::all(store.shards()?).map(|shard| store.open_snapshot(shard));
        let (manifests, snapshots): (Vec<_>, Vec<_>) = opened.collect::<Result<_, _>>()?;
        let fits = manifests.iter().map(|manifest| manifest.events).sum::<u64>() <= max_events;
        let since = if fits { Timestamp::MIN } else { window_start(&snapshots, max_events)? };

        let (mut histories, mut actions) = (HistoriesBuilder::default(), ActionCounts::default());
        scan_ordinary(&snapshots, |user, history| {
            let steps = &history.steps[history.steps.partition_point(|step| step.time < since)..];
            if !steps.is_empty() {
                steps.iter().for_each(|step| actions.add(&step.action));
                histories.push(user, steps);
            }
        })?;
        Ok(Self { manifests, histories: histories.build(), actions })
    }
}

fn scan_ordinary(
    snapshots: &[Frozen],
    mut visit: impl FnMut(&UserId, History),
) -> Result<(), StoreError> {
    snapshots.iter().try_for_each(|snapshot| {
        snapshot.scan_histories(|user, history| {
            if !history.truncated {
                visit(user, history);
            }
        })
    })
}

/// The start of the latest hour from which on there are `max_events` or more.
fn window_start(snapshots: &[Frozen], max_events: u64) -> Result<Timestamp, StoreError> {
    const HOUR_MICROS: i64 = 3_600_000_000;
    let mut by_hour: BTreeMap<i64, u64> = BTreeMap::new();
    scan_ordinary(snapshots, |_, history| {
        for step in history.steps {
            *by_hour.entry(step.time.micros().div_euclid(HOUR_MICROS)).or_default() += 1;
        }
    })?;
    let mut events = 0;
    let first = by_hour.into_iter().rev().find(|(_, count)| {
        events += count;
        events >= max_events
    });
    Ok(first.map_or(Timestamp::MIN, |(hour, _)| Timestamp::from_micros(hour * HOUR_MICROS)))
}
