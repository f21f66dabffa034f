//! Decodes each input topic's messages by that topic's mapping.

use std::collections::BTreeMap;

use nextact_schemas::{Event, Roles, Timestamp};

use crate::input::{Decoded, Decoder, Found, Mapping, MappingError, walk_json};
use crate::message::repeat_in;

#[derive(Clone, Debug)]
pub struct Sources {
    /// For what `send` wrote, which is mapped and cut over already.
    sent: Decoder,
    usual: Decoder,
    by_topic: BTreeMap<String, Decoder>,
}

/// The events of the last message decoded.
#[derive(Default)]
pub struct Decoding<'a> {
    found: Found<'a>,
    pub events: Vec<Event>,
    pub repeat: Option<u32>,
}

impl Sources {
    /// Events from before `cutover` are skipped: a backfill brings them.
    pub fn new(
        usual: &Mapping,
        by_topic: &BTreeMap<String, Mapping>,
        roles: &Roles,
        cutover: Option<Timestamp>,
    ) -> Result<Self, MappingError> {
        let live = |mapping| {
            Decoder::new(mapping, roles, cutover.unwrap_or(Timestamp::MIN)..Timestamp::MAX)
        };
        Ok(Self {
            sent: Decoder::new(&Mapping::default(), roles, Timestamp::MIN..Timestamp::MAX)?,
            usual: live(usual)?,
            by_topic: by_topic
                .iter()
                .map(|(topic, mapping)| Ok((topic.clone(), live(mapping)?)))
                .collect::<Result<_, _>>()?,
        })
    }

    pub fn decode<'a>(
        &'a self,
        topic: &str,
        payload: &[u8],
        produced: Timestamp,
        wall: Timestamp,
        into: &mut Decoding<'a>,
    ) -> Decoded {
        into.events.clear();
        into.repeat = repeat_in(payload);
        let decoder = if into.repeat.is_some() {
            &self.sent
        } else {
            self.by_topic.get(topic).unwrap_or(&self.usual)
        };
        decoder.begin(&mut into.found);
        walk_json(payload, &decoder.root, &mut into.found)?;
        decoder.events(&into.found, Some(produced), wall, &mut into.events)
    }
}
