//! Makes records of what a message or row holds.

use std::ops::Range;
use std::time::Duration;

use nextact_schemas::{Action, Detail, Event, EventId, Kind, Record, Role, Roles, Timestamp};
use xxhash_rust::xxh3::xxh3_128;

use super::actions::Renaming;
use super::found::MAX_ITEMS;
use super::presets::Vendor;
use super::{Field, Found, Mapping, MappingError, Node, Times};
use crate::Rejection;
use crate::frame::after_frame;

pub const MAX_ID_BYTES: usize = 1_024;
const MAX_ACTION_BYTES: usize = 128;
/// One message's records travel in one Kafka message.
const MAX_RECORDS_BYTES: usize = 600_000;
const MAX_AHEAD: Duration = Duration::from_secs(5 * 60);

/// Why a sound message or row gives no records.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Skip {
    NoItem,
    Ignored,
    /// On the other source's side of the cut-over.
    CutOver,
    NoUser,
    /// A tombstone, or a change to a database's row that is no new event.
    Change,
}

impl Skip {
    pub const LABELS: [&str; 5] =
        ["no_item", "ignored_action", "beyond_cutover", "no_user", "row_change"];

    pub fn label(self) -> &'static str {
        Self::LABELS[self as usize]
    }
}

/// `Ok(None)` if there were records.
pub type Decoded = Result<Option<Skip>, Rejection>;

/// What is known of a message or row from outside it.
#[derive(Clone, Copy)]
pub struct Origin<'k> {
    /// Stands in for a missing time.
    pub time: Option<Timestamp>,
    pub key: Option<&'k [u8]>,
    pub wall: Timestamp,
}

#[derive(Clone)]
pub struct Decoder {
    pub root: Node,
    pub has_selectors: bool,
    pub vendor: &'static Vendor,
    times: Times,
    roles: Roles,
    renaming: Renaming,
    /// For a source that names no actions.
    fixed_action: Option<Action>,
    ignored_users: Vec<String>,
    takes_ids: bool,
    taken_times: Range<Timestamp>,
}

/// Why a line gives no record.
enum Miss {
    Skip(Skip),
    Fault(Rejection),
}

impl From<Rejection> for Miss {
    fn from(cause: Rejection) -> Self {
        Self::Fault(cause)
    }
}

impl Decoder {
    pub fn new(
        mapping: &Mapping,
        roles: &Roles,
        taken_times: Range<Timestamp>,
    ) -> Result<Self, MappingError> {
        let (root, has_no_actions) =
            (Node::of(mapping), mapping.lacks(Field::Action) || mapping.seen.no_actions);
        Ok(Self {
            has_selectors: root.has_selectors(),
            root,
            vendor: Vendor::of(mapping.preset),
            times: Times::new(mapping)?,
            roles: roles.clone(),
            renaming: Renaming::new(mapping, roles)?,
            fixed_action: roles.targets.first().filter(|_| has_no_actions).cloned(),
            ignored_users: mapping.ignore_users.clone(),
            takes_ids: !mapping.lacks(Field::Id),
            taken_times,
        })
    }

    /// Readies `found` for the next message or row.
    pub fn begin<'a>(&'a self, found: &mut Found<'a>) {
        found.clear(self.vendor.blank, &self.ignored_users);
    }

    /// Fills `records` with all that was found, or with nothing.
    pub fn records(&self, found: &Found, origin: Origin, records: &mut Vec<Record>) -> Decoded {
        records.clear();
        let decoded = match self.fill(found, origin, records) {
            Ok(()) => return Ok(None),
            Err(Miss::Skip(skip)) => Ok(Some(skip)),
            Err(Miss::Fault(cause)) => Err(cause),
        };
        records.clear();
        decoded
    }

    fn fill(&self, found: &Found, origin: Origin, records: &mut Vec<Record>) -> Result<(), Miss> {
        let operation = found.own(0, Field::Operation).map(|it| it.text);
        if matches!(operation, Some("d" | "t" | "m")) {
            return Err(Miss::Skip(Skip::Change));
        }
        // A row keeps its key through updates and new snapshots, so with that it counts once.
        let row_id = origin.key.filter(|_| operation.is_some() && self.takes_ids).map(row_id);
        let lines = found.lines();
        let count = lines.clone().count();
        if count > MAX_ITEMS || found.has_too_many_lines {
            return Err(Rejection::limit("the record", MAX_ITEMS, "items").into());
        }
        let (mut skip, mut bytes) = (Skip::NoItem, 0);
        for scope in lines.chain((count == 0).then_some(0)) {
            let line = Line { decoder: self, found, scope, count };
            let mut record = match line.record(origin) {
                Err(Miss::Skip(reason)) => {
                    skip = reason;
                    continue;
                }
                record => record?,
            };
            record.event.id = record.event.id.take().or_else(|| row_id.clone());
            if operation == Some("u") && record.event.id.is_none() {
                return Err(Miss::Skip(Skip::Change));
            }
            bytes += add(record, records);
            if bytes > MAX_RECORDS_BYTES {
                let what = "the size of the record's events";
                return Err(Rejection::limit(what, MAX_RECORDS_BYTES, "bytes").into());
            }
        }
        if records.is_empty() { Err(Miss::Skip(skip)) } else { Ok(()) }
    }
}

