//! A feed's row, or a message of the catalogue's topic, to a listing.

use std::collections::BTreeMap;

use nextact_schemas::{Listing, Timestamp};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::input::{
    Field, MAX_ID_BYTES, Mapping, MappingError, Node, Rejection, Times, json_object, loose,
};

const MAX_LISTING_BYTES: usize = 256 << 10;

pub struct ListingDecoder {
    paths: Node,
    times: Times,
}

impl ListingDecoder {
    pub fn new(mapping: &Mapping) -> Result<Self, MappingError> {
        // A feed is not a source of events: the usual names hold beside any that were chosen.
        let item = mapping
            .item
            .iter()
            .cloned()
            .chain(Field::Item.usual_names())
            .chain(["id".into()])
            .collect();
        Ok(Self {
            paths: Node::of(&Mapping { item, ..Mapping::default() }),
            times: Times::new(mapping)?,
        })
    }

    /// The best of `names` for the item's id.
    pub(crate) fn item_among<'a>(
        &self,
        names: impl Iterator<Item = &'a String>,
    ) -> Option<&'a String> {
        names
            .filter_map(|name| Some((self.paths.child(name)?.gives(Field::Item)?, name)))
            .min()
            .map(|(_, name)| name)
    }

    /// `key` is the item if the object names none.
    pub fn of_json(&self, record: &[u8], key: Option<&str>) -> Result<Listing, Rejection> {
        let mut fields: Map<String, Value> = Map::new();
        let raw: BTreeMap<String, &RawValue> = serde_json::from_str(json_object(record)?)?;
        for (name, raw) in raw {
            // A number keeps its digits, however many.
            let is_number =
                raw.get().starts_with(|first: char| first == '-' || first.is_ascii_digit());
            fields.insert(
                name,
                if is_number { raw.get().into() } else { serde_json::from_str(raw.get())? },
            );
        }
        self.of_fields(fields, key)
    }

    pub(crate) fn of_fields(
        &self,
        mut fields: Map<String, Value>,
        key: Option<&str>,
    ) -> Result<Listing, Rejection> {
        let named =
            self.item_among(fields.keys()).cloned().and_then(|name| text(&fields.remove(&name)?));
        let item = named.as_deref().or(key).ok_or(Rejection::Missing(Field::Item))?;
        if item.len() > MAX_ID_BYTES {
            return Err(Rejection::limit(Field::Item, MAX_ID_BYTES, "bytes"));
        }
        let mut listing = Listing::bare(item.into());
        for (name, value) in fields {
            match (loose(&name).as_str(), value) {
                ("available" | "availability" | "instock" | "isavailable", value) => {
                    listing.available &= is_available(&value)?
                }
                ("title", value) => listing.title = text(&value).or(listing.title),
                ("name", value) => listing.title = listing.title.or(text(&value)),
                ("category", value) => listing.categories.extend(categories(value, &['|'])),
                ("categories", value) => {
                    listing.categories.extend(categories(value, &['|', ',', ';']))
                }
                ("publishedat", value) => listing.published_at = self.time(&value)?,
                ("expiresat" | "expirationdate", value) => {
                    listing.expires_at = self.time(&value)?
                }
                ("attributes", Value::Object(attributes)) => {
                    listing.attributes.extend(
                        attributes
                            .into_iter()
                            .filter_map(|(name, value)| Some((name, text(&value)?))),
                    );
                }
                (_, value) => listing.attributes.extend(text(&value).map(|value| (name, value))),
            }
        }
        listing.categories.sort();
        listing.categories.dedup();
        let texts = listing
            .attributes
            .iter()
            .flat_map(|(name, value)| [name, value])
            .chain(&listing.categories)
            .chain(&listing.title);
        if texts.map(String::len).sum::<usize>() > MAX_LISTING_BYTES {
            return Err(Rejection::limit("the item's description", MAX_LISTING_BYTES, "bytes"));
        }
        Ok(listing)
    }

    fn time(&self, value: &Value) -> Result<Option<Timestamp>, Rejection> {
        text(value).map(|text| self.times.parse(&text)).transpose()
    }
}

fn text(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()).filter(|text| !text.is_empty()),
        other => Some(other.to_string()),
    }
}

fn is_available(value: &Value) -> Result<bool, Rejection> {
    let text = text(value).unwrap_or_default();
    match loose(&text).as_str() {
        "" | "true" | "t" | "yes" | "y" | "1" | "1.0" | "available" | "instock" | "preorder"
        | "backorder" => Ok(true),
        "false" | "f" | "no" | "n" | "0" | "0.0" | "unavailable" | "outofstock" | "soldout"
        | "discontinued" => Ok(false),
        _ => Err(Rejection::Malformed(format!(
            "available must be true or false, not {:?}",
            Rejection::excerpt(&text)
        ))),
    }
}

fn categories(value: Value, separators: &[char]) -> Vec<String> {
    match value {
        Value::Array(values) => values.iter().filter_map(text).collect(),
        value => {
            let text = text(&value).unwrap_or_default();
            let split = |_| {
                text.split(separators)
                    .map(str::trim)
                    .filter(|name| !name.is_empty())
                    .map(Into::into)
                    .collect()
            };
            serde_json::from_str(&text).unwrap_or_else(split)
        }
    }
}
