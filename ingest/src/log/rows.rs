//! The rows of CSV and its kin, as programs and people save them.

use std::io::{self, Read};

use csv::ByteRecord;

use super::LogError;
use super::parts::{Part, Text};
use crate::input::{MAX_RECORD_BYTES, Rejection};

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

pub struct Header {
    start: usize,
    delimiter: (u8, &'static str),
    pub names: Vec<String>,
}

impl Header {
    /// The first line whose cells `fit`, split by any delimiter. Titles may stand above it.
    /// Fails with the text's first line.
    pub fn find(text: &Text, fit: impl Fn(&[String]) -> bool) -> Result<Self, String> {
        let lines = text.head.split_inclusive(|byte| matches!(byte, b'\n' | b'\r'));
        let lines =
            lines.scan(0, |next, line| Some((std::mem::replace(next, *next + line.len()), line)));
        let mut lines = lines
            .filter(|(_, line)| !line.trim_ascii().is_empty())
            .take(LINES_BEFORE_HEADER)
            .peekable();
        let first = lines.peek().map_or(String::new(), |(_, line)| {
            String::from_utf8_lossy(line.trim_ascii()).chars().take(200).collect()
        });
        let split = |(start, line), delimiter: (u8, &'static str)| {
            let cells = reader_of::<&[u8]>(line, delimiter.0).byte_records().next()?.ok()?;
            let names: Vec<_> = cells
                .iter()
                .map(|cell| String::from_utf8_lossy(cell.trim_ascii()).into_owned())
                .collect();
            fit(&names).then_some(Self { start, delimiter, names })
        };
        lines
            .find_map(|line| DELIMITERS.into_iter().find_map(|delimiter| split(line, delimiter)))
            .ok_or(first)
    }

    pub fn format(&self) -> String {
        format!("text with {} between columns", self.delimiter.1)
    }

    /// Visits the rows that hold something, until `visit` returns `false`.
    pub fn scan_rows(
        &self,
        part: &Part,
        text: Text,
        mut visit: impl FnMut(Row) -> bool,
    ) -> Result<(), LogError> {
        let mut lines = Lines::default();
        lines.pass(&text.head[..self.start]);
        let source = Recent {
            source: text.reader_from(self.start),
            bytes: Vec::new(),
            dropped: 0,
            taken: 0,
        };
        let (mut rows, mut cells) = (reader_of(source, self.delimiter.0), ByteRecord::new());
        while rows
            .read_byte_record(&mut cells)
            .map_err(|cause| part.unreadable(format!("after line {}: {cause}", lines.ended)))?
        {
            let end = rows.position().byte();
            let raw = rows.get_mut().take_to(end);
            let line = lines.pass(raw);
            // Joined files repeat their header.
            let is_header =
                cells.iter().map(<[u8]>::trim_ascii).eq(self.names.iter().map(String::as_bytes));
            let is_empty = cells.iter().all(|cell| cell.trim_ascii().is_empty());
            if !is_header
                && !is_empty
                && !visit(Row {
                    line,
                    cells: &cells,
                    raw,
                    columns: self.names.len(),
                    delimiter: self.delimiter.0,
                })
            {
                break;
            }
        }
        Ok(())
    }
}

fn reader_of<R: Read>(source: R, delimiter: u8) -> csv::Reader<R> {
    csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .buffer_capacity(1 << 16)
        .from_reader(source)
}

pub struct Row<'a> {
    pub line: u64,
    cells: &'a ByteRecord,
    raw: &'a [u8],
    columns: usize,
    delimiter: u8,
}

impl Row<'_> {
    /// Cells that are empty or not `needed` may be missing or extra at the end. Any other
    /// difference in width means that the columns have shifted.
    pub fn check(&self, needed: usize) -> Result<(), Rejection> {
        if self.has_swallowed_rows() {
            return Err(Rejection::Malformed(
                "a quote is not closed, so the rows after it are lost in this one".into(),
            ));
        }
        if self.cells.len() < needed
            || self.cells.iter().skip(self.columns).any(|cell| !cell.trim_ascii().is_empty())
        {
            return Err(Rejection::Malformed(format!(
                "the row has {} cells instead of {}",
                self.cells.len(),
                self.columns
            )));
        }
        Ok(())
    }

    /// A stray quote runs to the end of the file or to the next one, perhaps in a column that we skip.
    fn has_swallowed_rows(&self) -> bool {
        let count = |bytes: &[u8], wanted: u8| bytes.iter().filter(|byte| **byte == wanted).count();
        let text = self.raw.trim_ascii();
        let is_whole_row =
            |line: &[u8]| self.columns > 1 && count(line, self.delimiter) + 1 == self.columns;
        text.contains(&b'\n')
            && (count(text, b'"') % 2 == 1
                || text.split(|byte| *byte == b'\n').filter(|line| is_whole_row(line)).count() > 1)
    }

    /// Empty for no value. What is in quotes is kept exactly.
    pub fn cell(&self, place: usize) -> Result<&str, Rejection> {
        let cell = str::from_utf8(self.cells.get(place).unwrap_or_default());
        let cell = cell.map_err(|_| {
            Rejection::Malformed("the text is not UTF-8; save the file as UTF-8".into())
        })?;
        let is_quoted = || {
            String::from_utf8_lossy(self.raw)
                .contains(&format!("\"{}\"", cell.replace('"', "\"\"")))
        };
        match cell.trim() {
            _ if !is_special(cell) || is_quoted() => Ok(cell),
            null if NULLS.contains(&null) => Ok(""),
            number if is_rounded(number) => Err(Rejection::Rounded(number.into())),
            // After a delimiter and a space, the parser takes quotes as text.
            padded => Ok(padded
                .strip_prefix('"')
                .and_then(|rest| rest.strip_suffix('"'))
                .unwrap_or(padded)),
        }
    }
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
