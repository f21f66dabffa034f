use std::collections::BTreeMap;

use nextact_schemas::format::{Format, unpack, unpack_start};
use nextact_schemas::{ItemId, Roles};
use serde::{Deserialize, Serialize};

use crate::blend::read_format_2;
use crate::data::{Coding, Training};
use crate::query::Query;
use crate::registry::{Fitted, ModelName};
use crate::scorer::Scorer;
use crate::settings::SettingsError;
use crate::trends::popularity;

/// Holds all that scoring needs, so a later change of settings cannot alter what it means.
#[derive(Debug, Serialize, Deserialize)]
pub struct Model {
    name: ModelName,
    coding: Coding,
    pub(crate) fitted: Fitted,
    #[serde(skip)]
    caps: Vec<String>,
}

impl Format for Model {
    const NAME: &str = "model";
    const TAG: [u8; 4] = *b"NXmo";
    const VERSION: u16 = 3;
    const OLDEST: u16 = 2;

    /// Version 2 had no window, and another `blend`.
    fn migrate(_: u16, payload: &[u8]) -> Option<Self> {
        let ((name, roles, items, actions), rest): ((ModelName, _, _, _), _) =
            unpack_start(payload)?;
        let coding =
            Coding { roles, items, actions, serial: Coding::next_serial(), ..Coding::default() };
        let fitted = match name.as_str() {
            "blend" => Fitted::Blend(read_format_2(unpack_start::<u32>(rest)?.1)?),
            _ => unpack(rest)?,
        };
        Some(Self { name, coding, fitted, caps: Vec::new() })
    }
}

impl Model {
    pub fn name(&self) -> ModelName {
        self.name
    }

    pub(crate) fn coding(&self) -> &Coding {
        &self.coding
    }

    pub(crate) fn scorer<'a>(&'a self, query: &'a Query<'a>) -> Box<dyn Scorer + 'a> {
        self.fitted.scorer(query)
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

    /// Whether it is `blend`, whose lists and open sessions carry `intent`.
    pub fn is_ranker(&self) -> bool {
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
pub fn fit(name: ModelName, training: &Training) -> Result<Model, FitError> {
    training.settings.validate()?;
    let (fitted, coding) = rayon::join(
        || name.fit(training),
        || Coding { popularity: popularity(training), ..training.coding() },
    );
    Ok(Model { name, coding, fitted, caps: training.take_caps() })
}
