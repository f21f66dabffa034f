//! *Now* is the newest time that several users have reached, plus the wall time since.
//!
//! An old export therefore behaves like a live stream, and one stray date moves nothing.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::{Timestamp, UserId};

/// How many users must reach a time before it becomes *now*.
const WITNESSES: usize = 5;

/// The source of wall time. It is passed in, so that a test or a rerun can pin it.
#[derive(Clone, Copy, Debug)]
pub enum WallClock {
    System,
    Pinned(Timestamp),
}

impl WallClock {
    pub fn now(self) -> Timestamp {
        match self {
            Self::System => jiff::Timestamp::now().into(),
            Self::Pinned(time) => time,
        }
    }
}

/// The users whose events arrived with the least lag behind the wall clock, least first.
///
/// A lag stays true as wall time passes, so clocks can be stored, and merged in any order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct EventClock {
    /// Users are hashed, so that a forgotten user's id does not live on here.
    leaders: Vec<(i64, u64)>,
}

impl EventClock {
    pub fn observe(&mut self, user: &UserId, time: Timestamp, arrived: Timestamp) {
        self.admit(arrived.micros().saturating_sub(time.micros()).max(0), xxh3_64(user.as_bytes()));
    }

    pub fn merge(&mut self, other: &Self) {
        for (lag, user) in &other.leaders {
            self.admit(*lag, *user);
        }
    }

    fn admit(&mut self, lag: i64, user: u64) {
        if self.is_settled() && lag >= self.lag() {
            return;
        }
        match self.leaders.iter_mut().find(|(_, leader)| *leader == user) {
            Some((known, _)) => *known = lag.min(*known),
            None => self.leaders.push((lag, user)),
        }
        self.leaders.sort_by_key(|(lag, _)| *lag);
        self.leaders.truncate(WITNESSES);
    }

    fn lag(&self) -> i64 {
        self.leaders.last().map_or(0, |(lag, _)| *lag)
    }

    /// Whether enough users have acted. From then on *now* never falls.
    pub fn is_settled(&self) -> bool {
        self.leaders.len() == WITNESSES
    }

    pub fn now(&self, wall: Timestamp) -> Timestamp {
        Timestamp::from_micros(wall.micros().saturating_sub(self.lag()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WALL: Timestamp = Timestamp::from_seconds(1_000_000);

    fn clock_of(times: &[(&str, i64)]) -> EventClock {
        let mut clock = EventClock::default();
        for (user, seconds) in times {
            clock.observe(&(*user).into(), Timestamp::from_seconds(*seconds), WALL);
        }
        clock
    }

    const FIVE: [(&str, i64); 5] = [("a", 100), ("b", 101), ("c", 102), ("d", 103), ("e", 104)];

    #[test]
    fn an_old_export_runs_on_with_the_wall_clock() {
        let clock = clock_of(&FIVE);
        assert_eq!(clock.now(WALL), Timestamp::from_seconds(100));
        assert_eq!(clock.now(Timestamp::from_seconds(1_000_060)), Timestamp::from_seconds(160));
    }

    #[test]
    fn one_user_with_stray_dates_does_not_move_now() {
        let strays = [("a", 900_000), ("a", 900_001), ("z", 1)];
        let clock = clock_of(&[&strays[..], &FIVE, &[("f", 101)]].concat());
        assert_eq!(clock.now(WALL), Timestamp::from_seconds(101));
    }

    #[test]
    fn now_never_passes_the_wall_clock() {
        assert_eq!(clock_of(&FIVE.map(|(user, _)| (user, 1_000_200))).now(WALL), WALL);
    }

    #[test]
    fn merged_shards_agree_with_one_clock() {
        let mut merged = clock_of(&FIVE[..2]);
        merged.merge(&clock_of(&FIVE[2..]));
        assert_eq!(merged, clock_of(&FIVE));
    }
}
