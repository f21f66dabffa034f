//! What lists are made from. Threads of their own keep each part current, and a reader takes a
//! [`View`] of it all without waiting for them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use nextact_models::{Model, Rules, Trends};
use nextact_schemas::{Catalogue, EventClock, Shard, Timestamp, UserId, WallClock};
use nextact_store::{ModelCard, OwnedShards, Sessions, StoreError};
use parking_lot::RwLock;

use crate::View;
use crate::metrics::METRICS;

/// What lists name as their model until one is trained.
const NO_MODEL: &str = "recent+trending";

pub struct Serving {
    pub rules: Rules,
    /// The share of users who get trending items only.
    pub holdout: f64,
    pub shards: i32,
    pub clock: WallClock,
}

pub struct Live {
    pub serving: Serving,
    pub(crate) owned: Arc<OwnedShards>,
    /// `None` until the store has been asked, so that a restart does not undo a model's lists.
    pub(crate) model: RwLock<Option<Arc<LiveModel>>>,
    /// `None` until the other workers' trends have been read.
    pub(crate) outlook: RwLock<Option<Arc<Outlook>>>,
    pub(crate) catalogue: RwLock<LiveCatalogue>,
    pub(crate) served: RwLock<BTreeSet<Shard>>,
    /// The HTTP addresses that the shards' owners last gave.
    pub(crate) owners: RwLock<BTreeMap<Shard, String>>,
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

#[derive(Default)]
pub(crate) struct LiveCatalogue {
    pub items: Catalogue,
    pub revision: u64,
    has_caught_up: bool,
}

/// Where a user's sessions are.
pub enum Home {
    Here(Arc<Sessions>),
    At(String),
    /// The shard is moving, or its owner is catching up.
    Unknown,
}

impl LiveModel {
    pub fn new(trained: Option<(ModelCard, Model)>) -> Self {
        Self {
            label: trained.as_ref().map_or(NO_MODEL.to_owned(), |(card, _)| card.label()),
            trained,
        }
    }
}

impl Live {
    pub fn new(serving: Serving, owned: Arc<OwnedShards>) -> Self {
        let (model, outlook, catalogue, served, owners) = Default::default();
        Self { serving, owned, model, outlook, catalogue, served, owners }
    }

    /// `None` until the model, the trends and the catalogue have all been read. Changes to the
    /// catalogue wait while a view exists, so keep none across a wait.
    pub fn view(&self) -> Option<View<'_>> {
        let (model, outlook) = (self.model.read().clone()?, self.outlook.read().clone()?);
        let catalogue = Some(self.catalogue.read()).filter(|catalogue| catalogue.has_caught_up)?;
        let now = outlook.clock.now(self.serving.clock.now());
        Some(View { serving: &self.serving, model, outlook, catalogue, now })
    }

    pub fn change_catalogue(&self, has_caught_up: bool, change: impl FnOnce(&mut Catalogue)) {
        let mut catalogue = self.catalogue.write();
        change(&mut catalogue.items);
        catalogue.revision += 1;
        catalogue.has_caught_up = has_caught_up;
    }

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
        self.served.read().contains(&shard)
    }

    /// When the oldest event was stored whose user still waits for a list. Also sets its metric,
    /// which a scorer that is stuck could not.
    pub fn measure_wait(&self) -> Result<Option<Timestamp>, StoreError> {
        let oldest: Vec<_> =
            self.owned.all().iter().map(|sessions| sessions.marks(1)).collect::<Result<_, _>>()?;
        let since = oldest.iter().flatten().map(|marks| marks.since).min();
        METRICS
            .waiting
            .set(since.map_or(0.0, |since| self.serving.clock.now().seconds_since(since)));
        Ok(since)
    }

    pub fn home_of(&self, user: &UserId) -> Home {
        let shard = Shard::of(user, self.serving.shards);
        match self.owned.get(shard) {
            Some(sessions) if sessions.has_caught_up() && self.is_serving(shard) => {
                Home::Here(sessions)
            }
            Some(_) => Home::Unknown,
            None => self.owners.read().get(&shard).cloned().map_or(Home::Unknown, Home::At),
        }
    }
}
