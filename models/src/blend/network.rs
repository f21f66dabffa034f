//! A fixed mix of the features, plus a learned correction: a network with one hidden layer.
//!
//! It has no thresholds, so the last bits of a trend's sum move only the last bits of a score.

use serde::{Deserialize, Deserializer, Serialize};

use super::features::{Feature, Row, WIDTH};
use super::layer::{self, UNITS, Units};
use crate::wrmf::dot;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Network {
    #[serde(deserialize_with = "by_feature")]
    fixed: Vec<f32>,
    pub learned: Option<Correction>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Correction {
    pub scaling: Scaling,
    /// `WIDTH` rows of `UNITS` for the hidden layer, then one row for the output.
    #[serde(deserialize_with = "by_feature_and_unit")]
    pub weights: Vec<f32>,
}

/// Standardises features, and holds them to the range that training saw.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Scaling {
    #[serde(deserialize_with = "by_feature")]
    lowest: Vec<f32>,
    #[serde(deserialize_with = "by_feature")]
    highest: Vec<f32>,
    #[serde(deserialize_with = "by_feature")]
    centre: Vec<f32>,
    #[serde(deserialize_with = "by_feature")]
    scale: Vec<f32>,
}

/// Features that are newer than a stored model get no weight.
fn by_feature<'de, D: Deserializer<'de>>(stored: D) -> Result<Vec<f32>, D::Error> {
    padded(Vec::deserialize(stored)?, WIDTH)
}

fn by_feature_and_unit<'de, D: Deserializer<'de>>(stored: D) -> Result<Vec<f32>, D::Error> {
    let mut hidden: Vec<f32> = Vec::deserialize(stored)?;
    let output = hidden.split_off(hidden.len().saturating_sub(UNITS));
    Ok([padded(hidden, WIDTH * UNITS)?, padded(output, UNITS)?].concat())
}

fn padded<E: serde::de::Error>(mut values: Vec<f32>, length: usize) -> Result<Vec<f32>, E> {
    if values.len() > length {
        return Err(E::custom("the model has features that this version lacks"));
    }
    values.resize(length, 0.0);
    Ok(values)
}

impl Scaling {
    pub fn of<'a>(rows: impl Iterator<Item = &'a Row>) -> Self {
        let (mut lowest, mut highest) = (vec![f32::MAX; WIDTH], vec![f32::MIN; WIDTH]);
        let (mut count, mut sums, mut squares) = (0.0, [0.0; WIDTH], [0.0; WIDTH]);
        for row in rows {
            count += 1.0;
            for (at, &value) in row.0.iter().enumerate() {
                (lowest[at], highest[at]) = (lowest[at].min(value), highest[at].max(value));
                sums[at] += f64::from(value);
                squares[at] += f64::from(value * value);
            }
        }
        let (mut centre, mut scale) = (vec![0.0; WIDTH], vec![0.0; WIDTH]);
        for at in (0..WIDTH).filter(|at| highest[*at] > lowest[*at]) {
            let mean = sums[at] / count;
            let deviation = (squares[at] / count - mean * mean).max(0.0).sqrt() as f32;
            // A feature that is rarely set, or hardly varies, must not be blown up.
            scale[at] = 1.0 / deviation.max((highest[at] - lowest[at]) / 8.0).max(0.05);
            centre[at] = mean as f32;
        }
        scale[Feature::Constant as usize] = 1.0;
        Self { lowest, highest, centre, scale }
    }

    pub fn apply(&self, rows: &mut [Row]) {
        let [lowest, highest, centre, scale] =
            [&self.lowest, &self.highest, &self.centre, &self.scale].map(|it| &it[..WIDTH]);
        for Row(values) in rows {
            for (at, value) in values.iter_mut().enumerate() {
                // Unlike `clamp`, these comparisons are single vector instructions.
                let raised = if *value < lowest[at] { lowest[at] } else { *value };
                let held = if raised > highest[at] { highest[at] } else { raised };
                *value = (held - centre[at]) * scale[at];
            }
        }
    }
}

impl Network {
    pub fn fixed(mix: &Row) -> Self {
        Self { fixed: mix.0.to_vec(), learned: None }
    }

    pub fn fixed_score(&self, row: &Row) -> f32 {
        row.dot(&self.fixed)
    }

    pub fn scores(&self, mut rows: Vec<Row>) -> Vec<f32> {
        let mut scores: Vec<f32> = rows.iter().map(|row| self.fixed_score(row)).collect();
        if let Some(Correction { scaling, weights }) = &self.learned {
            scaling.apply(&mut rows);
            forward(weights, &rows, &mut scores);
        }
        scores
    }

    pub fn is_finite(&self) -> bool {
        self.learned.iter().flat_map(|it| &it.weights).all(|weight| weight.is_finite())
    }
}

/// Adds the correction to `scores`, and returns the units' values.
pub(super) fn forward(weights: &[f32], inputs: &[Row], scores: &mut [f32]) -> Vec<Units> {
    let (hidden, output) = weights.as_chunks().0.split_first_chunk().expect("a row a feature");
    let mut units = layer::sums(hidden, inputs);
    for (units, score) in units.iter_mut().zip(scores) {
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
