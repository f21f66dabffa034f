//! A whole catalogue from a file: CSV, JSON or XML.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use std::path::Path;

use nextact_schemas::{Edit, ItemId, Listing};
use serde_json::Value;

use super::decoder::{Row, RowDecoder, fields_of};
use super::presets::{FeedPreset, Meaning, Vendor};
use super::variants::Products;
use super::{FeedMapping, Fields, values, xml};
use crate::log::parts::{Kind, Part, Parts};
use crate::log::rows::Header;
use crate::log::survey::settle_times;
use crate::log::{LogError, Report, lines};
use crate::mapping::{date_order_of, loose};
use crate::{Mapping, Rejection};

const TOTALS: [&str; 5] = ["total", "totals", "grandtotal", "subtotal", "sum"];

pub struct Feed {
    pub listings: BTreeMap<ItemId, Listing>,
    /// Rows that give no item are in here.
    pub report: Report,
    pub format: String,
    pub preset: Option<FeedPreset>,
    /// The columns or paths that bear on each field of a listing.
    pub fields: BTreeMap<&'static str, BTreeSet<String>>,
    /// Rows that only translate another.
    pub translations: u64,
}

/// Of `input`, only what it says of times and delimiters applies.
pub fn read_feed(path: &Path, mapping: &FeedMapping, input: &Mapping) -> Result<Feed, LogError> {
    let (parts, mut input) = (Parts::find(path)?, input.clone());
    let (mut decoder, mut names, mut times) = (None, BTreeSet::new(), Vec::new());
    let mut format = String::new();
    for part in &parts.files {
        format = scan(part, mapping, &input, &mut |line, fields| {
            let Ok(mut fields) = fields else { return Ok(()) };
            let decoder = match &decoder {
                Some(decoder) => decoder,
                None => decoder.insert(decoder_for(fields.keys(), mapping, &input)?),
            };
            decoder.flatten(&mut fields);
            for (name, value) in fields {
                if decoder
                    .meanings_of(&name)
                    .any(|meaning| matches!(meaning, Meaning::Published | Meaning::Expires))
                {
                    times.extend(values::date(&value).map(|time| (time, part.name.clone(), line)));
                }
                names.insert(name);
            }
            Ok(())
        })?;
    }
    for (field, chosen, _) in mapping.chosen().into_iter().filter(|_| !names.is_empty()) {
        let is_missing =
            |name: &&String| *name != "none" && !names.iter().any(|it| loose(it) == loose(name));
        if let Some(name) = chosen.iter().find(is_missing).filter(|_| field != "item") {
            return Err(LogError::NoFeedField { log: parts.name, name: name.clone(), field });
        }
    }
    settle_times(&mut input, &times, || {
        Ok(times.iter().find_map(|(time, ..)| date_order_of(time)?))
    })?;

    let decoder = decoder_for(names.iter(), mapping, &input)?;
    let has_variant_rows =
        decoder.vendor.columns.iter().any(|(meaning, _)| *meaning == Meaning::Variant);
    let (mut products, mut report, mut translations) =
        (Products::default(), Report::new(&parts.name), Vec::new());
    let is_untyped = !format.starts_with("JSON");
    for part in &parts.files {
        scan(part, mapping, &input, &mut |line, fields| {
            report.rows += 1;
            let added = fields.and_then(|mut fields| {
                decoder.flatten(&mut fields);
                match decoder.row(fields, None, is_untyped)? {
                    row if row.is_translation => {
                        translations.push(row);
                        Ok(())
                    }
                    row if is_untyped && is_total(&row) => Err(Rejection::Malformed(
                        "this row looks like a total, not an item; delete it".into(),
                    )),
                    row => products.add(row, has_variant_rows),
                }
            });
            added.unwrap_or_else(|cause| report.reject(part, line, cause));
            Ok(())
        })?;
    }

    let translations =
        translations.into_iter().filter_map(|row| products.add_if_new(row)).count() as u64;
    let mut fields = BTreeMap::<_, BTreeSet<_>>::new();
    for name in &names {
        let mut uses: Vec<_> = decoder.meanings_of(name).map(Meaning::field).collect();
        uses.extend(uses.is_empty().then_some("attributes"));
        for field in uses {
            fields.entry(field).or_default().insert(name.clone());
        }
    }
    let preset = Some(decoder.vendor.preset).filter(|preset| *preset != FeedPreset::None);
    Ok(Feed {
        listings: products.into_listings(has_variant_rows),
        report,
        format,
        preset,
        fields,
        translations,
    })
}

