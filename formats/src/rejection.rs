use nextact_schemas::Timestamp;

use crate::Field;

/// Why a record gives no events and is a fault: a dead letter, or a file's bad row.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Rejection {
    #[error("{0}")]
    Malformed(String),
    #[error(
        "this is {0}; nextact reads JSON, and Avro or Protobuf from a registry that schema_registry.url names"
    )]
    Encoding(&'static str),
    #[error("the schema {0} {1}")]
    Schema(u32, String),
    #[error("{0} is missing or empty")]
    Missing(Field),
    #[error("{0} must be one text or number")]
    WrongType(Field),
    #[error("{what} is over the limit of {limit} {unit}")]
    Limit { what: String, limit: usize, unit: &'static str },
    #[error("the time {0:?} is in no known form; describe it with --time-format")]
    Time(String),
    #[error(
        "the time {0:?} would be in the early 1970s; if it is cut off, fix it, and otherwise give its unit with --time-format, such as days"
    )]
    Early(String),
    #[error(
        "the time {0:?} is a placeholder for a time that is not set; fix it, or check --time-field"
    )]
    Unset(String),
    #[error("the date {0:?} may be day/month or month/day; say which with --date-order dmy or mdy")]
    DateOrder(String),
    #[error("{0:?} was rounded by a spreadsheet; export the column again as text")]
    Rounded(String),
    #[error(
        "the time {0} is more than five minutes in the future; check its source's clock, --time-zone and --time-format"
    )]
    Future(Timestamp),
}

impl From<serde_json::Error> for Rejection {
    fn from(error: serde_json::Error) -> Self {
        Self::Malformed(format!("the JSON is broken: {error}"))
    }
}

impl Rejection {
    pub const KINDS: [&str; 8] = [
        "malformed",
        "not_json",
        "missing_field",
        "wrong_type",
        "over_limit",
        "bad_time",
        "future_time",
        "bad_schema",
    ];

    pub fn kind(&self) -> &'static str {
        Self::KINDS[match self {
            Self::Malformed(_) => 0,
            Self::Encoding(_) => 1,
            Self::Missing(_) => 2,
            Self::WrongType(_) | Self::Rounded(_) => 3,
            Self::Limit { .. } => 4,
            Self::Time(_) | Self::Early(_) | Self::Unset(_) | Self::DateOrder(_) => 5,
            Self::Future(_) => 6,
            Self::Schema(..) => 7,
        }]
    }

    pub fn limit(what: impl ToString, limit: usize, unit: &'static str) -> Self {
        Self::Limit { what: what.to_string(), limit, unit }
    }

    /// Enough of a value to recognise it by.
    pub(crate) fn excerpt(value: &str) -> String {
        value.chars().take(48).collect()
    }
}
