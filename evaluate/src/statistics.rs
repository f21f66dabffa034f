//! How sure a figure is.

use rayon::prelude::*;
use statrs::distribution::{ContinuousCDF, StudentsT};

const RESAMPLES: usize = 1_000;

pub(crate) fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    (count > 0.0).then(|| sum / count)
}

/// The 95% interval of the mean of `(user, value)`s, by a seeded bootstrap.
///
/// It resamples users, since one user's cases are not independent. So it needs two of them.
pub(crate) fn interval(values: impl Iterator<Item = (usize, f64)>) -> Option<[f64; 2]> {
    let mut by_user = Vec::new();
    for (user, value) in values {
        by_user.resize(by_user.len().max(user + 1), (0.0, 0.0));
        by_user[user] = (by_user[user].0 + value, by_user[user].1 + 1.0);
    }
    by_user.retain(|(_, count)| *count > 0.0);
    if by_user.len() < 2 {
        return None;
    }
    let resample = |seed: usize| {
        let mut random = fastrand::Rng::with_seed(seed as u64);
        let drawn = by_user.iter().map(|_| by_user[random.usize(..by_user.len())]);
        let (sum, count) = drawn.fold((0.0, 0.0), |all, user| (all.0 + user.0, all.1 + user.1));
        sum / count
    };
    let mut means: Vec<f64> = (0..RESAMPLES).into_par_iter().map(resample).collect();
    means.sort_by(f64::total_cmp);
    Some([means[RESAMPLES / 40], means[RESAMPLES - 1 - RESAMPLES / 40]])
}

/// The two-sided p-value of a paired t-test, from the pairs' differences.
pub(crate) fn paired_t_test(differences: &[f64]) -> Option<f64> {
    let count = differences.len() as f64;
    let distribution = StudentsT::new(0.0, 1.0, count - 1.0).ok()?;
    let mean = mean(differences.iter().copied())?;
    let variance = differences.iter().map(|it| (it - mean).powi(2)).sum::<f64>() / (count - 1.0);
    let t = if mean == 0.0 { 0.0 } else { mean.abs() / (variance / count).sqrt() };
    Some(2.0 * distribution.sf(t))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_t_test_matches_the_closed_form_for_two_degrees_of_freedom() {
        // The mean is 2 and the variance 1, so t = 2√3, and p = 1 - t / √(2 + t²).
        let p = paired_t_test(&[1.0, 2.0, 3.0]).unwrap();
        assert!((p - (1.0 - (12.0_f64 / 14.0).sqrt())).abs() < 1e-9, "{p}");
    }

    #[test]
    fn equal_runs_are_not_significant_and_one_run_has_no_test() {
        assert_eq!(paired_t_test(&[0.0, 0.0]), Some(1.0));
        assert_eq!(paired_t_test(&[0.5, 0.5]), Some(0.0));
        assert_eq!(paired_t_test(&[0.5]), None);
    }

    #[test]
    fn an_interval_is_about_two_standard_errors_of_the_users_each_way() {
        // 400 users, half with 0 and half with 1: the error is 0.025 however many cases each has.
        let cases = (0..4_000).map(|case| (case % 400, (case % 2) as f64));
        let [low, high] = interval(cases).unwrap();
        assert!((low - 0.451).abs() < 0.006 && (high - 0.549).abs() < 0.006, "{low} {high}");
    }
}
