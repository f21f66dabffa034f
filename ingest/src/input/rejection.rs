use nextact_schemas::Timestamp;

use super::Field;

/// Why a record gives no events and is a fault: a dead letter, or a file's bad row.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Rejection {
    #[error("{0}")]
    Malformed(String),
    #[error("this is {0}, which nextact does not read; produce JSON instead")]
    Encoding(&'static str),
    #[error("{0} is missing or empty")]
    Missing(Field),
    #[error("{0} must be one text or number")]
    WrongType(Field),
    #[error("{what} is over the limit of {limit} {unit}")]
    Limit { what: String, limit: usize, unit: &'static str },
    #[error("the time {0:?} is in no known form; describe it with --time-format")]
    Time(String),
    #[error("the date {0:?} may be day/month or month/day; say which with --date-order dmy or mdy")]
    DateOrder(String),
    #[error("{0} {1:?} was rounded by a spreadsheet; export the column again as text")]
    Rounded(Field, String),
    #[error("the time {0} is more than five minutes in the future")]
    Future(Timestamp),
}

impl Rejection {
    /// A label from a small, fixed set.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Malformed(_) => "malformed",
            Self::Encoding(_) => "not_json",
            Self::Missing(_) => "missing_field",
            Self::WrongType(_) | Self::Rounded(..) => "wrong_type",
            Self::Limit { .. } => "over_limit",
            Self::Time(_) | Self::DateOrder(_) => "bad_time",
            Self::Future(_) => "future_time",
        }
    }

    pub(crate) fn limit(what: impl ToString, limit: usize, unit: &'static str) -> Self {
        Self::Limit { what: what.to_string(), limit, unit }
    }

    /// Enough of a value to recognise it by.
    pub(crate) fn excerpt(value: &str) -> String {
        value.chars().take(48).collect()
    }
}
