//! Two groups' means and their difference, with 95% intervals by the normal approximation.

use std::fmt;

use anyhow::ensure;
use serde::Serialize;

/// Below this in either group, the approximation cannot be trusted.
const FEWEST_USERS: usize = 30;
const STANDARD_ERRORS: f64 = 1.96;

#[derive(Serialize)]
pub struct Lift {
    model: Estimate,
    holdout: Estimate,
    difference: Estimate,
}

#[derive(Serialize)]
struct Estimate {
    users: usize,
    targets_per_user: f64,
    interval: [f64; 2],
    #[serde(skip)]
    variance: f64,
}

impl Estimate {
    fn new(users: usize, mean: f64, variance: f64) -> Self {
        let margin = STANDARD_ERRORS * variance.sqrt();
        Self { users, targets_per_user: mean, interval: [mean - margin, mean + margin], variance }
    }

    fn of(values: &[f64]) -> Self {
        let users = values.len() as f64;
        let mean = values.iter().sum::<f64>() / users;
        let spread = values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (users - 1.0);
        Self::new(values.len(), mean, spread / users)
    }
}

impl Lift {
    /// Takes each user's number of target actions.
    pub fn of(model: &[f64], holdout: &[f64]) -> anyhow::Result<Self> {
        let (served, held_out) = (model.len(), holdout.len());
        ensure!(
            served.min(held_out) >= FEWEST_USERS,
            "too few active users to judge: {served} with the model and {held_out} held out, and each needs {FEWEST_USERS}"
        );
        let (model, holdout) = (Estimate::of(model), Estimate::of(holdout));
        let difference = Estimate::new(
            served + held_out,
            model.targets_per_user - holdout.targets_per_user,
            model.variance + holdout.variance,
        );
        Ok(Self { model, holdout, difference })
    }
}

impl fmt::Display for Lift {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "variant        users  per user  95% interval")?;
        for (name, estimate) in
            [("model", &self.model), ("holdout", &self.holdout), ("difference", &self.difference)]
        {
            let Estimate { users, targets_per_user, interval: [low, high], .. } = estimate;
            writeln!(f, "{name:10} {users:9} {targets_per_user:9.4}  {low:.4} to {high:.4}")?;
        }
        let verdict = match self.difference.interval {
            [low, _] if low > 0.0 => "The model's lists do better than trending items.",
            [_, high] if high < 0.0 => "The model's lists do worse than trending items.",
            _ => "The difference is within chance so far.",
        };
        writeln!(f, "\n{verdict}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_of_the_difference_adds_the_variances_of_the_means() {
        // Means 1 and 0.5. Variances of the means: (100/99)/100 and (25/99)/100.
        let lift = Lift::of(&[0.0, 2.0].repeat(50), &[0.0, 1.0].repeat(50)).unwrap();
        assert_eq!(lift.difference.interval.map(|end| (end * 1e4).round()), [2_798.0, 7_202.0]);
        assert!(Lift::of(&[1.0; 100], &[1.0; 29]).is_err());
    }
}
