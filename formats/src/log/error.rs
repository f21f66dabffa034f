use crate::{Field, Mapping, MappingError};

#[derive(Debug, thiserror::Error)]
pub enum LogError {
    #[error(transparent)]
    Mapping(#[from] MappingError),
    #[error("cannot read {part}: {cause}")]
    Unreadable { part: String, cause: String },
    #[error("{part} is {what}, which nextact does not read; {cure}")]
    Unsupported { part: String, what: &'static str, cure: &'static str },
    #[error("{0} holds no events")]
    Empty(String),
    #[error(
        "{part} has no header that names a user and an item; its first row is {first_row:?}. Give their exact names with \
         --user-field and --item-field or, if it has no header, name its columns, as in --columns user,item,-,action,time"
    )]
    NoHeader { part: String, first_row: String },
    #[error(
        "{part} has no header that names an item; its first row is {first_row:?}. Name the column with --set catalogue_item=NAME"
    )]
    NoItemColumn { part: String, first_row: String },
    #[error("--columns names {0} columns, and no row at the start of {1} has that many")]
    ColumnCount(usize, String),
    #[error("{log} has no {field} among {among:?}; name its column or JSON path with {}", flag_for(*field))]
    NoField { log: String, field: Field, among: Vec<String> },
    #[error("{log} has no {:?}, which is given as its {field}; it has {among:?}", given.join(" or "))]
    NoGivenField { log: String, field: Field, given: Vec<String>, among: Vec<String> },
    #[error(
        "is {name} the action in {log}? If so, give --action-field {name}. If every row is a target, give --action-field none"
    )]
    MayBeAction { log: String, name: String },
    #[error("{log} has no {name}, which the setting catalogue.{field} names")]
    NoFeedField { log: String, name: String, field: &'static str },
    #[error("in {log} the {field} may be {one} or {other}; choose with --{field}-field")]
    Ambiguous { log: String, field: Field, one: String, other: String },
    #[error("{part}, line {line}: {doubt}")]
    Doubt { part: String, line: u64, doubt: String },
    #[error("{0}\nFix them, or leave them out with --skip-bad-rows")]
    BadRows(String),
    #[error(
        "{0} has more than {1} distinct actions; check --action-field, \
         or list those that matter with --only"
    )]
    TooManyActions(String, usize),
}

impl LogError {
    pub(super) fn no_field(log: &str, field: Field, mapping: &Mapping, among: Vec<String>) -> Self {
        match (log.to_owned(), mapping.chosen(field).to_vec()) {
            (log, given) if given.is_empty() => Self::NoField { log, field, among },
            (log, given) => Self::NoGivenField { log, field, given, among },
        }
    }
}

fn flag_for(field: Field) -> String {
    match field {
        Field::Time => "--time-field, or give --time-field none if its rows are in order".into(),
        _ if field <= Field::Id => format!("--{field}-field"),
        _ => format!("--set input.{field}=NAME"),
    }
}
