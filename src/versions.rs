//! The models in the store, and which of them is live.

use nextact_store::{ModelCard, Store};
use serde::Serialize;

#[derive(Serialize)]
pub struct Listed {
    #[serde(flatten)]
    pub card: ModelCard,
    pub live: bool,
    pub pinned: bool,
}

pub fn list(store: &Store) -> anyhow::Result<Vec<Listed>> {
    let (pinned, live) = (store.pinned_model()?, store.models_by_preference()?.into_iter().next());
    let mut listed = Vec::new();
    for version in store.model_versions()? {
        match store.model_card(&version) {
            Ok(card) => listed.push(Listed {
                card,
                live: live.as_ref() == Some(&version),
                pinned: pinned == Some(version),
            }),
            Err(error) if error.is_damage() => tracing::warn!("{error}"),
            Err(error) => return Err(error.into()),
        }
    }
    Ok(listed)
}