/// Without a registry's frame, which changes with the key's schema.
fn row_id(key: &[u8]) -> EventId {
    let key = after_frame(key).unwrap_or(key);
    format!("{:032x}", xxh3_128(key)).as_str().into()
}

/// Items that were shown together become one impression. Returns the bytes added.
fn add(record: Record, records: &mut Vec<Record>) -> usize {
    let placement = |record: &Record| {
        record.details.iter().find(|detail| matches!(detail, Detail::Placement(_))).cloned()
    };
    let is_same_showing = |last: &&mut Record| {
        (record.kind(), last.kind()) == (Kind::Impression, Kind::Impression)
            && (&last.event.user, last.event.time) == (&record.event.user, record.event.time)
            && placement(last) == placement(&record)
    };
    let Some(Record { details, .. }) = records.last_mut().filter(is_same_showing) else {
        let bytes = record.bytes();
        records.push(record);
        return bytes;
    };
    let bytes = 3 + record.event.item.as_str().len();
    match details.last_mut() {
        Some(Detail::AlsoShown(items)) => items.push(record.event.item),
        _ => details.push(Detail::AlsoShown(vec![record.event.item])),
    }
    bytes
}

/// One of `count` lines, or the whole record if it has none.
struct Line<'f, 'a> {
    decoder: &'f Decoder,
    found: &'f Found<'a>,
    scope: usize,
    count: usize,
}

