//! The models in the store, and which of them is live.

use nextact_store::{ModelCard, Store, WorkerReport};
use serde::Serialize;

#[derive(Serialize)]
pub struct Listed {
    #[serde(flatten)]
    pub card: ModelCard,
    /// The one that workers go to: the most preferred that no running worker refuses.
    pub live: bool,
    pub pinned: bool,
    /// Why a running worker does not use it, though it would be next.
    pub refusal: Option<String>,
}

pub fn list(store: &Store, workers: &[WorkerReport]) -> anyhow::Result<Vec<Listed>> {
    let refusal = |version: &String| workers.iter().find_map(|it| it.refused_models.get(version));
    let pinned = store.pinned_model()?;
    let preferred = store.models_given_pin(pinned.as_ref())?;
    let live = preferred.into_iter().find(|version| refusal(version).is_none());
    let mut listed = Vec::new();
    for version in store.model_versions()? {
        match store.model_card(&version) {
            Ok(card) => listed.push(Listed {
                live: live.as_ref() == Some(&version),
                refusal: refusal(&version).cloned(),
                pinned: pinned == Some(version),
                card,
            }),
            Err(error) if error.is_damage() => tracing::warn!("{error}"),
            Err(error) => return Err(error.into()),
        }
    }
    Ok(listed)
}
