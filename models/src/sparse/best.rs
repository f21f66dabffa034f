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

    pub fn floor(&self) -> f32 {
        self.floor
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

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::strategy::Strategy;
    use proptest::{prop_assert_eq, proptest};

    use super::*;
    use crate::neighbours::OtherThan;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn it_keeps_what_a_full_sort_puts_first(
            offers in vec(-2..6_i8, 0..80)
                .prop_map(|scores| (0..).zip(scores.into_iter().map(f32::from)).collect::<Vec<_>>())
                .prop_shuffle(),
            count in 0..12_usize,
        ) {
            let mut best = Best::new(count, OtherThan(3));
            offers.iter().for_each(|&(index, score)| best.offer(index, score));
            best.offer(100, f32::NAN);
            best.offer(101, f32::INFINITY);

            let mut sorted = offers;
            sorted.retain(|&(index, score)| index != 3 && score > 0.0);
            sorted.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
            sorted.truncate(count);
            prop_assert_eq!(best.finish(), sorted);
        }
    }
}
