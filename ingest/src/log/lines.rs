//! JSON Lines.

use std::io::{BufRead, BufReader, Read};
use std::ops::ControlFlow;

use super::parts::{Part, Text};
use super::{Layout, LogError, Visit};
use crate::input::{Decoder, Found, MAX_RECORD_BYTES, walk_json};

pub fn scan<'a>(
    part: &Part,
    text: Text,
    decoder: &'a Decoder,
    visit: Visit<'_, 'a>,
) -> Result<Layout, LogError> {
    let mut found = Found::default();
    scan_lines(part, text, |line, record| {
        part.begin(decoder, &mut found);
        visit(line, walk_json(record, &decoder.root, &mut found).map(|()| &found))
    })?;
    Ok(Layout { format: "JSON Lines".into(), columns: Vec::new() })
}

/// Visits the lines that hold something. Of one that is too long, only enough to show that is read.
pub fn scan_lines(
    part: &Part,
    text: Text,
    mut visit: impl FnMut(u64, &[u8]) -> ControlFlow<()>,
) -> Result<(), LogError> {
    let (mut reader, mut record) =
        (BufReader::with_capacity(1 << 16, text.reader_from(0)), Vec::new());
    for line in 1.. {
        record.clear();
        let read = reader.by_ref().take(MAX_RECORD_BYTES as u64 + 1).read_until(b'\n', &mut record);
        if read.map_err(|cause| part.unreadable(cause))? == 0
            || (!record.trim_ascii().is_empty() && visit(line, &record).is_break())
        {
            break;
        }
        if !record.ends_with(b"\n") {
            reader.skip_until(b'\n').map_err(|cause| part.unreadable(cause))?;
        }
    }
    Ok(())
}
