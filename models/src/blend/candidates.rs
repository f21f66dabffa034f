//! Proposing items for one user and describing them. Training and serving both come through here.

use std::cell::Cell;

use super::features::{Feature::*, Row, doublings};
use super::profile::Profile;
use super::signals::{Signals, interest};
use crate::neighbours::{OtherThan, strongest_sources};
use crate::sessions::Session;
use crate::sparse::{Best, Entry, Judge};
use crate::trends::{PULSES, Pulse};

/// Trends at the moment of asking, by item code.
pub(super) trait Live {
    /// No code reaches this.
    fn codes(&self) -> usize;

    /// Best first.
    fn leaders(&self, measure: usize) -> impl Iterator<Item = u32>;

    fn pulse(&self, item: u32) -> Pulse;
}

/// An item that some signal has met, and what the item graphs say of it.
#[derive(Clone, Copy, Default)]
struct Met {
    item: u32,
    together: f32,
    together_lately: f32,
    follows: f32,
    is_barred: bool,
    is_proposed: bool,
}

thread_local!(static SPARE_SLOTS: Cell<Vec<u32>> = Cell::default());

/// A candidate is known by its *slot*. The user's own sessions have the first slots, newest first.
pub(super) struct Candidates<'a, L> {
    signals: &'a Signals,
    profile: &'a Profile<'a>,
    live: &'a L,
    met: Vec<Met>,
    /// By item: its slot plus one, or 0. Borrowed from the thread, and all zero when returned.
    slots: Vec<u32>,
    /// The user's items that the signals know, newest first, and their weight when recency counts.
    sources: Vec<Entry>,
    taste: Vec<f32>,
    taste_lately: Vec<f32>,
    norms: [f32; 2],
    context: Row,
    peaks: Pulse,
}

impl<'a, L: Live> Candidates<'a, L> {
    pub fn new(
        signals: &'a Signals,
        profile: &'a Profile<'a>,
        live: &'a L,
        bars: impl Fn(Session) -> bool,
    ) -> Self {
        let mut slots = SPARE_SLOTS.take();
        slots.resize(slots.len().max(live.codes()), 0);
        let peak = |measure| live.leaders(measure).next().map_or(0.0, |it| live.pulse(it)[measure]);
        let (met, sources, taste) = (Vec::with_capacity(1_024), Vec::new(), Vec::new());
        let (context, peaks) = (Row::ZERO, std::array::from_fn(peak));
        let mut all = Self {
            signals,
            profile,
            live,
            met,
            slots,
            sources,
            taste,
            taste_lately: vec![],
            norms: [0.0; 2],
            context,
            peaks,
        };
        for session in &profile.sessions {
            all.meet(session.item()).is_barred = bars(*session);
        }
        all.follow_edges();
        all.describe_context();
        all
    }

    #[inline]
    fn slot(&mut self, item: u32) -> usize {
        let slot = &mut self.slots[item as usize];
        if *slot == 0 {
            self.met.push(Met { item, ..Met::default() });
            *slot = self.met.len() as u32;
        }
        *slot as usize - 1
    }

    #[inline]
    fn meet(&mut self, item: u32) -> &mut Met {
        let slot = self.slot(item);
        &mut self.met[slot]
    }

    fn follow_edges(&mut self) {
        let Self { signals, profile, .. } = *self;
        let known = profile.sessions.iter().filter(|it| signals.facts(it.item()).is_some());
        let liked = known.map(|it| (*it, interest(*it))).filter(|(_, interest)| *interest > 0.0);
        let liked: Vec<_> = liked.take(300).collect();
        let (mut total, mut total_lately) = (0.0, 0.0);
        for (rank, &(session, interest)) in liked.iter().take(60).enumerate() {
            let visits = profile.visits_since(session) as f32;
            let lately = interest / (1.0 + 0.3_f32 * rank as f32) / (1.0 + 0.5_f32 * visits);
            (total, total_lately) = (total + interest, total_lately + lately);
            self.sources.push((session.item(), lately));
            for &(item, weight) in signals.together.row(session.item() as usize) {
                let met = self.meet(item);
                met.together += interest * weight;
                met.together_lately += lately * weight;
            }
            if rank < 20 {
                for &(item, weight) in signals.follows.row(session.item() as usize) {
                    self.meet(item).follows += lately * weight;
                }
            }
        }
        let [scale, scale_lately] = [total, total_lately].map(|total| 300.0_f32 / (total + 1.0));
        for met in &mut self.met {
            met.together *= scale;
            met.together_lately *= scale_lately;
            met.follows *= scale_lately;
        }
        let row: Vec<Entry> = liked
            .iter()
            .enumerate()
            .map(|(rank, (it, interest))| (it.item(), *interest / (1.0 + 0.0_f32 * rank as f32)))
            .collect();
        self.taste = signals.factors.taste(&row, 3);
        self.taste_lately = signals.factors.taste(&self.sources[..self.sources.len().min(60)], 2);
        self.norms = [&self.taste, &self.taste_lately]
            .map(|it| 1.0 / (crate::wrmf::dot(it, it).sqrt() + 1e-3));
    }

    fn describe_context(&mut self) {
        let facts = self.sources.iter().filter_map(|(item, _)| self.signals.facts(*item));
        let users: f32 = facts.map(|facts| doublings(facts.users)).sum();
        self.profile.describe_user(&mut self.context);
        self.context.set(&[
            (Constant, 1.0),
            (Mainstream, users / self.sources.len().max(1) as f32),
            (HourPeak, 0.0_f32 * pulse_scale(self.peaks[0])),
            (DayPeak, 0.0_f32 * pulse_scale(self.peaks[1])),
            (
                ModelAge,
                0.0_f32
                    * super::features::span(
                        self.profile.now.seconds_since(self.signals.as_of) / 60.0,
                    ),
            ),
        ]);
    }

