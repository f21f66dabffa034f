//! The table `[experiment]`, and its short form `holdout`.

use std::collections::BTreeMap;

use anyhow::{bail, ensure};
use nextact_models::{ModelName, Objective, PlacementSettings, is_plain_name};
use nextact_schemas::{Split, Variant};
use nextact_scorer::{Experiment, Treatment};
use serde::{Deserialize, Serialize};

use super::Settings;

const MOST_ARMS: usize = 10;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ExperimentSettings {
    pub name: String,
    pub control: Option<String>,
    pub arms: BTreeMap<Variant, ArmSettings>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ArmSettings {
    share: f64,
    #[serde(default)]
    external: bool,
    model: Option<ModelName>,
    /// Laid over the usual ones, key by key.
    #[serde(default)]
    pub placements: BTreeMap<String, PlacementSettings>,
}

impl ArmSettings {
    fn treatment(&self) -> Treatment {
        match self.model {
            _ if self.external => Treatment::External,
            Some(model) if model.as_str() == Objective::Trending.name() => Treatment::Trending,
            Some(model) => Treatment::Model(model),
            None => Treatment::Usual,
        }
    }
}

impl Settings {
    pub fn experiment(&self) -> Experiment {
        if self.holdout > 0.0 {
            let split = Split::holdout(self.holdout);
            return Experiment {
                treatments: [(split.control.clone(), Treatment::Trending)].into(),
                split,
            };
        }
        let ExperimentSettings { name, control, arms } = &self.experiment;
        let external = arms.iter().find(|(_, arm)| arm.external).map(|(name, _)| name.clone());
        let split = Split {
            name: name.clone(),
            shares: arms.iter().map(|(name, arm)| (name.clone(), arm.share)).collect(),
            control: control.as_deref().map(Variant::from).or(external).unwrap_or_default(),
        };
        let treatments = arms.iter().map(|(name, arm)| (name.clone(), arm.treatment())).collect();
        Experiment { split, treatments }
    }

    pub(super) fn validate_experiment(&self) -> anyhow::Result<()> {
        let ExperimentSettings { name, arms, .. } = &self.experiment;
        if self.experiment == ExperimentSettings::default() {
            return Ok(());
        }
        ensure!(
            self.holdout == 0.0,
            "holdout is an experiment, and only one can run; give [experiment] an arm with model = \"trending\" instead"
        );
        ensure!(
            is_plain_name(name),
            "the setting experiment.name needs 1 to 32 letters, digits, '-' and '_'"
        );
        ensure!(
            (1..=MOST_ARMS).contains(&arms.len()),
            "the experiment needs 1 to {MOST_ARMS} tables like [experiment.arms.NAME]"
        );
        for (name, ArmSettings { share, external, model, placements }) in arms {
            let cause = match () {
                () if !is_plain_name(name.as_str()) => {
                    "a name has up to 32 letters, digits, '-' and '_'"
                }
                () if *name == Variant::default() => {
                    "that name is reserved for the users who are in no other arm"
                }
                () if !(0.0001..1.0).contains(share) => {
                    "its `share` must be from 0.0001 to below 1"
                }
                () if *external && (model.is_some() || !placements.is_empty()) => {
                    "nextact makes no lists for an external arm, so it takes no `model` or `placements`"
                }
                () => continue,
            };
            bail!("the arm {:?} is not valid: {cause}", name.as_str());
        }
        let split = self.experiment().split;
        ensure!(
            split.shares.values().sum::<f64>() <= 1.0 + 1e-9,
            "the arms' shares add up to more than 1"
        );
        ensure!(
            split.arms()[0].0 == split.control,
            "the setting experiment.control must name an arm of {split}"
        );
        Ok(())
    }
}
