//! The result of an experiment, which prints as a table, as JSON or as a page.

mod chart;
mod html;
mod json;
mod record;
mod svg;
mod table;

use std::fmt::Display;
use std::io::{self, Write};

use nextact_schemas::Action;

pub(crate) use self::chart::{Chart, Series};
pub(crate) use self::html::{html_table, page, prose};
pub(crate) use self::record::{Figure, ModelResult};
pub(crate) use self::table::{NOTHING, duration, number, text_table};
use crate::metrics::{Measure, Metric};
use crate::{Error, Experiment, OutputArgs};

/// With fewer, a hit or two reorders the models, and the bootstrap understates that.
const ENOUGH_CASES: usize = 100;
const ENOUGH_USERS: usize = 20;

struct Count {
    key: &'static str,
    label: &'static str,
    value: serde_json::Value,
    shown: String,
}

#[derive(serde::Serialize)]
struct TTest {
    models: [&'static str; 2],
    metric: String,
    p: f64,
}

pub struct Report {
    protocol: &'static str,
    log_name: String,
    targets: Vec<Action>,
    /// What ranks the models.
    headline: Measure,
    /// Best first.
    records: Vec<ModelResult>,
    counts: Vec<Count>,
    /// The figures that the table shows beside the headline.
    columns: &'static [&'static str],
    t_tests: Vec<TTest>,
    pub(crate) warnings: Vec<String>,
    pub(crate) method: String,
    pub(crate) notes: Vec<String>,
    pub(crate) charts: Vec<Chart>,
}

impl OutputArgs {
    /// Prints the text or the JSON, and writes the page if one was asked for.
    pub(crate) fn deliver(
        &self,
        text: &dyn Display,
        json: &serde_json::Value,
        page: impl FnOnce() -> String,
    ) -> Result<(), Error> {
        let printed = match writeln!(io::stdout(), "{:#}", if self.json { json } else { text }) {
            Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
                Err(Error::Write { place: "to standard output".into(), cause })
            }
            _ => Ok(()),
        };
        if let Some(path) = &self.report {
            std::fs::write(path, page()).map_err(Error::writing(path))?;
            let _ = writeln!(io::stderr(), "Wrote {}.", path.display());
        }
        printed
    }
}

impl Report {
    pub fn deliver(&self, output: &OutputArgs) -> Result<(), Error> {
        output.deliver(self, &self.to_json(), || self.to_html())
    }

    pub(crate) fn new(
        protocol: &'static str,
        experiment: &Experiment,
        mut records: Vec<ModelResult>,
        headline: Measure,
    ) -> Self {
        let value = |record: &ModelResult| record.value(headline).unwrap_or_default();
        // Figures are not negative, so they order as their bits do.
        records.sort_by_cached_key(|record| std::cmp::Reverse(value(record).to_bits()));
        if let Some((best, others)) = records.split_first_mut() {
            others.iter_mut().for_each(|other| other.behind = best.lead_over(other, headline));
        }
        let mut notes = Vec::new();
        for record @ ModelResult { model, caps, tuned, runs, .. } in &records {
            notes.extend(caps.iter().map(|cap| format!("{model}: {cap}.")));
            if !tuned.is_empty() {
                notes.push(format!("{model}: tuning chose {}.", tuned.join("; ")));
            }
            if value(record) == 0.0 {
                let (k, cases) = (headline.k, runs.iter().map(Vec::len).sum::<usize>());
                notes.push(format!("{model}: no hit in the first {k} in any case, of {cases}."));
            }
        }
        let (counts, columns, t_tests, warnings, method, charts) = Default::default();
        let log_name = experiment.log_name.into();
        Self {
            protocol,
            log_name,
            targets: experiment.roles.targets.clone(),
            headline,
            records,
            counts,
            columns,
            t_tests,
            warnings,
            method,
            notes,
            charts,
        }
    }

    pub(crate) fn count(&mut self, key: &'static str, label: &'static str, count: usize) {
        let shown = indicatif::HumanCount(count as u64).to_string();
        self.counts.push(Count { key, label, value: count.into(), shown });
    }

    pub(crate) fn density(&mut self, entries: usize, users: usize, items: usize) {
        let share = entries as f64 / (users as f64 * items as f64).max(1.0);
        let (label, shown) = ("density of the user-item matrix", format!("{:.3}%", share * 100.0));
        self.counts.push(Count { key: "density", label, value: share.into(), shown });
    }

    pub(crate) fn judge_size(&mut self, cases: usize, users: usize) {
        if cases < ENOUGH_CASES || users < ENOUGH_USERS {
            self.warnings.push(format!(
                "Too few cases to judge (cases: {cases}, users: {users}). Below {ENOUGH_CASES} \
                 cases or {ENOUGH_USERS} users the figures are mostly chance; use a longer log."
            ));
        }
    }

    /// Gives every model one more figure.
    pub(crate) fn measure(&mut self, figure: impl Fn(&ModelResult) -> Figure) {
        for record in &mut self.records {
            let figure = figure(record);
            record.figures.push(figure);
        }
    }

    /// The metric at each cutoff, with an interval at the headline's.
    pub(crate) fn measure_curve(&mut self, metric: Metric, cutoffs: &[usize]) {
        let headline = self.headline.k;
        for &k in cutoffs {
            self.measure(|record| record.figure(metric.at(k), k == headline));
        }
    }

    pub(crate) fn show(&mut self, columns: &'static [&'static str]) {
        self.columns = columns;
    }

    /// Tests each pair of models, if there were several runs.
    pub(crate) fn t_test(&mut self, measure: Measure) {
        for (place, a) in self.records.iter().enumerate() {
            self.t_tests.extend(self.records[place + 1..].iter().filter_map(|b| {
                let p = a.t_test(b, measure)?;
                Some(TTest { models: [a.model, b.model], metric: measure.name(), p })
            }));
        }
    }

    pub(crate) fn series(&self, points: impl Fn(&ModelResult) -> Vec<(f64, f64)>) -> Vec<Series> {
        self.records.iter().map(|it| Series { model: it.model, points: points(it) }).collect()
    }

    pub(crate) fn chart_curve(&mut self, metric: Metric, cutoff_name: &str, cutoffs: &[usize]) {
        let series = self.series(|record| {
            let point = |k: &usize| Some((*k as f64, record.value(metric.at(*k))?));
            cutoffs.iter().filter_map(point).collect()
        });
        self.charts.push(Chart::of_cutoffs(metric.name(), cutoff_name, cutoffs, series));
    }

    fn title(&self) -> String {
        let targets = Vec::from_iter(self.targets.iter().map(Action::as_str)).join(", ");
        format!("{} on {}, with the target {targets}", self.protocol, self.log_name)
    }
}
