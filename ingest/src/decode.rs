//! One message of an input topic to an event.

use std::borrow::Cow;
use std::time::Duration;

use nextact_schemas::{Event, Timestamp};
use serde::Deserialize;
use serde_json::value::RawValue;

const MAX_ID_BYTES: usize = 512;
const MAX_AHEAD: Duration = Duration::from_secs(5 * 60);

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Rejection {
    #[error("not a JSON object: {0}")]
    Malformed(String),
    #[error("{0} is missing or empty")]
    Missing(&'static str),
    #[error("{0} must be text or a number")]
    WrongType(&'static str),
    #[error("{0} is longer than {MAX_ID_BYTES} bytes")]
    TooLong(&'static str),
    #[error("the time {0:?} is neither RFC 3339 nor Unix seconds")]
    Time(String),
    #[error("the time {0} is more than five minutes in the future")]
    Future(Timestamp),
}

impl Rejection {
    /// A label from a small, fixed set.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Malformed(_) => "malformed",
            Self::Missing(_) => "missing_field",
            Self::WrongType(_) => "wrong_type",
            Self::TooLong(_) => "too_long",
            Self::Time(_) => "bad_time",
            Self::Future(_) => "future_time",
        }
    }
}

#[derive(Deserialize)]
struct Fields<'a> {
    #[serde(borrow)]
    user: Option<&'a RawValue>,
    item: Option<&'a RawValue>,
    action: Option<&'a RawValue>,
    time: Option<&'a RawValue>,
    id: Option<&'a RawValue>,
}

pub fn decode_message(
    payload: &[u8],
    produced: Timestamp,
    wall: Timestamp,
) -> Result<Event, Rejection> {
    if !payload.trim_ascii_start().starts_with(b"{") {
        return Err(Rejection::Malformed("it does not start with {".into()));
    }
    let fields: Fields =
        serde_json::from_slice(payload).map_err(|error| Rejection::Malformed(error.to_string()))?;
    let time = text("time", fields.time)?;
    let time = if time.is_empty() { produced } else { parse_time(&time)? };
    if time > wall + MAX_AHEAD {
        return Err(Rejection::Future(time));
    }
    let (user, item) = (text("user", fields.user)?, text("item", fields.item)?);
    event_of(&user, &item, &text("action", fields.action)?, time, &text("id", fields.id)?)
}

/// A number keeps its digits, however many.
fn text<'a>(name: &'static str, value: Option<&'a RawValue>) -> Result<Cow<'a, str>, Rejection> {
    let raw = value.map_or("", RawValue::get);
    match raw.bytes().next() {
        None | Some(b'-' | b'0'..=b'9') => Ok(raw.into()),
        Some(b'"') if !raw.contains('\\') => Ok(raw[1..raw.len() - 1].into()),
        Some(b'"') => serde_json::from_str::<String>(raw)
            .map(Cow::from)
            .map_err(|_| Rejection::WrongType(name)),
        _ => Err(Rejection::WrongType(name)),
    }
}

pub(crate) fn event_of(
    user: &str,
    item: &str,
    action: &str,
    time: Timestamp,
    id: &str,
) -> Result<Event, Rejection> {
    let checked = |name, text| match str::len(text) {
        0 => Err(Rejection::Missing(name)),
        1..=MAX_ID_BYTES => Ok(text),
        _ => Err(Rejection::TooLong(name)),
    };
    Ok(Event {
        user: checked("user", user)?.into(),
        item: checked("item", item)?.into(),
        action: checked("action", action)?.into(),
        time,
        id: if id.is_empty() { None } else { Some(checked("id", id)?.into()) },
    })
}

pub(crate) fn parse_time(text: &str) -> Result<Timestamp, Rejection> {
    match text.parse::<f64>() {
        Ok(seconds) if seconds.abs() < 1e11 => {
            Ok(Timestamp::from_micros((seconds * 1e6).round() as i64))
        }
        _ => text.parse().map_err(|_| Rejection::Time(text.chars().take(64).collect())),
    }
}
