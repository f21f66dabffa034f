//! What replay asks, and when.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::time::Duration;

use foldhash::HashMap;
use nextact_models::ModelName;
use nextact_schemas::{ItemId, Recommendation, Role, Roles, Timestamp, UserId};
use serde::Serialize;

use crate::Error;
use crate::log::Log;

/// A user's first target action on an item.
pub(super) struct Case<'a> {
    pub user: usize,
    pub item: &'a ItemId,
    /// One lead before the action.
    pub asked: Timestamp,
    /// Whether the user had acted on the item before `asked`.
    pub touched: bool,
}

/// The cases asked from `cut` on, by time and then by user.
pub(super) fn find<'a>(
    log: &'a Log,
    roles: &Roles,
    cut: Timestamp,
    lead: Duration,
) -> Vec<Case<'a>> {
    let mut cases = Vec::new();
    for user in 0..log.users.len() {
        let steps = log.steps(user);
        // When the user first acted on each item, and whether they have taken the target action.
        let mut sessions = HashMap::default();
        for step in steps {
            let (first, taken) = sessions.entry(&step.item).or_insert((step.time, false));
            if roles.of(&step.action) != Role::Target || std::mem::replace(taken, true) {
                continue;
            }
            let asked = step.time - lead;
            if asked >= cut && steps[0].time < asked {
                cases.push(Case { user, item: &step.item, asked, touched: *first < asked });
            }
        }
    }
    cases.sort_by_key(|case| case.asked);
    cases
}

/// What `--cases` writes.
pub(super) struct CaseFile<'a> {
    path: &'a Path,
    writer: BufWriter<File>,
}

#[derive(Serialize)]
struct Line<'a> {
    model: ModelName,
    user: &'a UserId,
    item: &'a ItemId,
    asked: serde_json::Value,
    list: Vec<&'a ItemId>,
}

impl<'a> CaseFile<'a> {
    pub fn create(path: &'a Path) -> Result<Self, Error> {
        Ok(Self { path, writer: BufWriter::new(File::create(path).map_err(Error::writing(path))?) })
    }

    pub fn write(
        &mut self,
        model: ModelName,
        (user, case): (&UserId, &Case),
        list: &[Recommendation],
    ) -> Result<(), Error> {
        let seconds = case.asked.seconds();
        let asked = if seconds.fract() == 0.0 { (seconds as i64).into() } else { seconds.into() };
        let list = list.iter().map(|entry| &entry.item).collect();
        let line = Line { model, user, item: case.item, asked, list };
        let written = serde_json::to_writer(&mut self.writer, &line).map_err(io::Error::from);
        written.and_then(|()| writeln!(self.writer)).map_err(Error::writing(self.path))
    }

    pub fn finish(mut self) -> Result<(), Error> {
        self.writer.flush().map_err(Error::writing(self.path))
    }
}
