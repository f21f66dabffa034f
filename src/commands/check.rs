//! `check`: how a log is understood.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use nextact_ingest::input::Field;
use nextact_ingest::log::{Profile, Report};
use nextact_schemas::{Action, Role, Timestamp};
use serde::Serialize;
use serde_json::json;

use crate::logs;
use crate::settings::Settings;

const SHOWN: usize = 20;

#[derive(Serialize)]
struct Findings<'a> {
    format: &'a str,
    mapping: BTreeMap<String, &'a [String]>,
    rows: u64,
    events: u64,
    users: usize,
    items: usize,
    first_time: Option<Timestamp>,
    last_time: Option<Timestamp>,
    actions: Vec<ActionFindings<'a>>,
    skipped: BTreeMap<&'static str, u64>,
    bad_rows: u64,
    rejected: Vec<serde_json::Value>,
    predictable_targets: u64,
    enough_to_learn: bool,
    item_id_warnings: Vec<String>,
}

#[derive(Serialize)]
struct ActionFindings<'a> {
    action: &'a Action,
    role: &'static str,
    events: u64,
    items: usize,
    items_shared_with_other_actions: Option<usize>,
}

/// Fails, after printing what it found, wherever another command would refuse the log.
pub fn run(settings: &Settings, path: &Path, json: bool) -> anyhow::Result<()> {
    let (log, roles) = (logs::open(path, settings)?, settings.roles());
    let mut profile = Profile::new(roles.clone());
    let (counts, report) = logs::count(&log, &mut |event| profile.add(event))?;
    let (items, overlaps) = profile.overlaps();
    let actions = counts.commonest_first();
    let describe = |&(action, events)| {
        let overlap = &overlaps[action];
        let role = match roles.of(action) {
            Role::Target => "target",
            Role::Negative => "negative",
            Role::Other => "",
        };
        ActionFindings {
            action,
            role,
            events,
            items: overlap.items,
            items_shared_with_other_actions: overlap.shared,
        }
    };
    let findings = Findings {
        format: &log.understood.format,
        mapping: log
            .understood
            .fields
            .iter()
            .map(|(field, names)| (field.to_string(), names.as_slice()))
            .collect(),
        rows: report.rows,
        events: report.events,
        users: profile.users(),
        items,
        first_time: profile.span.as_ref().map(|span| *span.start()),
        last_time: profile.span.as_ref().map(|span| *span.end()),
        actions: actions.iter().map(describe).collect(),
        skipped: report.skipped.iter().map(|(skip, rows)| (skip.label(), *rows)).collect(),
        bad_rows: report.bad_rows,
        rejected: report
            .bad
            .iter()
            .map(|row| json!({"file": row.part, "line": row.line, "cause": row.cause.to_string()}))
            .collect(),
        predictable_targets: profile.predictable_targets(),
        enough_to_learn: profile.has_enough_to_learn(),
        item_id_warnings: profile
            .disagreements(&actions.iter().map(|(action, _)| *action).collect::<Vec<_>>()),
    };

    let mut output = std::io::stdout().lock();
    if json {
        writeln!(output, "{}", serde_json::to_string_pretty(&findings)?)?;
    } else {
        findings.write(&report, &mut output)?;
    }
    logs::doubts(&counts, settings).iter().for_each(|doubt| eprintln!("Note: {doubt}."));
    anyhow::ensure!(
        report.bad_rows == 0 || settings.skip_bad_rows,
        "{} rows cannot be read; mend them, or leave them out with --skip-bad-rows",
        report.bad_rows
    );
    anyhow::ensure!(report.events > 0, "{} holds no events", log.name());
    // With no --target given, finding out which actions there are is the point of the command.
    match counts.require_each(&roles.targets) {
        Err(unseen) if settings.target == Settings::default().target => eprintln!("Note: {unseen}"),
        seen => seen?,
    }
    Ok(())
}

impl Findings<'_> {
    fn write(&self, report: &Report, output: &mut impl Write) -> std::io::Result<()> {
        writeln!(output, "Format    {}", self.format)?;
        for (field, heading) in Field::ALL.into_iter().zip(["Mapping", "", "", "", ""]) {
            let absent = ["", "", "none: every row is a target", "none: rows are in order", "none"]
                [field as usize];
            let source = self
                .mapping
                .get(&field.to_string())
                .map_or(absent.to_owned(), |names| names.join(", else "));
            writeln!(output, "{heading:9} {:7} {source}", field.to_string())?;
        }
        writeln!(
            output,
            "Events    {} from {} rows, by {} users on {} items",
            self.events, self.rows, self.users, self.items
        )?;
        if let Some((first, last)) = self.first_time.zip(self.last_time) {
            writeln!(
                output,
                "Time      {first} to {last}, {:.1} days",
                last.seconds_since(first) / 86_400.0
            )?;
        }
        for (place, action) in self.actions.iter().take(SHOWN).enumerate() {
            let ActionFindings {
                action,
                role,
                events,
                items,
                items_shared_with_other_actions: shared,
            } = action;
            let shared = shared.map_or(String::new(), |shared| {
                format!(
                    ", {:.0}% of them also with other actions",
                    100.0 * shared as f64 / *items as f64
                )
            });
            let (heading, action) = (
                if place == 0 { "Actions" } else { "" },
                action.as_str().escape_debug().to_string(),
            );
            writeln!(
                output,
                "{heading:9} {action:16} {role:8} {events:>9} events on {items} items{shared}"
            )?;
        }
        if self.actions.len() > SHOWN {
            writeln!(output, "{:9} and {} more", "", self.actions.len() - SHOWN)?;
        }
        writeln!(output, "Skipped   {}", report.describe_skipped().unwrap_or("none".into()))?;
        writeln!(output, "Rejected  {}", report.describe_bad_rows(SHOWN).unwrap_or("none".into()))?;
        let verdict = if self.enough_to_learn {
            "enough"
        } else {
            "too little, so lists will lean on recent and trending items"
        };
        writeln!(
            output,
            "To learn  {verdict}: {} target actions follow an earlier event of their user",
            self.predictable_targets
        )?;
        if self.item_id_warnings.is_empty() {
            writeln!(output, "Item ids  no disagreement between actions")?;
        }
        self.item_id_warnings
            .iter()
            .take(SHOWN)
            .try_for_each(|warning| writeln!(output, "Item ids  WARNING: {warning}"))
    }
}
