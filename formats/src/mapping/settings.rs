use serde::{Deserialize, Serialize};

use super::{Field, Preset};

/// How to read one source. Empty lists mean the preset's paths, or else the usual names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Mapping {
    pub preset: Option<Preset>,
    /// Column names or JSON paths. The first that has a value counts. `none` means no such field.
    pub user: Vec<String>,
    pub item: Vec<String>,
    pub action: Vec<String>,
    pub time: Vec<String>,
    pub id: Vec<String>,
    pub anonymous: Vec<String>,
    pub order: Vec<String>,
    pub value: Vec<String>,
    pub price: Vec<String>,
    pub quantity: Vec<String>,
    pub placement: Vec<String>,
    /// `NAME=PATH` each, or a path whose last key is the name. Every one counts.
    pub context: Vec<String>,
    /// Ids that stand for nobody, such as a guest's.
    pub ignore_users: Vec<String>,
    /// What stands between a file's columns, if it is unusual.
    pub delimiter: Option<String>,
    /// Names for the columns of a file that has no header.
    pub columns: Vec<String>,
    /// `FROM=TO` each. Several actions with one new name form a group.
    pub rename: Vec<String>,
    pub ignore: Vec<String>,
    /// If any are given, every other action is ignored.
    pub only: Vec<String>,
    /// `s`, `ms`, `us`, `ns`, `days`, `spreadsheet` or a `strftime` pattern.
    pub time_format: Option<String>,
    pub date_order: Option<DateOrder>,
    /// For times that name no zone. UTC by default.
    pub time_zone: Option<String>,
    #[serde(skip)]
    pub seen: Seen,
}

/// What a first look at a file has shown. A row that contradicts it is a bad row.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Seen {
    pub no_actions: bool,
    /// Whether it has real dates, so that an early time is a mistake. It is not known of a topic.
    pub real_dates: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DateOrder {
    Dmy,
    Mdy,
}

#[derive(Debug, thiserror::Error)]
pub enum MappingError {
    #[error("--rename takes FROM=TO, not {0:?}")]
    Rename(String),
    #[error("--time-zone {0:?} is not a known zone, such as Europe/Rome")]
    TimeZone(String),
    #[error(
        "--time-format must be s, ms, us, ns, days, spreadsheet or a pattern such as %d/%m/%Y, not {0:?}"
    )]
    TimeFormat(String),
}

impl Mapping {
    pub(crate) fn chosen(&self, field: Field) -> &[String] {
        match field {
            Field::User => &self.user,
            Field::Item => &self.item,
            Field::Action => &self.action,
            Field::Time => &self.time,
            Field::Id => &self.id,
            Field::Anonymous => &self.anonymous,
            Field::Order => &self.order,
            Field::Value => &self.value,
            Field::Price => &self.price,
            Field::Quantity => &self.quantity,
            Field::Placement => &self.placement,
            Field::Context => &self.context,
            Field::Operation => &[],
        }
    }

    /// Whether its paths lead into Debezium's changes.
    pub(crate) fn reads_changes(&self) -> bool {
        let is_after = |path: &String| path.trim_start_matches("payload.").starts_with("after.");
        self.item.iter().any(is_after)
    }

    pub(crate) fn lacks(&self, field: Field) -> bool {
        matches!(self.chosen(field), [only] if only == "none")
    }
}
