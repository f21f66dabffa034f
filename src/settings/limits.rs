//! Refuses settings that are out of range or at odds with each other.

use std::time::Duration;

use anyhow::{bail, ensure};
use nextact_formats::ListFormat;
use nextact_ingest::StartFrom;
use nextact_models::Rules;
use nextact_schemas::{Action, Kind, Role};

use super::Settings;

impl Settings {
    pub(super) fn validate(&self) -> anyhow::Result<()> {
        let is_topic_name = |name: &str| {
            name.starts_with(|first: char| first != '.')
                && name.len() <= 200
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
        };
        for name in self.topics.iter().chain([&self.name]) {
            ensure!(
                is_topic_name(name),
                "{name:?} cannot name a Kafka topic: use up to 200 letters, digits, '.', '_' and '-'"
            );
        }
        let topics = self.topic_names();
        for own in
            topics.own(1).iter().map(|topic| &topic.name).filter(|name| **name != topics.events)
        {
            ensure!(
                !topics.inputs.contains(own),
                "{own} is written by nextact and cannot be an input topic"
            );
        }
        ensure!(!self.target.is_empty(), "--target needs at least one action");
        if let Some(action) = self.roles().barring().find(|it| Kind::of(it) != Kind::Action) {
            bail!(
                "{:?} cannot be a --target or a --negative action: that name is reserved",
                action.as_str()
            );
        }
        ensure!(
            self.list_format == ListFormat::Json || self.schema_registry.url.is_some(),
            "the setting list_format = avro needs schema_registry.url"
        );
        if let Some(both) = self.target.iter().find(|action| self.negative.contains(action)) {
            bail!("{both} cannot be both a --target and a --negative action");
        }
        if let Some(action) = self
            .bar_for
            .keys()
            .find(|action| !self.roles().barring().any(|barring| barring == *action))
        {
            bail!(
                "the setting bar_for.{action} names neither a --target nor a --negative action; add it to one, or remove the key"
            );
        }
        let decides =
            |it: &&Action| self.roles().of(it) != Role::Other || Kind::of(it) != Kind::Action;
        if let Some(action) = self.abandoned.actions.iter().find(decides) {
            bail!(
                "the setting abandoned.actions cannot hold {action}: name an action that leaves an item undecided, such as cart"
            );
        }
        for (key, share) in [("new_item_share", self.new_item_share), ("holdout", self.holdout)] {
            ensure!((0.0..=0.5).contains(&share), "the setting {key} must be from 0 to 0.5");
        }
        let is_usable =
            |token: &String| token.len() >= 8 && token.bytes().all(|byte| byte.is_ascii_graphic());
        ensure!(
            self.http_token.iter().all(is_usable),
            "the setting http_token must be 8 or more ASCII characters, without spaces"
        );
        let ranges = [
            ("list_length", self.list_length as u64, 1..=Rules::LONGEST as u64),
            ("shards", self.shards as u64, 1..=1_024),
            ("memory_mib", self.memory_mib as u64, 16..=1 << 20),
            ("idle_sweep_rate", self.idle_sweep_rate.into(), 1..=1_000_000),
            ("sweep_rate", self.sweep_rate.into(), 1..=1_000_000),
            ("train_events", self.train_events, 1..=2_000_000_000),
        ];
        for (key, value, range) in ranges {
            ensure!(
                range.contains(&value),
                "the setting {key} must be from {} to {}",
                range.start(),
                range.end()
            );
        }
        let durations = [
            ("snapshot_every", Some(self.snapshot_every)),
            ("snapshot_grace", Some(self.snapshot_grace)),
            ("train_every", Some(self.train_every)),
            ("sweep_every", Some(self.sweep_every)),
            ("retention", self.retention),
            ("impression_retention", Some(self.impression_retention)),
            ("abandoned.after", Some(self.abandoned.after)),
            ("abandoned.expires", Some(self.abandoned.expires)),
        ];
        let century = Duration::from_secs(100 * 365 * 86_400);
        for (key, duration) in durations {
            let is_usable =
                duration.is_none_or(|duration| !duration.is_zero() && duration <= century);
            ensure!(is_usable, "the setting {key} must be longer than zero and at most 100 years");
        }
        if let Some(topic) = self.sources.keys().find(|topic| !topics.inputs.contains(topic)) {
            bail!("the setting sources.{topic} maps a topic that is not among --topics");
        }
        ensure!(
            self.start_from()? == StartFrom::Earliest || !topics.external().is_empty(),
            "--start-from applies to --topics, and there are none. {} is always read whole, because it may hold a backfill",
            topics.events
        );
        self.sources()?;
        self.validate_experiment()?;
        Ok(self.models.validate()?)
    }
}
