use std::collections::BTreeMap;

use nextact_schemas::format::Format;
use nextact_schemas::{ItemId, Roles, Timestamp};
use serde::{Deserialize, Serialize};

use crate::query::Coding;
use crate::registry::Fitted;
use crate::training::Training;
use crate::{Histories, ModelName, ModelSettings, SettingsError};

/// Holds all that scoring needs, so a later change of settings cannot alter what it means.
#[derive(Debug, Serialize, Deserialize)]
pub struct Model {
    name: ModelName,
    pub(crate) coding: Coding,
    pub(crate) fitted: Fitted,
    #[serde(skip)]
    caps: Vec<String>,
}

impl Format for Model {
    const NAME: &str = "model";
    const TAG: [u8; 4] = *b"NXmo";
    /// It rises with the features of `blend`, which an earlier release would misread.
    const VERSION: u16 = 2;
    const OLDEST: u16 = 1;
}

impl Model {
    pub fn name(&self) -> ModelName {
        self.name
    }

    /// The roles that it was fitted for.
    pub fn roles(&self) -> &Roles {
        &self.coding.roles
    }

    /// The items that it was fitted on, in order.
    pub fn items(&self) -> &[ItemId] {
        self.coding.items.ids()
    }

    /// What the fit measured of itself, if anything.
    pub fn figures(&self) -> BTreeMap<String, f64> {
        self.fitted.figures()
    }

    /// Whether its lists and open sessions carry `intent`.
    pub fn gives_intent(&self) -> bool {
        matches!(self.fitted, Fitted::Blend(_))
    }

    /// A line for each setting that cut the training data short. They are not stored.
    pub fn caps(&self) -> &[String] {
        &self.caps
    }
}

#[derive(Debug, thiserror::Error)]
pub enum FitError {
    #[error(transparent)]
    Settings(#[from] SettingsError),
}

/// Runs on the current rayon pool.
pub fn fit(
    name: ModelName,
    settings: &ModelSettings,
    roles: &Roles,
    histories: &Histories,
    now: Timestamp,
) -> Result<Model, FitError> {
    fit_on(name, Training::new(settings, roles, histories, now))
}

pub(crate) fn fit_on(name: ModelName, training: Training) -> Result<Model, FitError> {
    training.settings.validate()?;
    let fitted = name.fit(&training);
    let coding = Coding {
        roles: training.roles.clone(),
        items: training.histories.item_ids.clone(),
        actions: training.actions.clone(),
        serial: Default::default(),
    };
    Ok(Model { name, coding, fitted, caps: training.into_caps() })
}
