//! Sending a log, for `send` and `local`.

use std::path::Path;

use anyhow::Context;
use nextact_bus::{Bus, Topics};
use nextact_formats::log::{Log, LogError};
use nextact_ingest::{Repeats, Sender};
use nextact_runtime::Stop;
use nextact_schemas::{ActionCounts, Event, ItemId, UserId};

use crate::logs;
use crate::settings::Settings;

const SAMPLED: usize = 100_000;

/// A log that has been read through once, so that a bad row stops things before anything is sent.
pub struct Backfill {
    log: Log,
    repeats: Repeats,
    pub actions: ActionCounts,
    /// Those of an even sample of the events.
    pub items: Vec<ItemId>,
    /// That of the last target action.
    pub user: Option<UserId>,
}

impl Backfill {
    pub fn of(path: &Path, settings: &Settings) -> Result<Self, LogError> {
        let (log, mut repeats) = (logs::open(path, settings)?, Repeats::default());
        let (mut items, mut seen, mut last_user) = (Vec::new(), 0, None);
        let targets = settings.roles().targets;
        let actions = logs::read(&log, settings, &mut |record| {
            repeats.observe(&record.event);
            let Some(Event { user, item, action, .. }) = record.into_action() else { return };
            if targets.contains(&action) {
                last_user = Some(user);
            }
            seen += 1;
            if items.len() < SAMPLED {
                items.push(item);
            } else if let Some(place) = items.get_mut(fastrand::usize(..seen)) {
                *place = item;
            }
        })?;
        Ok(Self { log, repeats, actions, items, user: last_user })
    }

    pub fn send(self, bus: &Bus, topics: &Topics, stop: &Stop) -> anyhow::Result<u64> {
        let mut sender = Sender::new(bus, topics, self.repeats, stop)?;
        let sent = self
            .log
            .read(&mut |record| anyhow::Ok(sender.send(record)?))
            .and_then(|_| Ok(sender.flush()?));
        sent.with_context(|| {
            format!("stopped after {} events; it is safe to send the log again", sender.sent())
        })?;
        Ok(sender.sent())
    }
}
