//! Chooses whose lists to make again, for changes that are no user's doing.
//!
//! Making a list costs hundreds of times as much as reading our record of it. So only a change that
//! outdates every list visits every user, and the other passes choose by the records.

use std::time::{Duration, Instant};

use nextact_catalogue::Version;
use nextact_schemas::UserId;
use nextact_store::{Published, Sessions, StoreError};
use xxhash_rust::xxh3::xxh3_64;

use crate::inputs::InputsVersion;
use crate::rate_limiter::RateLimiter;
use crate::view::View;

/// With no change at all, scores still move as sessions age.
const IDLE_PASS_EVERY: Duration = Duration::from_secs(600);
/// What reading a record costs, in lists.
const RECORD_COST: f64 = 1.0 / 256.0;
/// A user who has long been away is taken in one routine pass of this many.
const LONGEST_PERIOD: u64 = 256;
/// A small shard is soon swept, so its longest period is one pass for this many of its events.
const EVENTS_PER_PERIOD: u64 = 2_000;
/// After a recall the next waits four times as long as it took, up to this.
const LONGEST_RECALL_REST: Duration = Duration::from_secs(2);
/// Outside recalls, a round takes one swept user for this many marked ones.
const MARKED_TO_SWEPT: usize = 8;
const LONGEST_REST: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, Debug)]
pub struct SweepSettings {
    /// Users a second in recalls and full passes, over all of a worker's shards.
    pub rate: u32,
    /// The same in routine passes.
    pub idle_rate: u32,
    /// The least time between the starts of two routine passes.
    pub every: Duration,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// The lists that hold an item which was withdrawn, or may now fail a filter.
    Recall,
    /// Everyone's, after a change of [`InputsVersion::basis`].
    Full,
    /// For trends, refits, new items and time. The longer a user has been away, the more passes skip them.
    Routine,
}

impl Kind {
    /// Recalls come first, but constant ones must leave a full pass a share of their budget.
    pub fn order(round: usize) -> [Self; 3] {
        match round % 5 {
            0 => [Self::Full, Self::Recall, Self::Routine],
            _ => [Self::Recall, Self::Full, Self::Routine],
        }
    }
}

/// What a worker's sweeps may spend.
pub struct Budgets {
    every: Duration,
    now: Instant,
    /// For recalls and full passes.
    urgent: Budget,
    routine: Budget,
    /// The kind that is spending, and how many more lists it may have in this round.
    kind: Kind,
    room: f64,
}

struct Budget {
    limiter: RateLimiter,
    /// Whether a pass is under way.
    is_wanted: bool,
}

impl Budgets {
    pub fn new(settings: &SweepSettings, now: Instant) -> Self {
        let [urgent, routine] = [settings.rate, settings.idle_rate]
            .map(|rate| Budget { limiter: RateLimiter::new(rate, now), is_wanted: false });
        Self { every: settings.every, now, urgent, routine, kind: Kind::Recall, room: 0.0 }
    }

    /// Call it before each round.
    pub fn refill(&mut self, now: Instant) {
        self.now = now;
        for budget in [&mut self.urgent, &mut self.routine] {
            budget.limiter.refill(now);
            budget.is_wanted = false;
        }
    }

    /// Gives a kind its room in a round that so many marked users wait for.
    pub fn open(&mut self, kind: Kind, marked: usize) {
        self.kind = kind;
        self.room = match kind {
            _ if marked == 0 => self.budget().limiter.batch(),
            Kind::Recall => marked as f64,
            _ => marked.div_ceil(MARKED_TO_SWEPT) as f64,
        };
    }

    /// How long a scorer with no marked users may rest, without wasting any of its rates.
    pub fn rest(&self) -> Duration {
        let wanted = [&self.urgent, &self.routine].into_iter().filter(|it| it.is_wanted);
        let rest = wanted.map(|it| it.limiter.rest()).fold(LONGEST_REST, Duration::min);
        rest.saturating_sub(self.now.elapsed())
    }

    fn budget(&mut self) -> &mut Budget {
        if self.kind == Kind::Routine { &mut self.routine } else { &mut self.urgent }
    }

    /// Lets `work` spend from the lists that are left, unless there is not one.
    fn spend(
        &mut self,
        work: impl FnOnce(&mut f64) -> Result<Vec<UserId>, StoreError>,
    ) -> Result<Option<Vec<UserId>>, StoreError> {
        self.budget().is_wanted = true;
        let allowed = self.budget().limiter.lists.min(self.room);
        let mut left = allowed;
        let users = (allowed >= 1.0).then(|| work(&mut left)).transpose()?;
        self.budget().limiter.lists -= allowed - left;
        self.room -= allowed - left;
        Ok(users)
    }
}

/// One shard's passes. Ask it only once the users that it last gave are recorded.
#[derive(Default)]
pub struct Sweep {
    recall: Recall,
    full: Full,
    routine: Routine,
}

/// The last user that a pass has reached.
type Cursor = Option<UserId>;

#[derive(Default)]
struct Recall {
    /// What the latest pass began with. A new owner does not know what changed before it.
    catalogue: Option<Version>,
    /// With its start.
    pass: Option<(Instant, Cursor)>,
    not_before: Option<Instant>,
}

#[derive(Default)]
struct Full {
    basis: Option<u64>,
    pass: Option<Cursor>,
}

#[derive(Default)]
struct Routine {
    /// What the latest pass began with, and when.
    began: Option<((InputsVersion, u64), Version, Instant)>,
    pass: Option<Cursor>,
    number: u64,
    /// In passes, as of the latest one's start.
    longest_period: u64,
    /// How many more passes it takes until everyone's list is newer than the last change.
    left: u64,
}

