//! The chance that a session's next action is the target (Gurbanov and Ricci, section 5.1).

mod bayes;
mod delays;
mod naive_bayes;
mod seqset;

use nextact_schemas::{Reason, Role, Timestamp};
use serde::{Deserialize, Serialize};

use self::bayes::Bayes;
use self::delays::DelayLevels;
pub use self::delays::Delays;
use self::naive_bayes::NaiveBayes;
use self::seqset::SeqSet;
use crate::query::Query;
use crate::registry::Family;
use crate::sessions::Session;
use crate::settings::{SettingsError, within};
use crate::shortlist::Shortlist;
use crate::training::Training;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SequenceSettings {
    /// The quantiles of the gaps that part the delay levels. With none, sessions are timeless.
    pub quantiles: Vec<f64>,
    /// The most steps in a key of `bayes`.
    pub longest_suffix: usize,
    /// Learn only from sessions that end in a target or a negative action, as the paper does.
    /// Leaving out the abandoned ones inflates every probability.
    pub decided_only: bool,
}

impl Default for SequenceSettings {
    fn default() -> Self {
        Self { quantiles: vec![0.33, 0.66], longest_suffix: 100, decided_only: false }
    }
}

impl SequenceSettings {
    pub(crate) fn validate(&self) -> Result<(), SettingsError> {
        let quantiles = &self.quantiles;
        let in_range = quantiles.iter().all(|quantile| (0.0..=1.0).contains(quantile));
        if !in_range || !quantiles.is_sorted_by(|a, b| a < b) {
            let allowed = "a rising list of numbers from 0 to 1, or [] for timeless sessions";
            return Err(SettingsError::new(
                "sequence.quantiles",
                format!("{quantiles:?}"),
                allowed,
            ));
        }
        within("sequence.longest_suffix", self.longest_suffix, 1..=10_000)
    }
}

/// An action and the level of the delay after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Symbol {
    action: u32,
    delay: u32,
}

/// The training sessions that hold some key: the paper's `N_T(k)` and `N(k) - N_T(k)`.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Outcomes {
    target: u64,
    other: u64,
}

impl Outcomes {
    fn count(&mut self, is_target: bool) {
        *(if is_target { &mut self.target } else { &mut self.other }) += 1;
    }

    fn target_share(self) -> f64 {
        self.target as f64 / (self.target + self.other).max(1) as f64
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum SequenceKind {
    SeqSet,
    Bayes,
    NaiveBayes,
}

/// Stored, so new variants go last.
#[derive(Debug, Serialize, Deserialize)]
enum Estimator {
    SeqSet(SeqSet),
    Bayes(Bayes),
    NaiveBayes(NaiveBayes),
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct SequenceModel {
    levels: DelayLevels,
    estimator: Estimator,
}

impl SequenceModel {
    /// The session's entry in the matrix `M`.
    pub fn value(&self, session: Session, now: Timestamp) -> f32 {
        if session.last().role == Role::Target {
            return 1.0;
        }
        let symbols = self.levels.symbols(session, now);
        let probability = match &self.estimator {
            Estimator::SeqSet(model) => model.probability(symbols),
            Estimator::Bayes(model) => model.probability(symbols),
            Estimator::NaiveBayes(model) => model.probability(symbols),
        };
        probability as f32
    }
}

impl Family for SequenceModel {
    type Variant = SequenceKind;

    fn variants() -> Vec<(String, SequenceKind)> {
        vec![
            ("seqset".into(), SequenceKind::SeqSet),
            ("bayes".into(), SequenceKind::Bayes),
            ("naive-bayes".into(), SequenceKind::NaiveBayes),
        ]
    }

    fn fit(kind: SequenceKind, training: &Training) -> Self {
        let settings = &training.settings.sequence;
        let levels = DelayLevels::at_quantiles(&mut delays::gaps(training), &settings.quantiles);
        let mut estimator = match kind {
            SequenceKind::SeqSet => Estimator::SeqSet(SeqSet::default()),
            SequenceKind::Bayes => Estimator::Bayes(Bayes::new(settings.longest_suffix)),
            SequenceKind::NaiveBayes => Estimator::NaiveBayes(NaiveBayes::default()),
        };
        let mut too_long = 0;
        training.for_each_session(|session| {
            too_long += usize::from(session.steps.len() > settings.longest_suffix);
            let outcome = session.last().role;
            if settings.decided_only && outcome == Role::Other {
                return;
            }
            let prefix = levels.symbols(session, training.now).take(session.steps.len() - 1);
            let is_target = outcome == Role::Target;
            match &mut estimator {
                Estimator::SeqSet(model) => model.learn(prefix, is_target),
                Estimator::Bayes(model) => model.learn(prefix, is_target),
                Estimator::NaiveBayes(model) => model.learn(prefix, is_target),
            }
        });
        if let Estimator::Bayes(_) = estimator {
            let limit = settings.longest_suffix;
            training.note_cap("sequence.longest_suffix", limit, too_long, "sessions");
        }
        Self { levels, estimator }
    }

    fn rank(&self, query: &Query, list: &mut Shortlist) {
        let row = query.row(|session| self.value(session, query.request.now));
        list.extend_best(
            |best| row.iter().for_each(|&(item, value)| best.offer(item, value)),
            |chosen| vec![Reason::OwnActivity; chosen.len()],
        );
    }
}

/// A session, or a prefix of one, oldest first.
trait Symbols: DoubleEndedIterator<Item = Symbol> + ExactSizeIterator {}

impl<T: DoubleEndedIterator<Item = Symbol> + ExactSizeIterator> Symbols for T {}

fn distinct<T: Ord>(values: impl Iterator<Item = T>) -> Vec<T> {
    let mut values: Vec<T> = values.collect();
    values.sort_unstable();
    values.dedup();
    values
}

/// Reads `"1s 2m"` as action 1 with a short delay, then action 2 with a medium one.
#[cfg(test)]
fn spelled(text: &str) -> std::vec::IntoIter<Symbol> {
    let symbol = |word: &str| Symbol {
        action: word[..1].parse().unwrap(),
        delay: "sml".find(&word[1..]).unwrap() as u32,
    };
    text.split_whitespace().map(symbol).collect::<Vec<_>>().into_iter()
}
