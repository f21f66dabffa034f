//! A first look at a log: which fields it has, and how it writes its times. Where that is
//! ambiguous it stops with the flag that settles it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;

use super::parts::Parts;
use super::{LogError, scan};
use crate::input::{
    DateOrder, Decoder, Field, Mapping, Rejection, date_order_of, is_compact_date, is_small_count,
    is_spreadsheet_day,
};

const SAMPLED_RECORDS: usize = 2_000;

#[derive(Debug, Default)]
pub struct Understood {
    pub format: String,
    /// The columns or paths that give each field, best first.
    pub fields: BTreeMap<Field, Vec<String>>,
    /// Empty for JSON Lines.
    pub columns: Vec<String>,
}

/// A time as it is written, with its part and line.
pub type Sample = (String, String, u64);

/// Returns the mapping with what it left open filled in.
pub fn survey(
    parts: &Parts,
    mapping: &Mapping,
    decoder: &Decoder,
) -> Result<(Mapping, Understood), LogError> {
    let mut understood = Understood::default();
    // For each field, its sources by tier, with their names.
    let mut sources: BTreeMap<Field, BTreeSet<(u16, String)>> = BTreeMap::new();
    let (mut records, mut times, mut first_fault) = (0, Vec::<Sample>::new(), None);
    for part in &parts.files {
        let mut routes = BTreeSet::new();
        let layout = scan(part, mapping, decoder, &mut |line, found| {
            records += 1;
            match found {
                Ok(found) => {
                    routes.extend(found.routes());
                    times.extend(
                        found
                            .values(Field::Time)
                            .map(|time| (time.to_owned(), part.name.clone(), line)),
                    );
                }
                Err(cause) => drop(first_fault.get_or_insert(LogError::Doubt {
                    part: part.name.clone(),
                    line,
                    doubt: cause.to_string(),
                })),
            }
            if records < SAMPLED_RECORDS {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        })?;
        // A column counts even where the sample leaves it empty, and under its own name.
        let columns =
            layout.columns.iter().filter_map(|name| Some((name, decoder.root.child(name)?)));
        let columns: Vec<_> = columns
            .flat_map(|(name, node)| node.routes.iter().map(move |route| (route, name.clone())))
            .collect();
        let nested =
            routes.into_iter().filter(|route| columns.iter().all(|(known, _)| known != route));
        for (route, name) in
            nested.map(|route| (route, route.path.clone())).chain(columns.iter().cloned())
        {
            sources.entry(route.field).or_default().insert((route.tier, name));
        }
        (understood.format, understood.columns) = (layout.format, layout.columns);
        if records > 0 && (records >= SAMPLED_RECORDS || !understood.columns.is_empty()) {
            break;
        }
    }
    if sources.is_empty()
        && understood.columns.is_empty()
        && (records == 0 || first_fault.is_some())
    {
        return Err(first_fault.unwrap_or(LogError::Empty(parts.name.clone())));
    }

    let mut mapping = mapping.clone();
    for field in Field::ALL {
        let found: Vec<_> = sources.remove(&field).into_iter().flatten().collect();
        match &found[..] {
            [(tier, one), (same, other), ..]
                if tier == same && field != Field::Id && !understood.columns.is_empty() =>
            {
                return Err(LogError::Ambiguous {
                    log: parts.name.clone(),
                    field,
                    one: one.clone(),
                    other: other.clone(),
                });
            }
            [] if mapping.lacks(field) => {}
            [] if field == Field::Id && mapping.id.is_empty() => {}
            [] if field == Field::Action && mapping.action.is_empty() => {
                mapping.seen.no_actions = true
            }
            [] => {
                let among = if understood.columns.is_empty() {
                    String::new()
                } else {
                    format!(" among its columns {:?}", understood.columns)
                };
                return Err(LogError::NoField { log: parts.name.clone(), field, among });
            }
            _ => drop(
                understood.fields.insert(field, found.into_iter().map(|(_, name)| name).collect()),
            ),
        }
    }
    let small = times.iter().filter(|(time, ..)| is_small_count(time)).count();
    mapping.seen.real_dates = 2 * small < times.len();
    let unsettled = mapping.clone();
    settle_times(&mut mapping, &times, || {
        let mut order = None;
        for part in &parts.files {
            scan(part, &unsettled, decoder, &mut |_, found| {
                order = order.or_else(|| date_order_of(found.ok()?.values(Field::Time).next()?)?);
                if order.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            })?;
        }
        Ok(order)
    })?;
    Ok((mapping, understood))
}

/// `first_order` looks through the whole file for a date that can be read in only one way.
pub fn settle_times(
    mapping: &mut Mapping,
    times: &[Sample],
    first_order: impl FnOnce() -> Result<Option<DateOrder>, LogError>,
) -> Result<(), LogError> {
    if mapping.time_format.is_some() || times.is_empty() {
        return Ok(());
    }
    let doubt = |(_, part, line): &Sample, doubt| {
        Err(LogError::Doubt { part: part.clone(), line: *line, doubt })
    };
    let all = |test: &dyn Fn(&str) -> bool| times.iter().all(|(time, ..)| test(time));
    let compact = ["%Y%m%d", "%Y%m%d%H%M", "%Y%m%d%H%M%S"]
        .into_iter()
        .find(|pattern| all(&|time| is_compact_date(time, pattern)));
    mapping.time_format = compact.map(String::from);
    if all(&is_spreadsheet_day) {
        let cure = "say which with --time-format spreadsheet or --time-format s";
        return doubt(
            &times[0],
            format!(
                "the time {:?} may be a spreadsheet's count of days, or seconds; {cure}",
                times[0].0
            ),
        );
    }
    if let Some(first) = times
        .iter()
        .find(|(time, ..)| mapping.date_order.is_none() && date_order_of(time).is_some())
    {
        mapping.date_order = first_order()?;
        if mapping.date_order.is_none() {
            return doubt(first, Rejection::DateOrder(Rejection::excerpt(&first.0)).to_string());
        }
    }
    Ok(())
}
