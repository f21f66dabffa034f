//! A catalogue's feed: CSV or JSON Lines, a row an item.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::Path;

use nextact_schemas::{ItemId, Listing};
use serde_json::Value;

use super::parts::{Kind, Part, Parts};
use super::rows::Header;
use super::survey::settle_times;
use super::{LogError, Report, lines};
use crate::input::{Mapping, Rejection, date_order_of};
use crate::listing::{Fields, ListingDecoder, fields_of, is_known_column, times_in};

/// Returns the feed's items. Rows that give none are in the report. Of `mapping`, only what it says
/// of times applies. `item` names the column or JSON path of the ids, if no usual name does.
pub fn read_feed(
    path: &Path,
    mapping: &Mapping,
    item: Option<&str>,
) -> Result<(BTreeMap<ItemId, Listing>, Report), LogError> {
    let (parts, mut mapping) = (Parts::find(path)?, mapping.clone());
    let (decoder, mut times) = (ListingDecoder::new(&mapping, item)?, Vec::new());
    for part in &parts.files {
        scan(part, &decoder, &mut |line, fields| {
            times.extend(
                fields.iter().flat_map(times_in).map(|time| (time, part.name.clone(), line)),
            );
        })?;
    }
    settle_times(&mut mapping, &times, || {
        Ok(times.iter().find_map(|(time, ..)| date_order_of(time)?))
    })?;

    let decoder = ListingDecoder::new(&mapping, item)?;
    let (mut listings, mut report) = (BTreeMap::new(), Report::new(&parts.name));
    for part in &parts.files {
        scan(part, &decoder, &mut |line, fields| {
            report.rows += 1;
            let kept =
                fields.and_then(|fields| keep(decoder.listing(fields, None)?, &mut listings));
            kept.unwrap_or_else(|cause| report.reject(part, line, cause));
        })?;
    }
    Ok((listings, report))
}

fn keep(listing: Listing, listings: &mut BTreeMap<ItemId, Listing>) -> Result<(), Rejection> {
    if listings.get(&listing.item).is_some_and(|earlier| *earlier != listing) {
        return Err(Rejection::Malformed(format!(
            "an earlier row says something else of the item {:?}",
            listing.item.as_str()
        )));
    }
    listings.insert(listing.item.clone(), listing);
    Ok(())
}

fn scan(
    part: &Part,
    decoder: &ListingDecoder,
    visit: &mut dyn FnMut(u64, Result<Fields, Rejection>),
) -> Result<(), LogError> {
    match part.open()? {
        Kind::Empty => Ok(()),
        Kind::Parquet(_) => Err(LogError::Unsupported {
            part: part.name.clone(),
            what: "a catalogue in Parquet",
            cure: "export CSV or JSON Lines",
        }),
        Kind::JsonLines(text) => lines::scan_lines(part, text, |line, record| {
            visit(line, fields_of(record));
            ControlFlow::Continue(())
        }),
        Kind::Table(text) => {
            let header =
                Header::find(&text, |names| names.iter().any(|name| decoder.names_item(name)));
            let header = header.map_err(|first_row| LogError::NoItemColumn {
                part: part.name.clone(),
                first_row,
            })?;
            // A row that is cut off must not pass for an available item.
            let needed = header
                .names
                .iter()
                .rposition(|name| is_known_column(name) || decoder.names_item(name))
                .map_or(0, |last| last + 1);
            header.scan_rows(part, text, |row| {
                let cell = |(place, name): (usize, &String)| {
                    Ok((name.clone(), Value::from(row.cell(place)?)))
                };
                let named = header.names.iter().enumerate().filter(|(_, name)| !name.is_empty());
                visit(row.line, row.check(needed).and_then(|()| named.map(cell).collect()));
                true
            })
        }
    }
}
