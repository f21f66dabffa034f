//! The final filter. A model can add to a list only through it, so no list holds a barred,
//! excluded or repeated item.

use foldhash::HashSet;
use nextact_schemas::{ItemId, Reason, Recommendation};

use crate::query::Query;
use crate::sparse::{Best, Entry};

/// How much deeper to look when exclusions leave a list short.
const DEEPER: usize = 16;

pub(crate) struct Shortlist<'a> {
    query: &'a Query<'a>,
    items: Vec<Recommendation>,
    /// Listed or excluded: each item is decided once.
    decided: HashSet<ItemId>,
}

impl<'a> Shortlist<'a> {
    pub fn new(query: &'a Query<'a>) -> Self {
        let expected = query.request.rules.length.min(1_024);
        let decided = HashSet::with_capacity_and_hasher(expected, Default::default());
        Self { query, items: Vec::with_capacity(expected), decided }
    }

    fn room(&self) -> usize {
        self.query.request.rules.length - self.items.len()
    }

    fn accepts(&mut self, item: &ItemId) -> bool {
        !self.query.bars(item)
            && self.decided.insert(item.clone())
            && !(self.query.request.excluded)(item)
    }

    /// Appends up to `most` of `ranked`, which comes best first.
    pub fn extend<'i>(
        &mut self,
        ranked: impl Iterator<Item = (&'i ItemId, f32)>,
        most: usize,
        reason: &Reason,
    ) {
        let most = most.min(self.room());
        let accepted: Vec<_> = ranked.filter(|(item, _)| self.accepts(item)).take(most).collect();
        for (item, score) in accepted {
            self.items.push(Recommendation { item: item.clone(), score, reason: reason.clone() });
        }
    }

    /// Appends the best of what `propose` offers, with the reasons that `explain` gives for them.
    /// If exclusions leave the list short, `propose` is asked again and must offer the same.
    pub fn extend_best(
        &mut self,
        mut propose: impl FnMut(&mut Best<&Query>),
        explain: impl FnOnce(&[Entry]) -> Vec<Reason>,
    ) {
        let (query, room) = (self.query, self.room());
        let mut chosen = Vec::new();
        let mut depth = room.saturating_add(room / 2);
        while chosen.len() < room {
            let mut best = Best::new(depth, query);
            propose(&mut best);
            let ranked = best.finish();
            let accepted = ranked.iter().filter(|(item, _)| self.accepts(query.id(*item)));
            chosen.extend(accepted.take(room - chosen.len()));
            if ranked.len() < depth {
                break;
            }
            depth = depth.saturating_mul(DEEPER);
        }
        for (&(item, score), reason) in chosen.iter().zip(explain(&chosen)) {
            self.items.push(Recommendation { item: query.id(item).clone(), score, reason });
        }
    }

    /// Appends up to `most` of the user's own items, newest first, scoring 1 over the steps back.
    pub fn extend_recent(&mut self, most: usize) {
        let newest_first = self.query.request.history.steps.iter().rev().zip(1_usize..);
        let ranked = newest_first.map(|(step, back)| (&step.item, 1.0 / back as f32));
        self.extend(ranked, most, &Reason::Recent);
    }

    pub fn fill_from_trends(&mut self) {
        let trending = self.query.request.trends.ranked().map(|(item, _)| (item, 0.0));
        self.extend(trending, usize::MAX, &Reason::Trending);
    }

    pub fn finish(self) -> Vec<Recommendation> {
        self.items
    }
}
