//! CSV and its kin, as programs and people save them.

use std::io::{self, Read};

use csv::ByteRecord;

use super::parts::{Part, Text};
use super::{Layout, LogError, Visit};
use crate::input::{Decoder, Field, Found, MAX_RECORD_BYTES, Mapping, Node, Rejection};

const DELIMITERS: [(u8, &str); 4] =
    [(b',', "commas"), (b'\t', "tabs"), (b';', "semicolons"), (b'|', "bars")];
const LINES_BEFORE_HEADER: usize = 50;
/// What databases and data frames write for no value. In quotes each is plain text.
const NULLS: [&str; 4] = ["\\N", "NULL", "null", "NaN"];

/// Whether a value must be in quotes to be read back as it is.
pub fn needs_quotes(value: &str) -> bool {
    value.contains([',', '"', '\r', '\n']) || is_special(value)
}

fn is_special(cell: &str) -> bool {
    cell.trim().len() != cell.len() || NULLS.contains(&cell) || is_rounded(cell)
}

/// A long number as a spreadsheet shows it, such as 1.23457E+18.
fn is_rounded(cell: &str) -> bool {
    let Some((mantissa, exponent)) = cell.split_once('+') else { return false };
    let Some(mantissa) = mantissa.strip_suffix('E') else { return false };
    let digits = mantissa.trim_start_matches('-').replacen(['.', ','], "", 1);
    digits.parse::<u64>().is_ok()
        && exponent.parse().is_ok_and(|exponent: usize| digits.len() <= exponent)
}

struct Header {
    start: usize,
    delimiter: (u8, &'static str),
    names: Vec<String>,
}

pub fn scan<'a>(
    part: &Part,
    text: Text,
    mapping: &Mapping,
    decoder: &'a Decoder,
    visit: Visit<'_, 'a>,
) -> Result<Layout, LogError> {
    let Header { start, delimiter, names } = find_header(part, &text.head, mapping, &decoder.root)?;
    let columns = mapped_columns(&names, &decoder.root);
    let mut lines = Lines::default();
    lines.pass(&text.head[..start]);
    let mut rows = reader_of(
        Recent { source: text.reader_from(start), bytes: Vec::new(), dropped: 0, taken: 0 },
        delimiter.0,
    );
    let (mut row, mut found) = (ByteRecord::new(), Found::default());
    while rows
        .read_byte_record(&mut row)
        .map_err(|cause| part.unreadable(format!("after line {}: {cause}", lines.ended)))?
    {
        let end = rows.position().byte();
        let raw = rows.get_mut().take_to(end);
        let line = lines.pass(raw);
        // Joined files repeat their header.
        let is_header =
            row.iter().zip(&names).all(|(cell, name)| cell.trim_ascii() == name.as_bytes())
                && row.len() == names.len();
        if is_header || row.iter().all(|cell| cell.trim_ascii().is_empty()) {
            continue;
        }
        decoder.begin(&mut found);
        let filled = check_width(&row, &names, &columns)
            .and_then(|()| fill(&row, raw, &columns, &mut found));
        if visit(line, filled.map(|()| &found)).is_break() {
            break;
        }
    }
    Ok(Layout { format: format!("text with {} between columns", delimiter.1), columns: names })
}

fn reader_of<R: Read>(source: R, delimiter: u8) -> csv::Reader<R> {
    csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .buffer_capacity(1 << 16)
        .from_reader(source)
}

/// The first line that names a user and an item, or the first that fits the mapping's columns.
fn find_header(
    part: &Part,
    head: &[u8],
    mapping: &Mapping,
    root: &Node,
) -> Result<Header, LogError> {
    let lines = head
        .split_inclusive(|byte| matches!(byte, b'\n' | b'\r'))
        .scan(0, |next, line| Some((std::mem::replace(next, *next + line.len()), line)));
    let mut lines = lines
        .filter(|(_, line)| !line.trim_ascii().is_empty())
        .take(LINES_BEFORE_HEADER)
        .peekable();
    let first_row = lines.peek().map_or(String::new(), |(_, line)| {
        String::from_utf8_lossy(line.trim_ascii()).chars().take(200).collect()
    });
    for (start, line) in lines {
        for delimiter in DELIMITERS {
            let cells = reader_of(line, delimiter.0)
                .byte_records()
                .next()
                .and_then(Result::ok)
                .unwrap_or_default();
            let names: Vec<_> = cells
                .iter()
                .map(|cell| String::from_utf8_lossy(cell.trim_ascii()).into_owned())
                .collect();
            let has = |field| {
                mapped_columns(&names, root)
                    .iter()
                    .any(|(_, node)| node.routes.iter().any(|route| route.field == field))
            };
            if mapping.columns.is_empty() && has(Field::User) && has(Field::Item) {
                return Ok(Header { start, delimiter, names });
            }
            if names.len() == mapping.columns.len() {
                return Ok(Header { start, delimiter, names: mapping.columns.clone() });
            }
        }
    }
    Err(match mapping.columns.len() {
        0 => LogError::NoHeader { part: part.name.clone(), first_row },
        count => LogError::ColumnCount(count, part.name.clone()),
    })
}

