//! `send`.

use std::path::Path;

use anyhow::Context;
use nextact_bus::{Bus, Keeping, TopicSpec};
use nextact_ingest::{LogError, Sender, read_log};
use nextact_schemas::{ActionCounts, Stop};

use crate::connect;
use crate::settings::Settings;

pub fn run(settings: &Settings, log: &Path) -> anyhow::Result<()> {
    count_actions(log)?;
    let (bus, topic) = (connect::bus(settings)?, &settings.topic_names().inputs[0]);
    bus.create_missing(&[TopicSpec::new(topic, settings.shards, Keeping::Default)])?;
    let sent = send_log(&bus, settings, log, &Stop::default())?;
    println!("Sent {sent} events to {topic}");
    Ok(())
}

/// Reads the whole log, so that a bad row stops things before any event is sent.
pub fn count_actions(log: &Path) -> Result<ActionCounts, LogError> {
    let mut actions = ActionCounts::default();
    read_log(log, |event| {
        actions.add(&event.action);
        Ok::<_, LogError>(())
    })?;
    Ok(actions)
}

pub fn send_log(bus: &Bus, settings: &Settings, log: &Path, stop: &Stop) -> anyhow::Result<u64> {
    let mut sender = Sender::new(bus, &settings.topic_names(), stop)?;
    let sent =
        read_log(log, |event| anyhow::Ok(sender.send(event)?)).and_then(|()| Ok(sender.flush()?));
    sent.with_context(|| format!("after sending {} events", sender.sent()))?;
    Ok(sender.sent())
}
