//! The tree of paths that a mapping compiles to, and what a record holds at them.

use std::fmt;

use compact_str::CompactString;
use foldhash::HashMap;

use super::{Mapping, names};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Field {
    User,
    Item,
    Action,
    Time,
    Id,
}

impl Field {
    pub const ALL: [Self; 5] = [Self::User, Self::Item, Self::Action, Self::Time, Self::Id];

    pub(crate) fn usual_names(self) -> impl Iterator<Item = String> {
        names::paths(None, self).iter().flat_map(|tier| tier.split(' ')).map(String::from)
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(["user", "item", "action", "time", "id"][*self as usize])
    }
}

/// A path that can give a field. Of several with values, the least wins.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Route {
    pub field: Field,
    pub tier: u16,
    order: u16,
    pub path: String,
}

/// Arrays have no nodes: a path runs through every element.
#[derive(Clone, Debug, Default)]
pub struct Node {
    children: HashMap<CompactString, Node>,
    pub routes: Vec<Route>,
}

/// A name without what does not count in it.
pub fn loose(name: &str) -> CompactString {
    // RecBole writes a column's type after its name.
    let name = name.strip_suffix(":token").or(name.strip_suffix(":float")).unwrap_or(name);
    if name.bytes().all(|byte| byte.is_ascii_lowercase()) {
        return name.into();
    }
    let letters = name.chars().filter(|it| !matches!(it, '_' | '-') && !it.is_whitespace());
    match name.is_ascii() {
        true => letters.map(|letter| letter.to_ascii_lowercase()).collect(),
        false => letters.flat_map(char::to_lowercase).collect(),
    }
}

impl Node {
    pub fn of(mapping: &Mapping) -> Self {
        let mut root = Self::default();
        for field in Field::ALL.into_iter().filter(|field| !mapping.lacks(*field)) {
            let tiers: Vec<Vec<&str>> = match mapping.chosen(field) {
                [] => names::paths(mapping.preset, field)
                    .iter()
                    .map(|tier| tier.split(' ').collect())
                    .collect(),
                chosen => chosen.iter().map(|path| vec![path.as_str()]).collect(),
            };
            let paths = tiers
                .iter()
                .zip(0..)
                .flat_map(|(paths, tier)| paths.iter().map(move |path| (tier, *path)));
            for ((tier, path), order) in paths.zip(0..) {
                let plain = path.trim_start_matches("$.").replace("[]", "").replace("[*]", "");
                let node = plain
                    .split('.')
                    .fold(&mut root, |node, key| node.children.entry(loose(key)).or_default());
                node.routes.push(Route { field, tier, order, path: path.to_owned() });
            }
        }
        root
    }

    /// A key with dots, such as a flattened column's, goes down several levels.
    #[inline]
    pub fn child(&self, key: &str) -> Option<&Self> {
        self.children.get(key).or_else(|| self.loose_child(key))
    }

    #[inline(never)]
    fn loose_child(&self, key: &str) -> Option<&Self> {
        key.split('.').try_fold(self, |node, key| node.children.get(&loose(key)))
    }

    /// The best route to `field` that ends here.
    pub fn gives(&self, field: Field) -> Option<&Route> {
        self.routes.iter().find(|route| route.field == field)
    }

    pub fn has_children(&self) -> bool {
        !self.children.is_empty()
    }
}

/// The best values of each field in one record. Reused, so that a record allocates nothing.
#[derive(Default)]
pub struct Found<'a> {
    slots: [Slot<'a>; 5],
    blank: &'static str,
}

#[derive(Default)]
struct Slot<'a> {
    route: Option<&'a Route>,
    text: String,
    ends: Vec<usize>,
    has_unusable: bool,
}

impl<'a> Found<'a> {
    /// `blank` is what the next record's source writes for no value.
    pub(super) fn clear(&mut self, blank: &'static str) {
        self.blank = blank;
        for slot in &mut self.slots {
            (slot.route, slot.has_unusable) = (None, false);
            slot.ends.clear();
        }
    }

    pub fn offer(&mut self, node: &'a Node, value: &str) {
        if value.is_empty() || value == self.blank {
            return;
        }
        for route in &node.routes {
            let slot = &mut self.slots[route.field as usize];
            if slot.route.is_none_or(|best| route.order < best.order) {
                slot.route = Some(route);
                slot.text.clear();
                slot.ends.clear();
            }
            if slot.route.is_some_and(|best| best.order == route.order) {
                slot.text.push_str(value);
                slot.ends.push(slot.text.len());
            }
        }
    }

    /// Notes a value that is neither text nor a number.
    pub fn offer_unusable(&mut self, node: &Node) {
        node.routes.iter().for_each(|route| self.slots[route.field as usize].has_unusable = true);
    }

    pub fn values(&self, field: Field) -> impl ExactSizeIterator<Item = &str> {
        let Slot { text, ends, .. } = &self.slots[field as usize];
        (0..ends.len())
            .map(|place| &text[place.checked_sub(1).map_or(0, |before| ends[before])..ends[place]])
    }

    pub fn has_unusable(&self, field: Field) -> bool {
        self.slots[field as usize].has_unusable
    }

    pub fn routes(&self) -> impl Iterator<Item = &'a Route> {
        self.slots.iter().filter_map(|slot| slot.route)
    }
}
