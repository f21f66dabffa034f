//! Weighted regularized matrix factorization (Gurbanov and Ricci, section 5.2.2).
//!
//! It minimises `Σ c (p - xᵀy)² + λ (Σ |x|² + Σ |y|²)` over all users and items, where `p` is 1
//! for a positive value `v` and otherwise 0, and the confidence `c` is `1 + αv`.

mod als;
mod factors;
mod gathered;
mod index;
mod kernels;
mod solver;

use serde::{Deserialize, Serialize};

use self::gathered::Gathered;
use self::index::Index;
pub(crate) use self::kernels::dot;
use self::solver::Solver;
use crate::collaborative::{Filter, Input};
use crate::query::Query;
use crate::settings::{SettingsError, within};
use crate::shortlist::Shortlist;
use crate::sparse::{Best, Entry, Judge, Matrix};
use crate::training::Training;

/// A live user starts from nothing, so they get enough steps to converge.
const LIVE_STEPS: usize = 100;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WrmfSettings {
    pub factors: usize,
    pub iterations: usize,
    pub lambda: f64,
    pub alpha: f64,
    /// Takes the place of `alpha` in a hybrid, whose values are probabilities and not counts.
    pub hybrid_alpha: f64,
    /// Conjugate-gradient steps for each vector in each iteration.
    pub solver_steps: usize,
    /// Each vector moves this share further than its best point: successive over-relaxation.
    pub overshoot: f64,
}

impl Default for WrmfSettings {
    fn default() -> Self {
        Self {
            factors: 200,
            iterations: 10,
            lambda: 0.001,
            alpha: 40.0,
            hybrid_alpha: 80.0,
            solver_steps: 3,
            overshoot: 0.4,
        }
    }
}

impl WrmfSettings {
    pub(crate) fn validate(&self) -> Result<(), SettingsError> {
        within("wrmf.factors", self.factors, 1..=2_048)?;
        within("wrmf.iterations", self.iterations, 1..=1_000)?;
        within("wrmf.lambda", self.lambda, 1e-6..=1e6)?;
        within("wrmf.solver_steps", self.solver_steps, 1..=1_000)?;
        within("wrmf.overshoot", self.overshoot, 0.0..=0.9)?;
        within("wrmf.alpha", self.alpha, 0.0..=10_000.0)?;
        within("wrmf.hybrid_alpha", self.hybrid_alpha, 0.0..=10_000.0)
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Wrmf {
    alpha: f32,
    items: Index,
    /// What the fit brought the loss down to.
    loss: f64,
}

impl Filter for Wrmf {
    const NAME: &str = "wrmf";
    const ALONE: Input = Input::TargetCount;

    fn fit(by_user: Matrix, input: &Input, training: &Training) -> Self {
        let settings = &training.settings.wrmf;
        let is_hybrid = matches!(input, Input::Sequence(_));
        let alpha = if is_hybrid { settings.hybrid_alpha } else { settings.alpha } as f32;
        Self::of(&by_user, &Vec::from_iter(0..by_user.width() as u32), alpha, settings)
    }

    fn rank(&self, row: &[Entry], query: &Query, list: &mut Shortlist) {
        let (known, _) = query.split_known(row);
        let taste = self.taste(known, LIVE_STEPS);
        let explain = |chosen: &[Entry]| {
            let items: Vec<u32> = chosen.iter().map(|(item, _)| *item).collect();
            let reason = |(&item, source): (&u32, Option<u32>)| {
                let is_own = known.binary_search_by_key(&item, |it| it.0).is_ok();
                query.reason(item, source.filter(|_| !is_own).unwrap_or(item))
            };
            items
                .iter()
                .zip(self.most_alike(&items, known, f32::NEG_INFINITY))
                .map(reason)
                .collect()
        };
        list.extend_best(|best| self.search(&taste, usize::MAX, best), explain);
    }

    fn is_finite(&self) -> bool {
        self.loss.is_finite()
    }

    fn loss(&self) -> Option<f64> {
        Some(self.loss)
    }
}

impl Wrmf {
    /// `items` has the code of each column, ascending.
    pub fn of(by_user: &Matrix, items: &[u32], alpha: f32, settings: &WrmfSettings) -> Self {
        let (factors, loss) = als::factorise(by_user, alpha, settings);
        Self { alpha, items: Index::new(&factors, items), loss }
    }

    fn rows(&self, known: &[Entry]) -> Vec<Entry> {
        known.iter().filter_map(|&(item, value)| Some((self.items.row_of(item)?, value))).collect()
    }

    /// The vector of a user with these values, after at most `steps` of solving.
    pub fn taste(&self, known: &[Entry], steps: usize) -> Vec<f32> {
        let mut taste = vec![0.0; self.items.vectors.width()];
        Solver::new(&self.items.vectors, self.alpha, steps).improve(&self.rows(known), &mut taste);
        taste
    }

    /// With its length. `None` for an item that the fit had no value for.
    #[inline]
    pub fn vector(&self, item: u32) -> Option<(&[f32], f32)> {
        self.items.row_of(item).map(|row| (self.items.vectors.row(row), self.items.length(row)))
    }

    /// Offers the best of the `most` items with the longest vectors.
    pub fn search(&self, taste: &[f32], most: usize, best: &mut Best<impl Judge>) {
        self.items.search(taste, most, best);
    }

    /// For each of `items`, the other among `known` that pulls the user's vector hardest towards it,
    /// if by more than `least`.
    pub fn most_alike(&self, items: &[u32], known: &[Entry], least: f32) -> Vec<Option<u32>> {
        let (vectors, sources, mut gathered) =
            (&self.items.vectors, self.rows(known), Gathered::new());
        let (of_sources, mut pulls) = (gathered.of(vectors, &sources), vec![0.0; sources.len()]);
        let confidences: Vec<f32> =
            sources.iter().map(|(_, value)| 1.0 + self.alpha * value).collect();
        let strongest = |item: &u32| {
            let row = self.items.row_of(*item)?;
            kernels::dots(of_sources, vectors.row(row), &mut pulls);
            for ((pull, confidence), (source, _)) in
                pulls.iter_mut().zip(&confidences).zip(&sources)
            {
                *pull = if *source == row { least } else { *pull * confidence };
            }
            let most = pulls.iter().copied().fold(least, f32::max);
            let place = pulls.iter().position(|pull| *pull == most).filter(|_| most > least)?;
            Some(self.items.item_of(sources[place].0))
        };
        items.iter().map(strongest).collect()
    }
}
