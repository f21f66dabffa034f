use std::cmp::Ordering;

use super::Entry;

/// What [`Best`] asks about an index, once its score is high enough to matter.
pub(crate) trait Judge {
    fn admits(&self, index: u32) -> bool;

    /// The order of equal scores.
    fn tie(&self, a: u32, b: u32) -> Ordering {
        a.cmp(&b)
    }
}

/// The `count` highest positive scores offered, whatever order they come in.
pub(crate) struct Best<J> {
    judge: J,
    count: usize,
    /// No lower score can be among the best.
    floor: f32,
    kept: Vec<Entry>,
}

impl<J: Judge> Best<J> {
    pub fn new(count: usize, judge: J) -> Self {
        let floor = if count == 0 { f32::INFINITY } else { f32::MIN_POSITIVE };
        Self { judge, count, floor, kept: Vec::with_capacity(2 * count.min(1_024)) }
    }

    #[inline]
    pub fn offer(&mut self, index: u32, score: f32) {
        if score >= self.floor {
            self.keep(index, score);
        }
    }

    #[inline(never)]
    fn keep(&mut self, index: u32, score: f32) {
        if score.is_finite() && self.judge.admits(index) {
            self.kept.push((index, score));
            if self.kept.len() / 2 >= self.count {
                self.prune();
            }
        }
    }

    fn prune(&mut self) {
        if self.kept.len() > self.count {
            let order = |a: &Entry, b: &Entry| best_first(&self.judge, a, b);
            self.floor = self.kept.select_nth_unstable_by(self.count - 1, order).1.1;
            self.kept.truncate(self.count);
        }
    }

    /// Best first.
    pub fn finish(mut self) -> Vec<Entry> {
        self.prune();
        self.kept.sort_unstable_by(|a, b| best_first(&self.judge, a, b));
        self.kept
    }
}

fn best_first(judge: &impl Judge, a: &Entry, b: &Entry) -> Ordering {
    // Positive floats order as their bits do.
    b.1.to_bits().cmp(&a.1.to_bits()).then_with(|| judge.tie(a.0, b.0))
}
