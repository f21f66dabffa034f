//! Reading a whole topic to show it.

use std::time::Duration;

use nextact_bus::{Bus, BusError, Message, Reader, Start, Urgency};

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
