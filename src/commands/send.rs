//! `send`.

use std::path::Path;

use anyhow::Context;
use nextact_bus::{Bus, Keeping, TopicSpec, Topics};
use nextact_ingest::log::{Log, LogError};
use nextact_ingest::{Repeats, Sender};
use nextact_schemas::{ActionCounts, Stop};

use crate::settings::Settings;
use crate::{connect, logs};

pub fn run(settings: &Settings, log: &Path) -> anyhow::Result<()> {
    let backfill = Backfill::of(log, settings)?;
    let (bus, topics) = (connect::bus(settings)?, settings.topic_names());
    bus.create_missing(
        &[TopicSpec::new(&topics.events, settings.shards, Keeping::Default)],
        &topics,
    )?;
    let sent = backfill.send(&bus, &topics, &Stop::default())?;
    println!("Sent {sent} events to {}", topics.events);
    Ok(())
}

/// A log that has been read through once, so that a bad row stops things before anything is sent.
pub struct Backfill {
    log: Log,
    repeats: Repeats,
    pub actions: ActionCounts,
}

impl Backfill {
    pub fn of(path: &Path, settings: &Settings) -> Result<Self, LogError> {
        let (log, mut repeats) = (logs::open(path, settings)?, Repeats::default());
        let actions = logs::read(&log, settings, &mut |event| repeats.observe(&event))?;
        Ok(Self { log, repeats, actions })
    }

    pub fn send(self, bus: &Bus, topics: &Topics, stop: &Stop) -> anyhow::Result<u64> {
        let mut sender = Sender::new(bus, topics, self.repeats, stop)?;
        let sent = self
            .log
            .read(&mut |event| anyhow::Ok(sender.send(event)?))
            .and_then(|_| Ok(sender.flush()?));
        sent.with_context(|| {
            format!("stopped after {} events; sending the log again doubles nothing", sender.sent())
        })?;
        Ok(sender.sent())
    }
}