fn is_total(row: &Row) -> bool {
    let has_title = row.edits.iter().any(|edit| matches!(edit, Edit::Title(Some(_))));
    !has_title
        && row.item.as_ref().is_some_and(|item| {
            TOTALS.contains(&loose(item.as_str().trim_end_matches(':')).as_str())
        })
}

fn decoder_for<'n>(
    columns: impl Iterator<Item = &'n String>,
    mapping: &FeedMapping,
    input: &Mapping,
) -> Result<RowDecoder, LogError> {
    let vendor = mapping.preset.map_or_else(|| Vendor::recognise(columns), Vendor::of);
    Ok(RowDecoder::new(vendor, mapping, input)?)
}

type RowVisitor<'v> = &'v mut dyn FnMut(u64, Result<Fields, Rejection>) -> Result<(), LogError>;

/// Returns the part's format.
fn scan(
    part: &Part,
    mapping: &FeedMapping,
    input: &Mapping,
    visit: RowVisitor,
) -> Result<String, LogError> {
    let mut outcome = Ok(());
    let mut visit = |line, fields| {
        outcome = std::mem::replace(&mut outcome, Ok(())).and_then(|()| visit(line, fields));
        outcome.is_ok()
    };
    let format = match part.open(input.delimiter.as_deref())? {
        Kind::Empty => String::new(),
        Kind::Parquet(_) => {
            let (what, cure) = ("a catalogue in Parquet", "export CSV, JSON or XML");
            return Err(LogError::Unsupported { part: part.name.clone(), what, cure });
        }
        Kind::Json(text) => {
            let format = lines::format_of(&text);
            lines::scan_records(part, text, |line, record| match visit(line, fields_of(record)) {
                true => ControlFlow::Continue(()),
                false => ControlFlow::Break(()),
            })?;
            format.into()
        }
        Kind::Xml(text) => {
            let scanned = xml::scan(text.reader_from(0), |number, fields| {
                visit(number, Ok(fields));
            });
            scanned.map_err(|cause| part.unreadable(cause))?;
            "XML".into()
        }
        Kind::Table(text) => {
            let names_item = |names: &[String]| {
                let decoder = decoder_for(names.iter(), mapping, input);
                decoder.is_ok_and(|it| {
                    names
                        .iter()
                        .any(|name| it.meanings_of(name).any(|meaning| meaning == Meaning::Item))
                })
            };
            let header = Header::find(&text, names_item);
            let header = header.map_err(|first_row| LogError::NoItemColumn {
                part: part.name.clone(),
                first_row,
            })?;
            // A row that is cut off must not pass for an available item.
            let decoder = decoder_for(header.names.iter(), mapping, input)?;
            let has_meaning = |name: &String| decoder.meanings_of(name).next().is_some();
            let needed = header.names.iter().rposition(has_meaning).map_or(0, |last| last + 1);
            header.scan_rows(part, text, |row| {
                let cell = |(place, name): (usize, &String)| match row.cell(place) {
                    // A barcode that a spreadsheet has spoiled does not stop the item from being sold.
                    Err(Rejection::Rounded(text)) if !has_meaning(name) => {
                        Ok((name.clone(), text.into()))
                    }
                    cell => Ok((name.clone(), Value::from(cell?))),
                };
                let named = header.names.iter().enumerate().filter(|(_, name)| !name.is_empty());
                visit(row.line, row.check(needed).and_then(|()| named.map(cell).collect()))
            })?;
            header.format()
        }
    };
    outcome.map(|()| format)
}
