//! Asks a user's shard to erase the user.

use std::collections::BTreeMap;

use nextact_bus::{Publisher, Record};
use nextact_schemas::format::Format;
use nextact_schemas::{Position, Routed, Shard, UserId};

use crate::{IngestError, Pipeline};

/// The request goes through the internal topic, like an event, so it survives restores. It names
/// the ends of the input topics, so it also covers events that no router has read yet.
pub fn forget(pipeline: &Pipeline, user: &UserId) -> Result<(), IngestError> {
    let Pipeline { bus, topics, store, .. } = pipeline;
    // Events behind another producer's open transaction are waiting too.
    let written = bus.uncommitted()?;
    let mut ends = BTreeMap::new();
    for partition in pipeline.input_partitions()? {
        let generation = store.position(&partition)?.unwrap_or_default().generation;
        let next = written.offsets(&partition)?.end;
        ends.insert(partition, Position { generation, next, landmark: None });
    }
    let request = Routed::Forget { user: user.clone(), ends }.encode();
    let shard = Shard::of(user, pipeline.shards);
    let record = Record {
        topic: &topics.actions,
        partition: Some(shard.0),
        payload: Some(&request),
        ..Record::default()
    };
    Ok(Publisher::new(bus, &pipeline.stop)?.deliver_once(&[record])?)
}
