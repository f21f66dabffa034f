//! Feeds arbitrary bytes to every decoder that we wrote. `scripts/fuzz` runs it.

#![no_main]

use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use nextact_ingest::input::{Mapping, Preset};
use nextact_ingest::log::{Log, LogError, read_feed};
use nextact_ingest::{Decoding, Sources};
use nextact_schemas::{Roles, Timestamp};

const WALL: Timestamp = Timestamp::from_seconds(1_800_000_000);

fn roles() -> Roles {
    Roles { targets: vec!["buy".into()], negatives: vec![] }
}

static SOURCES: LazyLock<Sources> = LazyLock::new(|| {
    let segment = Mapping { preset: Some(Preset::Segment), ..Mapping::default() };
    Sources::new(&Mapping::default(), &[("segment".into(), segment)].into(), &roles(), None)
        .unwrap()
});

fuzz_target!(|bytes: &[u8]| {
    let as_time = serde_json::json!({"user": 1, "item": 1, "action": 1, "time": String::from_utf8_lossy(bytes)});
    for (topic, message) in
        [("usual", bytes), ("segment", bytes), ("usual", as_time.to_string().as_bytes())]
    {
        let mut decoding = Decoding::default();
        let decoded = SOURCES.decode(topic, message, WALL, WALL, &mut decoding);
        assert_eq!(decoded == Ok(None), !decoding.events.is_empty());
    }

    // The Parquet library's own panics are caught, which the fuzzer would not allow.
    if !bytes.starts_with(b"PAR1") {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        let _ = read_feed(file.path(), &Mapping::default(), None);
        let log = Log::open(file.path(), &Mapping::default(), &roles(), None, WALL);
        if let Ok(report) = log.and_then(|log| log.read(&mut |_| Ok::<_, LogError>(()))) {
            assert!(
                report.rows
                    <= report.events + report.bad_rows + report.skipped.values().sum::<u64>()
            );
        }
    }
});
