//! `export`.

use std::io::{BufWriter, Write};

use nextact_ingest::log::needs_quotes;
use nextact_ingest::message_of;
use nextact_schemas::{Event, Shard, Timestamp, UserId};

use crate::connect;
use crate::settings::Settings;

#[derive(clap::Args)]
pub struct Args {
    /// Only this user's events
    #[arg(long, allow_negative_numbers = true)]
    user: Option<String>,
    #[arg(long, value_enum, default_value = "csv")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// user,item,action,time in Unix seconds, and id if any event has one
    Csv,
    /// An input message a line
    Jsonl,
}

pub fn run(settings: &Settings, args: &Args) -> anyhow::Result<()> {
    let store = connect::store(settings)?;
    let (count, user) = (store.shards()?, args.user.as_deref().map(UserId::from));
    let shards = Shard::all(count)
        .filter(|shard| user.as_ref().is_none_or(|user| Shard::of(user, count) == *shard));
    // All first, so that a missing shard never leaves half a log.
    let snapshots: Vec<_> =
        shards.map(|shard| Ok(store.open_snapshot(shard)?.1)).collect::<anyhow::Result<_>>()?;
    let scan = |write: &mut dyn FnMut(Event) -> anyhow::Result<()>| {
        snapshots.iter().try_for_each(|snapshot| snapshot.scan_events(user.as_ref(), &mut *write))
    };

    let mut output = BufWriter::new(std::io::stdout().lock());
    match args.format {
        Format::Jsonl => scan(&mut |event| {
            let mut line = Vec::new();
            message_of(&event, &mut line);
            line.push(b'\n');
            Ok(output.write_all(&line)?)
        })?,
        Format::Csv => {
            let has_ids: Vec<_> = snapshots
                .iter()
                .map(|snapshot| snapshot.has_event_ids())
                .collect::<Result<_, _>>()?;
            let columns = if has_ids.contains(&true) { 5 } else { 4 };
            let mut write = |row: [&str; 5]| anyhow::Ok(write_row(&row[..columns], &mut output)?);
            write(["user", "item", "action", "time", "id"])?;
            scan(&mut |Event { user, item, action, time, id }| {
                let id = id.as_ref().map_or("", |id| id.as_str());
                write([user.as_str(), item.as_str(), action.as_str(), &unix_seconds(time), id])
            })?;
        }
    }
    Ok(output.flush()?)
}

/// Quotes more than CSV needs, so that an id such as `NULL` is read back as it is.
fn write_row(cells: &[&str], output: &mut impl Write) -> std::io::Result<()> {
    for (place, cell) in cells.iter().enumerate() {
        if needs_quotes(cell) {
            write!(output, "\"{}\"", cell.replace('"', "\"\""))?;
        } else {
            output.write_all(cell.as_bytes())?;
        }
        output.write_all(if place + 1 < cells.len() { b"," } else { b"\n" })?;
    }
    Ok(())
}

fn unix_seconds(time: Timestamp) -> String {
    let (sign, micros) = (if time.micros() < 0 { "-" } else { "" }, time.micros().unsigned_abs());
    match (micros / 1_000_000, micros % 1_000_000) {
        (seconds, 0) => format!("{sign}{seconds}"),
        (seconds, fraction) => {
            format!("{sign}{seconds}.{fraction:06}").trim_end_matches('0').to_owned()
        }
    }
}
