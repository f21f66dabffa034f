//! A first look at a log: which fields it has, and how it writes its times. Where that is
//! ambiguous it stops with the flag that settles it.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use super::parts::Parts;
use super::{Layout, LogError, Used, scan};
use crate::mapping::{Decoder, date_order_of, day_count, is_compact_date, is_early, loose};
use crate::{DateOrder, Field, Mapping, Rejection};

/// It reads on from here for as long as an essential field has not shown up.
const SAMPLED_RECORDS: usize = 2_000;
/// How the loose names of columns end that may hold the action.
const ACTION_LIKE: [&str; 9] = [
    "action",
    "actiontype",
    "actionname",
    "event",
    "eventtype",
    "eventname",
    "activity",
    "behavior",
    "behaviour",
];

/// A time as it is written, with its part and line.
pub type Sample = (String, String, u64);

/// Returns the mapping with what it left open filled in.
pub fn survey(
    parts: &Parts,
    mapping: &Mapping,
    decoder: &Decoder,
) -> Result<(Mapping, Layout), LogError> {
    let (mut layout, mut used) = (Layout::default(), Used::default());
    let (mut records, mut times, mut first_fault) = (0, Vec::<Sample>::new(), None);
    let has_enough = |records, used: &Used, times: &[Sample]| {
        let is_known = |field: &Field| mapping.lacks(*field) || used.0[*field as usize] != 0;
        records >= SAMPLED_RECORDS
            && (mapping.lacks(Field::Time) || !times.is_empty())
            && Field::ALL.iter().filter(|it| it.is_essential()).all(is_known)
    };
    for part in &parts.files {
        let before = records;
        let found = scan(part, mapping, decoder, &mut |line, found| {
            records += 1;
            match found {
                Ok(found) => {
                    used.add(found);
                    let more = found
                        .all(Field::Time)
                        .filter(|time| !is_unset(time))
                        .take(SAMPLED_RECORDS.saturating_sub(times.len()));
                    times.extend(more.map(|time| (time.to_owned(), part.name.clone(), line)));
                }
                Err(cause) => drop(first_fault.get_or_insert_with(|| LogError::Doubt {
                    part: part.name.clone(),
                    line,
                    doubt: cause.to_string(),
                })),
            }
            if has_enough(records, &used, &times) {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        })?;
        if before == 0 {
            layout = found;
        }
        if has_enough(records, &used, &times) || (records > 0 && !layout.columns.is_empty()) {
            break;
        }
    }
    let sources = layout.sources(&decoder.root, &used);
    if sources.is_empty() && layout.columns.is_empty() && (records == 0 || first_fault.is_some()) {
        return Err(first_fault.unwrap_or(LogError::Empty(parts.name.clone())));
    }

    let mut mapping = mapping.clone();
    settle_fields(&mut mapping, &parts.name, &layout, sources)?;
    let early = times.iter().filter(|(time, ..)| is_early(time)).count();
    mapping.seen.real_dates = Some(2 * early < times.len());
    let unsettled = mapping.clone();
    settle_times(&mut mapping, &times, || {
        let mut order = None;
        for part in &parts.files {
            scan(part, &unsettled, decoder, &mut |_, found| {
                order = order.or_else(|| date_order_of(found.ok()?.all(Field::Time).next()?)?);
                if order.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            })?;
        }
        Ok(order)
    })?;
    Ok((mapping, layout))
}

/// In a sorted log these come first, and say nothing of the rest.
fn is_unset(time: &str) -> bool {
    time == "0"
        || ["0001-01-01", "1970-01-01T00:00:00", "1970-01-01 00:00:00"]
            .iter()
            .any(|it| time.starts_with(it))
}

fn settle_fields(
    mapping: &mut Mapping,
    log: &str,
    layout: &Layout,
    mut sources: BTreeMap<Field, Vec<(u16, String)>>,
) -> Result<(), LogError> {
    let (log, names) = (log.to_owned(), || layout.columns.iter().chain(&layout.paths));
    for field in Field::ALL {
        match &sources.remove(&field).unwrap_or_default()[..] {
            [(tier, one), (same, other), ..]
                if tier == same
                    && field.is_essential()
                    && [one, other].iter().all(|it| layout.columns.contains(it)) =>
            {
                return Err(LogError::Ambiguous {
                    log,
                    field,
                    one: one.clone(),
                    other: other.clone(),
                });
            }
            [_, ..] => {}
            [] if mapping.lacks(field) => {}
            [] if !field.is_essential() && mapping.chosen(field).is_empty() => {}
            [] if field == Field::Action && mapping.action.is_empty() => {
                let may_be_it = |name: &&String| {
                    let name = loose(name);
                    ACTION_LIKE.iter().any(|end| name.ends_with(end))
                        && !name.contains("transaction")
                };
                if let Some(name) = names().find(may_be_it) {
                    return Err(LogError::MayBeAction { log, name: name.clone() });
                }
                mapping.seen.no_actions = true;
            }
            [] => return Err(LogError::no_field(&log, field, mapping, names().cloned().collect())),
        }
    }
    Ok(())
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
    let first = &times[0];
    if let Some(unit) = day_count(&first.0).filter(|_| all(&|time| day_count(time).is_some())) {
        let cure = format!("say which with --time-format {unit} or --time-format s");
        return doubt(first, format!("the time {:?} may count days or seconds; {cure}", first.0));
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
