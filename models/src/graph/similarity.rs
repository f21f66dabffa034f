//! `conditional` and `cosine`: Algorithms 1 and 2 of the item-graph paper.

use serde::{Deserialize, Serialize};

use crate::neighbours::{self, nearest};
use crate::query::Query;
use crate::registry::Family;
use crate::shortlist::Shortlist;
use crate::sparse::Matrix;
use crate::training::Training;

#[derive(Clone, Copy)]
pub(crate) enum Measure {
    /// `Freq(ij) / Freq(i)`
    Conditional,
    /// `Freq(ij) / sqrt(Freq(i) Freq(j))`
    Cosine,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Similarity {
    similar: Matrix,
}

impl Family for Similarity {
    type Variant = Measure;

    fn variants() -> Vec<(String, Measure)> {
        vec![("conditional".into(), Measure::Conditional), ("cosine".into(), Measure::Cosine)]
    }

    fn fit(measure: Measure, training: &Training) -> Self {
        let graph = training.graph();
        let (settings, source_power, other_power) = match measure {
            Measure::Conditional => (&training.settings.conditional, 1.0, 0.0),
            Measure::Cosine => (&training.settings.cosine, 0.5, 0.5),
        };
        let scales = |power: f32| -> Vec<f32> {
            graph.frequencies().map(|frequency| frequency.max(1.0).powf(-power)).collect()
        };
        let (as_source, as_other) = (scales(source_power), scales(other_power));
        let similar = nearest(graph.items(), settings.neighbours, |item, weights, best| {
            graph.count_edges(item as u32, weights);
            weights.offer_scaled_to(best, &as_other, as_source[item]);
        });
        Self { similar }
    }

    fn rank(&self, query: &Query, list: &mut Shortlist) {
        let basket = query.row(|session| session.in_basket());
        // Unlike in `ibcf`, an item is not its own neighbour, so a new one adds nothing.
        neighbours::rank(&self.similar, query.split_known(&basket).0, query, list);
    }
}
