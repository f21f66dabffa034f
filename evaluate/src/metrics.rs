//! From a list and the truth to the papers' figures.

use nextact_schemas::{ItemId, Recommendation};

/// How one list fared.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Outcome {
    pub user: usize,
    /// How many items would have been right.
    truth: usize,
    /// Bit `i` is set if the item in place `i + 1` was right.
    hits: u128,
}

impl Outcome {
    /// `truth` is sorted and not empty.
    pub fn new(user: usize, list: &[Recommendation], truth: &[ItemId]) -> Self {
        let right = list.iter().map(|entry| u128::from(truth.binary_search(&entry.item).is_ok()));
        let hits = right.zip(0..u128::BITS).map(|(hit, place)| hit << place).sum();
        Self { user, truth: truth.len(), hits }
    }

    /// The places of the hits among the first `k`, counted from 1.
    fn places(self, k: usize) -> impl Iterator<Item = f64> + Clone {
        let without_first = |hits: &u128| Some(hits & hits.wrapping_sub(1));
        let rests = std::iter::successors(Some(self.hits), without_first);
        let places = rests.take_while(|hits| *hits != 0).map(|hits| hits.trailing_zeros() + 1);
        places.take_while(move |place| *place as usize <= k).map(f64::from)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Metric {
    /// Average precision over the hits, as Gurbanov and Ricci print it.
    MapPaper,
    /// Average precision over the hits that were possible.
    Map,
    Precision,
    Recall,
    F1,
    Ndcg,
    HitRate,
    /// The item-graph paper's name for [`Self::Mrr`].
    Arhr,
    Mrr,
}

impl Metric {
    pub fn name(self) -> &'static str {
        match self {
            Self::MapPaper => "map_paper",
            Self::Map => "map",
            Self::Precision => "precision",
            Self::Recall => "recall",
            Self::F1 => "f1",
            Self::Ndcg => "ndcg",
            Self::HitRate => "hit_rate",
            Self::Arhr => "arhr",
            Self::Mrr => "mrr",
        }
    }

    /// The metric over the first `k` items of each list.
    pub fn at(self, k: usize) -> Measure {
        Measure { metric: self, k }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Measure {
    pub metric: Metric,
    pub k: usize,
}

impl Measure {
    pub fn name(self) -> String {
        format!("{}@{}", self.metric.name(), self.k)
    }

    /// One list's share of the mean. F1 has none: it is made of two means.
    pub fn of(self, outcome: &Outcome) -> Option<f64> {
        let mut places = outcome.places(self.k);
        let hits = places.clone().count() as f64;
        let possible = outcome.truth.min(self.k);
        let precisions = places.clone().zip(1..).map(|(place, hit)| f64::from(hit) / place);
        let gain = |place: f64| 1.0 / (place + 1.0).log2();
        Some(match self.metric {
            Metric::F1 => return None,
            _ if hits == 0.0 => 0.0,
            Metric::MapPaper => precisions.sum::<f64>() / hits,
            Metric::Map => precisions.sum::<f64>() / possible as f64,
            Metric::Precision => hits / self.k as f64,
            Metric::Recall => hits / outcome.truth as f64,
            Metric::Ndcg => {
                let ideal: f64 = (1..=possible).map(|place| gain(place as f64)).sum();
                places.map(gain).sum::<f64>() / ideal
            }
            Metric::HitRate => 1.0,
            Metric::Arhr | Metric::Mrr => 1.0 / places.next()?,
        })
    }

    /// `None` without outcomes, which is not the same as 0.
    pub fn over(self, outcomes: &[Outcome]) -> Option<f64> {
        if self.metric != Metric::F1 {
            return crate::statistics::mean(outcomes.iter().filter_map(|it| self.of(it)));
        }
        let precision = Metric::Precision.at(self.k).over(outcomes)?;
        let recall = Metric::Recall.at(self.k).over(outcomes)?;
        Some(2.0 * precision * recall / (precision + recall).max(f64::MIN_POSITIVE))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_metric_matches_its_value_on_paper() {
        // Hits in places 2, 5 and 7 with four items in the truth, and a list with no hit.
        let lists = [(4, 0b101_0010), (1, 0)].map(|(truth, hits)| Outcome { user: 0, truth, hits });
        let gain = |place: f64| 1.0 / (place + 1.0).log2();
        let ndcg = (gain(2.0) + gain(5.0)) / (gain(1.0) + gain(2.0) + gain(3.0) + gain(4.0));
        for (measure, expected) in [
            (Metric::MapPaper.at(5), (1.0 / 2.0 + 2.0 / 5.0) / 2.0 / 2.0),
            (Metric::Map.at(5), (1.0 / 2.0 + 2.0 / 5.0) / 4.0 / 2.0),
            (Metric::Map.at(3), 1.0 / 2.0 / 3.0 / 2.0),
            (Metric::Precision.at(5), 0.2),
            (Metric::Recall.at(5), 0.25),
            (Metric::F1.at(5), 2.0 * 0.2 * 0.25 / 0.45),
            (Metric::F1.at(1), 0.0),
            (Metric::Ndcg.at(5), ndcg / 2.0),
            (Metric::HitRate.at(1), 0.0),
            (Metric::HitRate.at(2), 0.5),
            (Metric::Arhr.at(10), 0.25),
        ] {
            let found = measure.over(&lists).unwrap();
            assert!((found - expected).abs() < 1e-12, "{} is {found}", measure.name());
        }
    }

    #[test]
    fn f1_is_made_of_the_mean_precision_and_the_mean_recall() {
        let lists = [(1, 0b1), (8, 0b11)].map(|(truth, hits)| Outcome { user: 0, truth, hits });
        assert_eq!(Metric::F1.at(2).over(&lists), Some(2.0 * 0.75 * 0.625 / 1.375));
    }

    #[test]
    fn no_lists_give_no_figure() {
        assert_eq!([Metric::Mrr, Metric::F1].map(|metric| metric.at(10).over(&[])), [None, None]);
    }
}
