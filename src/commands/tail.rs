//! `tail`.

use std::io::{BufWriter, Write};
use std::time::Duration;

use nextact_bus::{Bus, BusError, Message, Reader, Start, Urgency};

use crate::settings::Settings;
use crate::{connect, supervisor};

#[derive(clap::Args)]
pub struct Args {
    /// Only this user's lists
    #[arg(long, allow_negative_numbers = true)]
    user: Option<String>,
    /// Begin with the lists that the topic already holds
    #[arg(long)]
    from_start: bool,
}

pub fn run(settings: &Settings, args: &Args) -> anyhow::Result<()> {
    let (bus, topics) = (connect::bus(settings)?, settings.topic_names());
    let start = if args.from_start { Start::Earliest } else { Start::Latest };
    let mut reader = reader_of(&bus, &topics.reader_group, &topics.recommendations, start)?;
    let stop = supervisor::stop_on_signal()?;
    let mut output = BufWriter::new(std::io::stdout().lock());
    while !stop.is_requested() {
        watch(&mut reader, |message| {
            let user = String::from_utf8_lossy(message.key().unwrap_or_default());
            if args.user.as_ref().is_none_or(|wanted| *wanted == user) {
                match message.payload() {
                    Some(list) => output.write_all(list)?,
                    None => write!(output, "{}", serde_json::json!({"user": user, "items": null}))?,
                }
                writeln!(output)?;
            }
            Ok(!stop.is_requested())
        })?;
        output.flush()?;
    }
    Ok(())
}

pub fn reader_of(bus: &Bus, group: &str, topic: &str, start: Start) -> Result<Reader, BusError> {
    let mut reader = Reader::new(bus, group, Urgency::Prompt)?;
    bus.partitions(topic)?.into_iter().try_for_each(|partition| reader.assign(partition, start))?;
    Ok(reader)
}

/// Polls for someone who only watches, and so may skip what the broker no longer has.
pub fn watch(
    reader: &mut Reader,
    take: impl FnMut(&Message) -> anyhow::Result<bool>,
) -> anyhow::Result<()> {
    let Err(error) = reader.poll(Duration::from_millis(50), take) else { return Ok(()) };
    let Some(BusError::Gap(gap)) = error.downcast_ref() else { return Err(error) };
    tracing::warn!("skipping ahead: {gap}");
    Ok(reader.assign(gap.partition.clone(), Start::Earliest)?)
}
