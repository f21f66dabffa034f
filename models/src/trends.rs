//! What is trending across all shards.

use foldhash::{HashMap, HashSet};
use nextact_schemas::tally::{Measure, Tally, comparable};
use nextact_schemas::{ItemId, Timestamp};

/// How many leaders of each measure a shard shares.
pub const SHARED_LEADERS: usize = 1_000;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Trends {
    /// Best first, equal values by id.
    ranked: Vec<(ItemId, f64)>,
    seen: HashSet<ItemId>,
}

impl Trends {
    pub fn merge<'a>(tallies: impl IntoIterator<Item = &'a Tally>, now: Timestamp) -> Self {
        let mut sums = HashMap::<&ItemId, f64>::default();
        for (item, values) in tallies.into_iter().flat_map(|tally| tally.values_at(now)) {
            *sums.entry(item).or_default() += values[Measure::Trending as usize];
        }
        let seen = sums.keys().map(|item| (*item).clone()).collect();
        let sums = sums.into_iter().map(|(item, sum)| (item.clone(), comparable(sum)));
        let mut ranked: Vec<_> = sums.filter(|(_, sum)| *sum > 0.0).collect();
        ranked.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
        Self { ranked, seen }
    }

    pub fn leaders(&self, n: usize) -> Vec<ItemId> {
        self.ranked().take(n).map(|(item, _)| item.clone()).collect()
    }

    pub(crate) fn contains(&self, item: &ItemId) -> bool {
        self.seen.contains(item)
    }

    pub(crate) fn ranked(&self) -> impl Iterator<Item = (&ItemId, f64)> {
        self.ranked.iter().map(|(item, value)| (item, *value))
    }
}
