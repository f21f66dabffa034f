//! Publishes the lists that belong to no user: each item's similar items, and what is trending.
//!
//! A shard's owner reads its partition of each topic and publishes whatever differs from what the
//! topic should hold. That needs no stored state, and it corrects a stale owner as well.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;
use nextact_bus::{Bus, BusError, Publisher, Reader, Record, Start, Topics, Urgency};
use nextact_formats::ListCodec;
use nextact_models::Objective;
use nextact_runtime::{Stop, wait_for_any};
use nextact_schemas::{ItemId, ItemList, Partition, Shard};
use nextact_store::{ShardEvent, ShardState};

use crate::error::ScorerError;
use crate::held_lists::{HeldList, HeldLists};
use crate::live::Live;
use crate::sweep::SweepSettings;
use crate::view::{ListOptions, View, Visitor};

const TRENDING_KEY: &str = "trending";
const AT_ONCE: usize = 200;
/// On average these lists are made again this many times more slowly than those of idle users.
const IDLE_SHARE: u32 = 2;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Similar,
    Trending,
}

pub struct ItemLists {
    bus: Bus,
    names: Topics,
    topics: Vec<Topic>,
    publisher: Publisher,
    live: Arc<Live>,
    events: Receiver<ShardEvent>,
    sweep: SweepSettings,
    stop: Stop,
}

struct Topic {
    kind: Kind,
    placement: String,
    name: String,
    reader: Reader,
    shards: BTreeMap<Shard, HeldLists>,
}

impl ItemLists {
    pub fn new(
        bus: &Bus,
        topics: &Topics,
        live: Arc<Live>,
        sweep: SweepSettings,
        stop: &Stop,
    ) -> Result<Self, ScorerError> {
        let built_in = vec![
            Topic::new(bus, topics, Kind::Trending, Objective::Trending.name(), &topics.trending)?,
            Topic::new(bus, topics, Kind::Similar, Objective::Similar.name(), &topics.similar)?,
        ];
        Ok(Self {
            bus: bus.clone(),
            names: topics.clone(),
            topics: built_in,
            publisher: Publisher::new(bus, stop)?,
            events: live.shards.subscribe(),
            live,
            sweep,
            stop: stop.clone(),
        })
    }

    /// Opens and closes topics as placements are published and withdrawn.
    fn follow_placements(&mut self) -> Result<(), BusError> {
        let placements = self.live.placements.read().clone();
        let of_items = placements.published().filter(|(_, rules)| rules.objective.needs_item());
        let wanted = BTreeMap::from_iter(of_items.map(|(it, _)| (self.names.of_placement(it), it)));
        let built_in = [&self.names.trending, &self.names.similar];
        self.topics.retain(|it| built_in.contains(&&it.name) || wanted.contains_key(&it.name));
        for (name, placement) in wanted {
            if self.topics.iter().all(|topic| topic.name != name) {
                let mut topic =
                    Topic::new(&self.bus, &self.names, Kind::Similar, placement, &name)?;
                // The built-in topic of similar items has every served shard.
                self.topics[1].shards.keys().try_for_each(|shard| topic.restart(*shard))?;
                self.topics.push(topic);
            }
        }
        Ok(())
    }

    pub fn run(mut self) -> Result<(), ScorerError> {
        while !self.stop.is_requested() {
            let (started, mut is_busy) = (Instant::now(), false);
            for ShardEvent { shard, state } in self.events.try_iter() {
                self.publisher.abandon(Some(shard.0));
                let is_served = matches!(state, ShardState::Serving(_));
                self.topics.iter_mut().try_for_each(|topic| topic.set_served(shard, is_served))?;
            }
            self.follow_placements()?;
            for topic in &mut self.topics {
                is_busy |=
                    topic.follow()? | topic.correct(&self.live, self.sweep, &mut self.publisher)?;
            }
            // Users' lists come first, so this takes a small share of a core at most.
            let pause = match is_busy {
                true => (4 * started.elapsed()).min(Duration::from_secs(1)),
                false => Duration::from_millis(100),
            };
            wait_for_any(&[&self.stop, &self.events], Instant::now() + pause);
        }
        Ok(())
    }
}

impl Topic {
    fn new(
        bus: &Bus,
        names: &Topics,
        kind: Kind,
        placement: &str,
        name: &str,
    ) -> Result<Self, BusError> {
        let reader = Reader::new(bus, &names.reader_group, Urgency::Relaxed)?;
        Ok(Self {
            kind,
            placement: placement.into(),
            name: name.into(),
            reader,
            shards: BTreeMap::new(),
        })
    }

