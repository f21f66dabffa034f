//! Every user's history at 24 bytes an event: what models are fitted on.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use nextact_catalogue::Catalogue;
use nextact_schemas::{
    Action, ActionCounts, History, Impression, ItemId, OrderKey, Step, Timestamp, UserId,
};

use super::showings::Showing;
use super::vocabulary::Vocabulary;
use crate::placement::{Case, Rules};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct CodedStep {
    pub item: u32,
    pub action: u32,
    pub time: Timestamp,
    pub order: OrderKey,
}

/// Users, items and actions are numbered in the order of their ids, whatever order they came in.
#[derive(Clone, Debug, Default)]
pub struct Histories {
    pub(crate) item_ids: Vocabulary<ItemId>,
    pub(crate) actions: Vocabulary<Action>,
    users: Vec<(UserId, Range<usize>)>,
    steps: Vec<CodedStep>,
    /// By user, oldest first. It ends with the last user who has any.
    showings: Vec<Vec<Showing>>,
    /// How much time they span, if older events were left out.
    pub(crate) window: Option<Duration>,
    pub(crate) usual_variants: BTreeMap<ItemId, ItemId>,
}

impl Histories {
    /// What production trains on: the newest `most` events or so, without outsized days.
    ///
    /// `scan` visits each user's steps. It is called twice if there are more than `most` in all.
    pub fn collect<E>(
        (events, most): (u64, u64),
        scan: impl Fn(&mut dyn FnMut(&UserId, &[Step])) -> Result<(), E>,
    ) -> Result<Self, E> {
        const HOUR: i64 = 3_600;
        let hour = |step: &Step| (step.time.seconds() as i64).div_euclid(HOUR);
        let mut by_hour: BTreeMap<i64, u64> = BTreeMap::new();
        if events > most {
            scan(&mut |_, steps| {
                History::ordinary(steps)
                    .for_each(|step| *by_hour.entry(hour(step)).or_default() += 1)
            })?;
        }
        let mut counted = 0;
        let first = by_hour.iter().rev().find_map(|(hour, events)| {
            counted += events;
            (counted >= most).then_some(*hour)
        });
        let mut builder = HistoriesBuilder::default();
        let hours = first.zip(by_hour.last_key_value()).map(|(first, (last, _))| last - first + 1);
        builder.0.window = hours.map(|hours| Duration::from_hours(hours as u64));
        scan(&mut |user, steps| {
            builder.push(user, History::ordinary(steps).filter(|step| Some(hour(step)) >= first))
        })?;
        Ok(builder.build())
    }

    /// Makes each event on a variant one on its product.
    pub fn pool_variants(&mut self, catalogue: &Catalogue) {
        if !catalogue.has_variants() {
            return;
        }
        let ids = self.item_ids.ids();
        let mut products = Vec::from_iter(ids.iter().map(|id| catalogue.product(id).clone()));
        products.sort_unstable();
        products.dedup();
        let products = Vocabulary::of(products);
        let codes =
            Vec::from_iter(ids.iter().map(|id| products.code_or_next(catalogue.product(id))));
        let mut events = vec![0.0; ids.len()];
        for step in &mut self.steps {
            events[step.item as usize] += 1.0;
            step.item = codes[step.item as usize];
        }
        self.usual_variants = catalogue.usual_variants(ids.iter().zip(events));
        self.item_ids = products;
    }

    /// How many of each user's latest impressions are learned from, if so many users have any.
    pub fn impressions_each(users: usize) -> usize {
        (2_000_000 / users.max(1)).clamp(1, 1_000)
    }

    /// Call it after variants are pooled. `impressions` come newest first.
    pub fn add_impressions(
        &mut self,
        user: &UserId,
        impressions: &[Impression],
        catalogue: &Catalogue,
    ) {
        let Some(user) = self.user_code(user).map(|code| code as usize) else { return };
        self.showings.resize(self.showings.len().max(user + 1), Vec::new());
        self.showings[user] =
            Showing::all(impressions, |id| self.item_ids.code(catalogue.product(id)));
    }

    pub(crate) fn showings(&self, user: usize) -> &[Showing] {
        self.showings.get(user).map_or(&[], Vec::as_slice)
    }

