//! A catalogue's feed: CSV or JSON Lines, a row an item.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::Path;

use nextact_schemas::{ItemId, Listing};
use serde_json::{Map, Value};

use super::parts::{Kind, Part, Parts};
use super::rows::Header;
use super::{LogError, Report, lines};
use crate::input::{Mapping, Rejection};
use crate::listing::ListingDecoder;

/// Returns the feed's items. Rows that give none are in the report.
pub fn read_feed(
    path: &Path,
    mapping: &Mapping,
) -> Result<(BTreeMap<ItemId, Listing>, Report), LogError> {
    let (parts, decoder) = (Parts::find(path)?, ListingDecoder::new(mapping)?);
    let (mut listings, mut report) = (BTreeMap::new(), Report::new(&parts.name));
    for part in &parts.files {
        scan(part, &decoder, &mut |line, listing| {
            report.rows += 1;
            let kept = listing.and_then(|listing| {
                match *listings.entry(listing.item.clone()).or_insert_with(|| listing.clone())
                    == listing
                {
                    true => Ok(()),
                    false => Err(Rejection::Malformed(format!(
                        "an earlier row says something else of the item {:?}",
                        listing.item.as_str()
                    ))),
                }
            });
            kept.unwrap_or_else(|cause| report.reject(part, line, cause));
        })?;
    }
    Ok((listings, report))
}

fn scan(
    part: &Part,
    decoder: &ListingDecoder,
    visit: &mut dyn FnMut(u64, Result<Listing, Rejection>),
) -> Result<(), LogError> {
    match part.open()? {
        Kind::Empty => Ok(()),
        Kind::Parquet(_) => Err(LogError::Unsupported {
            part: part.name.clone(),
            what: "a catalogue in Parquet",
            cure: "export CSV or JSON Lines",
        }),
        Kind::JsonLines(text) => lines::scan_lines(part, text, |line, record| {
            visit(line, decoder.of_json(record, None));
            ControlFlow::Continue(())
        }),
        Kind::Table(text) => {
            let header = Header::find(&text, |names| decoder.item_among(names.iter()).is_some());
            let header = header.map_err(|first_row| LogError::NoItemColumn {
                part: part.name.clone(),
                first_row,
            })?;
            header.scan_rows(part, text, |row| {
                let cell = |(place, name): (usize, &String)| {
                    Ok((name.clone(), Value::from(row.cell(place)?)))
                };
                let named = || header.names.iter().enumerate().filter(|(_, name)| !name.is_empty());
                let fields =
                    row.check(1).and_then(|()| named().map(cell).collect::<Result<Map<_, _>, _>>());
                visit(row.line, fields.and_then(|fields| decoder.of_fields(fields, None)));
                true
            })
        }
    }
}
