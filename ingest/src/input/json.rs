//! Walks a JSON record beside the tree of paths. What no path leads to is skipped unparsed.

use std::fmt;

use serde::Deserializer;
use serde::de::{DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::{Found, Node, Rejection};

pub const MAX_RECORD_BYTES: usize = 4 << 20;
const MAX_NESTING: usize = 64;

pub fn walk_json<'a>(
    record: &[u8],
    root: &'a Node,
    found: &mut Found<'a>,
) -> Result<(), Rejection> {
    let mut parser = serde_json::Deserializer::from_str(json_object(record)?);
    Ok(parser.deserialize_map(Walk { node: root, found }).and_then(|()| parser.end())?)
}

/// The text of a record that looks like a JSON object and is within the limits.
pub fn json_object(record: &[u8]) -> Result<&str, Rejection> {
    if record.len() > MAX_RECORD_BYTES {
        return Err(Rejection::limit("the record", MAX_RECORD_BYTES, "bytes"));
    }
    let json = unframed(record)?;
    if is_nested_too_deeply(json) {
        return Err(Rejection::limit("the nesting", MAX_NESTING, "levels"));
    }
    str::from_utf8(json).map_err(|_| Rejection::Malformed("the text is not UTF-8".into()))
}

/// The object, without a byte-order mark or a schema registry's zero byte and schema id.
fn unframed(record: &[u8]) -> Result<&[u8], Rejection> {
    let (is_framed, body) = match record {
        [0, _, _, _, _, body @ ..] => (true, body),
        [0xef, 0xbb, 0xbf, body @ ..] => (false, body),
        body => (false, body),
    };
    match body.trim_ascii_start() {
        json @ [b'{', ..] if !is_framed || json.trim_ascii_end().ends_with(b"}") => Ok(json),
        _ if is_framed => Err(Rejection::Encoding("Avro or Protobuf from a schema registry")),
        [b'O', b'b', b'j', 1, ..] | [0xc3, 1, ..] => Err(Rejection::Encoding("Avro")),
        other
            if other
                .iter()
                .take(64)
                .any(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace()) =>
        {
            Err(Rejection::Encoding("binary data, such as Avro or Protobuf"))
        }
        _ => Err(Rejection::Malformed("this is not a JSON object".into())),
    }
}

fn is_nested_too_deeply(json: &[u8]) -> bool {
    // Counting in bytes lets the compiler use vector instructions.
    let openings =
        |part: &[u8]| part.iter().map(|it| u8::from(*it == b'{' || *it == b'[')).sum::<u8>();
    if json.chunks(u8::MAX.into()).map(|part| usize::from(openings(part))).sum::<usize>()
        <= MAX_NESTING
    {
        return false;
    }
    let (mut depth, mut in_string, mut is_escaped) = (0_usize, false, false);
    json.iter().any(|byte| {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = true,
            b'"' => in_string = !in_string,
            b'{' | b'[' if !in_string => depth += 1,
            b'}' | b']' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth > MAX_NESTING
    })
}

struct Walk<'a, 'f> {
    node: &'a Node,
    found: &'f mut Found<'a>,
}

impl Walk<'_, '_> {
    /// Takes the value raw, so that a number keeps its digits, however many.
    fn value(self, raw: &RawValue) -> serde_json::Result<()> {
        let (raw, Self { node, found }) = (raw.get(), self);
        match raw.as_bytes()[0] {
            b'n' => {}
            // A data frame writes 42 as 42.0 once its column has a gap.
            b'-' | b'0'..=b'9' => found.offer(node, raw.strip_suffix(".0").unwrap_or(raw)),
            b'"' if !raw.contains('\\') => found.offer(node, &raw[1..raw.len() - 1]),
            b'"' => found.offer(node, &serde_json::from_str::<String>(raw)?),
            b'[' => {
                serde_json::Deserializer::from_str(raw).deserialize_seq(Walk { node, found })?
            }
            other => {
                found.offer_unusable(node);
                if other == b'{' && node.has_children() {
                    serde_json::Deserializer::from_str(raw)
                        .deserialize_map(Walk { node, found })?;
                }
            }
        }
        Ok(())
    }
}

impl<'de> Visitor<'de> for Walk<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        while let Some(child) = entries.next_key_seed(ChildOf(self.node))? {
            match child {
                Some(node) => Walk { node, found: self.found }
                    .value(entries.next_value()?)
                    .map_err(serde::de::Error::custom)?,
                None => drop(entries.next_value::<IgnoredAny>()?),
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut elements: A) -> Result<(), A::Error> {
        while let Some(element) = elements.next_element()? {
            Walk { node: self.node, found: self.found }
                .value(element)
                .map_err(serde::de::Error::custom)?;
        }
        Ok(())
    }
}

/// Looks a key up without copying it.
struct ChildOf<'a>(&'a Node);

impl<'a, 'de> DeserializeSeed<'de> for ChildOf<'a> {
    type Value = Option<&'a Node>;

    fn deserialize<D: Deserializer<'de>>(self, key: D) -> Result<Self::Value, D::Error> {
        key.deserialize_str(self)
    }
}

impl<'a> Visitor<'_> for ChildOf<'a> {
    type Value = Option<&'a Node>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E>(self, key: &str) -> Result<Self::Value, E> {
        Ok(self.0.child(key))
    }
}
