//! Every setting, with its default.

mod experiment;
mod flags;
mod layers;
mod limits;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{anyhow, ensure};
use nextact_bus::Topics;
use nextact_formats::feed::{FeedMapping, ItemMessages};
use nextact_formats::{ListCodec, ListFormat, Mapping, Registry, RegistrySettings, Sources};
use nextact_ingest::StartFrom;
use nextact_models::trends::DecayedCounts;
use nextact_models::{ModelName, ModelSettings, PlacementSettings, Placements, Rules};
use nextact_schemas::{Action, Roles, Timestamp, WallClock};
use nextact_scorer::{AbandonedSettings, Serving};
use serde::{Deserialize, Serialize};

use experiment::ExperimentSettings;
pub use flags::Flags;

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub name: String,
    pub brokers: String,
    pub topics: Vec<String>,
    pub start_from: String,
    pub target: Vec<Action>,
    pub negative: Vec<Action>,
    pub model: Vec<ModelName>,
    pub list_length: usize,
    pub per_category: usize,
    pub new_item_share: f64,
    pub bar_for: BTreeMap<Action, humantime_serde::Serde<Duration>>,
    pub placements: BTreeMap<String, PlacementSettings>,
    pub abandoned: AbandonedSettings,
    pub holdout: f64,
    pub experiment: ExperimentSettings,
    pub shards: i32,
    pub state_dir: PathBuf,
    pub store: String,
    pub http: Option<String>,
    pub http_token: Option<String>,
    pub advertise: Option<String>,
    #[serde(with = "humantime_serde")]
    pub handover_timeout: Duration,
    pub memory_mib: usize,
    #[serde(with = "humantime_serde")]
    pub snapshot_every: Duration,
    #[serde(with = "humantime_serde")]
    pub snapshot_grace: Duration,
    #[serde(with = "humantime_serde")]
    pub train_every: Duration,
    pub train_events: u64,
    #[serde(with = "humantime_serde")]
    pub sweep_every: Duration,
    pub sweep_rate: u32,
    pub idle_sweep_rate: u32,
    #[serde(with = "humantime_serde")]
    pub retention: Option<Duration>,
    #[serde(with = "humantime_serde")]
    pub impression_retention: Duration,
    pub pinned_clock: Option<Timestamp>,
    pub cutover: Option<Timestamp>,
    pub skip_bad_rows: bool,
    pub catalogue_item: Option<String>,
    pub catalogue: FeedMapping,
    pub schema_registry: RegistrySettings,
    pub list_format: ListFormat,
    /// For files, and for topics that have no mapping in `sources`.
    pub input: Mapping,
    pub sources: BTreeMap<String, Mapping>,
    /// librdkafka properties.
    pub kafka: BTreeMap<String, String>,
    /// Its tables stand at the top level, as in `wrmf.factors`.
    #[serde(skip)]
    pub models: ModelSettings,
    #[serde(skip)]
    pub origin: Option<Arc<Origin>>,
}

/// What settings were loaded from, so that it can be done again.
pub struct Origin {
    defaults: Settings,
    flags: Flags,
    file: Option<PathBuf>,
}

impl Default for Settings {
    fn default() -> Self {
        let rules = Rules::new(Roles::default());
        Self {
            name: "nextact".into(),
            brokers: "localhost:9092".into(),
            topics: Vec::new(),
            start_from: "earliest".into(),
            target: vec!["buy".into()],
            negative: Vec::new(),
            model: Vec::new(),
            list_length: rules.length,
            per_category: 0,
            new_item_share: rules.new_item_share,
            bar_for: BTreeMap::new(),
            placements: BTreeMap::new(),
            abandoned: AbandonedSettings::default(),
            holdout: 0.0,
            experiment: ExperimentSettings::default(),
            shards: 12,
            state_dir: "nextact-state".into(),
            store: "nextact-store".into(),
            http: None,
            http_token: None,
            advertise: None,
            handover_timeout: Duration::from_secs(40),
            memory_mib: 192,
            snapshot_every: Duration::from_secs(60),
            snapshot_grace: Duration::from_secs(600),
            train_every: Duration::from_secs(900),
            train_events: 30_000_000,
            sweep_every: Duration::from_secs(10),
            sweep_rate: 2_000,
            idle_sweep_rate: 15,
            retention: None,
            impression_retention: Duration::from_hours(90 * 24),
            pinned_clock: None,
            cutover: None,
            skip_bad_rows: false,
            catalogue_item: None,
            catalogue: FeedMapping::default(),
            schema_registry: RegistrySettings::default(),
            list_format: ListFormat::Json,
            input: Mapping::default(),
            sources: BTreeMap::new(),
            kafka: BTreeMap::new(),
            models: ModelSettings::default(),
            origin: None,
        }
    }
}

