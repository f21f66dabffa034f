//! `dead-letters`.

use std::collections::BTreeMap;
use std::io::Write;

use nextact_formats::Rejection;
use nextact_ingest::{Letter, Repeats, Retried, Sender, read_letters};
use nextact_runtime::Stop;
use serde_json::json;

use crate::connect;
use crate::settings::Settings;

#[derive(clap::Args)]
pub struct Args {
    /// Read them with the current settings, and send the events that they now give
    #[arg(long, conflicts_with = "json")]
    retry: bool,
    /// Only those with this cause, such as bad_time
    #[arg(long, value_name = "KIND", value_parser = Rejection::KINDS)]
    cause: Option<String>,
    /// Only those from this topic
    #[arg(long)]
    topic: Option<String>,
    /// Print each letter as a line of JSON
    #[arg(long)]
    json: bool,
}

#[derive(Default)]
struct Group {
    letters: u64,
    /// Under the present settings.
    readable: u64,
    example: String,
}

pub fn run(settings: &Settings, args: &Args) -> anyhow::Result<()> {
    let (bus, topics, sources) =
        (connect::bus(settings)?, settings.topic_names(), settings.sources()?);
    bus.require(std::slice::from_ref(&topics.dead_letters))?;
    let sender =
        args.retry.then(|| Sender::new(&bus, &topics, Repeats::default(), &Stop::default()));
    let (mut sender, mut groups) = (sender.transpose()?, BTreeMap::<_, Group>::new());
    read_letters(&bus, &topics, |letter| {
        let Letter { topic, partition, offset, kind, cause, payload, .. } = letter;
        if args.cause.iter().any(|it| it != kind) || args.topic.iter().any(|it| it != topic) {
            return Ok(());
        } else if args.json {
            let (partition, offset) = (partition.parse::<i32>().ok(), offset.parse::<i64>().ok());
            let message = payload.map(String::from_utf8_lossy);
            let line = json!({"topic": topic, "partition": partition, "offset": offset, "kind": kind, "cause": cause, "message": message});
            return Ok(writeln!(std::io::stdout(), "{line}")?);
        }
        let group = groups.entry((topic.to_string(), letter.group())).or_default();
        group.letters += 1;
        match letter.retry(&sources, settings.clock().now())? {
            Retried::Rejected(_) if !group.example.is_empty() => {}
            Retried::Rejected(now) => {
                group.example = format!("offset {offset} of partition {partition}: {now}")
            }
            Retried::Skipped(_) => group.readable += 1,
            Retried::Records(records) => {
                group.readable += 1;
                if let Some(sender) = &mut sender {
                    records.into_iter().try_for_each(|record| sender.send(record))?;
                }
            }
        }
        anyhow::Ok(())
    })?;

    for ((topic, kind), Group { letters, readable, example }) in &groups {
        println!(
            "{letters:>8}  {} from {}; {readable} can be read now",
            kind.escape_debug(),
            topic.escape_debug()
        );
        if !example.is_empty() {
            println!("{:8}  such as {example}", "");
        }
    }
    match sender {
        Some(mut sender) => {
            sender.flush()?;
            println!(
                "Sent {} events to {}. It is safe to retry again.",
                sender.sent(),
                topics.events
            );
        }
        None if groups.is_empty() && !args.json => println!("There are no dead letters."),
        None => {}
    }
    Ok(())
}
