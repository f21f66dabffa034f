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
    settings.validate()?;
    let fitted = name.fit(&Training::new(settings, roles, histories, now));
    let (items, actions) = (histories.item_ids.clone(), histories.actions.clone());
    Ok(Model { name, coding: Coding { roles: roles.clone(), items, actions }, fitted })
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
