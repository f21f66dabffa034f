//! Makes trends live and global: each shard's leading items go to the trends topic, and every
//! worker adds up those of all shards. The same messages tell workers who owns which shard.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use nextact_bus::{Bus, BusError, Publisher, Reader, Record, Start, Topics, Urgency};
use nextact_models::{SHARED_LEADERS, Trends};
use nextact_schemas::format::Format;
use nextact_schemas::tally::Tally;
use nextact_schemas::{EventClock, Partition, Shard, Stop, Timestamp};
use nextact_store::Sessions;

use crate::live::Outlook;
use crate::{Live, ScorerError};

const SHARE_EVERY: Duration = Duration::from_secs(3);
/// Counts decay even when nothing happens.
const REMERGE_EVERY: Duration = Duration::from_secs(60);
const ADDRESS_HEADER: &str = "nextact-address";
const MESSAGE_BYTES: usize = 900_000;

pub struct TrendSharer {
    topic: String,
    reader: Reader,
    publisher: Publisher,
    live: Arc<Live>,
    /// Where other workers reach this one over HTTP.
    address: String,
    stop: Stop,
    /// The latest known of every shard.
    tallies: BTreeMap<Shard, Tally>,
    local: BTreeMap<Shard, Local>,
    revision: u64,
}

struct Local {
    sessions: Weak<Sessions>,
    revision: u64,
    encoded: Vec<u8>,
    shared: Option<Vec<u8>>,
    is_announced: bool,
}

impl TrendSharer {
    pub fn new(
        bus: &Bus,
        topics: &Topics,
        live: Arc<Live>,
        address: String,
        stop: &Stop,
    ) -> Result<Self, ScorerError> {
        let mut reader = Reader::new(bus, &topics.reader_group, Urgency::Relaxed)?;
        Shard::all(live.serving.shards).try_for_each(|shard| {
            reader.assign(Partition::new(&topics.trends, shard.0), Start::Last)
        })?;
        Ok(Self {
            topic: topics.trends.clone(),
            reader,
            publisher: Publisher::new(bus, stop)?,
            live,
            address,
            stop: stop.clone(),
            tallies: BTreeMap::new(),
            local: BTreeMap::new(),
            revision: 0,
        })
    }

    pub fn run(mut self) -> Result<(), ScorerError> {
        ScorerError::unless_stopped(self.share_until_stopped())
    }

    fn share_until_stopped(&mut self) -> Result<(), ScorerError> {
        let (mut merged, mut shared) = (None::<(u64, Instant)>, Instant::now());
        let mut pause = Duration::ZERO;
        while !self.stop.wait(pause) {
            let (started, wall) = (Instant::now(), self.live.serving.clock.now());
            self.read_local(wall);
            self.read_shared()?;
            let is_stale = merged.is_none_or(|(revision, at)| {
                revision != self.revision || at.elapsed() > REMERGE_EVERY
            });
            if is_stale && self.reader.has_caught_up_everywhere() {
                self.merge(wall);
                merged = Some((self.revision, Instant::now()));
            }
            // A large catalogue is merged less often, so that trends take a small share of a core.
            pause =
                (20 * started.elapsed()).clamp(Duration::from_millis(100), Duration::from_secs(10));
            if shared.elapsed() > SHARE_EVERY
                || self.local.values().any(|local| !local.is_announced)
            {
                self.share()?;
                shared = Instant::now();
            }
        }
        Ok(())
    }

    fn read_local(&mut self, wall: Timestamp) {
        let before = self.local.len();
        self.local.retain(|_, local| {
            local.sessions.upgrade().is_some_and(|sessions| self.live.owned.holds(&sessions))
        });
        self.revision += (before - self.local.len()) as u64;
        for sessions in self.live.owned.caught_up() {
            let shard = sessions.shard();
            let known = self.local.get(&shard).map(|local| local.revision);
            let Some((revision, mut tally)) = sessions.tally_since(known, SHARED_LEADERS, wall)
            else {
                continue;
            };
            let (mut encoded, mut leaders) = (tally.encode(), SHARED_LEADERS);
            while encoded.len() > MESSAGE_BYTES {
                leaders /= 2;
                tally = tally.leaders(leaders, wall);
                encoded = tally.encode();
            }
            let (shared, is_announced) = self
                .local
                .remove(&shard)
                .map_or((None, false), |local| (local.shared, local.is_announced));
            self.local.insert(
                shard,
                Local {
                    sessions: Arc::downgrade(&sessions),
                    revision,
                    encoded,
                    shared,
                    is_announced,
                },
            );
            self.tallies.insert(shard, tally);
            self.revision += 1;
        }
    }

    fn read_shared(&mut self) -> Result<(), BusError> {
        let polled = self.reader.poll(Duration::ZERO, |message| {
            let (shard, payload) =
                (Shard(message.partition.index), message.payload().unwrap_or_default());
            let address = message.header(ADDRESS_HEADER).unwrap_or_default();
            self.live.owners.write().insert(shard, address.to_owned());
            if let Some(local) = self.local.get_mut(&shard) {
                // If a stale owner wrote this, ours must come after it.
                local.shared.take_if(|shared| shared != payload || address != self.address);
                return Ok(true);
            }
            match Tally::decode(payload) {
                Ok(tally) => drop(self.tallies.insert(shard, tally)),
                Err(error) => {
                    tracing::warn!("ignoring a message in {}: {error}", message.partition)
                }
            }
            self.revision += 1;
            Ok(true)
        });
        match polled {
            // Each message replaces the one before, so nothing is missed.
            Err(BusError::Gap(gap)) => {
                self.local.values_mut().for_each(|local| local.shared = None);
                self.reader.assign(gap.partition, Start::Last)
            }
            polled => polled,
        }
    }

    fn merge(&self, wall: Timestamp) {
        let mut clock = EventClock::default();
        self.tallies.values().for_each(|tally| clock.merge(&tally.clock));
        let trends = Trends::merge(self.tallies.values(), clock.now(wall));
        let outlook = Outlook {
            trends,
            clock,
            local: self.local.keys().copied().collect(),
            revision: self.revision,
        };
        *self.live.outlook.write() = Some(Arc::new(outlook));
        self.live.owned.announce_write();
    }

    fn share(&mut self) -> Result<(), BusError> {
        let changed =
            self.local.iter().filter(|(_, local)| local.shared.as_ref() != Some(&local.encoded));
        let records = changed.map(|(shard, local)| Record {
            topic: &self.topic,
            partition: Some(shard.0),
            key: Some(b"tally"),
            payload: Some(&local.encoded),
            headers: vec![(ADDRESS_HEADER, self.address.clone())],
        });
        self.publisher.deliver(&records.collect::<Vec<_>>())?;
        self.local.values_mut().for_each(|local| {
            (local.shared, local.is_announced) = (Some(local.encoded.clone()), true)
        });
        Ok(())
    }
}
