//! Makes events of what a record holds.

use std::time::Duration;

use compact_str::CompactString;
use foldhash::HashMap;
use nextact_schemas::{Action, Event, Role, Roles, Timestamp};

use super::paths::loose;
use super::times::Times;
use super::{Field, Found, Mapping, MappingError, Node, Rejection, names};

pub const MAX_ID_BYTES: usize = 1_024;
const MAX_ACTION_BYTES: usize = 128;
const MAX_ITEMS: usize = 5_000;
/// One message's events travel in one Kafka message.
const MAX_EVENT_BYTES: usize = 600_000;
const MAX_AHEAD: Duration = Duration::from_secs(5 * 60);

/// A sound record that gives no events.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Skip {
    NoItem,
    Ignored,
    /// On the other source's side of the cut-over.
    CutOver,
}

impl Skip {
    pub const LABELS: [&str; 3] = ["no_item", "ignored_action", "beyond_cutover"];

    pub fn label(self) -> &'static str {
        Self::LABELS[self as usize]
    }
}

/// `Ok(None)` if the record gave events.
pub type Decoded = Result<Option<Skip>, Rejection>;

#[derive(Clone, Debug)]
pub struct Decoder {
    pub root: Node,
    blank: &'static str,
    times: Times,
    roles: Roles,
    /// By loose name. `None` ignores the action.
    actions: HashMap<CompactString, Option<Action>>,
    ignores_others: bool,
    /// For a source that names no actions.
    fixed_action: Option<Action>,
    taken_times: std::ops::Range<Timestamp>,
}

impl Decoder {
    pub fn new(
        mapping: &Mapping,
        roles: &Roles,
        taken_times: std::ops::Range<Timestamp>,
    ) -> Result<Self, MappingError> {
        let preset = mapping.preset.map_or(&[][..], names::actions);
        let mut actions: HashMap<_, _> =
            preset.iter().map(|(from, to)| (loose(from), to.map(Action::from))).collect();
        // An action that the user calls by its own name keeps that name.
        for action in roles.barring() {
            actions.entry(loose(action.as_str())).and_modify(|to| *to = Some(action.clone()));
        }
        for rule in &mapping.rename {
            let (from, to) = rule
                .rsplit_once('=')
                .filter(|(_, to)| !to.trim().is_empty())
                .ok_or_else(|| MappingError::Rename(rule.clone()))?;
            actions.insert(loose(from), Some(to.trim().into()));
        }
        // Both lists take an action's old name or its new one.
        let names = |list: &[String], from: &CompactString, to: &Action| {
            list.iter()
                .map(|name| loose(name))
                .any(|name| name == from || name == loose(to.as_str()))
        };
        for (from, to) in &mut actions {
            to.take_if(|to| {
                names(&mapping.ignore, from, to)
                    || !(mapping.only.is_empty() || names(&mapping.only, from, to))
            });
        }
        for name in &mapping.only {
            let role_name = roles.barring().find(|action| loose(action.as_str()) == loose(name));
            actions
                .entry(loose(name))
                .or_insert(Some(role_name.cloned().unwrap_or(name.as_str().into())));
        }
        actions.extend(mapping.ignore.iter().map(|name| (loose(name), None)));
        Ok(Self {
            root: Node::of(mapping),
            blank: names::blank(mapping.preset),
            times: Times::new(mapping)?,
            roles: roles.clone(),
            actions,
            ignores_others: !mapping.only.is_empty(),
            fixed_action: roles
                .targets
                .first()
                .filter(|_| mapping.lacks(Field::Action) || mapping.seen.no_actions)
                .cloned(),
            taken_times,
        })
    }

    /// Readies `found` for the next record.
    pub fn begin(&self, found: &mut Found) {
        found.clear(self.blank);
    }

    /// Adds the record's events to `events`, or none at all. `undated` stands in for a missing time.
    pub fn events(
        &self,
        found: &Found,
        undated: Option<Timestamp>,
        wall: Timestamp,
        events: &mut Vec<Event>,
    ) -> Decoded {
        let action = match single(found, Field::Action, MAX_ACTION_BYTES)? {
            None => self.fixed_action.clone(),
            Some(name) if self.fixed_action.is_some() => {
                let name = Rejection::excerpt(name);
                return Err(Rejection::Malformed(format!(
                    "it names the action {name:?}, and the log's first rows name none; give them one, or --action-field none"
                )));
            }
            Some(name) => match self.renamed(name) {
                None => return Ok(Some(Skip::Ignored)),
                action => action,
            },
        };
        let user = single(found, Field::User, MAX_ID_BYTES)?;
        let items = found.values(Field::Item);
        if items.len() == 0 {
            // A purchase of nothing is a fault, and so is a record with no field that we know.
            let needs_item = action
                .as_ref()
                .map_or(user.is_none(), |action| self.roles.of(action) != Role::Other);
            return match found.has_unusable(Field::Item) {
                true => Err(Rejection::WrongType(Field::Item)),
                false if needs_item => Err(Rejection::Missing(Field::Item)),
                false => Ok(Some(Skip::NoItem)),
            };
        }
        let user = user.ok_or(Rejection::Missing(Field::User))?;
        let action = action.ok_or(Rejection::Missing(Field::Action))?;
        let time = match single(found, Field::Time, MAX_ID_BYTES)? {
            Some(text) => self.times.parse(text)?,
            None => undated.ok_or(Rejection::Missing(Field::Time))?,
        };
        if time > wall + MAX_AHEAD {
            return Err(Rejection::Future(time));
        }
        if !self.taken_times.contains(&time) {
            return Ok(Some(Skip::CutOver));
        }
        let id = single(found, Field::Id, MAX_ID_BYTES)?;
        check_items(found, 24 + user.len() + action.as_str().len() + id.map_or(0, str::len))?;
        events.extend(items.map(|item| Event {
            user: user.into(),
            item: item.into(),
            action: action.clone(),
            time,
            id: id.map(Into::into),
        }));
        Ok(None)
    }

    fn renamed(&self, name: &str) -> Option<Action> {
        let rule = (!self.actions.is_empty()).then(|| self.actions.get(&loose(name))).flatten();
        rule.cloned().unwrap_or_else(|| (!self.ignores_others).then(|| name.into()))
    }
}

fn single<'a>(found: &'a Found, field: Field, limit: usize) -> Result<Option<&'a str>, Rejection> {
    let mut values = found.values(field);
    match (values.next(), values.next()) {
        (Some(value), _) if value.len() > limit => Err(Rejection::limit(field, limit, "bytes")),
        (Some(value), Some(other)) if value != other || values.any(|another| another != value) => {
            Err(Rejection::WrongType(field))
        }
        (None, _) if found.has_unusable(field) => Err(Rejection::WrongType(field)),
        (value, _) => Ok(value),
    }
}

fn check_items(found: &Found, bytes_beside_each: usize) -> Result<(), Rejection> {
    let items = || found.values(Field::Item);
    if items().len() > MAX_ITEMS {
        Err(Rejection::limit("the record", MAX_ITEMS, "items"))
    } else if items().any(|item| item.len() > MAX_ID_BYTES) {
        Err(Rejection::limit(Field::Item, MAX_ID_BYTES, "bytes"))
    } else if items().map(|item| item.len() + bytes_beside_each).sum::<usize>() > MAX_EVENT_BYTES {
        Err(Rejection::limit("the size of the record's events", MAX_EVENT_BYTES, "bytes"))
    } else {
        Ok(())
    }
}