impl Sweep {
    pub fn next_users(
        &mut self,
        kind: Kind,
        sessions: &Sessions,
        (view, version): (&View, InputsVersion),
        budgets: &mut Budgets,
    ) -> Result<Vec<UserId>, StoreError> {
        match kind {
            Kind::Recall => self.recall.next_users(sessions, view, budgets),
            Kind::Full => self.full.next_users(sessions, version.basis, budgets),
            Kind::Routine if self.full.pass.is_some() => Ok(Vec::new()),
            Kind::Routine => self.routine.next_users(sessions, (view, version), budgets),
        }
    }
}

impl Recall {
    fn next_users(
        &mut self,
        sessions: &Sessions,
        view: &View,
        budgets: &mut Budgets,
    ) -> Result<Vec<UserId>, StoreError> {
        let (catalogue, now) = (view.catalogue(), budgets.now);
        if self.pass.is_none() && self.not_before <= Some(now) {
            let old = self.catalogue.replace(catalogue.version(view.now));
            let changed = old.and_then(|old| catalogue.changed_since(old, view.now));
            self.pass =
                changed.is_none_or(|it| !view.suspects(it).is_empty()).then_some((now, None));
        }
        let Some((started, cursor)) = &mut self.pass else { return Ok(Vec::new()) };
        let has_filters = view.has_filters();
        let is_due =
            |_: &_, last: &Published| view.listings(&last.items, has_filters) != last.listings;
        let users = budgets.spend(|lists| choose(sessions, cursor, lists, is_due))?;
        let Some(users) = users else { return Ok(Vec::new()) };
        if cursor.is_none() {
            self.not_before = Some(now + (4 * (now - *started)).min(LONGEST_RECALL_REST));
            self.pass = None;
        }
        Ok(users)
    }
}

impl Full {
    fn next_users(
        &mut self,
        sessions: &Sessions,
        basis: u64,
        budgets: &mut Budgets,
    ) -> Result<Vec<UserId>, StoreError> {
        if self.basis.replace(basis) != Some(basis) && sessions.swept_basis()? != Some(basis) {
            sessions.set_swept_basis(None)?;
            self.pass = Some(None);
        }
        let Some(cursor) = &mut self.pass else { return Ok(Vec::new()) };
        let users = budgets.spend(|lists| {
            let users = sessions.users_after(cursor.as_ref(), *lists as usize)?;
            *lists -= users.len() as f64;
            Ok(users)
        })?;
        let Some(users) = users else { return Ok(Vec::new()) };
        *cursor = users.last().cloned();
        if users.is_empty() {
            sessions.set_swept_basis(Some(basis))?;
            self.pass = None;
        }
        Ok(users)
    }
}

impl Routine {
    fn next_users(
        &mut self,
        sessions: &Sessions,
        (view, version): (&View, InputsVersion),
        budgets: &mut Budgets,
    ) -> Result<Vec<UserId>, StoreError> {
        if self.pass.is_none() {
            self.begin_if_due(sessions, (view, version), budgets);
        }
        let Some(cursor) = &mut self.pass else { return Ok(Vec::new()) };
        let is_due = |user: &UserId, last: &Published| {
            let period = period(view.now.seconds_since(last.last_active)).min(self.longest_period);
            // Users of one period take turns.
            (self.number + u64::from(xxh3_64(user.as_bytes()) as u32)).is_multiple_of(period)
        };
        let users = budgets.spend(|lists| choose(sessions, cursor, lists, is_due))?;
        let Some(users) = users else { return Ok(Vec::new()) };
        self.pass.take_if(|cursor| cursor.is_none());
        Ok(users)
    }

    fn begin_if_due(
        &mut self,
        sessions: &Sessions,
        (view, version): (&View, InputsVersion),
        Budgets { now, every, .. }: &Budgets,
    ) {
        let (inputs, catalogue) = ((version, view.trends.revision), view.catalogue());
        match self.began {
            None => (self.number, self.left) = (fastrand::u32(..).into(), longest_period(sessions)),
            Some((.., at)) if *now - at < *every => return,
            Some((last, listed, at)) => {
                let has_changed = last != inputs
                    || catalogue.changed_since(listed, view.now).is_none_or(|it| !it.is_empty());
                if has_changed || *now - at >= IDLE_PASS_EVERY {
                    self.left = longest_period(sessions);
                }
            }
        }
        if self.left > 0 {
            self.longest_period = longest_period(sessions);
            self.began = Some((inputs, catalogue.version(view.now), *now));
            (self.pass, self.number, self.left) = (Some(None), self.number + 1, self.left - 1);
        }
    }
}

fn longest_period(sessions: &Sessions) -> u64 {
    (sessions.events() / EVENTS_PER_PERIOD).clamp(1, LONGEST_PERIOD)
}

/// In passes. The chance that a user returns falls about as one over their time away, and a fixed
/// budget does most good if it is spent by the root of that chance. After a week it falls faster.
fn period(seconds_away: f64) -> u64 {
    let hours = seconds_away / 3_600.0;
    hours.sqrt().max(hours / 13.0).max(1.0).ceil() as u64
}

/// Reads on from `cursor`, which is `None` again at the end.
fn choose(
    sessions: &Sessions,
    cursor: &mut Cursor,
    lists: &mut f64,
    is_due: impl Fn(&UserId, &Published) -> bool,
) -> Result<Vec<UserId>, StoreError> {
    let mut users = Vec::new();
    *cursor = sessions.scan_published(cursor.as_ref(), |user, published| {
        *lists -= RECORD_COST;
        if users.last() != Some(user) && is_due(user, &published) {
            *lists -= 1.0;
            users.push(user.clone());
        }
        *lists > 0.0
    })?;
    Ok(users)
}