fn mapped_columns<'a>(names: &[String], root: &'a Node) -> Vec<(usize, &'a Node)> {
    names.iter().enumerate().filter_map(|(place, name)| Some((place, root.child(name)?))).collect()
}

/// Cells that are missing or extra at the end do no harm. Others mean that the columns have shifted.
fn check_width(
    row: &ByteRecord,
    names: &[String],
    columns: &[(usize, &Node)],
) -> Result<(), Rejection> {
    let is_optional = |node: &Node| node.routes.iter().all(|route| route.field == Field::Id);
    let is_short = columns.iter().any(|(place, node)| *place >= row.len() && !is_optional(node));
    if is_short || row.iter().skip(names.len()).any(|cell| !cell.trim_ascii().is_empty()) {
        return Err(Rejection::Malformed(format!(
            "the row has {} cells instead of {}",
            row.len(),
            names.len()
        )));
    }
    Ok(())
}

fn fill<'a>(
    row: &ByteRecord,
    raw: &[u8],
    columns: &[(usize, &'a Node)],
    found: &mut Found<'a>,
) -> Result<(), Rejection> {
    // A quote that is never closed swallows the rows after it, perhaps into a column that we skip.
    let has_line_break = raw.trim_ascii().contains(&b'\n');
    if has_line_break && raw.iter().filter(|byte| **byte == b'"').count() % 2 == 1 {
        return Err(Rejection::Malformed(
            "a quote is not closed, so the rows after it are lost in this one".into(),
        ));
    }
    for (place, node) in columns {
        let cell = str::from_utf8(row.get(*place).unwrap_or_default()).map_err(|_| {
            Rejection::Malformed("the text is not UTF-8; save the file as UTF-8".into())
        })?;
        let is_quoted =
            || String::from_utf8_lossy(raw).contains(&format!("\"{}\"", cell.replace('"', "\"\"")));
        match cell.trim() {
            _ if !is_special(cell) || is_quoted() => found.offer(node, cell),
            null if NULLS.contains(&null) => {}
            number if is_rounded(number) && !node.routes.is_empty() => {
                return Err(Rejection::Rounded(node.routes[0].field, number.into()));
            }
            // After a delimiter and a space, the parser takes quotes as text.
            padded => found.offer(
                node,
                padded.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(padded),
            ),
        }
    }
    Ok(())
}

/// Counts lines whether they end in LF, CR LF or CR.
#[derive(Default)]
struct Lines {
    ended: u64,
    last: u8,
}

impl Lines {
    /// Returns the line of the first text in `bytes`.
    fn pass(&mut self, bytes: &[u8]) -> u64 {
        let blank = bytes.iter().take_while(|byte| matches!(byte, b'\r' | b'\n')).count();
        self.count(&bytes[..blank]);
        let line = self.ended + 1;
        self.count(&bytes[blank..]);
        line
    }

    fn count(&mut self, bytes: &[u8]) {
        for byte in bytes {
            self.ended += u64::from(*byte == b'\r' || (*byte == b'\n' && self.last != b'\r'));
            self.last = *byte;
        }
    }
}

/// Keeps the bytes of the record being read. The parser does not say what was quoted, nor limit
/// a record's size.
struct Recent<R> {
    source: R,
    bytes: Vec<u8>,
    dropped: u64,
    taken: usize,
}

impl<R> Recent<R> {
    fn take_to(&mut self, end: u64) -> &[u8] {
        let start = std::mem::replace(&mut self.taken, (end - self.dropped) as usize);
        &self.bytes[start..self.taken]
    }
}

impl<R: Read> Read for Recent<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.dropped += self.bytes.drain(..std::mem::take(&mut self.taken)).len() as u64;
        if self.bytes.len() > MAX_RECORD_BYTES {
            return Err(io::Error::other(format!(
                "a row is over the limit of {MAX_RECORD_BYTES} bytes; is a quote not closed?"
            )));
        }
        let length = self.source.read(buffer)?;
        self.bytes.extend(&buffer[..length]);
        Ok(length)
    }
}
