//! A log as a table: its columns are matched against the mapping's paths.

use super::parts::{Part, Text};
use super::rows::Header;
use super::{Layout, LogError, RowVisitor};
use crate::codecs::walk_cell;
use crate::mapping::{Decoder, Field, Found, Mapping, Node};

pub fn scan<'a>(
    part: &Part,
    text: Text,
    mapping: &Mapping,
    decoder: &'a Decoder,
    visit: RowVisitor<'_, 'a>,
) -> Result<Layout, LogError> {
    let header = header_of(part, &text, mapping, &decoder.root)?;
    let columns = mapped_columns(&header.names, &decoder.root);
    let is_needed =
        |(_, node): &&(usize, &Node)| node.routes.iter().any(|route| route.field.is_essential());
    let needed = columns.iter().rfind(is_needed).map_or(0, |(place, _)| place + 1);
    let mut found = Found::default();
    header.scan_rows(part, text, |row| {
        part.begin(decoder, &mut found);
        let offer = |(place, node): &(usize, &'a Node)| {
            let is_essential = || {
                node.has_items || node.routes.iter().any(|it| it.field <= Field::Id || it.is_chosen)
            };
            row.cell(*place)
                .or_else(|cause| if is_essential() { Err(cause) } else { Ok("") })
                .map(|cell| walk_cell(cell, node, &mut found))
        };
        let filled = row.check(needed).and_then(|()| columns.iter().try_for_each(offer));
        visit(row.line, filled.map(|()| &found)).is_continue()
    })?;
    Ok(Layout { format: header.format(), columns: header.names, paths: Vec::new() })
}

/// The first line that names a user and an item, or the first that fits the mapping's columns.
fn header_of(part: &Part, text: &Text, mapping: &Mapping, root: &Node) -> Result<Header, LogError> {
    if mapping.columns.is_empty() {
        let has = |names: &[String], field| {
            mapped_columns(names, root)
                .iter()
                .any(|(_, node)| node.all_routes().iter().any(|it| it.field == field))
        };
        let needed = [Field::User, Field::Item];
        let header = Header::find(text, |names| needed.iter().all(|field| has(names, *field)));
        // A line that names any field is the header, so the slip may be in a name that was given.
        let slip = || {
            let any = |names: &[String]| Field::ALL.iter().any(|field| has(names, *field));
            let names = Header::find(text, any).ok()?.names;
            let field = needed.into_iter().find(|field| !has(&names, *field))?;
            let is_given = !mapping.chosen(field).is_empty();
            is_given.then(|| LogError::no_field(&part.name, field, mapping, names))
        };
        let vague = |first_row| LogError::NoHeader { part: part.name.clone(), first_row };
        return header.map_err(|first_row| slip().unwrap_or_else(|| vague(first_row)));
    }
    let count = mapping.columns.len();
    let mut header = Header::find(text, |cells| cells.len() == count)
        .map_err(|_| LogError::ColumnCount(count, part.name.clone()))?;
    header.names.clone_from(&mapping.columns);
    Ok(header)
}

fn mapped_columns<'a>(names: &[String], root: &'a Node) -> Vec<(usize, &'a Node)> {
    names.iter().enumerate().filter_map(|(place, name)| Some((place, root.child(name)?))).collect()
}
