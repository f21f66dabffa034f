use std::path::Path;

use anyhow::Context;
use nextact_schemas::{Event, Timestamp};

/// Never empty.
pub fn read(path: &Path) -> anyhow::Result<Vec<Event>> {
    let mut reader = csv::Reader::from_path(path).with_context(|| path.display().to_string())?;
    let event = |(user, item, action, seconds)| Event {
        user,
        item,
        action,
        time: Timestamp::from_seconds(seconds),
        id: None,
    };
    let events: Vec<_> =
        reader.deserialize().map(|row| row.map(event)).collect::<Result<_, _>>()?;
    anyhow::ensure!(!events.is_empty(), "{} is empty", path.display());
    Ok(events)
}