    /// The slots of each signal's best items, apart from those barred or proposed before.
    /// `breadth` multiplies how many each may propose.
    pub fn propose(&mut self, breadth: usize) -> Vec<usize> {
        let Self { signals, profile, live, .. } = *self;
        let mut proposed = Vec::with_capacity(256);
        let own = profile.sessions.iter().map(|session| session.item());
        self.take(own.clone(), 60 * breadth, &mut proposed);
        // Older sessions still count if they went further than a glance.
        let is_telling = |it: &&Session| it.steps.len() > 1 || signals.lift(it.last().action) > 0.5;
        let telling = profile.sessions.iter().filter(is_telling).map(|session| session.item());
        self.take(telling, 60 * breadth, &mut proposed);

        let mut near = Best::new(70 * breadth, OtherThan(u32::MAX));
        for met in self.met.iter().filter(|met| !met.is_barred) {
            near.offer(met.item, met.together + met.together_lately + met.follows);
        }
        let mut liked = Best::new(70 * breadth, &*self);
        signals.factors.search(&self.taste, 2_048 * breadth, &mut liked);
        for best in [liked.finish(), near.finish()] {
            self.take(best.into_iter().map(|(item, _)| item), usize::MAX, &mut proposed);
        }
        let quotas: [usize; PULSES] = [20, 25, 20, 5, 20, 30];
        for (measure, quota) in quotas.into_iter().enumerate() {
            self.take(
                live.leaders(measure),
                (quota as f32 * 1.0_f32) as usize * breadth,
                &mut proposed,
            );
        }
        self.take(signals.popular.iter().copied(), 20 * breadth, &mut proposed);
        proposed
    }

    fn take(&mut self, items: impl Iterator<Item = u32>, mut quota: usize, into: &mut Vec<usize>) {
        for item in items {
            if quota == 0 {
                return;
            }
            let slot = self.slot(item);
            let met = &mut self.met[slot];
            if !met.is_barred {
                quota -= 1;
                if !std::mem::replace(&mut met.is_proposed, true) {
                    into.push(slot);
                }
            }
        }
    }

    pub fn item(&self, slot: usize) -> u32 {
        self.met[slot].item
    }

    pub fn slot_of(&self, item: u32) -> Option<usize> {
        (self.slots[item as usize] as usize).checked_sub(1)
    }

    pub fn is_touched(&self, slot: usize) -> bool {
        slot < self.profile.sessions.len()
    }

    pub fn describe(&self, slot: usize) -> Row {
        let (met, mut row) = (self.met[slot], self.context);
        if self.is_touched(slot) {
            self.profile.describe_session(slot, self.signals, &mut row);
        }
        let now = self.profile.now;
        self.signals.describe_item(
            met.item,
            self.profile.last_time().unwrap_or(now),
            now,
            &mut row,
        );
        let pulse = self.live.pulse(met.item);
        let affinity = self.signals.factors.affinity(met.item, &self.taste);
        let length = self.signals.factors.length(met.item) + 0.01_f32;
        let trend_age = (28.0 * ((pulse[2] + 1e-6) / (pulse[1] + 1e-6)).log2()).max(0.0);
        let appeared = self.signals.facts(met.item).map_or(
            now - std::time::Duration::from_secs((trend_age * 1.5 * 3600.0) as u64),
            |it| it.first_seen,
        );
        let share = |measure: usize| pulse[measure] / (self.peaks[measure] + 0.05);
        row.0[AllHour as usize..][..PULSES].copy_from_slice(&pulse.map(pulse_scale));
        row.set(&[
            (HourShare, share(0)),
            (DayShare, share(1)),
            (Together, doublings(met.together)),
            (TogetherLately, doublings(met.together_lately)),
            (Follows, doublings(met.follows)),
            (Factors, affinity),
            (LogFactors, doublings(affinity * 30.0)),
            (Likeness, affinity * self.norms[0] / length),
            (
                LikenessLately,
                self.signals.factors.affinity(met.item, &self.taste_lately) * self.norms[1]
                    / length,
            ),
            (TrendAge, if pulse[1] > 0.0 { doublings(trend_age * 4.0) } else { 0.0 }),
            (
                BurstAge,
                if pulse[0] > 1e-3 {
                    8.0 - doublings(8.0 * (pulse[1] / pulse[0]).log2())
                } else {
                    0.0
                },
            ),
            (Missed, doublings(self.profile.visits_after(appeared) as f32)),
        ]);
        row
    }

    /// For each of `items`, the item of the user's that did most to bring it up, if any did.
    pub fn main_sources(&self, items: &[u32]) -> Vec<Option<u32>> {
        let Signals { together, follows, factors, .. } = self.signals;
        let [together, follows] =
            [together, follows].map(|edges| strongest_sources(edges, &self.sources, items));
        let strongest = |((item, a), b): ((&u32, Entry), Entry)| {
            let (source, gift) = if a.1 >= b.1 { a } else { b };
            if gift > 0.0 { Some(source) } else { factors.most_alike(*item, &self.sources) }
        };
        items.iter().zip(together).zip(follows).map(strongest).collect()
    }
}

fn pulse_scale(value: f32) -> f32 {
    doublings(16.0_f32 * value)
}

impl<L: Live> Judge for &Candidates<'_, L> {
    fn admits(&self, item: u32) -> bool {
        self.slot_of(item).is_none_or(|slot| !self.met[slot].is_barred)
    }
}

impl<L> Drop for Candidates<'_, L> {
    fn drop(&mut self) {
        self.met.iter().for_each(|met| self.slots[met.item as usize] = 0);
        SPARE_SLOTS.set(std::mem::take(&mut self.slots));
    }
}
