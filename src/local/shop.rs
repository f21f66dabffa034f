//! A seeded, simulated shop. Each shopper favours a department, views its products, puts some in
//! the cart and buys some of those.

use std::collections::VecDeque;
use std::time::Duration;

use fastrand::Rng;
use nextact_schemas::{Event, Timestamp};

const DEPARTMENTS: [[&str; 10]; 5] = [
    [
        "trail-shoe",
        "rain-jacket",
        "backpack",
        "tent",
        "headlamp",
        "wool-socks",
        "camp-stove",
        "sleeping-bag",
        "flask",
        "compass",
    ],
    [
        "coffee-beans",
        "grinder",
        "kettle",
        "mug",
        "french-press",
        "filters",
        "scales",
        "milk-jug",
        "teapot",
        "green-tea",
    ],
    [
        "headphones",
        "keyboard",
        "mouse",
        "monitor",
        "usb-hub",
        "webcam",
        "desk-lamp",
        "charger",
        "speaker",
        "cable",
    ],
    [
        "seeds",
        "trowel",
        "planter",
        "hose",
        "compost",
        "shears",
        "gloves",
        "rake",
        "bird-feeder",
        "twine",
    ],
    [
        "yoga-mat",
        "dumbbells",
        "skipping-rope",
        "bottle",
        "towel",
        "kettlebell",
        "foam-roller",
        "shorts",
        "swim-cap",
        "goggles",
    ],
];
const SHOPPERS: usize = 400;
const PAST_VISITS: u64 = 2_000;
const PAST: Duration = Duration::from_secs(14 * 86_400);

pub const EXAMPLE_ITEM: &str = DEPARTMENTS[0][3];

pub struct Shop {
    random: Rng,
    /// The rest of the current visit: shopper, item and action.
    visit: VecDeque<(usize, &'static str, &'static str)>,
}

impl Shop {
    pub fn new() -> Self {
        Self { random: Rng::with_seed(7), visit: VecDeque::new() }
    }

    /// The two weeks before `now`.
    pub fn history(&mut self, now: Timestamp) -> Vec<Event> {
        let mut events = Vec::new();
        for visit in 0..PAST_VISITS {
            let mut time = now - PAST - Duration::from_secs(3_600)
                + Duration::from_secs(PAST.as_secs() * visit / PAST_VISITS);
            self.plan_visit();
            while !self.visit.is_empty() {
                time = time + Duration::from_secs(self.random.u64(5..120));
                events.push(self.next_event(time));
            }
        }
        events
    }

    pub fn next_event(&mut self, time: Timestamp) -> Event {
        if self.visit.is_empty() {
            self.plan_visit();
        }
        let (shopper, item, action) = self.visit.pop_front().expect("a visit has a view");
        let user = format!("shopper-{shopper}").as_str().into();
        Event { user, item: item.into(), action: action.into(), time, id: None }
    }

    fn plan_visit(&mut self) {
        let random = &mut self.random;
        let shopper = random.usize(..SHOPPERS);
        let department =
            if random.f64() < 0.8 { shopper } else { random.usize(..SHOPPERS) } % DEPARTMENTS.len();
        for _ in 0..random.usize(1..5) {
            // The smaller of two draws, so that some products are more popular.
            let item = DEPARTMENTS[department][random.usize(..10).min(random.usize(..10))];
            for (action, chance) in [("view", 1.0), ("cart", 0.3), ("buy", 0.5)] {
                if random.f64() >= chance {
                    break;
                }
                self.visit.push_back((shopper, item, action));
            }
        }
    }
}