    /// How often each action occurs.
    pub fn action_counts(&self) -> ActionCounts {
        let mut counts = vec![0; self.actions.ids().len()];
        self.steps.iter().for_each(|step| counts[step.action as usize] += 1);
        self.actions.ids().iter().cloned().zip(counts).filter(|(_, count)| *count > 0).collect()
    }

    pub fn users(&self) -> usize {
        self.users.len()
    }

    pub fn items(&self) -> usize {
        self.item_ids.len()
    }

    pub fn events(&self) -> usize {
        self.steps.len()
    }

    pub(crate) fn user_code(&self, id: &UserId) -> Option<u32> {
        self.users.binary_search_by(|(user, _)| user.cmp(id)).ok().map(|user| user as u32)
    }

    pub(crate) fn user_id(&self, user: usize) -> &UserId {
        &self.users[user].0
    }

    /// Every user, item and action keeps its code.
    pub(crate) fn retain(&mut self, keep: impl Fn(u32, &CodedStep) -> bool) {
        let mut order = Vec::from_iter(0..self.users.len());
        order.sort_unstable_by_key(|user| (self.users[*user].1.start, self.users[*user].1.end));
        let mut kept = 0;
        for user in order {
            let start = kept;
            for at in self.users[user].1.clone() {
                self.steps[kept] = self.steps[at];
                kept += usize::from(keep(user as u32, &self.steps[at]));
            }
            self.users[user].1 = start..kept;
        }
        self.steps.truncate(kept);
    }

    pub(crate) fn cases(&self, user: usize, rules: &Rules, lead: Duration) -> Vec<Case> {
        let (actions, steps) = (self.actions.ids(), self.steps(user).iter());
        rules
            .cases(lead, steps.map(|it| (it.item, &actions[it.action as usize], it.time, it.order)))
    }

    /// Each step's item, the name of its action, and its time.
    pub(crate) fn named(
        &self,
        steps: &[CodedStep],
    ) -> impl Iterator<Item = (u32, &Action, Timestamp)> {
        steps.iter().map(|step| (step.item, &self.actions.ids()[step.action as usize], step.time))
    }

    /// Oldest first.
    pub(crate) fn steps(&self, user: usize) -> &[CodedStep] {
        &self.steps[self.users[user].1.clone()]
    }
}

#[derive(Debug, Default)]
pub struct HistoriesBuilder(Histories);

impl HistoriesBuilder {
    /// Call it once for each user, with their steps oldest first.
    pub fn push<'a>(&mut self, user: &UserId, steps: impl IntoIterator<Item = &'a Step>) {
        let Histories { item_ids, actions, users, steps: coded, .. } = &mut self.0;
        let start = coded.len();
        coded.extend(steps.into_iter().map(|step| CodedStep {
            item: item_ids.intern(&step.item),
            action: actions.intern(&step.action),
            time: step.time,
            order: step.order,
        }));
        users.extend((coded.len() > start).then(|| (user.clone(), start..coded.len())));
    }

    /// Leaves out an id that holds most of the events: it would tie every item to every other.
    pub fn build(self) -> Histories {
        let Histories { item_ids, actions, mut users, mut steps, .. } = self.0;
        if let Some(place) =
            users.iter().position(|(_, range)| History::is_shared_id(range.len(), steps.len()))
        {
            let (_, dropped) = users.remove(place);
            for (_, range) in &mut users[place..] {
                *range = range.start - dropped.len()..range.end - dropped.len();
            }
            steps.drain(dropped);
        }
        let (item_ids, item_codes) = item_ids.sorted();
        let (actions, action_codes) = actions.sorted();
        for step in &mut steps {
            step.item = item_codes[step.item as usize];
            step.action = action_codes[step.action as usize];
        }
        steps.shrink_to_fit();
        users.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        Histories { item_ids, actions, users, steps, ..self.0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_with_most_of_the_events_is_left_out() {
        let step = |item: &str| Step::new(item.into(), "buy".into(), Timestamp::default());
        let mut builder = HistoriesBuilder::default();
        for (user, item, count) in [("a", "x", 30), ("guest", "y", 100), ("z", "z", 40)] {
            builder.push(&user.into(), &vec![step(item); count]);
        }
        let histories = builder.build();
        assert_eq!((histories.users(), histories.events(), histories.steps(1).len()), (2, 70, 40));
        assert!(histories.steps(1).iter().all(|step| step.item == 2));
    }
}
