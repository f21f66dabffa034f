//! `check`: how a log or a feed is understood.

mod log;

use std::path::{Path, PathBuf};

use nextact_formats::Field;
use nextact_formats::feed::Feed;
use nextact_formats::log::{LogError, Report};
use serde_json::{Value, json};

use crate::settings::Settings;
use crate::{feed, logs};

#[derive(clap::Args)]
pub struct Args {
    /// A file, a folder of parts, or - for standard input. One with no users is read as a feed
    #[arg(required_unless_present = "catalogue")]
    log: Option<PathBuf>,
    /// A product feed to check
    #[arg(long, value_name = "FILE")]
    catalogue: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// Fails, after printing what it found, wherever another command would refuse the file.
pub fn run(settings: &Settings, Args { log, catalogue, json }: &Args) -> anyhow::Result<()> {
    let Some(path) = catalogue else {
        return log.iter().try_for_each(|path| check_log_or_feed(path, settings, *json));
    };
    let feed = feed::open(path, settings)?;
    let Some(log) = log else { return check_feed(&feed, path, settings, *json) };
    let of_log = log::check(&logs::open(log, settings)?, Some(&feed), settings, *json);
    if *json {
        return of_log.and(feed::judge(&feed, path, settings));
    }
    println!();
    of_log.and(check_feed(&feed, path, settings, false))
}

fn check_log_or_feed(path: &Path, settings: &Settings, json: bool) -> anyhow::Result<()> {
    let refusal = match logs::open(path, settings) {
        Ok(log) => return log::check(&log, None, settings, json),
        Err(refusal) => refusal,
    };
    let has_no_users = settings.input.preset.is_none()
        && matches!(
            refusal,
            LogError::NoHeader { .. }
                | LogError::NoField { field: Field::User, .. }
                | LogError::NoGivenField { field: Field::User, .. }
                | LogError::Unsupported { .. }
        );
    // A log with an unusual name for its users has items too, but says nothing about them.
    let describes_items = |feed: &Feed| {
        let describes =
            ["title", "categories", "available"].iter().any(|it| feed.fields.contains_key(it));
        describes && 2 * feed.report.bad_rows < feed.report.rows
    };
    match (has_no_users && path.exists()).then(|| feed::open(path, settings).ok()).flatten() {
        Some(feed) if describes_items(&feed) => check_feed(&feed, path, settings, json),
        _ if has_no_users && settings.input.user.is_empty() => {
            anyhow::bail!("{refusal}. If it is a catalogue, give it as --catalogue FILE")
        }
        _ => Err(refusal.into()),
    }
}

fn check_feed(feed: &Feed, path: &Path, settings: &Settings, json: bool) -> anyhow::Result<()> {
    if json {
        println!("{:#}", feed_findings(feed));
    } else {
        println!("{} is read as a catalogue.", path.display());
        print!("{}", feed::describe(feed));
    }
    feed::judge(feed, path, settings)
}

fn feed_findings(feed: &Feed) -> Value {
    json!({
        "format": feed.format,
        "preset": feed.preset,
        "mapping": feed.fields,
        "rows": feed.report.rows,
        "items": feed.listings.len(),
        "served": feed::served(feed),
        "bad_rows": feed.report.bad_rows,
        "rejected": rejected(&feed.report),
    })
}

fn rejected(report: &Report) -> Vec<Value> {
    let rows = report.bad.iter();
    rows.map(|row| json!({"file": row.part, "line": row.line, "cause": row.cause.to_string()}))
        .collect()
}
