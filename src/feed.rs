//! A whole catalogue from a file, for `catalogue`, `local` and `replay`.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::ensure;
use nextact_bus::{Bus, Topics};
use nextact_ingest::log::read_feed;
use nextact_ingest::replace_catalogue;
use nextact_schemas::{Catalogue, ItemId, Listing, Timestamp, WallClock};

use crate::logs;
use crate::settings::Settings;

pub struct Feed(BTreeMap<ItemId, Listing>);

impl Feed {
    pub fn read(file: &Path, settings: &Settings) -> anyhow::Result<Self> {
        let (listings, report) =
            read_feed(file, &settings.input, settings.catalogue_item.as_deref())?;
        logs::refuse_bad_rows(&report, settings)?;
        ensure!(
            !listings.is_empty(),
            "{} lists no items, and loading it would withdraw them all",
            file.display()
        );
        Ok(Self(listings))
    }

    /// Returns a sentence on what changed.
    pub fn load(&self, bus: &Bus, topics: &Topics) -> anyhow::Result<String> {
        let replaced = replace_catalogue(bus, topics, &self.0)?;
        for partition in bus.partitions(&topics.items)?.iter().filter(|_| bus.is_embedded()) {
            ensure!(
                bus.offsets(partition)?.start == 0,
                "the catalogue is more than the embedded broker keeps; raise the setting shards"
            );
        }
        let served =
            self.0.values().filter(|listing| listing.is_served(WallClock::System.now())).count();
        Ok(format!(
            "The catalogue lists {} items, of which {served} can be served today: {} new or changed, {} withdrawn.",
            self.0.len(),
            replaced.changed,
            replaced.withdrawn
        ))
    }

    pub fn into_catalogue(self) -> Catalogue {
        let mut catalogue = Catalogue::default();
        catalogue.is_complete = true;
        self.0.into_values().for_each(|listing| catalogue.list(listing, Timestamp::default()));
        catalogue
    }
}
