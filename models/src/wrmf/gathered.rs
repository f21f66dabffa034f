//! Copies of scattered vectors, side by side, for loops that read them several times.

use std::cell::Cell;

use super::factors::Factors;
use crate::sparse::Entry;

/// In floats. A load that straddles two cache lines costs double.
const CACHE_LINE: usize = 16;

thread_local!(static SPARE: Cell<Vec<f32>> = Cell::default());

/// Its memory is borrowed from the thread, so that no list or row allocates it.
pub(super) struct Gathered(Vec<f32>);

impl Gathered {
    pub fn new() -> Self {
        Self(SPARE.take())
    }

    #[inline(always)]
    pub fn of(&mut self, factors: &Factors, rows: &[Entry]) -> &[f32] {
        let length = rows.len() * factors.width();
        if self.0.len() < length + CACHE_LINE {
            self.0.resize(length + CACHE_LINE, 0.0);
        }
        let start = self.0.as_ptr().align_offset(CACHE_LINE * size_of::<f32>()).min(CACHE_LINE);
        let copies = &mut self.0[start..start + length];
        for (copy, (row, _)) in copies.chunks_exact_mut(factors.width()).zip(rows) {
            copy.copy_from_slice(factors.row(*row));
        }
        copies
    }
}

impl Drop for Gathered {
    fn drop(&mut self) {
        SPARE.set(std::mem::take(&mut self.0));
    }
}
