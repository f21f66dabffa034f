//! The simple rivals that every other model has to beat.

use nextact_schemas::Reason;
use serde::{Deserialize, Serialize};

use crate::query::Query;
use crate::registry::Family;
use crate::shortlist::Shortlist;
use crate::sparse::Entry;
use crate::training::Training;

/// Stored, so new variants go last.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Baseline {
    /// Each item and the baskets that hold it, most first.
    Popular(Vec<Entry>),
    Recent,
    Trending,
}

fn popular(training: &Training) -> Baseline {
    let counts = (0..).zip(training.graph().frequencies());
    let mut ranked: Vec<Entry> = counts.filter(|(_, baskets)| *baskets > 0.0).collect();
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
    Baseline::Popular(ranked)
}

impl Family for Baseline {
    type Variant = fn(&Training) -> Self;

    fn variants() -> Vec<(String, Self::Variant)> {
        vec![
            ("popular".into(), popular),
            ("recent".into(), |_| Self::Recent),
            ("trending".into(), |_| Self::Trending),
        ]
    }

    fn fit(fit: Self::Variant, training: &Training) -> Self {
        fit(training)
    }

    fn rank(&self, query: &Query, list: &mut Shortlist) {
        match self {
            Self::Popular(ranked) => {
                let ranked = ranked.iter().map(|&(item, baskets)| (query.id(item), baskets));
                list.extend(ranked, usize::MAX, &Reason::Popular);
            }
            Self::Recent => list.extend_recent(usize::MAX),
            Self::Trending => list.extend_trending(),
        }
    }

    fn rank_similar(&self, _: &Query, _: &mut Shortlist) {}
}
