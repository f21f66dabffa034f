//! Weighted regularized matrix factorization (Gurbanov and Ricci, section 5.2.2).
//!
//! It minimises `Σ c (p - xᵀy)² + λ (Σ |x|² + Σ |y|²)` over all users and items, where `p` is 1
//! for a positive value `v` and otherwise 0, and the confidence `c` is `1 + αv`.

mod als;
mod factors;
mod index;
mod solver;

use nextact_schemas::Reason;
use serde::{Deserialize, Serialize};

use self::index::Index;
use self::solver::Solver;
use crate::collaborative::{Filter, Input};
use crate::query::Query;
use crate::settings::{SettingsError, within};
use crate::shortlist::Shortlist;
use crate::sparse::{Entry, Matrix};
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
        }
    }
}

impl WrmfSettings {
    pub(crate) fn validate(&self) -> Result<(), SettingsError> {
        within("wrmf.factors", self.factors, 1..=2_048)?;
        within("wrmf.iterations", self.iterations, 1..=1_000)?;
        within("wrmf.lambda", self.lambda, 1e-6..=1e6)?;
        within("wrmf.solver_steps", self.solver_steps, 1..=1_000)?;
        within("wrmf.alpha", self.alpha, 0.0..=10_000.0)?;
        within("wrmf.hybrid_alpha", self.hybrid_alpha, 0.0..=10_000.0)
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Wrmf {
    alpha: f32,
    items: Index,
}

impl Filter for Wrmf {
    const NAME: &str = "wrmf";
    const ALONE: Input = Input::TargetCount;

    fn fit(by_user: Matrix, input: &Input, training: &Training) -> Self {
        let settings = &training.settings.wrmf;
        let is_hybrid = matches!(input, Input::Sequence(_));
        let alpha = if is_hybrid { settings.hybrid_alpha } else { settings.alpha } as f32;
        let items = als::factorise(&by_user, alpha, settings);
        Self { alpha, items: Index::new(&items, by_user.width()) }
    }

    fn rank(&self, row: &[Entry], query: &Query, list: &mut Shortlist) {
        let (known, _) = query.split_known(row);
        let sources: Vec<Entry> =
            known.iter().map(|&(item, value)| (self.items.row_of(item), value)).collect();
        let mut user = vec![0.0; self.items.vectors.width()];
        Solver::new(&self.items.vectors, self.alpha, LIVE_STEPS).improve(&sources, &mut user);

        let reason = |&(item, _): &Entry| match known.binary_search_by_key(&item, |it| it.0) {
            Ok(_) => Reason::OwnActivity,
            Err(_) => query.reason(item, self.most_alike(item, &sources)),
        };
        list.extend_best(
            |best| self.items.search(&user, best),
            |chosen| chosen.iter().map(reason).collect(),
        );
    }
}

impl Wrmf {
    /// The source that pulls the user's vector hardest towards `item`.
    fn most_alike(&self, item: u32, sources: &[Entry]) -> u32 {
        let (vectors, row) = (&self.items.vectors, self.items.row_of(item));
        let mut strongest = (row, f32::NEG_INFINITY);
        vectors.dots(sources, vectors.row(row), |(source, value), alike| {
            let pull = alike * (1.0 + self.alpha * value);
            if pull > strongest.1 {
                strongest = (source, pull);
            }
        });
        self.items.item_of(strongest.0)
    }
}