impl<'f> Line<'f, '_> {
    fn record(&self, origin: Origin) -> Result<Record, Miss> {
        let Self { decoder, found, .. } = self;
        let action = self.action()?;
        let anonymous = self.optional(Field::Anonymous)?;
        let user = self.text(Field::User)?.or(anonymous);
        let anonymous = anonymous.filter(|id| Some(*id) != user);
        let Some(item) = found.own(self.scope, Field::Item) else {
            // A purchase of nothing is a fault, and so is a record with no field that we know.
            let needs_item =
                action.as_ref().map_or(user.is_none() && !found.has_nobody, |action| {
                    decoder.roles.of(action) != Role::Other
                });
            return match user.zip(anonymous) {
                _ if found.unusable(Field::Item).is_some() => {
                    Err(Rejection::WrongType(Field::Item).into())
                }
                _ if needs_item && !decoder.vendor.is_sparse => {
                    Err(Rejection::Missing(Field::Item).into())
                }
                Some((user, anonymous)) => {
                    Ok(Record::link(user.into(), anonymous.into(), self.time(origin)?, self.id()?))
                }
                None => Err(Miss::Skip(Skip::NoItem)),
            };
        };
        if item.is_mixed {
            return Err(Rejection::WrongType(Field::Item).into());
        } else if item.text.len() > MAX_ID_BYTES {
            return Err(Rejection::limit(Field::Item, MAX_ID_BYTES, "bytes").into());
        }
        let user = match user {
            None if found.has_nobody || decoder.vendor.is_sparse => Err(Miss::Skip(Skip::NoUser)),
            user => user.ok_or(Rejection::Missing(Field::User).into()),
        }?;
        let action = action.ok_or(Rejection::Missing(Field::Action))?;
        let (time, id) = (self.time(origin)?, self.id()?);

        let mut details = Vec::new();
        if Kind::of(&action) == Kind::Impression {
            details.extend(self.optional(Field::Placement)?.map(|it| Detail::Placement(it.into())));
        } else {
            details.extend(self.optional(Field::Order)?.map(|order| Detail::Order(order.into())));
            details.extend(self.value()?.map(Detail::Value));
        }
        if !found.contexts.is_empty() {
            let mut contexts = found.contexts.clone();
            contexts.sort();
            details.extend(contexts.into_iter().map(|(name, value)| Detail::Context(name, value)));
        }
        details.extend(anonymous.map(|id| Detail::Anonymous(id.into())));
        Ok(Record {
            event: Event { user: user.into(), item: item.text.into(), action, time, id },
            details,
        })
    }

    fn action(&self) -> Result<Option<Action>, Miss> {
        match (self.text(Field::Action)?, &self.decoder.fixed_action) {
            (None, fixed) => Ok(fixed.clone()),
            (Some(name), Some(_)) => Err(Miss::Fault(Rejection::Malformed(format!(
                "it has the action {:?}, but the log's first rows have none; add their actions, or give --action-field none",
                Rejection::excerpt(name)
            )))),
            (Some(name), None) => match self.decoder.renaming.apply(name) {
                Some(action) if Kind::of(&action) == Kind::Claim => {
                    Err(Rejection::Malformed(format!("the action {action} is reserved")).into())
                }
                action => action.map(Some).ok_or(Miss::Skip(Skip::Ignored)),
            },
        }
    }

    fn time(&self, origin: Origin) -> Result<Timestamp, Miss> {
        let time = match self.text(Field::Time)? {
            Some(text) => self.decoder.times.parse(text)?,
            None => origin.time.ok_or(Rejection::Missing(Field::Time))?,
        };
        if time > origin.wall + MAX_AHEAD {
            return Err(Rejection::Future(time).into());
        }
        if self.decoder.taken_times.contains(&time) {
            Ok(time)
        } else {
            Err(Miss::Skip(Skip::CutOver))
        }
    }

    fn id(&self) -> Result<Option<EventId>, Rejection> {
        Ok(self.text(Field::Id)?.map(Into::into))
    }

    /// The line's own value, else its price times its quantity, else its share of the whole's.
    fn value(&self) -> Result<Option<f64>, Rejection> {
        let is_own = |value: super::found::Value| value.scope == self.scope || self.count == 1;
        let value = self.number(Field::Value)?;
        if value.is_some() && self.found.get(self.scope, Field::Value).is_some_and(is_own) {
            return Ok(value);
        }
        let total = match self.number(Field::Price)? {
            Some(price) => Some(price * self.number(Field::Quantity)?.unwrap_or(1.0)),
            None => value.map(|value| value / self.count as f64),
        };
        // So that three at 0.1 are 0.3.
        Ok(total.map(|total| (total * 1e6).round() / 1e6).filter(|total| total.is_finite()))
    }

    fn number(&self, field: Field) -> Result<Option<f64>, Rejection> {
        let Some(text) = self.optional(field)? else { return Ok(None) };
        match text.trim().parse().ok().filter(|number: &f64| number.is_finite()) {
            None if self.is_chosen(field) => Err(Rejection::Malformed(format!(
                "{field} must be a plain number such as 1234.5, not {:?}",
                Rejection::excerpt(text)
            ))),
            number => Ok(number),
        }
    }

    /// A usual name may mean something else in this source, so only a chosen path can be at fault.
    #[inline]
    fn optional(&self, field: Field) -> Result<Option<&'f str>, Rejection> {
        self.text(field).or_else(|cause| if self.is_chosen(field) { Err(cause) } else { Ok(None) })
    }

    fn is_chosen(&self, field: Field) -> bool {
        let route = self.found.get(self.scope, field).map(|value| value.route);
        route.or(self.found.unusable(field)).is_some_and(|route| route.is_chosen)
    }

    #[inline]
    fn text(&self, field: Field) -> Result<Option<&'f str>, Rejection> {
        let limit = if field == Field::Action { MAX_ACTION_BYTES } else { MAX_ID_BYTES };
        match self.found.get(self.scope, field) {
            Some(value) if value.text.len() > limit => Err(Rejection::limit(field, limit, "bytes")),
            Some(value) if value.is_mixed => Err(Rejection::WrongType(field)),
            None if self.found.unusable(field).is_some() => Err(Rejection::WrongType(field)),
            value => Ok(value.map(|value| value.text)),
        }
    }
}
