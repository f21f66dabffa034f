//! What lists are made from, beside the user's history. Readers take a cheap copy and never wait.

use std::collections::BTreeSet;
use std::sync::Arc;

use nextact_models::{Model, Trends};
use nextact_schemas::{EventClock, Shard};
use nextact_store::ModelCard;
use parking_lot::RwLock;

/// What lists name as their model until one is trained.
const NO_MODEL: &str = "recent+trending";

#[derive(Default)]
pub struct Live {
    /// `None` until the store has been asked, so that a restart does not undo a model's lists.
    pub(crate) model: RwLock<Option<Arc<LiveModel>>>,
    /// `None` until the other workers' trends have been read.
    pub(crate) outlook: RwLock<Option<Arc<Outlook>>>,
    pub(crate) serving: RwLock<BTreeSet<Shard>>,
}

pub(crate) struct LiveModel {
    pub label: String,
    pub trained: Option<(ModelCard, Model)>,
}

pub(crate) struct Outlook {
    pub trends: Trends,
    pub clock: EventClock,
    /// The shards of this worker that it includes.
    pub local: BTreeSet<Shard>,
    /// Rises when any count changes.
    pub revision: u64,
}

impl LiveModel {
    pub fn new(trained: Option<(ModelCard, Model)>) -> Self {
        Self {
            label: trained.as_ref().map_or(NO_MODEL.to_owned(), |(card, _)| card.label()),
            trained,
        }
    }

    pub fn name(&self) -> &str {
        self.trained.as_ref().map_or(NO_MODEL, |(card, _)| &card.model)
    }
}

impl Live {
    /// The label of the trained model in use, if there is one.
    pub fn model_label(&self) -> Option<String> {
        self.model
            .read()
            .as_ref()
            .filter(|live| live.trained.is_some())
            .map(|live| live.label.clone())
    }

    /// Whether the shard's lists are being published.
    pub fn is_serving(&self, shard: Shard) -> bool {
        self.serving.read().contains(&shard)
    }
}
