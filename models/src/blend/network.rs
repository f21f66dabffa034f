//! A fixed mix of the features, plus a learned correction: a network with one hidden layer.
//!
//! It has no thresholds, so the last bits of a trend's sum move only the last bits of a score.

use ndarray::{Array2, ArrayView2};
use serde::{Deserialize, Serialize};

use super::features::{Feature, Row, WIDTH};
use crate::wrmf::dot;

/// The first unit is linear, and the others are rectified.
pub(super) const UNITS: usize = 32;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Network {
    fixed: Vec<f32>,
    pub learned: Option<Correction>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Correction {
    pub scaling: Scaling,
    /// `WIDTH` rows of `UNITS` for the hidden layer, then one row for the output.
    pub weights: Vec<f32>,
}

/// Standardises features, and holds them to the range that training saw.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Scaling {
    lowest: Vec<f32>,
    highest: Vec<f32>,
    centre: Vec<f32>,
    scale: Vec<f32>,
}

impl Scaling {
    pub fn of(rows: &[Row]) -> Self {
        let (mut lowest, mut highest) = (vec![f32::MAX; WIDTH], vec![f32::MIN; WIDTH]);
        let (mut sums, mut squares) = ([0.0; WIDTH], [0.0; WIDTH]);
        for row in rows {
            for (at, &value) in row.0.iter().enumerate() {
                (lowest[at], highest[at]) = (lowest[at].min(value), highest[at].max(value));
                sums[at] += f64::from(value);
                squares[at] += f64::from(value * value);
            }
        }
        let (mut centre, mut scale) = (vec![0.0; WIDTH], vec![0.0; WIDTH]);
        for at in (0..WIDTH).filter(|at| highest[*at] > lowest[*at]) {
            let mean = sums[at] / rows.len() as f64;
            let deviation = (squares[at] / rows.len() as f64 - mean * mean).max(0.0).sqrt() as f32;
            // A feature that is rarely set, or hardly varies, must not be blown up.
            scale[at] = 1.0 / deviation.max((highest[at] - lowest[at]) / 8.0).max(0.05);
            centre[at] = mean as f32;
        }
        scale[Feature::Constant as usize] = 1.0;
        Self { lowest, highest, centre, scale }
    }

    pub fn apply(&self, rows: &[Row]) -> Vec<[f32; WIDTH]> {
        let [lowest, highest, centre, scale] =
            [&self.lowest, &self.highest, &self.centre, &self.scale].map(|it| &it[..WIDTH]);
        let mut inputs = vec![[0.0; WIDTH]; rows.len()];
        for (input, row) in inputs.iter_mut().zip(rows) {
            for (at, &value) in row.0.iter().enumerate() {
                // Unlike `clamp`, these comparisons are single vector instructions.
                let raised = if value < lowest[at] { lowest[at] } else { value };
                let held = if raised > highest[at] { highest[at] } else { raised };
                input[at] = (held - centre[at]) * scale[at];
            }
        }
        inputs
    }
}

impl Network {
    pub fn fixed(mix: &Row) -> Self {
        Self { fixed: mix.0.to_vec(), learned: None }
    }

    pub fn fixed_score(&self, row: &Row) -> f32 {
        row.dot(&self.fixed)
    }

    pub fn scores(&self, rows: &[Row]) -> Vec<f32> {
        let mut scores: Vec<f32> = rows.iter().map(|row| self.fixed_score(row)).collect();
        if let Some(Correction { scaling, weights }) = &self.learned {
            forward(weights, &scaling.apply(rows), &mut scores);
        }
        scores
    }

    pub fn is_finite(&self) -> bool {
        self.learned.iter().flat_map(|it| &it.weights).all(|weight| weight.is_finite())
    }
}

pub(super) fn matrix<const N: usize>(rows: &[[f32; N]]) -> ArrayView2<'_, f32> {
    ArrayView2::from_shape((rows.len(), N), rows.as_flattened()).expect("whole rows")
}

/// Adds the correction to `scores`, and returns the units' values.
pub(super) fn forward(weights: &[f32], inputs: &[[f32; WIDTH]], scores: &mut [f32]) -> Vec<f32> {
    let (hidden, output) = weights.as_chunks::<UNITS>().0.split_at(WIDTH);
    let units: Array2<f32> = matrix(inputs).dot(&matrix(hidden));
    let (mut units, _) = units.into_raw_vec_and_offset();
    for (units, score) in units.as_chunks_mut::<UNITS>().0.iter_mut().zip(scores) {
        let linear = units[0];
        units.iter_mut().for_each(|unit| *unit = if *unit > 0.0 { *unit } else { 0.0 });
        units[0] = linear;
        *score += dot(units, &output[0]);
    }
    units
}

pub(super) fn logistic(score: f32) -> f32 {
    1.0 / (1.0 + (-score).exp())
}
