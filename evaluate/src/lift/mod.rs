//! What each arm of a live experiment was shown and did, and how sure the differences are.

mod credit;
mod estimate;
mod present;
mod units;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use nextact_catalogue::Catalogue;
use nextact_schemas::{Record, Roles, Split, Timestamp, UserId, Variant};
use serde::Serialize;

use self::credit::Totals;
use self::estimate::{Comparison, Ratio, is_mismatched};

/// The chance of calling any arm different from the control when none is.
const ALPHA: f64 = 0.05;

/// What a report covers.
#[derive(Clone, Serialize)]
pub struct Scope {
    #[serde(skip)]
    pub split: Split,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    /// An action is credited to the latest impression of its item within this time.
    #[serde(with = "humantime_serde")]
    pub window: Duration,
    #[serde(flatten)]
    pub roles: Roles,
}

/// Sums over users, so its size does not grow with them.
struct ArmSums<'a> {
    scope: &'a Scope,
    catalogue: &'a Catalogue,
    users: BTreeMap<Variant, u64>,
    /// By placement and arm. `None` is the whole site.
    sums: BTreeMap<(Option<String>, Variant), Sums>,
}

#[derive(Clone, Default)]
struct Sums {
    impressions: u64,
    clicks: Ratio,
    targets: Ratio,
    value: Ratio,
}

#[derive(Serialize)]
pub struct LiftReport {
    experiment: Option<String>,
    control: Variant,
    #[serde(flatten)]
    scope: Scope,
    /// For the whole site, the control first.
    arms: Vec<Row>,
    /// Only what was credited to each.
    placements: BTreeMap<String, Vec<Row>>,
    verdicts: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
struct Row {
    arm: Variant,
    users: u64,
    impressions: u64,
    click_through: Comparison,
    targets_per_user: Comparison,
    value_per_user: Comparison,
}

impl LiftReport {
    /// `scan` visits every id with the actions and impressions that came under it, up to three times.
    pub fn new<E>(
        scope: &Scope,
        catalogue: &Catalogue,
        scan: impl Fn(units::Visit) -> Result<(), E>,
    ) -> Result<Self, E> {
        let mut arms = ArmSums { scope, catalogue, users: BTreeMap::new(), sums: BTreeMap::new() };
        units::for_each(scope.since, scan, &mut |user, records| arms.add(user, records))?;
        Ok(arms.report())
    }
}

impl ArmSums<'_> {
    /// One who was last seen before the experiment counts too, since who comes back is an outcome.
    fn add(&mut self, user: &UserId, mut records: Vec<Record>) {
        let Scope { split, since, until, .. } = self.scope;
        records.retain(|record| until.is_none_or(|until| record.event.time < until));
        if records.is_empty() {
            return;
        }
        let arm = split.arm_of(user);
        *self.users.entry(arm.clone()).or_default() += 1;
        records.retain(|record| Some(record.event.time) >= *since);
        for (placement, totals) in credit::totals(records, self.scope, self.catalogue) {
            let Totals { impressions, clicks, targets, value } = totals;
            let sums = self.sums.entry((placement, arm.clone())).or_default();
            sums.impressions += impressions;
            sums.clicks.add(clicks as f64, impressions as f64, clicks);
            sums.targets.add(targets as f64, 1.0, targets);
            sums.value.add(value, 1.0, targets);
        }
    }

    fn report(&self) -> LiftReport {
        let Scope { split, .. } = self.scope;
        let placements =
            BTreeSet::from_iter(self.sums.keys().filter_map(|(placement, _)| placement.as_ref()));
        let arms = self.rows(None);
        LiftReport {
            experiment: (!split.is_empty()).then(|| split.name.clone()),
            control: split.control.clone(),
            scope: self.scope.clone(),
            placements: placements
                .into_iter()
                .map(|name| (name.clone(), self.rows(Some(name))))
                .collect(),
            verdicts: arms[1..].iter().map(|row| row.verdict(&split.control)).collect(),
            warnings: self.warnings(&arms),
            arms,
        }
    }

    fn rows(&self, placement: Option<&String>) -> Vec<Row> {
        let arms = Vec::from_iter(self.scope.split.arms().into_iter().map(|(arm, _)| {
            let users = self.users.get(&arm).copied().unwrap_or_default();
            let mut sums =
                self.sums.get(&(placement.cloned(), arm.clone())).cloned().unwrap_or_default();
            [&mut sums.targets, &mut sums.value]
                .into_iter()
                .for_each(|it| it.add_idle_users_up_to(users));
            (arm, users, sums)
        }));
        // Bonferroni's correction, for comparing several arms.
        let alpha = ALPHA / (arms.len() - 1).max(1) as f64;
        let row = |(place, (arm, users, sums)): (usize, &(Variant, u64, Sums))| {
            let compare = |of: fn(&Sums) -> &Ratio| {
                Comparison::new(of(sums), (place > 0).then(|| of(&arms[0].2)), alpha)
            };
            Row {
                arm: arm.clone(),
                users: *users,
                impressions: sums.impressions,
                click_through: compare(|it| &it.clicks),
                targets_per_user: compare(|it| &it.targets),
                value_per_user: compare(|it| &it.value),
            }
        };
        arms.iter().enumerate().map(row).collect()
    }

    fn warnings(&self, rows: &[Row]) -> Vec<String> {
        let (all, mut warnings) = (self.users.values().sum::<u64>(), Vec::new());
        let mut shares = rows.iter().zip(self.scope.split.arms());
        if let Some((Row { arm, users, .. }, (_, share))) =
            shares.find(|(row, (_, share))| is_mismatched(row.users, all, *share))
        {
            warnings.push(format!(
                "The arms' sizes are off: {arm} has {users} of {all} users, and should have about {:.0}. \
                 Events or impressions may be lost in one arm. Do not trust the lift until that is fixed.",
                share * all as f64
            ));
        }
        let unshown = rows.iter().filter(|row| row.impressions == 0).map(|row| row.arm.as_str());
        if let unshown @ [_, ..] = &Vec::from_iter(unshown)[..] {
            warnings.push(format!(
                "No impressions came for {}, so nothing there is credited to a placement.",
                unshown.join(" and ")
            ));
        }
        warnings
    }
}

impl Row {
    fn verdict(&self, control: &Variant) -> String {
        let (arm, Comparison { lift, difference, .. }) = (&self.arm, &self.targets_per_user);
        match lift.iter().chain(difference).find_map(|it| it.interval) {
            Some([low, _]) if low > 0.0 => {
                format!("{arm} gets more targets per user than {control}.")
            }
            Some([_, high]) if high < 0.0 => {
                format!("{arm} gets fewer targets per user than {control}.")
            }
            Some(_) => format!(
                "The difference in targets between {arm} and {control} is within chance so far."
            ),
            None => {
                format!("Too few users have taken a target action to compare {arm} with {control}.")
            }
        }
    }
}
