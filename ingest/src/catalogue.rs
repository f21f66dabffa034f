//! The catalogue's topic: following it, and replacing all that it lists.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use nextact_bus::{Bus, BusError, Message, Publisher, Reader, Record, Start, Topics, Urgency};
use nextact_schemas::{Catalogue, ItemId, Listing, Stop, Timestamp};

use crate::input::{Mapping, Rejection};
use crate::listing::{ListingDecoder, fields_of};
use crate::metrics::METRICS;

/// The message that says that the topic lists every item.
const COMPLETE_KEY: &[u8] = b"nextact:complete";
const COMPLETE: &[u8] = b"{\"complete\":true}";
const LOOK_FOR_PARTITIONS_EVERY: Duration = Duration::from_secs(30);
const AT_ONCE: usize = 1_000;

pub enum Change {
    List(Listing, Timestamp),
    Withdraw(ItemId),
    Complete(bool),
    /// The topic was recreated or cut, and is read again from its start.
    Reset,
}

impl Change {
    fn item(&self) -> Option<&ItemId> {
        match self {
            Self::List(Listing { item, .. }, _) | Self::Withdraw(item) => Some(item),
            Self::Complete(_) | Self::Reset => None,
        }
    }

    pub fn apply(self, catalogue: &mut Catalogue) {
        match self {
            Self::List(listing, at) => catalogue.list(listing, at),
            Self::Withdraw(item) => catalogue.withdraw(item),
            Self::Complete(is_complete) => catalogue.is_complete = is_complete,
            Self::Reset => *catalogue = Catalogue::default(),
        }
    }
}

pub struct CatalogueReader {
    reader: Reader,
    bus: Bus,
    topic: String,
    looked_for_partitions: Instant,
    decoder: ListingDecoder,
    /// When and where each item's counting message was written. Producers differ in how they
    /// partition, so one item's messages can lie in several partitions, read in any order.
    newest: HashMap<ItemId, (Option<Timestamp>, i32)>,
}

impl CatalogueReader {
    pub fn new(bus: &Bus, topics: &Topics) -> Result<Self, BusError> {
        let decoder =
            ListingDecoder::new(&Mapping::default(), None).expect("the default mapping is valid");
        let reader = Reader::new(bus, &topics.reader_group, Urgency::Relaxed)?;
        let (bus, topic) = (bus.clone(), topics.items.clone());
        let mut reader = Self {
            reader,
            bus,
            topic,
            looked_for_partitions: Instant::now(),
            decoder,
            newest: HashMap::default(),
        };
        reader.add_partitions()?;
        Ok(reader)
    }

    fn add_partitions(&mut self) -> Result<(), BusError> {
        self.looked_for_partitions = Instant::now();
        let mut added =
            self.bus.partitions(&self.topic)?.into_iter().skip(self.reader.partitions().count());
        added.try_for_each(|partition| self.reader.assign(partition, Start::Earliest))
    }

    fn rewind(&mut self) -> Result<(), BusError> {
        self.newest.clear();
        let partitions: Vec<_> = self.reader.partitions().cloned().collect();
        partitions
            .into_iter()
            .try_for_each(|partition| self.reader.assign(partition, Start::Earliest))
    }

    pub fn has_caught_up(&self) -> bool {
        self.reader.has_caught_up_everywhere()
    }