    fn set_served(&mut self, shard: Shard, is_served: bool) -> Result<(), BusError> {
        // The trending topic has one partition.
        if is_served && (self.kind == Kind::Similar || shard.0 == 0) {
            return self.restart(shard);
        }
        self.shards.remove(&shard);
        self.reader.unassign(&Partition::new(&self.name, shard.0))
    }

    fn restart(&mut self, shard: Shard) -> Result<(), BusError> {
        self.shards.insert(shard, HeldLists::default());
        self.reader.assign(Partition::new(&self.name, shard.0), Start::Earliest)
    }

    /// Returns whether there may be more to read.
    fn follow(&mut self) -> Result<bool, BusError> {
        let mut read = 0;
        let polled = self.reader.poll(Duration::ZERO, |message| {
            let held = self.shards.get_mut(&Shard(message.partition.index));
            if let Some((held, Ok(key))) = held.zip(message.key().map(str::from_utf8)) {
                let of_list = |list: ItemList| HeldList::of(&list.items);
                let found = message.payload().map(|list| {
                    serde_json::from_slice(&ListCodec::item_list_as_json(list))
                        .map(of_list)
                        .unwrap_or_default()
                });
                held.follow(key.into(), found);
            }
            read += 1;
            Ok(read < 20_000)
        });
        match polled {
            Err(BusError::Gap(gap)) => self.restart(Shard(gap.partition.index))?,
            polled => polled?,
        }
        Ok(read > AT_ONCE)
    }

    /// Checks some keys. Returns whether there were any to check.
    fn correct(
        &mut self,
        live: &Live,
        sweep: SweepSettings,
        publisher: &mut Publisher,
    ) -> Result<bool, BusError> {
        let Some(view) = live.view() else { return Ok(false) };
        let Ok(rules) = view.placements.get(&self.placement) else { return Ok(false) };
        let (due, mut messages) = (self.take_due(&view, sweep, publisher), Vec::new());
        let is_busy = due.len() == AT_ONCE;
        for (shard, key) in due {
            let item = (self.kind == Kind::Similar).then(|| key.clone());
            let options = ListOptions { items: item.as_slice(), ..ListOptions::NONE };
            let (model, items) = match item.is_some() || key.as_str() == TRENDING_KEY {
                true => view.list(rules, &Visitor::default(), options),
                false => ("", Vec::new()),
            };
            let (is_wanted, held) = (!items.is_empty(), self.shards.entry(shard).or_default());
            if held.note(key.clone(), is_wanted.then(|| HeldList::of(&items))) {
                let list = ItemList { item, as_of: view.now, model: model.to_owned(), items };
                messages.push((shard, key, is_wanted.then(|| view.serving.codec.item_list(&list))));
            }
        }
        drop(view);
        let records = messages.iter().map(|(shard, key, payload)| Record {
            topic: &self.name,
            partition: Some(shard.0),
            key: Some(key.as_bytes()),
            payload: payload.as_deref(),
            ..Record::default()
        });
        records.for_each(|record| publisher.send(&record));
        publisher.settle_briefly()?;
        Ok(is_busy)
    }

    /// Every shard's urgent keys come before any shard's pass.
    fn take_due(
        &mut self,
        view: &View,
        sweep: SweepSettings,
        publisher: &Publisher,
    ) -> Vec<(Shard, ItemId)> {
        let rest_per_key =
            IDLE_SHARE * self.shards.len() as u32 * Duration::from_secs(1) / sweep.idle_rate;
        let mut ready = Vec::from_iter(self.shards.iter_mut().filter(|(shard, _)| {
            publisher.is_settled(Some(shard.0))
                && self.reader.has_caught_up(&Partition::new(&self.name, shard.0))
                && view.trends.local.contains(shard)
        }));
        let version = view.inputs_version();
        for (shard, held) in &mut ready {
            let is_ours =
                |item: &ItemId| Shard::of_key(item.as_bytes(), view.serving.shards) == **shard;
            let known = view.trained().into_iter().flat_map(|model| model.items());
            let keys = known.chain(view.catalogue().ids()).filter(|item| is_ours(item));
            match self.kind {
                Kind::Similar => held.plan(view, version, keys, is_ours, rest_per_key),
                Kind::Trending => held.plan_single(view, version, TRENDING_KEY.into(), sweep.every),
            }
        }
        fastrand::shuffle(&mut ready);
        let mut due = Vec::new();
        for take in [HeldLists::take_urgent, HeldLists::take_from_pass] {
            for (shard, held) in &mut ready {
                due.extend(take(held, AT_ONCE - due.len()).into_iter().map(|key| (**shard, key)));
            }
        }
        due
    }
}
