//! Trends in a model's codes. A list reads hundreds of them, and text ids are slow to look up.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use foldhash::HashMap;

use crate::Trends;
use crate::query::Coding;
use crate::trends::Pulse;

pub(crate) struct CodedTrends {
    coding: Serial,
    /// By place in the trends.
    codes: Vec<Option<u32>>,
    pulses: HashMap<u32, Pulse>,
}

/// Tells one value from every other in this process.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Serial(u64);

impl Default for Serial {
    fn default() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

/// Those of the model that asked last.
#[derive(Default)]
pub(crate) struct LastCoded(Mutex<Option<Arc<CodedTrends>>>);

impl CodedTrends {
    /// Made once for all the lists that share `trends` and a model.
    pub fn of(trends: &Trends, coding: &Coding) -> Arc<Self> {
        let mut last = trends.last_coded.0.lock().expect("no holder panics");
        last.take_if(|last| last.coding != coding.serial);
        last.get_or_insert_with(|| Arc::new(Self::new(trends, coding))).clone()
    }

    fn new(trends: &Trends, coding: &Coding) -> Self {
        let places = 0..trends.len() as u32;
        let codes: Vec<_> = places.map(|place| coding.items.code(trends.id(place))).collect();
        let mut pulses = HashMap::with_capacity_and_hasher(codes.len(), Default::default());
        pulses.extend(
            (0..).zip(&codes).filter_map(|(place, code)| Some(((*code)?, trends.pulse(place)))),
        );
        Self { coding: coding.serial, codes, pulses }
    }

    /// `None` if the item at this place is newer than the model.
    #[inline]
    pub fn code(&self, place: u32) -> Option<u32> {
        self.codes[place as usize]
    }

    /// Of an item that the model knows.
    #[inline]
    pub fn pulse(&self, item: u32) -> Pulse {
        self.pulses.get(&item).copied().unwrap_or_default()
    }
}