impl Settings {
    pub fn topic_names(&self) -> Topics {
        let mut topics = Topics::new(&self.name, &self.topics);
        let published = self.placements.iter().filter(|(_, placement)| placement.publish);
        topics.placements.extend(published.map(|(name, _)| name.clone()));
        topics.is_watching = !self.abandoned.actions.is_empty();
        topics
    }

    pub fn start_from(&self) -> anyhow::Result<StartFrom> {
        self.start_from
            .parse()
            .map_err(|cure| anyhow!("the setting start_from is not valid: {cure}"))
    }

    pub fn roles(&self) -> Roles {
        let distinct = |actions: &[Action]| {
            Vec::from_iter(std::collections::BTreeSet::from_iter(actions.iter().cloned()))
        };
        Roles { targets: distinct(&self.target), negatives: distinct(&self.negative) }
    }

    pub fn placements(&self) -> anyhow::Result<Placements> {
        let defaults = Rules {
            untouched_share: self.models.blend.untouched_share,
            length: self.list_length,
            per_category: Some(self.per_category).filter(|most| *most > 0),
            new_item_share: self.new_item_share,
            bar_for: self
                .bar_for
                .iter()
                .map(|(action, duration)| (action.clone(), **duration))
                .collect(),
            ..Rules::new(self.roles())
        };
        let mut placements = Placements::new(&defaults, &self.placements)?;
        for (name, arm) in self.experiment.arms.iter().filter(|(_, arm)| !arm.placements.is_empty())
        {
            placements.add_arm(name, &defaults, &self.placements, &arm.placements)?;
        }
        Ok(placements)
    }

    pub fn serving(&self, shards: i32, codec: ListCodec) -> Serving {
        Serving {
            roles: self.roles(),
            experiment: self.experiment(),
            shards,
            clock: self.clock(),
            codec,
        }
    }

    pub fn sweep(&self) -> nextact_scorer::SweepSettings {
        let (rate, every) = (self.sweep_rate, self.sweep_every);
        nextact_scorer::SweepSettings { rate, idle_rate: self.idle_sweep_rate.min(rate), every }
    }

    pub fn empty_counts(&self) -> DecayedCounts {
        DecayedCounts::new(self.roles(), self.models.trending.clone())
    }

    pub fn sources(&self) -> anyhow::Result<Sources> {
        Ok(Sources::new(&self.input, &self.sources, &self.roles(), self.cutover, self.registry()?)?)
    }

    pub fn feed_mapping(&self) -> FeedMapping {
        FeedMapping {
            item: self.catalogue_item.iter().cloned().collect(),
            ..self.catalogue.clone()
        }
    }

    pub fn item_messages(&self) -> anyhow::Result<ItemMessages> {
        Ok(ItemMessages::new(&self.feed_mapping(), self.registry()?)?)
    }

    /// For Avro, this registers the lists' schemas.
    pub fn list_codec(&self) -> anyhow::Result<ListCodec> {
        let topics = self.topic_names();
        let mut of_users = vec![topics.recommendations.clone()];
        let mut of_items = vec![topics.similar.clone(), topics.trending.clone()];
        for (name, rules) in self.placements()?.published() {
            let kind = if rules.objective.needs_item() { &mut of_items } else { &mut of_users };
            kind.push(topics.of_placement(name));
        }
        match self.registry()?.filter(|_| self.list_format == ListFormat::Avro) {
            Some(registry) => Ok(ListCodec::avro(&registry, &of_users, &of_items)?),
            None => Ok(ListCodec::default()),
        }
    }

    fn registry(&self) -> anyhow::Result<Option<Registry>> {
        Registry::new(&self.schema_registry).map_err(|cause| anyhow!(cause))
    }

    pub fn live_model(&self) -> anyhow::Result<ModelName> {
        ensure!(
            self.model.len() <= 1,
            "the pipeline takes one --model; only replay and evaluate take several"
        );
        Ok(self.model.first().copied().unwrap_or_default())
    }

    pub fn clock(&self) -> WallClock {
        self.pinned_clock.map_or(WallClock::System, WallClock::Pinned)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    fn keys(prefix: &str, value: &Value) -> Vec<String> {
        match value.as_object().filter(|table| !table.is_empty()) {
            Some(table) => table
                .iter()
                .flat_map(|(key, value)| keys(&format!("{prefix}{key}."), value))
                .collect(),
            None => vec![prefix.trim_end_matches('.').to_owned()],
        }
    }

    #[test]
    fn every_setting_is_documented() {
        let pages = [
            include_str!("../../docs/settings.md"),
            include_str!("../../docs/input.md"),
            include_str!("../../docs/catalogue.md"),
            include_str!("../../docs/models.md"),
            include_str!("../../docs/experiments.md"),
        ]
        .concat();
        let defaults = Settings::default();
        let mut all =
            [keys("", &serde_json::json!(defaults)), keys("", &serde_json::json!(defaults.models))]
                .concat();
        all.retain(|key| {
            !pages.contains(&format!("`{key}`")) && !pages.contains(&format!("`{key}."))
        });
        assert_eq!(all, [""; 0]);
    }
}
