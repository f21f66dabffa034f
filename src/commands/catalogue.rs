//! `catalogue`.

use std::path::Path;

use crate::connect;
use crate::feed::Feed;
use crate::settings::Settings;

pub fn run(settings: &Settings, file: &Path) -> anyhow::Result<()> {
    let feed = Feed::read(file, settings)?;
    let (bus, topics) = (connect::bus(settings)?, settings.topic_names());
    let wanted = [topics.catalogue(settings.shards)];
    bus.create_missing(&wanted, &topics)?;
    bus.audit(&wanted)?;
    println!("{}", feed.load(&bus, &topics)?);
    Ok(())
}
