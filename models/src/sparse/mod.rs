//! Sparse rows, sums of them, and picking the largest entries.

mod accumulator;
mod best;
mod matrix;

pub(crate) use accumulator::Accumulator;
pub(crate) use best::{Best, Judge};
pub(crate) use matrix::Matrix;

/// An index, usually an item's code, and its value.
pub(crate) type Entry = (u32, f32);
