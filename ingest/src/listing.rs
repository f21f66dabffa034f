//! A feed's row, or a message of the catalogue's topic, to a listing.

use std::collections::BTreeMap;

use nextact_schemas::{Listing, Timestamp};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::input::{
    Field, MAX_ID_BYTES, Mapping, MappingError, Node, Rejection, Times, json_object, loose,
};

const MAX_LISTING_BYTES: usize = 256 << 10;

/// How databases write that there is no such time.
const NO_DATES: [&str; 3] = ["0000-00-00", "9999-12-31", "99991231"];

pub type Fields = Map<String, Value>;

pub fn fields_of(record: &[u8]) -> Result<Fields, Rejection> {
    let raw: BTreeMap<String, &RawValue> = serde_json::from_str(json_object(record)?)?;
    let value = |raw: &str| match raw.as_bytes()[0] {
        // A number keeps its digits, however many.
        b'-' | b'0'..=b'9' => Ok(raw.strip_suffix(".0").unwrap_or(raw).into()),
        _ => serde_json::from_str(raw),
    };
    raw.into_iter().map(|(name, raw)| Ok((name, value(raw.get())?))).collect()
}

#[derive(Clone, Copy, PartialEq)]
enum Column {
    Available,
    Title,
    Name,
    Category,
    Categories,
    Published,
    Expires,
    Attributes,
}

fn column_of(name: &str) -> Option<Column> {
    Some(match loose(name).as_str() {
        "available" | "availability" | "instock" | "isavailable" => Column::Available,
        "title" => Column::Title,
        "name" => Column::Name,
        "category" => Column::Category,
        "categories" => Column::Categories,
        "publishedat" => Column::Published,
        "expiresat" | "expirationdate" => Column::Expires,
        "attributes" => Column::Attributes,
        _ => return None,
    })
}

pub fn is_known_column(name: &str) -> bool {
    column_of(name).is_some()
}

pub fn times_in(fields: &Fields) -> impl Iterator<Item = String> {
    let dated = fields
        .iter()
        .filter(|(name, _)| matches!(column_of(name), Some(Column::Published | Column::Expires)));
    dated.filter_map(|(_, value)| date_text(value))
}

fn date_text(value: &Value) -> Option<String> {
    text(value).filter(|text| !NO_DATES.iter().any(|none| text.starts_with(none)))
}

pub struct ListingDecoder {
    paths: Node,
    chosen: Option<String>,
    times: Times,
}

impl ListingDecoder {
    /// `item` is the column or JSON path of the ids. Without it, the usual names hold.
    pub fn new(mapping: &Mapping, item: Option<&str>) -> Result<Self, MappingError> {
        let usual = || Field::Item.usual_names().chain(["id".into()]).collect();
        let paths = Node::of(&Mapping {
            item: item.map_or_else(usual, |item| vec![item.into()]),
            ..Mapping::default()
        });
        let mut mapping = mapping.clone();
        mapping.seen.real_dates = true;
        Ok(Self { paths, chosen: item.map(String::from), times: Times::new(&mapping)? })
    }

    pub fn names_item(&self, name: &str) -> bool {
        self.paths.child(name).is_some_and(|node| node.gives(Field::Item).is_some())
    }

    /// A wrong id would withdraw every real item, so a doubt is never settled by a guess.
    fn take_item(&self, fields: &mut Fields, key: Option<&str>) -> Result<String, Rejection> {
        let names: Vec<_> = fields.keys().filter(|name| self.names_item(name)).cloned().collect();
        let value = match (names.iter().find(|name| loose(name) == "item"), key, &names[..]) {
            (Some(name), ..) | (None, None, [name]) => fields.remove(name),
            (None, Some(key), _) => Some(key.into()),
            (None, None, []) => self.chosen.as_ref().and_then(|path| {
                let (first, rest) = path.split_once('.')?;
                rest.split('.').try_fold(fields.get(first)?, |value, key| value.get(key)).cloned()
            }),
            (None, None, [one, other, ..]) => {
                return Err(Rejection::Malformed(format!(
                    "the item may be {one} or {other}; choose with --set catalogue_item=NAME"
                )));
            }
        };
        match value.unwrap_or_default() {
            Value::Object(_) | Value::Array(_) | Value::Bool(_) => {
                Err(Rejection::WrongType(Field::Item))
            }
            value => text(&value).ok_or(Rejection::Missing(Field::Item)),
        }
    }

    /// `key` is the item if no field is called so.
    pub fn listing(&self, mut fields: Fields, key: Option<&str>) -> Result<Listing, Rejection> {
        let item = self.take_item(&mut fields, key)?;
        if item.len() > MAX_ID_BYTES {
            return Err(Rejection::limit(Field::Item, MAX_ID_BYTES, "bytes"));
        }
        let mut listing = Listing::bare(item.as_str().into());
        for (name, value) in fields {
            match (column_of(&name), value) {
                (Some(Column::Available), value) => listing.available &= is_available(&value)?,
                (Some(Column::Title), value) => listing.title = text(&value).or(listing.title),
                (Some(Column::Name), value) => listing.title = listing.title.or(text(&value)),
                (Some(Column::Category), value) => {
                    listing.categories.extend(categories(value, &['|']))
                }
                (Some(Column::Categories), value) => {
                    listing.categories.extend(categories(value, &['|', ',', ';']))
                }
                (Some(Column::Published), value) => listing.published_at = self.time(&value)?,
                (Some(Column::Expires), value) => listing.expires_at = self.time(&value)?,
                (Some(Column::Attributes), Value::Object(attributes)) => {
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
        date_text(value).map(|text| self.times.parse(&text)).transpose()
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
    if let Some(stock) = text.trim().parse::<f64>().ok().filter(|stock| stock.is_finite()) {
        return Ok(stock > 0.0);
    }
    match loose(&text).as_str() {
        "" | "true" | "t" | "yes" | "y" | "available" | "instock" | "preorder" | "backorder" => {
            Ok(true)
        }
        "false" | "f" | "no" | "n" | "unavailable" | "outofstock" | "soldout" | "discontinued" => {
            Ok(false)
        }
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
