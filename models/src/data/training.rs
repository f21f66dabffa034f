//! What a model is fitted on.

use std::borrow::Cow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, Mutex, OnceLock};
use std::time::Duration;

use nextact_catalogue::Catalogue;
use nextact_schemas::{Action, Role, Roles, Timestamp};
use rayon::prelude::*;

use super::actions;
use super::graph::{Basket, ItemGraph};
use super::histories::{CodedStep, Histories};
use super::sessions::{Session, UserSessions};
use super::showings::Showing;
use super::vocabulary::{Coding, Vocabulary};
use crate::math::Matrix;
use crate::placement::{Objective, Rules, Touched};
use crate::settings::ModelSettings;

/// Users to a parallel task.
const BATCH: usize = 512;
/// How many event times stand for the whole log.
const SAMPLED_TIMES: usize = 20_000;

static NO_CATALOGUE: LazyLock<Catalogue> = LazyLock::new(Catalogue::default);

pub struct Training<'a> {
    pub(crate) settings: &'a ModelSettings,
    /// The placements whose objectives are learned, by their rules.
    pub(crate) placements: &'a [Rules],
    pub(crate) roles: &'a Roles,
    pub(crate) histories: &'a Histories,
    pub(crate) now: Timestamp,
    pub(crate) catalogue: &'a Catalogue,
    /// About how long the sequence model may learn.
    pub(crate) budget: Duration,
    /// Set if it would have learned more with a larger one.
    pub(crate) is_over_budget: AtomicBool,
    /// The actions that the model tells apart.
    pub(crate) actions: Vocabulary<Action>,
    /// For each action of `histories`, its code in `actions` and its role.
    readings: Vec<(u32, Role)>,
    /// Steps from this time on are left out.
    cut: Option<Timestamp>,
    /// Only one user in this many is read.
    every: usize,
    graph: OnceLock<Cow<'a, ItemGraph>>,
    caps: Mutex<Vec<String>>,
}

impl<'a> Training<'a> {
    /// There must be a placement, and all have the same roles.
    pub fn new(
        settings: &'a ModelSettings,
        placements: &'a [Rules],
        histories: &'a Histories,
        now: Timestamp,
    ) -> Self {
        let roles = &placements[0].roles;
        let actions = actions::distinguished(histories, roles);
        let reading = |action| (actions.code_or_next(action), roles.of(action));
        let readings = histories.actions.ids().iter().map(reading).collect();
        let (graph, caps, is_over_budget) = Default::default();
        Self {
            settings,
            placements,
            roles,
            histories,
            now,
            catalogue: &NO_CATALOGUE,
            budget: settings.recurrent.budget,
            actions,
            readings,
            cut: None,
            every: 1,
            graph,
            caps,
            is_over_budget,
        }
    }

    pub fn with_catalogue(self, catalogue: &'a Catalogue) -> Self {
        Self { catalogue, ..self }
    }

    /// Lowers the sequence model's budget.
    pub fn within(self, budget: Duration) -> Self {
        Self { budget: budget.min(self.budget), ..self }
    }

    /// Whether a fit has had to cut the sequence model's learning short.
    pub fn is_over_budget(&self) -> bool {
        self.is_over_budget.load(Ordering::Relaxed)
    }

