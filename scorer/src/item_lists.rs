//! Publishes the lists that belong to no user: each item's similar items, and what is trending.
//!
//! A shard's owner reads its partition of each topic and publishes whatever differs from what the
//! topic should hold. That needs no stored state, and it corrects a stale owner as well.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use nextact_bus::{Bus, BusError, Publisher, Reader, Record, Start, Topics, Urgency};
use nextact_schemas::{ItemId, ItemList, Partition, Shard, Stop};

use crate::refresh::fingerprint;
use crate::view::Edition;
use crate::{Live, Narrowing, ScorerError};

const TRENDING_KEY: &str = "trending";
const AT_ONCE: usize = 200;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Similar,
    Trending,
}

pub struct ItemLists {
    topics: [Topic; 2],
    publisher: Publisher,
    live: Arc<Live>,
    every: Duration,
    stop: Stop,
}

struct Topic {
    kind: Kind,
    name: String,
    reader: Reader,
    shards: BTreeMap<Shard, Held>,
}

/// What one partition holds, and what it was last checked against.
#[derive(Default)]
struct Held {
    fingerprints: BTreeMap<ItemId, u64>,
    checked: Option<(Edition, Instant)>,
    unchecked: Vec<ItemId>,
}

impl ItemLists {
    /// The trending list is checked at least once `every` so long.
    pub fn new(
        bus: &Bus,
        topics: &Topics,
        live: Arc<Live>,
        every: Duration,
        stop: &Stop,
    ) -> Result<Self, ScorerError> {
        let topic = |kind, name: &String| {
            let reader = Reader::new(bus, &topics.reader_group, Urgency::Relaxed)?;
            Ok::<_, BusError>(Topic { kind, name: name.clone(), reader, shards: BTreeMap::new() })
        };
        let topics =
            [topic(Kind::Trending, &topics.trending)?, topic(Kind::Similar, &topics.similar)?];
        Ok(Self { topics, publisher: Publisher::new(bus, stop)?, live, every, stop: stop.clone() })
    }

    pub fn run(mut self) -> Result<(), ScorerError> {
        ScorerError::unless_stopped(self.publish_until_stopped())
    }

    fn publish_until_stopped(&mut self) -> Result<(), ScorerError> {
        let mut pause = Duration::ZERO;
        while !self.stop.wait(pause) {
            let (started, mut is_busy) = (Instant::now(), false);
            for topic in &mut self.topics {
                topic.follow_ownership(&self.live)?;
                is_busy |=
                    topic.follow()? | topic.correct(&self.live, self.every, &mut self.publisher)?;
            }
            // Users' lists come first, so this takes a small share of a core at most.
            pause = if is_busy {
                (4 * started.elapsed()).min(Duration::from_secs(1))
            } else {
                Duration::from_millis(100)
            };
        }
        Ok(())
    }
}

impl Topic {
    fn follow_ownership(&mut self, live: &Live) -> Result<(), BusError> {
        // The trending topic has one partition.
        let owned = live
            .served
            .read()
            .iter()
            .copied()
            .filter(|shard| self.kind == Kind::Similar || shard.0 == 0)
            .collect::<BTreeSet<_>>();
        for (shard, _) in self.shards.extract_if(.., |shard, _| !owned.contains(shard)) {
            self.reader.unassign(&Partition::new(&self.name, shard.0))?;
        }
        for shard in owned {
            if !self.shards.contains_key(&shard) {
                self.restart(shard)?;
            }
        }
        Ok(())
    }

    fn restart(&mut self, shard: Shard) -> Result<(), BusError> {
        self.shards.insert(shard, Held::default());
        self.reader.assign(Partition::new(&self.name, shard.0), Start::Earliest)
    }

    /// Returns whether there may be more to read.
    fn follow(&mut self) -> Result<bool, BusError> {
        let mut read = 0;
        let polled = self.reader.poll(Duration::ZERO, |message| {
            let held = self.shards.get_mut(&Shard(message.partition.index));
            if let Some((held, Ok(key))) = held.zip(message.key().map(str::from_utf8)) {
                let of_list = |list: ItemList| fingerprint((), &list.items).items;
                let found =
                    message.payload().map(|list| serde_json::from_slice(list).map_or(0, of_list));
                if held.note(key.into(), found) && held.checked.is_some() {
                    held.unchecked.push(key.into());
                }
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
        every: Duration,
        publisher: &mut Publisher,
    ) -> Result<bool, BusError> {
        let Some(view) = live.view() else { return Ok(false) };
        let (edition, mut messages, mut room) = (view.edition(), Vec::new(), AT_ONCE);
        for (shard, held) in &mut self.shards {
            if !self.reader.has_caught_up(&Partition::new(&self.name, shard.0)) {
                continue;
            }
            let is_current = |(checked, at): &(Edition, Instant)| {
                *checked == edition && (self.kind == Kind::Similar || at.elapsed() < every)
            };
            if held.unchecked.is_empty() && !held.checked.as_ref().is_some_and(is_current) {
                let mut keys: BTreeSet<ItemId> = held.fingerprints.keys().cloned().collect();
                match self.kind {
                    Kind::Similar => {
                        let known = view.trained().into_iter().flat_map(|model| model.items());
                        let is_ours = |item: &&ItemId| {
                            Shard::of_key(item.as_bytes(), live.serving.shards) == *shard
                        };
                        keys.extend(known.filter(is_ours).cloned());
                    }
                    Kind::Trending => keys.extend([TRENDING_KEY.into()]),
                }
                (held.unchecked, held.checked) =
                    (keys.into_iter().collect(), Some((edition.clone(), Instant::now())));
            }
            for key in held.unchecked.split_off(held.unchecked.len().saturating_sub(room)) {
                room -= 1;
                let (item, model, items) = match self.kind {
                    Kind::Similar => {
                        (Some(key.clone()), view.model_label(), view.similar(&key, Narrowing::NONE))
                    }
                    Kind::Trending if key.as_str() == TRENDING_KEY => {
                        (None, "trending", view.trending(Narrowing::NONE))
                    }
                    Kind::Trending => (None, "", Vec::new()),
                };
                let wanted = (!items.is_empty()).then(|| fingerprint((), &items).items);
                if held.note(key.clone(), wanted) {
                    let list = ItemList { item, as_of: view.now, model: model.to_owned(), items };
                    messages.push((
                        *shard,
                        key,
                        wanted.map(|_| serde_json::to_vec(&list).expect("a list is plain data")),
                    ));
                }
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
        publisher.deliver(&records.collect::<Vec<_>>())?;
        Ok(room == 0)
    }
}

impl Held {
    /// Returns whether that is news. `None` is a tombstone.
    fn note(&mut self, key: ItemId, fingerprint: Option<u64>) -> bool {
        let before = match fingerprint {
            Some(fingerprint) => self.fingerprints.insert(key, fingerprint),
            None => self.fingerprints.remove(&key),
        };
        before != fingerprint
    }
}
