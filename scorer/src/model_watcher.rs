//! Loads each new model from the store and swaps it in.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use nextact_models::Model;
use nextact_schemas::Stop;
use nextact_store::{Store, StoreError};

use crate::Live;
use crate::live::LiveModel;
use crate::metrics::METRICS;

pub struct ModelWatcher {
    store: Store,
    live: Arc<Live>,
    unusable: BTreeSet<String>,
}

impl ModelWatcher {
    pub fn new(store: Store, live: Arc<Live>) -> Self {
        Self { store, live, unusable: BTreeSet::new() }
    }

    pub fn run(mut self, stop: &Stop) {
        let mut pause = Duration::ZERO;
        while !stop.wait(pause) {
            pause = Duration::from_secs(1);
            if let Err(error) = self.load_newest() {
                tracing::error!("cannot look for a new model, retrying: {error}");
                pause = Duration::from_secs(3);
            }
        }
    }

    fn load_newest(&mut self) -> Result<(), StoreError> {
        let current = self.live.model.read().clone();
        let current = current.as_ref().and_then(|live| live.trained.as_ref());
        let versions = self.store.models_by_preference()?;
        self.unusable.retain(|version| versions.contains(version));
        for version in versions {
            if current.is_some_and(|(card, _)| card.version == version) {
                return Ok(());
            }
            if self.unusable.contains(&version) {
                continue;
            }
            let loaded = self
                .store
                .model_card(&version)
                .and_then(|card| Ok((card, self.store.model::<Model>(&version)?)));
            let cause = match loaded {
                Ok((card, model))
                    if model.roles().targets == self.live.serving.rules.roles.targets =>
                {
                    tracing::info!("model {} is live", card.label());
                    METRICS.model_swaps.inc();
                    METRICS.model_fitted.set(card.fitted_at.seconds());
                    *self.live.model.write() = Some(Arc::new(LiveModel::new(Some((card, model)))));
                    return Ok(());
                }
                Ok(_) => {
                    "it was trained for another --target; give the trainer and the workers the same"
                        .to_owned()
                }
                Err(error) if error.is_outage() => return Err(error),
                Err(error) => format!("{error}. The trainer's next fit replaces it"),
            };
            tracing::error!("passing over model {version}: {cause}");
            self.unusable.insert(version);
        }
        self.live.model.write().get_or_insert_with(|| Arc::new(LiveModel::new(None)));
        Ok(())
    }
}