    /// Waits a moment for changes.
    pub fn poll(&mut self) -> Result<Vec<Change>, BusError> {
        if self.looked_for_partitions.elapsed() > LOOK_FOR_PARTITIONS_EVERY
            && let Err(error) = self.add_partitions()
        {
            tracing::debug!(%error, "cannot look for new partitions of the catalogue");
        }
        let mut changes = Vec::new();
        let polled = self.reader.poll(Duration::from_millis(50), |message| {
            let written = (message.timestamp(), message.partition.index);
            let is_newest = |change: &Change| {
                let Some(item) = change.item() else { return true };
                let newest = self.newest.entry(item.clone()).or_insert(written);
                if newest.1 == written.1 || *newest < written {
                    *newest = written;
                }
                *newest == written
            };
            changes.extend(change_in(message, &self.decoder).filter(is_newest));
            Ok(changes.len() < AT_ONCE)
        });
        match polled {
            Err(BusError::Gap(gap)) => {
                tracing::error!(
                    "reading the catalogue again, because {gap}; load it again if items are missing"
                );
                self.rewind().map(|()| vec![Change::Reset])
            }
            polled => polled.map(|()| changes),
        }
    }
}

fn change_in(message: &Message, decoder: &ListingDecoder) -> Option<Change> {
    if message.key() == Some(COMPLETE_KEY) {
        return Some(Change::Complete(message.payload().is_some()));
    }
    let key = message.key().and_then(|key| str::from_utf8(key).ok());
    let Some(payload) = message.payload() else { return Some(Change::Withdraw(key?.into())) };
    let listing =
        fields_of(payload).and_then(|fields| decoder.listing(fields, key)).and_then(|listing| {
            match key.is_none_or(|key| key == listing.item.as_str()) {
                true => Ok(listing),
                false => Err(Rejection::Malformed("its key is not its item".into())),
            }
        });
    match listing {
        Ok(listing) => Some(Change::List(listing, message.timestamp().unwrap_or_default())),
        Err(cause) => {
            METRICS.bad_listings.inc();
            if METRICS.bad_listings.get().is_power_of_two() {
                tracing::error!(
                    "offset {} of {} cannot be read, so its item is withdrawn: {cause}",
                    message.offset(),
                    message.partition
                );
            }
            // Compaction will drop the item's earlier message, so no worker may go by that one.
            Some(Change::Withdraw(key?.into()))
        }
    }
}

pub struct Replaced {
    pub changed: usize,
    pub withdrawn: usize,
}

/// Makes the topic list exactly `feed`. Only differences are sent, so it can be run again.
pub fn replace_catalogue(
    bus: &Bus,
    topics: &Topics,
    feed: &BTreeMap<ItemId, Listing>,
) -> Result<Replaced, BusError> {
    let (mut reader, mut listed) = (CatalogueReader::new(bus, topics)?, Catalogue::default());
    while !reader.has_caught_up() {
        reader.poll()?.into_iter().for_each(|change| change.apply(&mut listed));
    }
    let changed: Vec<_> =
        feed.values().filter(|listing| listed.get(&listing.item) != Some(listing)).collect();
    let withdrawn: Vec<_> =
        listed.listings().filter(|listing| !feed.contains_key(&listing.item)).collect();

    let mut publisher = Publisher::new(bus, &Stop::default())?;
    let record = |key, payload| Record {
        topic: &topics.items,
        key: Some(key),
        payload,
        ..Record::default()
    };
    for listings in changed.chunks(AT_ONCE) {
        let payloads: Vec<_> = listings
            .iter()
            .map(|listing| serde_json::to_vec(listing).expect("a listing is plain data"))
            .collect();
        let records = listings.iter().zip(&payloads).map(|(listing, payload)| Record {
            payload: Some(payload),
            ..record(listing.item.as_bytes(), None)
        });
        publisher.deliver_once(&records.collect::<Vec<_>>())?;
    }
    for listings in withdrawn.chunks(AT_ONCE) {
        publisher.deliver_once(
            &listings
                .iter()
                .map(|listing| record(listing.item.as_bytes(), None))
                .collect::<Vec<_>>(),
        )?;
    }
    // Last, so that a load that is cut short does not bar the items that it never sent.
    if !listed.is_complete {
        publisher.deliver_once(&[record(COMPLETE_KEY, Some(COMPLETE))])?;
    }
    Ok(Replaced { changed: changed.len(), withdrawn: withdrawn.len() })
}
