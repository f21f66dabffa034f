//! What `check` says of a log.

use std::collections::BTreeMap;
use std::io::Write;

use nextact_formats::Field;
use nextact_formats::feed::Feed;
use nextact_formats::log::{Log, Profile, Report};
use nextact_schemas::{Action, Role, Timestamp};
use serde::Serialize;

use crate::settings::Settings;
use crate::{feed, logs};

const SHOWN: usize = 20;

#[derive(Serialize)]
struct Findings<'a> {
    format: &'a str,
    mapping: BTreeMap<String, &'a [String]>,
    rows: u64,
    events: u64,
    impressions: u64,
    links: u64,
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
    user_id_warnings: Vec<String>,
    /// If it is so large that `bar_for` should be set.
    share_of_repeated_targets: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    catalogue: Option<serde_json::Value>,
    /// The share of events whose item the catalogue lists.
    #[serde(skip_serializing_if = "Option::is_none")]
    catalogue_coverage: Option<f64>,
}

#[derive(Serialize)]
struct ActionFindings<'a> {
    action: &'a Action,
    role: &'static str,
    events: u64,
    items: usize,
    items_shared_with_other_actions: Option<usize>,
}

pub fn check(
    log: &Log,
    feed: Option<&Feed>,
    settings: &Settings,
    json: bool,
) -> anyhow::Result<()> {
    let roles = settings.roles();
    let (mut profile, mut listed) = (Profile::new(roles.clone()), 0);
    let (counts, report) = logs::count(log, &mut |record| {
        let Some(event) = record.into_action() else { return };
        listed += u64::from(feed.is_some_and(|feed| feed.listings.contains_key(&event.item)));
        profile.add(event);
    })?;
    let [events, impressions, links] = report.records;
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
        format: log.format(),
        mapping: report
            .fields
            .iter()
            .map(|(field, names)| (field.to_string(), names.as_slice()))
            .collect(),
        rows: report.rows,
        events,
        impressions,
        links,
        users: profile.users(),
        items,
        first_time: profile.span.as_ref().map(|span| *span.start()),
        last_time: profile.span.as_ref().map(|span| *span.end()),
        actions: actions.iter().map(describe).collect(),
        skipped: report.skipped.iter().map(|(skip, rows)| (skip.label(), *rows)).collect(),
        bad_rows: report.bad_rows,
        rejected: super::rejected(&report),
        predictable_targets: profile.predictable_targets(),
        catalogue: feed.map(super::feed_findings),
        catalogue_coverage: feed.map(|_| listed as f64 / events.max(1) as f64),
        enough_to_learn: profile.has_enough_to_learn(),
        user_id_warnings: profile.shared_ids(),
        share_of_repeated_targets: profile
            .repeated_targets()
            .filter(|_| roles.targets.iter().any(|it| !settings.bar_for.contains_key(it))),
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
        "{} rows cannot be read; fix them, or leave them out with --skip-bad-rows",
        report.bad_rows
    );
    anyhow::ensure!(report.records != [0; 3], "{} holds no events", log.name());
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
        let absent = ["", "", "none: every row is a target", "none: rows are in order", "none"];
        for field in Field::ALL {
            let between = if field == Field::Context { ", " } else { ", else " };
            let names = self.mapping.get(&field.to_string()).map(|names| names.join(between));
            if let Some(source) = names.as_deref().or(absent.get(field as usize).copied()) {
                let heading = if field == Field::User { "Mapping" } else { "" };
                writeln!(output, "{heading:9} {:9} {source}", field.to_string())?;
            }
        }
        writeln!(
            output,
            "Events    {} from {} rows, by {} users on {} items",
            self.events, self.rows, self.users, self.items
        )?;
        if self.impressions + self.links > 0 {
            writeln!(
                output,
                "Also      {} impressions and {} links between ids",
                self.impressions, self.links
            )?;
        }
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
        if let Some(share) = self.share_of_repeated_targets {
            writeln!(
                output,
                "Repeats   WARNING: {:.0}% of target actions repeat one of another day, and a target bars its item for ever. \
                 Set bar_for, as in --set bar_for.buy=7d",
                100.0 * share
            )?;
        }
        if let Some(share) = self.catalogue_coverage {
            writeln!(output, "Catalogue {}", feed::describe_coverage(share))?;
        }
        self.user_id_warnings
            .iter()
            .try_for_each(|it| writeln!(output, "User ids  WARNING: {it}"))?;
        if self.item_id_warnings.is_empty() {
            writeln!(output, "Item ids  no disagreement between actions")?;
        }
        self.item_id_warnings
            .iter()
            .take(SHOWN)
            .try_for_each(|warning| writeln!(output, "Item ids  WARNING: {warning}"))
    }
}
