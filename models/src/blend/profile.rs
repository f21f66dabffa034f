//! What one user's history says by itself, at one moment.

use nextact_schemas::{Role, Timestamp};

use super::features::{Feature::*, Row, doublings, span};
use super::signals::Signals;
use crate::sessions::{Session, Sessions};

/// A longer pause, in seconds, ends a visit.
const VISIT_GAP: f64 = 1_800.0;
/// The most seconds of attention that one step can earn.
const LONGEST_DWELL: f64 = 300.0;
const DAY: f64 = 86_400.0;

/// A step's place among the user's others.
#[derive(Clone, Copy, Default)]
struct Moment {
    time: Timestamp,
    is_target: bool,
    visits_since: u32,
    targets_since: u32,
    dwell: f32,
    next_target: Option<Timestamp>,
}

pub(super) struct Profile<'a> {
    pub now: Timestamp,
    /// Newest first.
    pub sessions: Vec<Session<'a>>,
    /// By position in the history.
    moments: Vec<Moment>,
}

impl<'a> Profile<'a> {
    pub fn new(sessions: &'a Sessions, now: Timestamp) -> Self {
        let mut moments = vec![Moment::default(); sessions.steps()];
        let mut ending_at = vec![None; moments.len()];
        for session in sessions.iter() {
            ending_at[session.last().position as usize] = Some(session);
            for step in session.steps {
                let moment = &mut moments[step.position as usize];
                (moment.time, moment.is_target) = (step.time, step.role == Role::Target);
            }
        }
        for position in (1..moments.len()).rev() {
            let (next, moment) = (moments[position], &mut moments[position - 1]);
            let gap = next.time.seconds_since(moment.time);
            moment.visits_since = next.visits_since + u32::from(gap > VISIT_GAP);
            moment.targets_since = next.targets_since + u32::from(next.is_target);
            moment.dwell = if gap > VISIT_GAP { 0.0 } else { gap.min(LONGEST_DWELL) as f32 };
            moment.next_target = if next.is_target { Some(next.time) } else { next.next_target };
        }
        Self { now, sessions: ending_at.into_iter().rev().flatten().collect(), moments }
    }

    pub fn last_time(&self) -> Option<Timestamp> {
        self.moments.last().map(|moment| moment.time)
    }

    pub fn visits_since(&self, session: Session) -> u32 {
        self.moments[session.last().position as usize].visits_since
    }

    pub fn describe_user(&self, row: &mut Row) {
        let (mut taken, mut deliberated, mut returned) = (0.0, 0.0, 0.0);
        for session in &self.sessions {
            let first = session.steps[0].time;
            let is_later = |time: Timestamp| f32::from(time.seconds_since(first) > VISIT_GAP);
            returned += is_later(session.last().time);
            if let Some(target) = session.steps.iter().find(|step| step.role == Role::Target) {
                taken += 1.0;
                deliberated += is_later(target.time);
            }
        }
        let items = self.sessions.len() as f32;
        row.set(&[
            (Idle, self.last_time().map_or(0.0, |last| span(self.now.seconds_since(last)))),
            (UserItems, doublings(items)),
            (UserTargets, doublings(taken)),
            (Deliberation, (deliberated + 0.5) / (taken + 2.0)),
            (Returning, (returned + 0.5) / (items + 5.0)),
        ]);
    }

    /// Describes the session that has `rank` newer ones.
    pub fn describe_session(&self, rank: usize, signals: &Signals, row: &mut Row) {
        let session = self.sessions[rank];
        let (last, age) = (session.last(), |time| self.now.seconds_since(time).max(0.0));
        let (mut warmth, mut dwell, mut best_action) = (0.0, 0.0, 0.0_f32);
        let mut best_age = None;
        for step in session.steps {
            warmth += 1.0 / (1.0 + age(step.time) / DAY).powi(2) as f32;
            dwell += self.moments[step.position as usize].dwell;
            let lift = signals.lift(step.action);
            if lift > 0.0 && lift >= best_action {
                (best_action, best_age) = (lift, Some(age(step.time)));
            }
        }
        let last_visit = session.gaps().rev().take_while(|gap| *gap <= VISIT_GAP).count();
        let moment = self.moments[last.position as usize];
        let wait = moment.next_target.map(|target| target.seconds_since(last.time));
        row.set(&[
            (Touched, 1.0),
            (SinceLastStep, span(age(last.time))),
            (SinceFirstStep, span(age(session.steps[0].time))),
            (ItemsSince, doublings(rank as f32)),
            (VisitsSince, doublings(moment.visits_since as f32)),
            (TargetsSince, doublings(moment.targets_since as f32)),
            (Steps, doublings(session.steps.len() as f32 - 1.0)),
            (Visits, doublings(session.gaps().filter(|gap| *gap > VISIT_GAP).count() as f32)),
            (Warmth, doublings(4.0 * warmth)),
            (Dwell, doublings(dwell / 10.0)),
            (Displaced, wait.map_or(0.0, |wait| (VISIT_GAP / (VISIT_GAP + wait)) as f32)),
            (BestAction, best_action),
            (BestActionLately, best_age.map_or(0.0, |age| (span(45.0 * DAY) - span(age)).max(0.0))),
            (LastVisitSteps, doublings(last_visit as f32)),
            (LastAction, signals.lift(last.action)),
            (Sequence, doublings(100.0 * signals.sequence.value(session, self.now))),
            (OwnTargets, doublings(session.targets() as f32)),
            (Rejected, f32::from(last.role == Role::Negative)),
        ]);
    }
}
