//! The report of an experiment as text, as JSON and as a page.

use std::fmt;

use indicatif::HumanCount;
use maud::html;
use serde_json::{Value, json};

use super::estimate::{Comparison, Estimate};
use super::{LiftReport, Row, Scope};
use crate::report::{NOTHING, duration, html_table, number, page, prose, text_table};
use crate::{Error, OutputArgs};

const LEGEND: &str = "Lift is against the first arm, with a 95% interval that holds however often you look. \
    Users are all who have ever been seen. Click-through is the share of impressions that an action was credited to.";

impl LiftReport {
    pub fn deliver(&self, output: &OutputArgs) -> Result<(), Error> {
        output.deliver(self, &json!(self), || self.to_html())
    }

    /// Only the targets per user, for each arm and as the last arm's lead over the control.
    pub fn headline(&self) -> Value {
        let entry = |users: u64, value, interval| json!({"users": users, "targets_per_user": value, "interval": interval});
        let mut headline = json!({});
        for Row {
            arm,
            users,
            targets_per_user: Comparison { value, interval, difference, .. },
            ..
        } in &self.arms
        {
            headline[arm.as_str()] = entry(*users, *value, *interval);
            if let Some(Estimate { value, interval }) = difference {
                headline["difference"] = entry(users + self.arms[0].users, Some(*value), *interval);
            }
        }
        headline
    }

    fn title(&self) -> String {
        if self.experiment.is_some() {
            format!("Experiment {}", self.scope.split)
        } else {
            "All users, with no experiment".into()
        }
    }

    fn method(&self) -> String {
        let Scope { since, until, window, roles, .. } = &self.scope;
        let since = since.map_or("the first event".into(), |time| time.to_string());
        let until = until.map_or("the latest snapshots".into(), |time| time.to_string());
        let targets = Vec::from_iter(roles.targets.iter().map(|it| it.as_str())).join(", ");
        let window = duration(*window);
        format!(
            "From {since} until {until}. Targets: {targets}. An action is credited to the latest impression of its item within {window}."
        )
    }

    /// Each with its heading, and as columns.
    fn tables(&self) -> impl Iterator<Item = (String, Vec<Vec<String>>)> {
        let placements = self
            .placements
            .iter()
            .map(|(name, rows)| (format!("Credited to {}", name.escape_debug()), rows));
        [("The whole site".into(), &self.arms)]
            .into_iter()
            .chain(placements)
            .map(|(heading, rows)| (heading, columns(rows)))
    }

    fn to_html(&self) -> String {
        page(
            &self.title(),
            html! {
                p.quiet { (self.method()) }
                @for warning in &self.warnings { p.warning { (prose(warning)) } }
                @for verdict in &self.verdicts { p { strong { (verdict) } } }
                @for (heading, columns) in self.tables() { h2 { (heading) } (html_table(&columns)) }
                p.quiet { (LEGEND) }
            },
        )
    }
}

/// A column of names, and then one for each arm.
fn columns(rows: &[Row]) -> Vec<Vec<String>> {
    let mut names = vec!["", "users", "impressions"];
    let mut columns = Vec::from_iter(rows.iter().map(|row| {
        vec![
            row.arm.to_string(),
            HumanCount(row.users).to_string(),
            HumanCount(row.impressions).to_string(),
        ]
    }));
    type Figure = (&'static str, fn(&Row) -> &Comparison, fn(Option<f64>) -> String);
    let percent =
        |share: Option<f64>| share.map_or(NOTHING.into(), |it| format!("{:.2}%", 100.0 * it));
    let figures: [Figure; 3] = [
        ("click-through", |row| &row.click_through, percent),
        ("targets per user", |row| &row.targets_per_user, number),
        ("value per user", |row| &row.value_per_user, number),
    ];
    for (name, figure, shown) in figures {
        names.extend([name].into_iter().chain((rows.len() > 1).then_some("\u{a0} lift")));
        for (column, row) in columns.iter_mut().zip(rows) {
            column.push(shown(figure(row).value));
            column.extend((rows.len() > 1).then(|| lift(figure(row))));
        }
    }
    columns.insert(0, names.into_iter().map(Into::into).collect());
    columns
}

fn lift(figure: &Comparison) -> String {
    let percent = |share: f64| format!("{:+.1}%", 100.0 * share);
    match figure.lift {
        Some(Estimate { value, interval: Some([low, high]) }) => {
            format!("{} ({} to {})", percent(value), percent(low), percent(high))
        }
        Some(Estimate { value, interval: None }) => format!("{} (too few)", percent(value)),
        None => NOTHING.into(),
    }
}

impl fmt::Display for LiftReport {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "{}\n{}", self.title(), self.method())?;
        for (heading, columns) in self.tables() {
            writeln!(f, "\n{heading}\n{}", text_table(&columns))?;
        }
        writeln!(f, "\n{LEGEND}")?;
        self.warnings.iter().chain(&self.verdicts).try_for_each(|line| write!(f, "\n{line}"))
    }
}
