//! What a model is fitted on.

use nextact_schemas::{Role, Roles, Timestamp};
use rayon::prelude::*;

use crate::sessions::{Session, Sessions};
use crate::sparse::Matrix;
use crate::{Histories, ModelSettings};

/// Users to a parallel task.
const BATCH: usize = 512;

pub(crate) struct Training<'a> {
    pub settings: &'a ModelSettings,
    pub histories: &'a Histories,
    pub now: Timestamp,
    /// By the action's code.
    roles: Vec<Role>,
}

impl<'a> Training<'a> {
    pub fn new(
        settings: &'a ModelSettings,
        roles: &Roles,
        histories: &'a Histories,
        now: Timestamp,
    ) -> Self {
        let roles = histories.actions.ids().iter().map(|action| roles.of(action)).collect();
        Self { settings, histories, now, roles }
    }

    fn regroup(&self, user: usize, sessions: &mut Sessions) {
        let steps = self.histories.steps(user).iter();
        sessions.regroup(steps.map(|step| (*step, self.roles[step.action as usize])));
    }

    pub fn for_each_session(&self, mut visit: impl FnMut(Session)) {
        let mut sessions = Sessions::default();
        for user in 0..self.histories.users() {
            self.regroup(user, &mut sessions);
            sessions.iter().for_each(&mut visit);
        }
    }

    /// Users by items, holding each session's `value` where that is positive.
    pub fn matrix(&self, value: impl Fn(Session) -> f32 + Sync) -> Matrix {
        let users = self.histories.users();
        let batches = (0..users.div_ceil(BATCH)).into_par_iter().map(|batch| {
            let mut rows = Matrix::new(self.histories.items());
            let mut sessions = Sessions::default();
            for user in batch * BATCH..users.min((batch + 1) * BATCH) {
                self.regroup(user, &mut sessions);
                let entries = sessions.iter().map(|session| (session.item(), value(session)));
                rows.push_row(entries.filter(|(_, value)| *value > 0.0));
            }
            rows
        });
        Matrix::stack(self.histories.items(), batches.collect())
    }
}
