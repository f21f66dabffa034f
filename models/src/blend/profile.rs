//! What one user's history says by itself, at one moment.

use nextact_schemas::{Role, Timestamp};

use super::features::{Feature::*, Row, doublings, span};
use super::outcomes::ActionOutcomes;
use super::signals::Signals;
use crate::sessions::{Session, SessionStep, Sessions};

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
    opens_visit: bool,
    closes_visit: bool,
    visit_size: u32,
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
    habits: ActionOutcomes,
}

impl<'a> Profile<'a> {
    pub fn new(sessions: &'a Sessions, now: Timestamp) -> Self {
        let mut moments = vec![Moment::default(); sessions.steps()];
        let (mut ending_at, mut habits) = (vec![None; moments.len()], ActionOutcomes::default());
        for session in sessions.iter() {
            ending_at[session.last().position as usize] = Some(session);
            habits.count(session);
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
        for visit in moments.chunk_by_mut(|a, b| a.visits_since == b.visits_since) {
            let size = visit.len();
            visit.iter_mut().for_each(|moment| moment.visit_size = size as u32);
            visit[0].opens_visit = true;
            visit[size - 1].closes_visit = true;
        }
        Self { now, sessions: ending_at.into_iter().rev().flatten().collect(), moments, habits }
    }

    pub fn last_time(&self) -> Option<Timestamp> {
        self.moments.last().map(|moment| moment.time)
    }

    pub fn visits_since(&self, session: Session) -> u32 {
        self.moment(session.last()).visits_since
    }

    fn moment(&self, step: &SessionStep) -> &Moment {
        &self.moments[step.position as usize]
    }

    fn age(&self, step: &SessionStep) -> f64 {
        self.now.seconds_since(step.time).max(0.0)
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

    /// Describes the session that has `rank` newer ones, in a row that describes the user.
    pub fn describe_session(&self, rank: usize, signals: &Signals, row: &mut Row) {
        let session = self.sessions[rank];
        row.set(&[(Touched, 1.0), (OwnIdle, row[Idle]), (ItemsSince, doublings(rank as f32))]);
        self.describe_recency(session, row);
        self.describe_attention(session, row);
        self.describe_actions(session, signals, row);
    }

    fn describe_recency(&self, session: Session, row: &mut Row) {
        let (last, moment) = (session.last(), self.moment(session.last()));
        let wait = moment.next_target.map(|target| target.seconds_since(last.time));
        let warmth = session.steps.iter().map(|step| 1.0 / (1.0 + self.age(step) / DAY).powi(2));
        row.set(&[
            (SinceLastStep, span(self.age(last))),
            (SinceFirstStep, span(self.age(&session.steps[0]))),
            (VisitsSince, doublings(moment.visits_since as f32)),
            (TargetsSince, doublings(moment.targets_since as f32)),
            (Warmth, doublings(4.0 * warmth.sum::<f64>() as f32)),
            (Overtaken, f32::from(wait.is_some())),
            (Displaced, wait.map_or(0.0, |wait| (VISIT_GAP / (VISIT_GAP + wait)) as f32)),
        ]);
    }

    fn describe_attention(&self, session: Session, row: &mut Row) {
        let total = |of: fn(&Moment) -> f32| {
            session.steps.iter().map(|it| of(self.moment(it))).sum::<f32>()
        };
        let last = self.moment(session.last());
        let last_visit = session.gaps().rev().take_while(|gap| *gap <= VISIT_GAP).count();
        let returns = session.steps.windows(2).filter(|it| it[1].position > it[0].position + 1);
        row.set(&[
            (Steps, doublings(session.steps.len() as f32 - 1.0)),
            (Visits, doublings(session.gaps().filter(|gap| *gap > VISIT_GAP).count() as f32)),
            (Returns, doublings(returns.count() as f32)),
            (Opened, doublings(total(|moment| moment.opens_visit.into()))),
            (Closed, doublings(total(|moment| moment.closes_visit.into()))),
            (Dwell, doublings(total(|moment| moment.dwell) / 10.0)),
            (LastDwell, doublings(last.dwell / 10.0)),
            (LastVisitSteps, doublings(last_visit as f32)),
            (VisitSize, doublings(last.visit_size as f32)),
        ]);
    }

    fn describe_actions(&self, session: Session, signals: &Signals, row: &mut Row) {
        let (last, lift) = (session.last(), |step: &SessionStep| signals.lift(step.action));
        let telling = session.steps.iter().filter(|step| lift(step) > 0.0);
        let best = telling.max_by(|a, b| lift(a).total_cmp(&lift(b)));
        if let Some(best) = best {
            let later = session.steps.iter().filter(|step| step.position > best.position);
            row.set(&[
                (Telling, 1.0),
                (BestAction, lift(best)),
                (BestActionLately, (span(45.0 * DAY) - span(self.age(best))).max(0.0)),
                (AfterBest, doublings(later.count() as f32)),
            ]);
        }
        let action = best.unwrap_or(last).action;
        row.set(&[
            (Habit, self.habits.excess(action, signals.usual_rate(action))),
            (LastAction, lift(last)),
            (Sequence, doublings(100.0 * signals.sequence.value(session, self.now))),
            (OwnTargets, doublings(session.targets() as f32)),
            (Rejected, f32::from(last.role == Role::Negative)),
        ]);
    }
}
