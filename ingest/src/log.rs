//! A log file to events.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use nextact_schemas::Event;

use crate::Rejection;
use crate::decode::{event_of, parse_time};

#[derive(Debug, thiserror::Error)]
pub enum LogError {
    #[error("cannot read {0}: {1}")]
    Unreadable(PathBuf, csv::Error),
    #[error("{0} has no column {1:?}")]
    NoColumn(PathBuf, &'static str),
    #[error("{0}, line {1}: {2}")]
    Row(PathBuf, u64, Rejection),
}

/// Reads a CSV file, plain or gzipped, with the columns `user`, `item`, `action` and `time`.
pub fn read_log<E: From<LogError>>(
    path: &Path,
    mut take: impl FnMut(Event) -> Result<(), E>,
) -> Result<(), E> {
    let unreadable = |error| LogError::Unreadable(path.to_owned(), error);
    let file = File::open(path).map_err(|error| unreadable(error.into()))?;
    let is_gzip = path.extension().is_some_and(|extension| extension == "gz");
    let bytes: Box<dyn Read> =
        if is_gzip { Box::new(flate2::read::MultiGzDecoder::new(file)) } else { Box::new(file) };
    let mut rows = csv::Reader::from_reader(bytes);
    let header = rows.headers().map_err(unreadable)?;
    let column = |name| {
        header
            .iter()
            .position(|column| column == name)
            .ok_or(LogError::NoColumn(path.to_owned(), name))
    };
    let (user, item, action, time) =
        (column("user")?, column("item")?, column("action")?, column("time")?);
    let id = column("id").ok();
    let mut row = csv::StringRecord::new();
    while rows.read_record(&mut row).map_err(unreadable)? {
        let id = id.map_or("", |id| &row[id]);
        let event = parse_time(&row[time])
            .and_then(|time| event_of(&row[user], &row[item], &row[action], time, id));
        let line = row.position().map_or(0, csv::Position::line);
        take(event.map_err(|cause| LogError::Row(path.to_owned(), line, cause))?)?;
    }
    Ok(())
}
