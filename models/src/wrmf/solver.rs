//! One user's or item's vector by conjugate gradients, against *whitened* factors.
//!
//! Whitened factors `Z` have `ZᵀZ + penalty = I`. The normal equations are then
//! `(I + Σ αv zzᵀ) w = Σ (1 + αv) z` over the row's entries alone: a step costs no product with a
//! Gram matrix, and few steps are needed.

use pulp::{Arch, Simd, WithSimd};

use super::factors::Factors;
use super::gathered::Gathered;
use super::kernels::{add_weighted, dot, dots_with, squared_length};
use crate::sparse::Entry;

/// Solving stops when the residual has shrunk by this factor.
const TOLERANCE: f32 = 3e-4;
/// Vectors read twice while they are in the nearest cache.
const BLOCK: usize = 16;

pub(super) struct Solver<'a> {
    fixed: &'a Factors,
    alpha: f32,
    steps: usize,
    gathered: Gathered,
    residual: Vec<f32>,
    direction: Vec<f32>,
    product: Vec<f32>,
}

impl<'a> Solver<'a> {
    pub fn new(fixed: &'a Factors, alpha: f32, steps: usize) -> Self {
        let zeros = || vec![0.0; fixed.width()];
        Self {
            fixed,
            alpha,
            steps,
            gathered: Gathered::new(),
            residual: zeros(),
            direction: zeros(),
            product: zeros(),
        }
    }

    /// Moves `vector` from where it is towards the solution for `row`.
    pub fn improve(&mut self, row: &[Entry], vector: &mut [f32]) {
        if row.is_empty() {
            return vector.fill(0.0);
        }
        Arch::new().dispatch(Improve(self, row, vector));
    }
}

struct Improve<'a, 'f>(&'a mut Solver<'f>, &'a [Entry], &'a mut [f32]);

impl WithSimd for Improve<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self(
            Solver { fixed, alpha, steps, gathered, residual, direction, product },
            row,
            vector,
        ) = self;
        let (alpha, fixed) = (*alpha, gathered.of(fixed, row));
        residual.fill(0.0);
        add_scaled(residual, -1.0, vector);
        let error = |value: f32, predicted: f32| 1.0 + alpha * value * (1.0 - predicted);
        add_by_dots(simd, (row, fixed), vector, error, residual);

        direction.copy_from_slice(residual);
        let mut remaining = squared_length(residual);
        let enough = (remaining * TOLERANCE * TOLERANCE).max(1e-20);
        for left in (0..*steps).rev() {
            if remaining <= enough {
                break;
            }
            let weight = |value: f32, dot: f32| alpha * value * dot;
            if left == 0 {
                // No step follows, so the product is needed only along the direction.
                let curvature =
                    squared_length(direction) + sum_by_dots(simd, (row, fixed), direction, weight);
                return add_scaled(vector, remaining / curvature, direction);
            }
            product.copy_from_slice(direction);
            add_by_dots(simd, (row, fixed), direction, weight, product);
            let distance = remaining / dot(direction, product);
            add_scaled(vector, distance, direction);
            add_scaled(residual, -distance, product);

            let before = std::mem::replace(&mut remaining, squared_length(residual));
            let kept = remaining / before;
            for (direction, residual) in direction.iter_mut().zip(&*residual) {
                *direction = residual + kept * *direction;
            }
        }
    }
}

/// Adds each entry's vector to `sum`, times the `weight` of its value and its dot with `vector`.
#[inline(always)]
fn add_by_dots<S: Simd>(
    simd: S,
    (row, mut fixed): (&[Entry], &[f32]),
    vector: &[f32],
    weight: impl Fn(f32, f32) -> f32,
    sum: &mut [f32],
) {
    let mut weights = [0.0; BLOCK];
    for entries in row.chunks(BLOCK) {
        let (weights, (block, rest)) =
            (&mut weights[..entries.len()], fixed.split_at(entries.len() * vector.len()));
        dots_with(simd, block, vector, weights);
        for (dot, (_, value)) in weights.iter_mut().zip(entries) {
            *dot = weight(*value, *dot);
        }
        add_weighted(simd, block, weights, sum);
        fixed = rest;
    }
}

/// The dot product of `vector` with what [`add_by_dots`] would add.
#[inline(always)]
fn sum_by_dots<S: Simd>(
    simd: S,
    (row, fixed): (&[Entry], &[f32]),
    vector: &[f32],
    weight: impl Fn(f32, f32) -> f32,
) -> f32 {
    let (mut dots, mut sums) = ([0.0; BLOCK], [0.0; BLOCK]);
    for (entries, block) in row.chunks(BLOCK).zip(fixed.chunks(BLOCK * vector.len())) {
        dots_with(simd, block, vector, &mut dots[..entries.len()]);
        for ((sum, dot), (_, value)) in sums.iter_mut().zip(dots).zip(entries) {
            *sum += weight(*value, dot) * dot;
        }
    }
    sums.iter().sum()
}

#[inline(always)]
fn add_scaled(sum: &mut [f32], scale: f32, vector: &[f32]) {
    for (sum, value) in sum.iter_mut().zip(vector) {
        *sum += scale * value;
    }
}
