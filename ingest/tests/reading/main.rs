//! Files and messages of every shape, to events.

mod feeds;
mod files;
mod messages;
mod properties;

use nextact_ingest::input::{Decoded, Mapping};
use nextact_ingest::log::{Log, LogError, Report};
use nextact_ingest::{Decoding, Sources};
use nextact_schemas::{Event, Roles, Timestamp};

const START: i64 = 1_700_000_000;
const WALL: Timestamp = Timestamp::from_seconds(START + 86_400 * 365);

fn roles() -> Roles {
    Roles { targets: vec!["buy".into()], negatives: vec![] }
}

fn mapping(json: serde_json::Value) -> Mapping {
    serde_json::from_value(json).unwrap()
}

fn event(user: &str, item: &str, action: &str, second: i64) -> Event {
    let time = Timestamp::from_seconds(START + second);
    Event { user: user.into(), item: item.into(), action: action.into(), time, id: None }
}

fn read_path(path: &std::path::Path, mapping: &Mapping) -> Result<(Vec<Event>, Report), LogError> {
    let mut events = Vec::new();
    let report = Log::open(path, mapping, &roles(), None, WALL)?.read(&mut |event| {
        events.push(event);
        Ok::<_, LogError>(())
    })?;
    Ok((events, report))
}

fn read(bytes: impl AsRef<[u8]>, mapping: &Mapping) -> Result<(Vec<Event>, Report), LogError> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    read_path(file.path(), mapping)
}

fn decode(message: impl AsRef<[u8]>, mapping: &Mapping) -> (Decoded, Vec<Event>) {
    let sources = Sources::new(mapping, &Default::default(), &roles(), None).unwrap();
    let mut decoding = Decoding::default();
    let decoded = sources.decode(
        "topic",
        message.as_ref(),
        Timestamp::from_seconds(START),
        WALL,
        &mut decoding,
    );
    (decoded, decoding.events)
}
