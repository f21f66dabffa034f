use nextact_schemas::format::Format;
use nextact_schemas::{Recommendation, Roles, Timestamp};
use serde::{Deserialize, Serialize};

use crate::query::{Coding, Query};
use crate::registry::Fitted;
use crate::shortlist::Shortlist;
use crate::training::Training;
use crate::{Histories, ModelName, ModelSettings, Request, SettingsError};

/// Holds all that scoring needs, so a later change of settings cannot alter what it means.
#[derive(Debug, Serialize, Deserialize)]
pub struct Model {
    name: ModelName,
    coding: Coding,
    fitted: Fitted,
    #[serde(skip)]
    caps: Vec<String>,
}

impl Format for Model {
    const NAME: &str = "model";
    const TAG: [u8; 4] = *b"NXmo";
    const VERSION: u16 = 1;
}

impl Model {
    pub fn name(&self) -> ModelName {
        self.name
    }

    /// The roles that it was fitted for.
    pub fn roles(&self) -> &Roles {
        &self.coding.roles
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
        actions: training.histories.actions.clone(),
    };
    Ok(Model { name, coding, fitted, caps: training.into_caps() })
}

/// One user's list, best first. Without a model it mixes their recent items with trending ones.
pub fn recommend(model: Option<&Model>, request: &Request) -> Vec<Recommendation> {
    let no_coding = Coding::default();
    let query = Query::new(model.map_or(&no_coding, |model| &model.coding), request);
    let mut list = Shortlist::new(&query);
    let Some(model) = model else {
        list.extend_recent(request.rules.length.div_ceil(2));
        list.fill_from_trends();
        list.extend_recent(usize::MAX);
        let mut items = list.finish();
        items.sort_by(|a, b| b.score.total_cmp(&a.score));
        return items;
    };
    model.fitted.rank(&query, &mut list);
    if request.rules.fill {
        list.fill_from_trends();
    }
    list.finish()
}
