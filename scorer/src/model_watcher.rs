//! Loads each new model from the store and swaps it in.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use nextact_models::{Model, ModelName};
use nextact_runtime::{Alarm, Stop, Trouble};
use nextact_schemas::Roles;
use nextact_store::{ModelCard, Store, StoreError};

use crate::inputs::{LiveModel, LiveModels};
use crate::live::Live;
use crate::metrics::METRICS;

/// Where a look costs money, looks grow rarer while no model comes, up to this far apart.
const LONGEST_PAUSE: Duration = Duration::from_secs(20);
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);

pub struct ModelWatcher {
    live: Arc<Live>,
    usual: Versions,
    of_arms: BTreeMap<ModelName, Versions>,
    alarm: Alarm,
}

/// One model's versions in the store.
struct Versions {
    store: Store,
    current: Arc<LiveModel>,
    pinned: Option<String>,
    swapped_at: Instant,
    /// Those that would be preferred to the current one. Each is loaded only once.
    refused: BTreeMap<String, Refusal>,
}

enum Refusal {
    /// No failure: after a change of target, all older models are of this kind.
    OtherTarget,
    Unreadable(StoreError),
}

impl ModelWatcher {
    pub fn new(store: Store, live: Arc<Live>) -> Self {
        let versions = |store| Versions {
            store,
            current: Arc::default(),
            pinned: None,
            swapped_at: Instant::now(),
            refused: BTreeMap::new(),
        };
        let of_arms = live.serving.experiment.models().into_iter();
        let of_arms = of_arms.map(|name| (name, versions(store.for_arms_model(name.as_str()))));
        Self {
            of_arms: of_arms.collect(),
            usual: versions(store),
            live,
            alarm: Alarm::new(Trouble::Model),
        }
    }

    pub fn run(mut self, stop: &Stop) {
        let (mut pause, mut alarm) = (Duration::ZERO, Alarm::new(Trouble::Store));
        while !stop.wait(pause) {
            let outcome = self.load_newest();
            let longest =
                if self.usual.store.is_metered() { LONGEST_PAUSE } else { SHORTEST_PAUSE };
            let shortest = SHORTEST_PAUSE * if outcome.is_ok() { 1 } else { 3 };
            pause = (self.usual.swapped_at.elapsed() / 20).min(longest).max(shortest);
            alarm.set(
                outcome.map_err(|error| format!("cannot look for a new model, retrying: {error}")),
            );
        }
    }

    pub(crate) fn load_newest(&mut self) -> Result<(), StoreError> {
        let Self { live, usual, of_arms, alarm } = self;
        for versions in of_arms.values_mut().chain([&mut *usual]) {
            versions.load_newest(&live.serving.roles)?;
        }
        usual
            .current
            .trained
            .iter()
            .for_each(|(card, _)| METRICS.model_fitted.set(card.fitted_at.seconds()));
        let is_fitted = |versions: &Versions| versions.current.trained.is_some();
        let fitted = of_arms
            .iter()
            .filter(|it| is_fitted(it.1))
            .map(|(name, it)| (*name, it.current.clone()));
        let models = LiveModels {
            usual: usual.current.clone(),
            of_arms: fitted.collect(),
            pinned: usual.pinned.clone(),
        };
        *live.models.write() = Some(models.into());

        let refused = || of_arms.values().chain([&*usual]).flat_map(|versions| &versions.refused);
        *live.refused_models.write() =
            refused().map(|(version, why)| (version.clone(), why.to_string())).collect();
        let unreadable = refused().find(|(_, why)| matches!(why, Refusal::Unreadable(_)));
        let missing = of_arms.iter().find(|it| is_fitted(usual) && !is_fitted(it.1));
        alarm.set(match (unreadable, missing) {
            (Some((version, why)), _) => Err(format!("skipping model {version}: {why}")),
            (_, Some((name, _))) => Err(format!(
                "{name} is not fitted yet, so its arm gets the usual model. The trainer needs the same [experiment]"
            )),
            _ => Ok(()),
        });
        Ok(())
    }
}

impl Versions {
    fn load_newest(&mut self, roles: &Roles) -> Result<(), StoreError> {
        self.pinned = self.store.pinned_model()?;
        let mut versions = self.store.models_given_pin(self.pinned.as_ref())?;
        let current = self.current.trained.as_ref().map(|(card, _)| &card.version);
        let mut passed_over =
            versions.iter().take_while(|version| Some(*version) != current).count();
        for (place, version) in versions[..passed_over].iter().enumerate() {
            if !self.refused.contains_key(version) {
                let Some(refusal) = self.try_to_swap_in(version, roles)? else {
                    passed_over = place;
                    break;
                };
                self.refused.insert(version.clone(), refusal);
            }
        }
        versions.truncate(passed_over);
        self.refused.retain(|version, _| versions.contains(version));
        Ok(())
    }

    fn try_to_swap_in(
        &mut self,
        version: &str,
        roles: &Roles,
    ) -> Result<Option<Refusal>, StoreError> {
        let card = self.store.model_card(version);
        let loaded: Result<(ModelCard, Model), _> =
            card.and_then(|card| Ok((card, self.store.model(version)?)));
        match loaded {
            Ok((card, model)) if model.roles().targets == roles.targets => {
                tracing::info!("model {} is live", card.label());
                METRICS.model_swaps.inc();
                self.swapped_at = Instant::now();
                self.current =
                    Arc::new(LiveModel { label: card.label(), trained: Some((card, model)) });
                Ok(None)
            }
            Ok(_) => {
                tracing::info!("skipping model {version}: {}", Refusal::OtherTarget);
                Ok(Some(Refusal::OtherTarget))
            }
            Err(error) if error.is_outage() => Err(error),
            Err(error) => Ok(Some(Refusal::Unreadable(error))),
        }
    }
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::OtherTarget => write!(f, "it was trained for another --target"),
            Self::Unreadable(error) => write!(f, "{error}. The trainer's next fit replaces it"),
        }
    }
}
