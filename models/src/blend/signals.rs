//! The models that propose and describe candidates, all fitted on the same stretch of the log.

use nextact_schemas::{Role, Timestamp};
use serde::{Deserialize, Serialize};

use super::covisits::Covisits;
use super::features::{Feature::*, Row, doublings, span};
use super::outcomes::ActionOutcomes;
use crate::neighbours::OtherThan;
use crate::registry::Family;
use crate::sequence::{SequenceKind, SequenceModel};
use crate::sessions::Session;
use crate::sparse::{Best, Matrix};
use crate::training::Training;
use crate::wrmf::{Wrmf, WrmfSettings};

const FORTNIGHT: f64 = 14.0 * 86_400.0;
const POPULAR_KEPT: usize = 1_000;
/// Factors and sequences are learned from a sample of the users with at most about this many events.
const SAMPLED_EVENTS: usize = 2_000_000;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct ItemFacts {
    pub users: f32,
    takers: f32,
    fading_takers: f32,
    steps: f32,
    first_seen: Timestamp,
    last_seen: Timestamp,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Signals {
    /// The time up to which they saw the log.
    pub as_of: Timestamp,
    items: Vec<ItemFacts>,
    /// The share of sessions that hold a target action.
    pub conversion: f32,
    /// By action: in doublings, how much likelier than usual a target is to follow it.
    lifts: Vec<f32>,
    /// The items with the most takers lately, most first.
    pub popular: Vec<u32>,
    pub sequence: SequenceModel,
    pub together: Matrix,
    pub follows: Matrix,
    pub factors: Wrmf,
}

/// How much a session says about the user's taste.
pub(super) fn interest(session: Session) -> f32 {
    match session.last().role {
        Role::Negative if session.targets() == 0 => 0.0,
        _ => 1.0 + session.in_basket() + 0.5 * doublings(session.steps.len() as f32 - 1.0),
    }
}

impl Signals {
    pub fn fit(training: &Training) -> Self {
        let as_of = training.end();
        let mut items = vec![ItemFacts::default(); training.histories.items()];
        let mut outcomes = ActionOutcomes::default();
        training.for_each_session(|session| {
            items[session.item() as usize].count(session, as_of);
            outcomes.count(session);
        });
        let total =
            |of: fn(&ItemFacts) -> f32| items.iter().map(|it| f64::from(of(it))).sum::<f64>();
        let conversion = ((total(|it| it.takers) + 1.0) / (total(|it| it.users) + 2.0)) as f32;

        let mut popular = Best::new(POPULAR_KEPT, OtherThan(u32::MAX));
        items.iter().zip(0..).for_each(|(facts, item)| popular.offer(item, facts.fading_takers));
        let covisits = Covisits::new(training, &items);
        let (together, follows) = (covisits.together(), covisits.follows());
        drop(covisits);
        let sample = training.sampled(training.histories.events().div_ceil(SAMPLED_EVENTS).max(1));
        Self {
            as_of,
            conversion,
            lifts: outcomes.lifts(),
            popular: popular.finish().into_iter().map(|(item, _)| item).collect(),
            sequence: SequenceModel::fit(SequenceKind::SeqSet, &sample),
            together,
            follows,
            factors: fit_factors(&sample, &items),
            items,
        }
    }

    /// `None` for an item newer than the signals.
    pub fn facts(&self, item: u32) -> Option<&ItemFacts> {
        self.items.get(item as usize).filter(|facts| facts.users > 0.0)
    }

    pub fn lift(&self, action: u32) -> f32 {
        self.lifts[action as usize]
    }

    /// About the share of sessions with this action that reach a target.
    pub fn usual_rate(&self, action: u32) -> f32 {
        (self.conversion * self.lift(action).exp2()).min(0.5)
    }

    /// `seen` is when the user last acted.
    #[inline]
    pub fn describe_item(
        &self,
        facts: Option<ItemFacts>,
        seen: Timestamp,
        now: Timestamp,
        row: &mut Row,
    ) {
        let Some(facts) = facts else {
            return row.set(&[(Unknown, 1.0), (NewToUser, f32::from(seen <= self.as_of))]);
        };
        let expected = self.conversion * facts.users;
        row.set(&[
            (Users, doublings(facts.users)),
            (Takers, doublings(4.0 * facts.fading_takers)),
            (Conversion, doublings(facts.takers) - doublings(expected)),
            (Repeats, doublings((facts.steps - facts.users) / (facts.users + 3.0))),
            (Age, doublings(now.seconds_since(facts.first_seen) as f32 / 86_400.0)),
            (Quiet, span(self.as_of.seconds_since(facts.last_seen) / 60.0)),
            (NewToUser, f32::from(seen < facts.first_seen)),
        ]);
    }
}

impl ItemFacts {
    fn count(&mut self, session: Session, as_of: Timestamp) {
        let (first, last) = (session.steps[0].time, session.last().time);
        (self.first_seen, self.last_seen) = match self.users > 0.0 {
            true => (self.first_seen.min(first), self.last_seen.max(last)),
            false => (first, last),
        };
        self.users += 1.0;
        self.steps += session.steps.len().min(20) as f32;
        if let Some(target) = session.steps.iter().find(|step| step.role == Role::Target) {
            self.takers += 1.0;
            let age = as_of.seconds_since(target.time).abs();
            self.fading_takers += (-(age / FORTNIGHT) as f32).exp2();
        }
    }
}

/// Few factors under a strong penalty: the ranker needs a taste, not a memory of the history.
fn fit_factors(training: &Training, items: &[ItemFacts]) -> Wrmf {
    // An item with one user links nobody.
    let is_shared = |session: Session| items[session.item() as usize].users > 1.0;
    let by_user = training.matrix(|it| if is_shared(it) { interest(it) } else { 0.0 });
    let (factors, iterations, lambda, solver_steps, overshoot) = (32, 6, 20.0, 2, 0.0);
    let settings =
        WrmfSettings { factors, iterations, lambda, solver_steps, overshoot, ..Default::default() };
    let (by_user, items) = by_user.without_empty_lines();
    Wrmf::of(&by_user, &items, 1.0, &settings)
}
