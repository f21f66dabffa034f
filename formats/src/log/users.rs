//! A file of users: an id a line, or a table with a column of them.

use std::collections::BTreeSet;
use std::path::Path;

use nextact_schemas::UserId;

use super::LogError;
use super::parts::{Kind, Part, Parts, Text};
use super::rows::{Header, Row};
use crate::mapping::{MAX_ID_BYTES, Node};
use crate::{Field, Mapping, Rejection};

const MOST_USERS: usize = 1_000_000;

/// Every id in the file. A row in doubt is an error: a user who is missed would stay unnoticed.
/// Of `mapping`, only the name of the user's column applies.
pub fn read_users(path: &Path, mapping: &Mapping) -> Result<BTreeSet<UserId>, LogError> {
    let (names, mut users) = (Node::of(mapping), BTreeSet::new());
    for part in &Parts::find(path)?.files {
        match part.open(mapping.delimiter.as_deref())? {
            Kind::Empty => {}
            Kind::Table(text) => scan(part, text, &names, &mut users)?,
            Kind::Json(_) | Kind::Xml(_) | Kind::Parquet(_) => {
                return Err(LogError::Unsupported {
                    part: part.name.clone(),
                    what: "a list of users in JSON, XML or Parquet",
                    cure: "write one id on each line",
                });
            }
        }
    }
    Ok(users)
}

fn scan(
    part: &Part,
    text: Text,
    names: &Node,
    users: &mut BTreeSet<UserId>,
) -> Result<(), LogError> {
    let tier = |name: &String| Some(names.child(name)?.gives(Field::User)?.tier);
    let names_users = |cells: &[String]| cells.iter().any(|name| tier(name).is_some());
    // One cell above a single column cannot be told from an id, so only a table may have titles.
    let table = Header::find(&text, |cells| cells.len() > 1 && names_users(cells));
    let Ok(mut header) = table.or_else(|_| Header::find(&text, |_| true)) else { return Ok(()) };
    let has_header = names_users(&header.names);
    if !has_header {
        header.names = vec![String::new()];
    }
    // The best name first, as in a log.
    let mut columns: Vec<_> = header.names.iter().map(tier).zip(0..).collect();
    columns.retain(|(tier, _)| tier.is_some() || !has_header);
    columns.sort();
    let columns: Vec<usize> = columns.into_iter().map(|(_, place)| place).collect();

    let mut doubt = None;
    header.scan_rows(part, text, |row| {
        let found = id_in(&row, &columns, has_header).and_then(|user| match users.len() {
            _ if !has_header && names_users(&[user.to_string()]) => {
                Err(Rejection::Malformed("this seems to be a header, below other lines".into()))
            }
            MOST_USERS if !users.contains(&user) => {
                Err(Rejection::limit("the file", MOST_USERS, "users"))
            }
            _ => Ok(users.insert(user)),
        });
        doubt = found.err().map(|cause| (row.line, cause));
        doubt.is_none()
    })?;
    let Some((line, cause)) = doubt else { return Ok(()) };
    let advice =
        if has_header { "" } else { "; write one id on each line, or call their column user" };
    Err(LogError::Doubt { part: part.name.clone(), line, doubt: format!("{cause}{advice}") })
}

fn id_in(row: &Row, columns: &[usize], has_header: bool) -> Result<UserId, Rejection> {
    row.check(columns[0] + 1)?;
    for place in columns {
        match row.cell(*place)? {
            "" => {}
            id if id.len() > MAX_ID_BYTES => {
                return Err(Rejection::limit(Field::User, MAX_ID_BYTES, "bytes"));
            }
            id if !has_header && id.contains(['\t', ';']) => {
                return Err(Rejection::Malformed("the row seems to have several columns".into()));
            }
            id => return Ok(id.into()),
        }
    }
    Err(Rejection::Missing(Field::User))
}
