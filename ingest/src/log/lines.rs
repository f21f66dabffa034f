//! JSON Lines.

use std::io::{BufRead, BufReader, Read};

use super::parts::{Part, Text};
use super::{Layout, LogError, Visit};
use crate::input::{Decoder, Found, MAX_RECORD_BYTES, walk_json};

pub fn scan<'a>(
    part: &Part,
    text: Text,
    decoder: &'a Decoder,
    visit: Visit<'_, 'a>,
) -> Result<Layout, LogError> {
    let mut reader = BufReader::with_capacity(1 << 16, text.reader_from(0));
    let (mut record, mut found) = (Vec::new(), Found::default());
    for line in 1.. {
        record.clear();
        let read = reader.by_ref().take(MAX_RECORD_BYTES as u64 + 1).read_until(b'\n', &mut record);
        if read.map_err(|cause| part.unreadable(cause))? == 0 {
            break;
        }
        if record.trim_ascii().is_empty() {
            continue;
        }
        decoder.begin(&mut found);
        if visit(line, walk_json(&record, &decoder.root, &mut found).map(|()| &found)).is_break() {
            break;
        }
        if !record.ends_with(b"\n") {
            reader.skip_until(b'\n').map_err(|cause| part.unreadable(cause))?;
        }
    }
    Ok(Layout { format: "JSON Lines".into(), columns: Vec::new() })
}
