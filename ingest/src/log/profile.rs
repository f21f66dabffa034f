//! Whether a log is fit to learn from.

use std::ops::RangeInclusive;

use foldhash::{HashMap, HashSet};
use nextact_schemas::{Action, Event, ItemId, Role, Roles, Timestamp, UserId};

/// Below this, a ranker has little to go by and a replay cannot tell models apart.
const ENOUGH_TARGETS: u64 = 100;
/// Ids of one kind overlap far more than this, even in a sparse log.
const AGREEING_SHARE: f64 = 0.05;
const FEWEST_ITEMS_TO_JUDGE: usize = 10;

pub struct Profile {
    roles: Roles,
    users: HashMap<UserId, Activity>,
    items_by_action: HashMap<Action, HashSet<ItemId>>,
    pub span: Option<RangeInclusive<Timestamp>>,
}

struct Activity {
    first: Timestamp,
    targets: u64,
    targets_at_first: u64,
}

/// How many of an action's items also occur with another action.
pub struct Overlap {
    pub items: usize,
    /// `None` in a log of one action.
    pub shared: Option<usize>,
}

impl Profile {
    pub fn new(roles: Roles) -> Self {
        Self { roles, users: HashMap::default(), items_by_action: HashMap::default(), span: None }
    }

    pub fn add(&mut self, Event { user, item, action, time, .. }: Event) {
        let is_target = u64::from(self.roles.of(&action) == Role::Target);
        let activity = self.users.entry(user).or_insert(Activity {
            first: time,
            targets: 0,
            targets_at_first: 0,
        });
        if time < activity.first {
            (activity.first, activity.targets_at_first) = (time, 0);
        }
        activity.targets += is_target;
        activity.targets_at_first += if time == activity.first { is_target } else { 0 };
        self.items_by_action.entry(action).or_default().insert(item);
        self.span = Some(
            self.span
                .take()
                .map_or(time..=time, |span| time.min(*span.start())..=time.max(*span.end())),
        );
    }

    pub fn users(&self) -> usize {
        self.users.len()
    }

    /// Target actions by users who had done something before.
    pub fn predictable_targets(&self) -> u64 {
        self.users.values().map(|activity| activity.targets - activity.targets_at_first).sum()
    }

    pub fn has_enough_to_learn(&self) -> bool {
        self.predictable_targets() >= ENOUGH_TARGETS
    }

    /// The number of items, and each action's overlap.
    pub fn overlaps(&self) -> (usize, HashMap<&Action, Overlap>) {
        let mut actions_by_item: HashMap<&ItemId, u32> = HashMap::default();
        self.items_by_action
            .values()
            .flatten()
            .for_each(|item| *actions_by_item.entry(item).or_default() += 1);
        let overlap = |items: &HashSet<ItemId>| Overlap {
            items: items.len(),
            shared: (self.items_by_action.len() > 1)
                .then(|| items.iter().filter(|item| actions_by_item[item] > 1).count()),
        };
        (
            actions_by_item.len(),
            self.items_by_action.iter().map(|(action, items)| (action, overlap(items))).collect(),
        )
    }

    /// A sentence for each of `actions` whose item ids seem to be of another kind than those of
    /// the action with the most items. Carts and purchases may agree with each other and not with views.
    pub fn disagreements(&self, actions: &[&Action]) -> Vec<String> {
        let Some((widest, known)) =
            self.items_by_action.iter().max_by_key(|(action, items)| (items.len(), *action))
        else {
            return Vec::new();
        };
        let example =
            |items: &HashSet<ItemId>| items.iter().min().map_or(String::new(), ItemId::to_string);
        let disagreement = |action: &&Action| {
            let items = self
                .items_by_action
                .get(*action)
                .filter(|items| items.len() >= FEWEST_ITEMS_TO_JUDGE)?;
            let shared = items.intersection(known).count();
            ((shared as f64) < AGREEING_SHARE * items.len() as f64).then(|| {
                format!(
                    "only {shared} of the {} items of {:?} occur with {:?}. Their ids may be of different kinds, such as a variant's and \
                     a product's: compare {:?} with {:?}, and see --item-field",
                    items.len(),
                    action.as_str(),
                    widest.as_str(),
                    example(items),
                    example(known),
                )
            })
        };
        let whole = |item: &&ItemId| {
            item.as_str().strip_suffix(".0").is_some_and(|whole| known.contains(&whole.into()))
        };
        let split = self.items_by_action.values().flatten().filter(whole).min();
        let split = split.map(|item| {
            format!(
                "{:?} also occurs without its .0, and the two count as different items",
                item.as_str()
            )
        });
        actions.iter().filter_map(disagreement).chain(split).collect()
    }
}
