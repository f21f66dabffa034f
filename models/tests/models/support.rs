//! Logs written as text, and asking for a list in one call.

use nextact_models::{
    Histories, HistoriesBuilder, Model, ModelSettings, Request, Rules, Trends, fit, recommend,
};
use nextact_schemas::tally::Tally;
use nextact_schemas::{History, ItemId, Recommendation, Roles, Step, Timestamp};

pub const NOW: Timestamp = Timestamp::from_seconds(100_000);

pub fn roles() -> Roles {
    Roles { targets: vec!["buy".into()], negatives: vec!["hide".into()] }
}

/// Reads `"view:a b"` as a view of `a` and, a second later, a purchase of `b`.
pub fn steps(text: &str) -> Vec<Step> {
    let step = |(word, second): (&str, i64)| {
        let (action, item) = word.split_once(':').unwrap_or(("buy", word));
        Step { item: item.into(), action: action.into(), time: Timestamp::from_seconds(second) }
    };
    text.split_whitespace().zip(0..).map(step).collect()
}

/// One history for each user.
pub struct Log(pub Vec<Vec<Step>>);

impl Log {
    pub fn of(users: &[&str]) -> Self {
        Self(users.iter().map(|text| steps(text)).collect())
    }

    pub fn histories(&self) -> Histories {
        self.histories_in_order(0..self.0.len())
    }

    pub fn histories_in_order(&self, users: impl Iterator<Item = usize>) -> Histories {
        let mut builder = HistoriesBuilder::default();
        users.for_each(|user| builder.push(&format!("{user:04}").as_str().into(), &self.0[user]));
        builder.build()
    }

    pub fn fit(&self, name: &str, settings: &ModelSettings) -> Model {
        fit(name.parse().unwrap(), settings, &roles(), &self.histories(), NOW).unwrap()
    }

    /// Asks for ten items, unfilled.
    pub fn asker(&self) -> Asker {
        let mut tally = Tally::new(roles(), Default::default());
        self.0.iter().flatten().for_each(|step| tally.add(step));
        let rules = Rules { roles: roles(), length: 10, fill: false };
        Asker { trends: Trends::merge([&tally], NOW), rules, excluded: Box::new(|_| false) }
    }
}

pub struct Asker {
    pub trends: Trends,
    pub rules: Rules,
    pub excluded: Box<dyn Fn(&ItemId) -> bool>,
}

impl Asker {
    pub fn list(&self, model: Option<&Model>, steps: &[Step]) -> Vec<Recommendation> {
        let Self { trends, rules, excluded } = self;
        let history = History::latest(steps);
        recommend(model, &Request { history, trends, rules, excluded, now: NOW })
    }
}

pub fn ids(list: &[Recommendation]) -> Vec<&str> {
    list.iter().map(|entry| entry.item.as_str()).collect()
}
