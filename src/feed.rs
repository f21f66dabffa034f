//! A whole catalogue from a file, for `catalogue`, `check`, `local` and `replay`.

use std::fmt::Write;
use std::path::Path;

use anyhow::ensure;
use nextact_bus::{Bus, Topics};
use nextact_catalogue::Catalogue;
use nextact_formats::feed::{Feed, read_feed};
use nextact_ingest::replace_catalogue;
use nextact_schemas::{ItemId, Timestamp, WallClock};

use crate::logs;
use crate::settings::Settings;

/// Each field, and what it means that a feed lacks it.
const FIELDS: [(&str, &str); 10] = [
    ("item", "none"),
    ("title", "none"),
    ("categories", "none"),
    ("available", "none: every item is served"),
    ("group", ""),
    ("variants", ""),
    ("published_at", "none"),
    ("expires_at", "none"),
    ("attributes", "none"),
    ("left out by", ""),
];

pub fn open(file: &Path, settings: &Settings) -> anyhow::Result<Feed> {
    Ok(read_feed(file, &settings.feed_mapping(), &settings.input)?)
}

/// Says how the feed is understood, and fails unless it may be loaded.
pub fn read(file: &Path, settings: &Settings) -> anyhow::Result<Feed> {
    let feed = open(file, settings)?;
    eprint!("{}", describe(&feed));
    judge(&feed, file, settings).map(|()| feed)
}

pub fn judge(feed: &Feed, file: &Path, settings: &Settings) -> anyhow::Result<()> {
    logs::refuse_bad_rows(&feed.report, settings)?;
    ensure!(
        !feed.listings.is_empty(),
        "{} lists no items, and loading it would withdraw them all",
        file.display()
    );
    Ok(())
}

pub fn served(feed: &Feed) -> usize {
    let now = WallClock::System.now();
    feed.listings.values().filter(|listing| listing.is_served(now)).count()
}

pub fn describe(feed: &Feed) -> String {
    let preset = feed.preset.map_or(String::new(), |preset| format!(", as {preset:?} exports it"));
    let mut text = format!("Format    {}{preset}\n", feed.format);
    for (place, (field, absent)) in FIELDS.into_iter().enumerate() {
        let names = feed
            .fields
            .get(field)
            .map(|names| Vec::from_iter(names.iter().map(|it| it.replace(char::is_control, " "))));
        let source = names.map_or(absent.into(), |names| names.join(", "));
        if !source.is_empty() {
            let _ =
                writeln!(text, "{:9} {field:12} {source}", if place == 0 { "Mapping" } else { "" });
        }
    }
    let (items, rows) = (feed.listings.len(), feed.report.rows);
    let _ = writeln!(
        text,
        "Items     {items} from {rows} rows, of which {} can be served today",
        served(feed)
    );
    if feed.translations > 0 {
        let _ = writeln!(text, "Skipped   {} rows that translate another", feed.translations);
    }
    text
}

/// Returns a sentence on what changed.
pub fn load(
    feed: &Feed,
    bus: &Bus,
    topics: &Topics,
    settings: &Settings,
    force: bool,
) -> anyhow::Result<String> {
    let replaced =
        replace_catalogue(bus, topics, settings.item_messages()?, &feed.listings, force)?;
    for partition in bus.partitions(&topics.items)?.iter().filter(|_| bus.is_embedded()) {
        ensure!(
            bus.offsets(partition)?.start == 0,
            "the catalogue is too large for the embedded broker, which keeps 5 MiB for each shard; add shards, as in --set shards=48"
        );
    }
    Ok(format!(
        "The catalogue lists {} items, of which {} can be served today: {} new or changed, {} withdrawn.",
        feed.listings.len(),
        served(feed),
        replaced.changed,
        replaced.withdrawn
    ))
}

pub fn tell_coverage<'a>(feed: &Feed, items: impl Iterator<Item = &'a ItemId> + Clone) {
    let events = items.clone().count().max(1) as f64;
    let share = items.filter(|item| feed.listings.contains_key(item)).count() as f64 / events;
    eprintln!("The catalogue {}", describe_coverage(share));
}

/// A low share means that the feed and the events name items differently.
pub fn describe_coverage(share: f64) -> String {
    let doubt = " WARNING: its ids may be of another kind; see catalogue_item.";
    let doubt = if share < 0.5 { doubt } else { "" };
    format!("lists the items of {:.1}% of the events.{doubt}", 100.0 * share)
}

pub fn into_catalogue(feed: Feed) -> Catalogue {
    let mut catalogue = Catalogue::default();
    catalogue.is_complete = true;
    feed.listings.into_values().for_each(|listing| catalogue.list(listing, Timestamp::default()));
    catalogue
}
