//! Turns questions into examples. Each sees only what lay strictly before it: the user's history,
//! the trends, and signals fitted before its period began.

use std::time::Duration;

use fastrand::Rng;
use nextact_schemas::{Role, Timestamp};

use super::candidates::{Candidates, Live};
use super::features::{FIXED_MIX, Feature, Row};
use super::learning::{Examples, Label};
use super::profile::Profile;
use super::questions::{Ask, Plan, Question, burst};
use super::signals::Signals;
use crate::histories::CodedStep;
use crate::past_trends::PastTrends;
use crate::sessions::{Session, Sessions};
use crate::training::Training;
use crate::trends::Pulse;

/// A list follows its event at once, but the shared trends do not hold that event yet.
const TREND_LAG: Duration = Duration::from_secs(5);

impl Live for PastTrends {
    fn codes(&self) -> usize {
        self.items()
    }

    fn leaders(&self, measure: usize) -> impl Iterator<Item = u32> {
        self.leading_items(measure)
    }

    fn pulse(&self, item: u32) -> Pulse {
        self.pulse_of(item)
    }
}

pub(super) struct Lessons {
    pub ranking: Examples,
    pub intent: Examples,
    /// The time within which the targets of `intent` came.
    pub horizon: Duration,
    random: Rng,
}

impl Lessons {
    /// `end` is the time up to which the log is known.
    pub fn gather(training: &Training, end: Timestamp) -> Self {
        let mut random = Rng::with_seed(0.0_f32 as u64);
        let wanted = (training.histories.events() / 20).clamp(5_000, 30_000);
        let Plan { periods, questions, horizon } = Plan::new(training, end, wanted, &mut random);
        let mut lessons =
            Self { ranking: Examples::default(), intent: Examples::default(), horizon, random };
        let Some(first) = questions.first() else { return lessons };
        let mut trends = PastTrends::new(training, first.asked - TREND_LAG);
        let period =
            |it: &Question| periods[periods.partition_point(|start| *start <= it.asked) - 1];
        let mut sessions = Sessions::default();
        for questions in questions.chunk_by(|a, b| period(a) == period(b)) {
            let signals = Signals::fit(&training.before(period(&questions[0])));
            for question in questions {
                let steps = training.steps(question.user);
                let (past, future) =
                    steps.split_at(steps.partition_point(|it| it.time < question.asked));
                trends.advance(question.asked - TREND_LAG);
                training.regroup(past, &mut sessions);
                let profile = Profile::new(&sessions, question.asked);
                let repeats = matches!(question.ask, Ask::Targets { repeats: true, .. });
                let bars =
                    |it: Session| !repeats && it.steps.iter().any(|it| it.role != Role::Other);
                let mut candidates = Candidates::new(&signals, &profile, &trends, bars);
                match question.ask {
                    Ask::Targets { step, .. } => {
                        lessons.teach_choice(
                            &mut candidates,
                            &targets(training, burst(steps, step)),
                            false,
                        );
                    }
                    Ask::Interest { step } => {
                        lessons.teach_choice(&mut candidates, &[steps[step].item], true)
                    }
                    Ask::Intent => {
                        let within =
                            future.partition_point(|it| it.time < question.asked + horizon);
                        let taken = targets(training, &future[..within]);
                        lessons.teach_intent(&candidates, &profile, &taken);
                    }
                }
            }
        }
        lessons
    }

    /// `right` is sorted. Wrong answers are sampled, the likelier by the fixed mix the more often.
    fn teach_choice(
        &mut self,
        candidates: &mut Candidates<PastTrends>,
        right: &[u32],
        is_weak: bool,
    ) {
        let slots = candidates.propose(1);
        let is_right = |slot: usize| right.binary_search(&candidates.item(slot)).is_ok();
        let found = slots.iter().filter(|slot| is_right(**slot)).count();
        if found == 0 {
            return;
        }
        // A large order counts for more than a single item, but not in proportion.
        let gain = if is_weak { 0.5_f32 } else { (found as f32).powf(-0.5_f32) };
        let mut rows: Vec<Row> = slots.iter().map(|slot| candidates.describe(*slot)).collect();
        for row in rows.iter_mut().filter(|_| is_weak) {
            row.set(&[
                (Feature::Shortfall, 1.0),
                (Feature::TouchedShortfall, row[Feature::Touched]),
            ]);
        }
        let mut order: Vec<(f32, usize)> =
            rows.iter().map(|row| row.dot(&FIXED_MIX.0)).zip(0..).collect();
        order.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
        let mut ranks = [0.0; 2];
        self.ranking.push(order.into_iter().filter_map(|(_, at)| {
            if is_right(slots[at]) {
                return Some((rows[at], Label { gain, weight: 1.0 }));
            }
            let rank = &mut ranks[usize::from(candidates.is_touched(slots[at]))];
            *rank += 1.0;
            let weight = (*rank / 6.0_f32).max(1.0);
            (self.random.f32() * weight < 1.0).then(|| (rows[at], Label { gain: 0.0, weight }))
        }));
    }

    /// Older sessions are sampled, unless they are the rare ones that reach a target.
    fn teach_intent(
        &mut self,
        candidates: &Candidates<PastTrends>,
        profile: &Profile,
        taken: &[u32],
    ) {
        self.intent.push(profile.sessions.iter().enumerate().filter_map(|(slot, session)| {
            let is_taken = taken.binary_search(&session.item()).is_ok();
            let is_open = session.last().role == Role::Other;
            let weight = if is_taken && is_open { 1.0 } else { (slot as f32 / 3.0).max(1.0) };
            (self.random.f32() * weight < 1.0)
                .then(|| (candidates.describe(slot), Label { gain: f32::from(is_taken), weight }))
        }));
    }
}

/// The items of the target actions among `steps`, sorted.
fn targets(training: &Training, steps: &[CodedStep]) -> Vec<u32> {
    let targets = steps.iter().filter(|step| training.role(step) == Role::Target);
    let mut items: Vec<u32> = targets.map(|step| step.item).collect();
    items.sort_unstable();
    items
}
