//! Each item's nearest items, and the lists that follow from them.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::query::Query;
use crate::settings::{SettingsError, within};
use crate::shortlist::Shortlist;
use crate::sparse::{Accumulator, Best, Entry, Judge, Matrix};

/// Items to a parallel task.
const BATCH: usize = 32;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NeighbourSettings {
    /// How many of the most similar items each item keeps: the papers' k.
    pub neighbours: usize,
}

impl Default for NeighbourSettings {
    fn default() -> Self {
        Self { neighbours: 20 }
    }
}

impl NeighbourSettings {
    pub(crate) fn validate(&self, key: &'static str) -> Result<(), SettingsError> {
        within(key, self.neighbours, 1..=10_000)
    }
}

pub(crate) struct OtherThan(pub u32);

impl Judge for OtherThan {
    fn admits(&self, item: u32) -> bool {
        item != self.0
    }
}

/// Row `i` holds the `count` other items that `compare(i, ..)` offers as the most similar.
pub(crate) fn nearest(
    items: usize,
    count: usize,
    compare: impl Fn(usize, &mut Accumulator, &mut Best<OtherThan>) + Sync,
) -> Matrix {
    let batches = (0..items.div_ceil(BATCH)).into_par_iter().with_max_len(1).map(|batch| {
        let mut rows = Matrix::new(items);
        for item in batch * BATCH..items.min((batch + 1) * BATCH) {
            let mut best = Best::new(count, OtherThan(item as u32));
            Accumulator::with(items, |sums| compare(item, sums, &mut best));
            rows.push_row(best.finish());
        }
        rows
    });
    Matrix::stack(items, batches.collect())
}

/// Scores each item by its similarity to the items in the user's `row`, weighted by their values.
/// Each row of `similar` comes best first.
pub(crate) fn rank(similar: &Matrix, row: &[Entry], query: &Query, list: &mut Shortlist) {
    let (known, new) = query.split_known(row);
    let propose = |best: &mut Best<&Query>| {
        Accumulator::with(similar.width(), |scores| {
            for few in known.chunks(8) {
                similar.prefetch(few.iter().map(|(source, _)| *source as usize));
                few.iter().for_each(|it| scores.add_scaled(similar.row(it.0 as usize), it.1));
            }
            scores.offer_to(best);
        });
        // An item newer than the model resembles only itself.
        new.iter().for_each(|&(item, weight)| best.offer(item, weight));
    };
    list.extend_best(propose, |chosen| {
        let items: Vec<u32> = chosen.iter().map(|(item, _)| *item).collect();
        let pairs = items.iter().zip(strongest_sources(similar, known, &items));
        pairs.map(|(item, (source, _))| query.reason(*item, source)).collect()
    });
}

/// The source that gave each chosen item the most, and how much. With none, the item and 0.
pub(crate) fn strongest_sources(similar: &Matrix, sources: &[Entry], chosen: &[u32]) -> Vec<Entry> {
    const BUCKETS: usize = 1_024;
    let mut strongest: Vec<Entry> = chosen.iter().map(|item| (*item, 0.0)).collect();
    // By bucket of items: no smaller gift to one of them can change anything.
    let (mut weakest, mut bars) = (0.0, [f32::INFINITY; BUCKETS]);
    let bucket = |item: u32| item as usize % BUCKETS;
    chosen.iter().for_each(|item| bars[bucket(*item)] = 0.0);
    for &(source, weight) in sources {
        let gifts = similar.row(source as usize).iter().map(|it| (it.0, weight * it.1));
        for (item, gift) in gifts {
            // Rows come best first, so the rest of this one can change nothing.
            if gift <= weakest {
                break;
            }
            if gift > bars[bucket(item)]
                && let Some(place) = chosen.iter().position(|chosen| *chosen == item)
                && gift > strongest[place].1
            {
                strongest[place] = (source, gift);
                let (mut in_bucket, mut of_all) = (gift, gift);
                for (other, &(_, gift)) in chosen.iter().zip(&strongest) {
                    let is_beside = bucket(*other) == bucket(item);
                    in_bucket = if is_beside && gift < in_bucket { gift } else { in_bucket };
                    of_all = if gift < of_all { gift } else { of_all };
                }
                (bars[bucket(item)], weakest) = (in_bucket, of_all);
            }
        }
    }
    strongest
}