    /// `None` if the objective is not learned.
    pub(crate) fn rules(&self, objective: Objective) -> Option<&'a Rules> {
        self.placements.iter().find(|rules| rules.objective == objective)
    }

    /// Whether `next` may list items that the user has touched.
    pub(crate) fn learns_repeats(&self) -> bool {
        self.rules(Objective::Next).is_some_and(|rules| rules.touched != Touched::Exclude)
    }

    /// Evenly spaced steps, by time.
    pub(crate) fn sample_of_steps(&self) -> Vec<&'a CodedStep> {
        let steps = (0..self.histories.users()).flat_map(|user| self.steps(user));
        let mut sample = Vec::from_iter(steps.step_by(self.histories.events() / SAMPLED_TIMES + 1));
        sample.sort_unstable_by_key(|step| step.time);
        sample
    }

    /// The time from which on about this share of the events lies.
    pub(crate) fn start_of_latest(&self, share: f32) -> Timestamp {
        let sample = self.sample_of_steps();
        let first =
            sample.get(((1.0 - share) * sample.len() as f32) as usize).filter(|_| share < 1.0);
        first.map_or(Timestamp::MIN, |step| step.time)
    }

    /// The same training, as it would have been at `time`. Every code stays.
    pub(crate) fn before(&self, time: Timestamp) -> Self {
        Self { now: time, cut: Some(time), ..self.sampled(self.every) }
    }

    /// The same training with one user in `every`.
    pub(crate) fn sampled(&self, every: usize) -> Self {
        let (actions, readings) = (self.actions.clone(), self.readings.clone());
        let (graph, caps, is_over_budget) = Default::default();
        Self { actions, readings, every, graph, caps, is_over_budget, ..*self }
    }

    /// The time up to which the log is known.
    pub(crate) fn end(&self) -> Timestamp {
        let latest = (0..self.histories.users()).filter_map(|user| self.steps(user).last());
        latest.map(|step| step.time).max().unwrap_or_default().min(self.now)
    }

    /// Oldest first.
    pub(crate) fn steps(&self, user: usize) -> &'a [CodedStep] {
        let steps = if user.is_multiple_of(self.every) { self.histories.steps(user) } else { &[] };
        self.cut.map_or(steps, |cut| &steps[..steps.partition_point(|step| step.time < cut)])
    }

    /// Oldest first.
    pub(crate) fn showings(&self, user: usize) -> &'a [Showing] {
        let showings = self.histories.showings(user);
        self.cut.map_or(showings, |cut| &showings[..showings.partition_point(|it| it.time < cut)])
    }

    /// Lends a graph of these histories, which spares building one.
    pub(crate) fn with_graph(self, graph: &'a ItemGraph) -> Self {
        Self { graph: Cow::Borrowed(graph).into(), ..self }
    }

    pub(crate) fn graph(&self) -> &ItemGraph {
        self.graph.get_or_init(|| {
            let basket = |user| {
                let steps = self.steps(user);
                let mut basket = Basket::with_capacity(steps.len());
                basket.extend(
                    steps.iter().filter(|it| self.role(it) == Role::Target).map(|it| it.item),
                );
                basket.sort_unstable();
                basket.dedup();
                basket
            };
            let baskets = (0..self.histories.users()).into_par_iter().map(basket).collect();
            Cow::Owned(ItemGraph::of(baskets, self.histories.items()))
        })
    }

    /// Records that the setting `key` cuts `count` of `what` short, if it cuts any.
    pub(crate) fn note_cap(&self, key: &str, limit: usize, count: usize, what: &str) {
        if count > 0 {
            self.note(format!("`{key}` = {limit} cuts short {count} of the {what}"));
        }
    }

    pub(crate) fn note(&self, cap: String) {
        self.caps.lock().expect("no holder panics").push(cap);
    }

    pub(crate) fn coding(&self) -> Coding {
        let counts = self.histories.action_counts();
        let mut actions = counts.commonest_first().into_iter().map(|(action, _)| action);
        Coding {
            usual_action: actions.find(|action| self.roles.of(action) != Role::Negative).cloned(),
            roles: self.roles.clone(),
            items: self.histories.item_ids.clone(),
            actions: self.actions.clone(),
            window: self.histories.window,
            usual_variants: self.histories.usual_variants.clone(),
            popularity: Default::default(),
            slots: Default::default(),
            serial: Coding::next_serial(),
        }
    }

    pub(crate) fn take_caps(&self) -> Vec<String> {
        std::mem::take(&mut self.caps.lock().expect("no holder panics"))
    }

    /// Its code among the actions that the model tells apart.
    pub(crate) fn action(&self, step: &CodedStep) -> u32 {
        self.readings[step.action as usize].0
    }

    pub(crate) fn role(&self, step: &CodedStep) -> Role {
        self.readings[step.action as usize].1
    }

    pub(crate) fn regroup(&self, steps: &[CodedStep], sessions: &mut UserSessions) {
        sessions.regroup(steps.iter().map(|step| {
            let (action, role) = self.readings[step.action as usize];
            (CodedStep { action, ..*step }, role)
        }));
    }

    pub(crate) fn for_each_session(&self, mut visit: impl FnMut(Session)) {
        self.for_each_user(|sessions| sessions.iter().for_each(&mut visit));
    }

    pub(crate) fn for_each_user(&self, mut visit: impl FnMut(&UserSessions)) {
        let mut sessions = UserSessions::default();
        for user in 0..self.histories.users() {
            self.regroup(self.steps(user), &mut sessions);
            visit(&sessions);
        }
    }

    /// Users by items, holding each session's `value` where that is positive.
    pub(crate) fn matrix(&self, value: impl Fn(Session) -> f32 + Sync) -> Matrix {
        let users = self.histories.users();
        let batches = (0..users.div_ceil(BATCH)).into_par_iter().map(|batch| {
            let mut rows = Matrix::new(self.histories.items());
            let mut sessions = UserSessions::default();
            for user in batch * BATCH..users.min((batch + 1) * BATCH) {
                self.regroup(self.steps(user), &mut sessions);
                let entries = sessions.iter().map(|session| (session.item(), value(session)));
                rows.push_row(entries.filter(|(_, value)| *value > 0.0));
            }
            rows
        });
        Matrix::stack(self.histories.items(), batches.collect())
    }
}
