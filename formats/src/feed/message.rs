//! A message of the catalogue's topic, as producers, Kafka Connect and Debezium write it.

use foldhash::HashMap;
use nextact_schemas::{Edit, ItemId, Update};
use serde_json::Value;

use super::decoder::{RowDecoder, fields_of};
use super::presets::{FeedPreset, Meaning, Vendor};
use super::values::text;
use super::{FeedMapping, Fields};
use crate::codecs::{Schemas, message_as_json, unenveloped};
use crate::frame::after_frame;
use crate::{Fault, Field, Mapping, MappingError, Registry, Rejection};

/// A message with all of these is a whole listing, as `catalogue` writes them.
const WHOLE: [&str; 5] = ["item", "available", "title", "categories", "attributes"];

pub enum ItemMessage {
    Update(Update),
    Tombstone(ItemId),
    /// With its item, if the key tells.
    Unreadable(Option<ItemId>, Rejection),
}

pub struct ItemMessages {
    as_written: RowDecoder,
    mapped: RowDecoder,
    registry: Option<Registry>,
    schemas: Schemas,
    /// Where the item is a chosen column, and rows are keyed by another.
    items_by_key: HashMap<ItemId, ItemId>,
    has_chosen_item: bool,
}

impl ItemMessages {
    pub fn new(mapping: &FeedMapping, registry: Option<Registry>) -> Result<Self, MappingError> {
        let decoder = |mapping: &FeedMapping| {
            let vendor = Vendor::of(mapping.preset.unwrap_or(FeedPreset::None));
            RowDecoder::new(vendor, mapping, &Mapping::default())
        };
        let (as_written, mapped) = (decoder(&FeedMapping::default())?, decoder(mapping)?);
        Ok(Self {
            as_written,
            mapped,
            registry,
            schemas: Schemas::default(),
            items_by_key: HashMap::default(),
            has_chosen_item: !mapping.item.is_empty(),
        })
    }

    /// Fails only if the registry is away. Then try the same message again.
    pub fn decode(
        &mut self,
        key: Option<&[u8]>,
        payload: Option<&[u8]>,
    ) -> Result<ItemMessage, Fault> {
        // Without a key that can be read, the value may still name its item.
        let item = match key.map(|key| self.item_in_key(key)).transpose() {
            Err(Fault::Rejected(_)) => None,
            item => item?,
        };
        let decoded = self.message(item.clone(), payload);
        let item = item.map(|key| self.item_of(key));
        match decoded {
            Err(Fault::Rejected(cause)) => Ok(ItemMessage::Unreadable(item, cause)),
            decoded => decoded,
        }
    }

    fn item_of(&self, key: ItemId) -> ItemId {
        self.items_by_key.get(&key).cloned().unwrap_or(key)
    }

    fn json(&mut self, bytes: &[u8]) -> Result<Vec<u8>, Fault> {
        Ok(message_as_json(bytes, self.schemas.of(bytes, self.registry.as_ref())?)?)
    }

    /// The key is the id itself, a JSON string, or a row's key with one column or one that is the item's.
    fn item_in_key(&mut self, key: &[u8]) -> Result<ItemId, Fault> {
        let key = match self.json(key)? {
            key if key.starts_with(&[0]) => {
                after_frame(&key).filter(|it| matches!(it, [b'{' | b'"', ..])).map(Vec::from)
            }
            key => Some(key),
        };
        let key = key.and_then(|key| String::from_utf8(key).ok());
        let key = key.ok_or(Rejection::Encoding("a key that is no text"))?;
        let key = if key.starts_with('{') { unenveloped(&key) } else { &key };
        let id = match fields_of(key.as_bytes()) {
            Ok(fields) if fields.len() == 1 => fields.values().next().and_then(text),
            Ok(fields) => self.mapped.row(fields, None, false)?.item.map(|item| item.to_string()),
            Err(_) => Some(serde_json::from_str(key).unwrap_or_else(|_| key.to_owned())),
        };
        Ok(id.ok_or(Rejection::Missing(Field::Item))?.as_str().into())
    }

    fn message(
        &mut self,
        key: Option<ItemId>,
        payload: Option<&[u8]>,
    ) -> Result<ItemMessage, Fault> {
        let tombstone = |item: Option<ItemId>| {
            Ok(ItemMessage::Tombstone(item.ok_or(Rejection::Missing(Field::Item))?))
        };
        let json = payload.map(|payload| self.json(payload)).transpose()?;
        let is_null =
            |json: &Vec<u8>| str::from_utf8(json).is_ok_and(|it| unenveloped(it).trim() == "null");
        let Some(json) = json.filter(|json| !is_null(json)) else {
            return tombstone(key.map(|key| self.item_of(key)));
        };
        let (mut fields, is_deleted) = row_in(fields_of(&json)?)?;
        let is_whole = WHOLE.iter().all(|name| fields.contains_key(*name));
        let decoder = if is_whole { &self.as_written } else { &self.mapped };
        decoder.flatten(&mut fields);
        let is_item =
            |name: &String| decoder.meanings_of(name).any(|meaning| meaning == Meaning::Item);
        let named = fields.iter().find(|(name, _)| is_item(name)).and_then(|(_, id)| text(id));
        // An id that looks like JSON is still its own key.
        let is_own =
            |id: String| if is_whole { id.starts_with(['{', '"']) } else { self.has_chosen_item };
        let expected =
            key.clone().filter(|_| !named.is_some_and(is_own)).map(|key| self.item_of(key));
        let row = decoder.row(fields, expected.as_ref().map(ItemId::as_str), false)?;
        let item = row.item.clone().ok_or(Rejection::Missing(Field::Item))?;
        if let Some(key) = expected.filter(|key| *key != item) {
            return Err(Rejection::Malformed(format!(
                "its key names {key} and its body {item}; key each message by its item"
            ))
            .into());
        }
        self.items_by_key.extend(key.filter(|key| *key != item).map(|key| (key, item.clone())));
        if is_deleted {
            return tombstone(Some(item));
        }
        let flags = [row.is_in_stock.map(Edit::Available), row.is_offered.map(Edit::Active)];
        let edits = flags.into_iter().flatten().chain(row.edits).collect();
        Ok(ItemMessage::Update(Update { item, edits, is_whole }))
    }
}

/// The row in one of Debezium's changes, or else the fields themselves, and whether it is deleted.
fn row_in(mut fields: Fields) -> Result<(Fields, bool), Rejection> {
    let is_deleted = fields.get("__deleted").and_then(text).is_some_and(|it| it == "true");
    let has_states = fields.contains_key("after") || fields.contains_key("before");
    let (state, is_deleted) = match fields.get("op").and_then(Value::as_str).filter(|_| has_states)
    {
        Some("d") => ("before", true),
        Some(_) => ("after", false),
        None => return Ok((fields, is_deleted)),
    };
    match fields.remove(state) {
        Some(Value::Object(row)) => Ok((row, is_deleted)),
        // MongoDB's connector writes the document as text.
        Some(Value::String(row)) => Ok((fields_of(row.as_bytes())?, is_deleted)),
        _ => Ok((Fields::new(), is_deleted)),
    }
}
