//! `blend`: signals propose and describe candidates, and a ranker learned from the log orders them.
//!
//! A fit replays the log: `questions` picks moments, `lessons` describes the candidates as they
//! stood then, and `learning` fits one network to rank them and one for `intent`.

mod candidates;
mod covisits;
mod features;
mod layer;
mod learning;
mod lessons;
mod live;
mod network;
mod outcomes;
mod profile;
mod questions;
mod serving;
mod signals;

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use self::features::{FIXED_MIX, Feature, Row};
use self::learning::{HeldOut, Loss, learn};
use self::lessons::Lessons;
use self::network::{Network, logistic};
use self::questions::Plan;
use self::signals::Signals;
use crate::collaborative::Filter;
use crate::neighbours;
use crate::query::Query;
use crate::registry::Family;
use crate::settings::{SettingsError, within};
use crate::shortlist::Shortlist;
use crate::training::Training;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BlendSettings {
    /// `intent` is the probability of a target action within this time.
    #[serde(with = "humantime_serde")]
    pub horizon: Duration,
    /// The share of a list that is kept for items that the user has not touched.
    pub untouched_share: f64,
}

impl Default for BlendSettings {
    fn default() -> Self {
        Self { horizon: Duration::from_hours(7 * 24), untouched_share: 0.3 }
    }
}

impl BlendSettings {
    pub(crate) fn validate(&self) -> Result<(), SettingsError> {
        if self.horizon.as_secs() == 0 {
            return Err(SettingsError::new(
                "blend.horizon",
                format!("{:?}", self.horizon),
                "at least 1s",
            ));
        }
        within("blend.untouched_share", self.untouched_share, 0.0..=1.0)
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Blend {
    signals: Box<Signals>,
    ranker: Network,
    intent: Network,
    untouched_share: f64,
    figures: BTreeMap<String, f64>,
}

/// The log odds of a target action, before the log has taught more than how rare one is.
fn fixed_intent(conversion: f32) -> Row {
    use Feature::*;
    Row::of(&[
        (Constant, conversion.ln().min(-2.5)),
        (SinceLastStep, -0.2),
        (ItemsSince, -0.2),
        (Steps, 0.4),
        (BestAction, 0.6),
        (Rejected, -2.0),
    ])
}

impl Family for Blend {
    type Variant = ();

    fn variants() -> Vec<(String, ())> {
        vec![("blend".into(), ())]
    }

    fn fit((): (), training: &Training) -> Self {
        let plan = Plan::new(training);
        let Lessons { ranking, intent, .. } = Lessons::gather(training, &plan);
        let (examples, intent_examples) = (ranking.len(), intent.len());
        let ((ranker, ranked), ((intent, foreseen), signals)) = rayon::join(
            || learn(&FIXED_MIX, ranking, Loss::Choice),
            || {
                let signals = Signals::fit(training);
                (learn(&fixed_intent(signals.conversion), intent, Loss::Chance), signals)
            },
        );
        let figures = [
            ("examples", Some(examples as f64)),
            ("intent_examples", Some(intent_examples as f64)),
            ("horizon_hours", Some(plan.horizon.as_secs_f64() / 3_600.0)),
            ("candidate_mrr@10", reciprocal_rank(&ranked)),
            ("brier", brier(&foreseen)),
        ];
        let figures =
            figures.into_iter().filter_map(|(name, it)| Some((name.into(), it?))).collect();
        let untouched_share = training.settings.blend.untouched_share;
        Self { signals: Box::new(signals), ranker, intent, untouched_share, figures }
    }

    fn rank(&self, query: &Query, list: &mut Shortlist) {
        self.list(query, list);
    }

    fn rank_similar(&self, query: &Query, list: &mut Shortlist) {
        let row = query.row(|_| 1.0);
        neighbours::rank(&self.signals.together, query.split_known(&row).0, query, list);
    }

    fn intents(&self, query: &Query, items: &[u32]) -> Option<Vec<f32>> {
        Some(self.own_intents(query, items))
    }

    fn figures(&self) -> BTreeMap<String, f64> {
        self.figures.clone()
    }

    fn is_finite(&self) -> bool {
        self.ranker.is_finite() && self.intent.is_finite() && self.signals.factors.is_finite()
    }
}

/// The mean of values with weights, if there are any.
fn weighted_mean(values: impl Iterator<Item = (f32, f32)>) -> Option<f64> {
    let add = |(sum, total): (f64, f64), (value, weight): (f32, f32)| {
        (sum + f64::from(value * weight), total + f64::from(weight))
    };
    let (sum, total) = values.fold((0.0, 0.0), add);
    (total > 0.0).then(|| sum / total)
}

/// Over the targets that were among the candidates.
fn reciprocal_rank(held_out: &[HeldOut]) -> Option<f64> {
    let targets = held_out.iter().filter(|example| !example.is_weak);
    weighted_mean(targets.flat_map(|HeldOut { labels, scores, .. }| {
        let rows = move || labels.iter().zip(scores);
        rows().filter(|(label, _)| label.gain > 0.0).map(move |(_, score)| {
            let above = rows().filter(|(_, other)| *other > score).map(|(label, _)| label.weight);
            let place = 1.0 + above.sum::<f32>();
            (if place <= 10.0 { 1.0 / place } else { 0.0 }, 1.0)
        })
    }))
}

fn brier(held_out: &[HeldOut]) -> Option<f64> {
    let rows = held_out.iter().flat_map(|it| it.labels.iter().zip(&it.scores));
    // With no target to foresee, any low guess would look perfect.
    rows.clone().find(|(label, _)| label.gain > 0.0)?;
    weighted_mean(
        rows.map(|(label, score)| ((logistic(*score) - label.gain).powi(2), label.weight)),
    )
}
