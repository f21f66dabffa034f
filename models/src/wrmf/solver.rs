//! One user's or item's vector by conjugate gradients, against *whitened* factors.
//!
//! Whitened factors `Z` have `ZᵀZ + penalty = I`. The normal equations are then
//! `(I + Σ αv zzᵀ) w = Σ (1 + αv) z` over the row's entries alone: a step costs no product with a
//! Gram matrix, and few steps are needed.

use pulp::{Arch, Simd, WithSimd};

use super::factors::{Factors, dot, squared_length};
use crate::sparse::Entry;

/// Solving stops when the residual has shrunk by this factor.
const TOLERANCE: f32 = 1e-4;

pub(super) struct Solver<'a> {
    fixed: &'a Factors,
    alpha: f32,
    steps: usize,
    residual: Vec<f32>,
    direction: Vec<f32>,
    product: Vec<f32>,
}

impl<'a> Solver<'a> {
    pub fn new(fixed: &'a Factors, alpha: f32, steps: usize) -> Self {
        let zeros = || vec![0.0; fixed.width()];
        Self { fixed, alpha, steps, residual: zeros(), direction: zeros(), product: zeros() }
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
        let Self(Solver { fixed, alpha, steps, residual, direction, product }, row, vector) = self;
        let alpha = *alpha;
        residual.fill(0.0);
        add_scaled(residual, -1.0, vector);
        let error = |value: f32, predicted: f32| 1.0 + alpha * value * (1.0 - predicted);
        fixed.add_weighted(simd, (row, vector), error, residual);

        direction.copy_from_slice(residual);
        let mut remaining = squared_length(residual);
        let enough = (remaining * TOLERANCE * TOLERANCE).max(1e-20);
        for _ in 0..*steps {
            if remaining <= enough {
                break;
            }
            product.copy_from_slice(direction);
            fixed.add_weighted(simd, (row, direction), |value, dot| alpha * value * dot, product);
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

#[inline(always)]
fn add_scaled(sum: &mut [f32], scale: f32, vector: &[f32]) {
    for (sum, value) in sum.iter_mut().zip(vector) {
        *sum += scale * value;
    }
}
