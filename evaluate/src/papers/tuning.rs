//! The settings that `--tune` asks to try.

use std::str::FromStr;

use nextact_models::ModelSettings;
use serde_json::{Value, json};

use crate::Error;

/// One setting and its values: `wrmf.alpha=10,40,80`.
#[derive(Clone, Debug)]
pub(crate) struct Axis {
    table: String,
    pub field: String,
    values: Vec<Value>,
}

impl FromStr for Axis {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let usage = "write a setting and its values, such as wrmf.alpha=10,40,80";
        let (key, values) =
            text.split_once('=').filter(|it| !it.1.trim().is_empty()).ok_or(usage)?;
        let (table, field) = key.split_once('.').ok_or(usage)?;
        let as_text = |_| values.split(',').map(Value::from).collect();
        let values = serde_json::from_str(&format!("[{values}]")).unwrap_or_else(as_text);
        Ok(Self { table: table.into(), field: field.into(), values })
    }
}

pub(super) struct Candidate {
    pub label: String,
    pub settings: ModelSettings,
}

/// Every combination of the axes' values.
pub(super) fn grid(base: &ModelSettings, axes: &[Axis]) -> Result<Vec<Candidate>, Error> {
    let start = vec![Candidate { label: String::new(), settings: base.clone() }];
    axes.iter().try_fold(start, |grid, axis| {
        let pairs = grid.iter().flat_map(|it| axis.values.iter().map(move |value| (it, value)));
        pairs.map(|(candidate, value)| axis.apply(candidate, value)).collect()
    })
}

impl Axis {
    fn apply(&self, candidate: &Candidate, value: &Value) -> Result<Candidate, Error> {
        let key = format!("{}.{}", self.table, self.field);
        let text = value.as_str().map_or_else(|| value.to_string(), String::from);
        let label = format!("{} {key}={text}", candidate.label).trim_start().into();
        let mut tables = json!(candidate.settings);
        tables[&self.table][&self.field] = value.clone();
        let refused = |cause| Error::Tuning { key, value: text, cause };
        let settings: ModelSettings = serde_json::from_value(tables).map_err(refused)?;
        settings.validate()?;
        Ok(Candidate { label, settings })
    }
}
