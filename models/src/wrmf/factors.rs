//! A vector for each user or item, and the vectorised loops over them.

use ndarray::{Array2, ArrayView2, ArrayViewMut2};
use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::sparse::Entry;

/// Vectors are padded with zeros to a multiple of this, so that no loop has a tail.
const LANES: usize = 8;
/// Rows to a parallel task. Fixed, so that sums do not depend on the number of threads.
pub(super) const BATCH: usize = 256;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Factors {
    width: usize,
    values: Vec<f32>,
}

impl Factors {
    pub fn zeros(rows: usize, factors: usize) -> Self {
        let width = factors.next_multiple_of(LANES);
        Self { width, values: vec![0.0; rows * width] }
    }

    /// Small values, the same on every call.
    pub fn random(rows: usize, factors: usize) -> Self {
        let mut random = fastrand::Rng::with_seed(0);
        let mut all = Self::zeros(rows, factors);
        for row in all.values.chunks_mut(all.width) {
            row[..factors].fill_with(|| (random.f32() - 0.5) / 50.0);
        }
        all
    }

    pub fn width(&self) -> usize {
        self.width
    }

    #[inline(always)]
    pub fn row(&self, row: u32) -> &[f32] {
        &self.values[row as usize * self.width..][..self.width]
    }

    pub fn reordered(&self, rows: &[u32]) -> Self {
        let values = rows.iter().flat_map(|row| self.row(*row)).copied().collect();
        Self { width: self.width, values }
    }

    pub fn batches(&mut self) -> impl IndexedParallelIterator<Item = &mut [f32]> {
        self.values.par_chunks_mut(BATCH * self.width).with_max_len(1)
    }

    /// `YᵀY`
    pub fn gram(&self) -> Array2<f64> {
        const MOST_PARTS: usize = 64;
        let (width, zero) = (self.width, || Array2::zeros((self.width, self.width)));
        let batches_to_a_part = self.values.len().div_ceil(MOST_PARTS * BATCH * width).max(1);
        let parts = self.values.par_chunks(batches_to_a_part * BATCH * width).map(|part| {
            part.chunks(BATCH * width).fold(zero(), |mut sum, batch| {
                let batch = as_matrix(batch, width);
                sum.zip_mut_with(&batch.t().dot(&batch), |sum, more| *sum += f64::from(*more));
                sum
            })
        });
        parts.collect::<Vec<_>>().iter().fold(zero(), |sum, part| sum + part)
    }

    /// `Y ← Y T`
    pub fn transform(&mut self, by: ArrayView2<f64>) {
        let (width, by) = (self.width, by.mapv(|value| value as f32));
        self.batches().for_each(|batch| {
            let old = batch.to_vec();
            let old = as_matrix(&old, width);
            let mut new = ArrayViewMut2::from_shape(old.dim(), batch).expect("the same shape");
            ndarray::linalg::general_mat_mul(1.0, &old, &by, 0.0, &mut new);
        });
    }

    /// Calls `visit` with each of `rows` and its dot product with `vector`.
    pub fn dots(&self, rows: &[Entry], vector: &[f32], visit: impl FnMut(Entry, f32)) {
        struct Dots<'a, V>(&'a Factors, &'a [Entry], &'a [f32], V);
        impl<V: FnMut(Entry, f32)> WithSimd for Dots<'_, V> {
            type Output = ();

            #[inline(always)]
            fn with_simd<S: Simd>(self, simd: S) {
                let Self(factors, rows, vector, mut visit) = self;
                for entries in rows.chunks(4) {
                    let dots = four_dots(simd, factors.four(entries), vector);
                    entries.iter().zip(dots).for_each(|(entry, dot)| visit(*entry, dot));
                }
            }
        }
        Arch::new().dispatch(Dots(self, rows, vector, visit));
    }

    /// Adds each of `rows` to `sum`, times the `weight` of its value and its dot with `vector`.
    #[inline(always)]
    pub fn add_weighted<S: Simd>(
        &self,
        simd: S,
        (rows, vector): (&[Entry], &[f32]),
        weight: impl Fn(f32, f32) -> f32,
        sum: &mut [f32],
    ) {
        let (sum, _) = S::as_mut_simd_f32s(sum);
        for entries in rows.chunks(4) {
            let four = self.four(entries);
            let dots = four_dots(simd, four, vector);
            let mut weights = [simd.splat_f32s(0.0); 4];
            for ((slot, entry), dot) in weights.iter_mut().zip(entries).zip(dots) {
                *slot = simd.splat_f32s(weight(entry.1, dot));
            }
            let four = as_vectors::<S>(four, sum.len());
            for (at, sum) in sum.iter_mut().enumerate() {
                for row in 0..4 {
                    *sum = simd.mul_add_e_f32s(weights[row], four[row][at], *sum);
                }
            }
        }
    }

    /// Rows go four at a time, to share loads and overlap additions. The last one pads the four.
    #[inline(always)]
    fn four(&self, entries: &[Entry]) -> [&[f32]; 4] {
        let row = |index: usize| self.row(entries[index.min(entries.len() - 1)].0);
        [row(0), row(1), row(2), row(3)]
    }
}

fn as_matrix(values: &[f32], width: usize) -> ArrayView2<'_, f32> {
    ArrayView2::from_shape((values.len() / width, width), values).expect("whole rows")
}

#[inline(always)]
fn as_vectors<S: Simd>(rows: [&[f32]; 4], length: usize) -> [&[S::f32s]; 4] {
    let vectors = |row: usize| &S::as_simd_f32s(rows[row]).0[..length];
    [vectors(0), vectors(1), vectors(2), vectors(3)]
}

#[inline(always)]
fn four_dots<S: Simd>(simd: S, rows: [&[f32]; 4], vector: &[f32]) -> [f32; 4] {
    let (vector, _) = S::as_simd_f32s(vector);
    let rows = as_vectors::<S>(rows, vector.len());
    let mut sums = [simd.splat_f32s(0.0); 4];
    for (at, value) in vector.iter().enumerate() {
        for row in 0..4 {
            sums[row] = simd.mul_add_e_f32s(rows[row][at], *value, sums[row]);
        }
    }
    let mut dots = [0.0; 4];
    for row in 0..4 {
        dots[row] = simd.reduce_sum_f32s(sums[row]);
    }
    dots
}

#[inline(always)]
pub(super) fn squared_length(vector: &[f32]) -> f32 {
    dot(vector, vector)
}

#[inline(always)]
pub(crate) fn dot(a: &[f32], b: &[f32]) -> f32 {
    let mut sums = [0.0; LANES];
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    for ((sum, a), b) in sums.iter_mut().zip(a_rest).zip(b_rest) {
        *sum = a * b;
    }
    for (a, b) in a.iter().zip(b) {
        for lane in 0..LANES {
            sums[lane] += a[lane] * b[lane];
        }
    }
    let [a, b, c, d] = [0, 1, 2, 3].map(|lane| sums[lane] + sums[lane + LANES / 2]);
    (a + c) + (b + d)
}
