//! The trends at the moment of asking, by item code: a request's, or those of the past.

use std::sync::Arc;

use nextact_schemas::ItemId;

use crate::coded_trends::CodedTrends;
use crate::past_trends::PastTrends;
use crate::query::Query;
use crate::trends::Pulse;

pub(super) trait Live {
    /// No code reaches this.
    fn codes(&self) -> usize;

    /// Best first.
    fn leaders(&self, measure: usize) -> impl Iterator<Item = u32>;

    fn pulse(&self, item: u32) -> Pulse;
}

impl Live for PastTrends {
    fn codes(&self) -> usize {
        self.items()
    }

    fn leaders(&self, measure: usize) -> impl Iterator<Item = u32> {
        self.leading_items(measure)
    }

    fn pulse(&self, item: u32) -> Pulse {
        self.pulse_of(item)
    }
}

/// An item known only from the trends gets a code after the query's own.
pub(super) struct Requested<'a> {
    query: &'a Query<'a>,
    coded: Arc<CodedTrends>,
}

impl<'a> Requested<'a> {
    pub fn new(query: &'a Query<'a>) -> Self {
        Self { query, coded: CodedTrends::of(query.request.trends, query.coding) }
    }

    pub fn id(&self, item: u32) -> &'a ItemId {
        match item.checked_sub(self.query.items() as u32) {
            Some(place) => self.query.request.trends.id(place),
            None => self.query.id(item),
        }
    }
}

impl Live for Requested<'_> {
    fn codes(&self) -> usize {
        self.query.items() + self.query.request.trends.len()
    }

    fn leaders(&self, measure: usize) -> impl Iterator<Item = u32> {
        let (query, trends) = (self.query, self.query.request.trends);
        trends.leading_places(measure).iter().map(move |&place| {
            let code = self.coded.code(place).or_else(|| query.code(trends.id(place)));
            code.unwrap_or(query.items() as u32 + place)
        })
    }

    #[inline]
    fn pulse(&self, item: u32) -> Pulse {
        if (item as usize) < self.query.coding.items.len() {
            return self.coded.pulse(item);
        }
        let trends = self.query.request.trends;
        trends.place(self.id(item)).map(|place| trends.pulse(place)).unwrap_or_default()
    }
}
