//! The table that ranks the models, and the report as text.

use std::fmt;

use comfy_table::{CellAlignment, Table, presets};

use super::{ModelResult, Report};

pub(crate) const NOTHING: &str = "–";

pub(crate) fn number(value: Option<f64>) -> String {
    value.map_or(NOTHING.into(), |value| format!("{value:.4}"))
}

/// In the largest unit that divides it.
pub(crate) fn duration(span: std::time::Duration) -> String {
    let seconds = span.as_secs_f64();
    let units = [("day", 86_400.0), ("hour", 3_600.0), ("minute", 60.0)];
    let fits = |(_, size): &(_, f64)| seconds > 0.0 && seconds % size == 0.0;
    let (unit, size) = units.into_iter().find(fits).unwrap_or(("second", 1.0));
    format!("{} {unit}{}", seconds / size, if seconds == size { "" } else { "s" })
}

/// Each column begins with its heading.
pub(crate) fn text_table(columns: &[Vec<String>]) -> String {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING);
    for row in 0..columns[0].len() {
        table.add_row(columns.iter().map(|column| &column[row]));
    }
    table.column_iter_mut().skip(1).for_each(|it| it.set_cell_alignment(CellAlignment::Right));
    table.trim_fmt()
}

fn range(interval: Option<[f64; 2]>) -> String {
    interval.map_or(NOTHING.into(), |[low, high]| format!("{low:.4} to {high:.4}"))
}

impl Report {
    /// Each column as its heading and then a cell for each model.
    pub(super) fn ranking(&self) -> Vec<Vec<String>> {
        let column = |heading: &str, cell: &dyn Fn(&ModelResult) -> String| -> Vec<String> {
            [heading.into()].into_iter().chain(self.records.iter().map(cell)).collect()
        };
        let figure = |name: &str| column(name, &|it| number(it.find(name).and_then(|it| it.value)));
        let headline = self.headline.name();
        let mut columns = vec![
            column("model", &|record| record.model.to_string()),
            figure(&headline),
            column("95% interval", &|it| range(it.find(&headline).and_then(|it| it.interval))),
        ];
        if self.records.len() > 1 {
            columns.push(column("behind the best", &|record| range(record.behind)));
        }
        if !self.t_tests.is_empty() {
            columns.push(column("t-test p", &|record| {
                let pair = [self.records[0].model, record.model];
                let test =
                    self.t_tests.iter().find(|it| it.models == pair && it.metric == headline);
                number(test.map(|test| test.p)).replace("0.0000", "<0.0001")
            }));
        }
        columns.extend(self.columns.iter().map(|name| figure(name)));
        columns.push(column("fit", &|record| format!("{:.2} s", record.fit_seconds())));
        columns
    }

    pub(super) fn legend(&self) -> &'static str {
        match self.records.len() {
            1 => "The interval resamples users.",
            _ => {
                "Intervals resample users. If \"behind the best\" reaches 0, the gap may be chance."
            }
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "{}\n{}\n", self.title(), self.method)?;
        for count in &self.counts {
            writeln!(f, "{:>11}  {}", count.shown, count.label)?;
        }
        for warning in &self.warnings {
            writeln!(f, "\n{warning}")?;
        }

        write!(f, "\n{}\n\n{}", text_table(&self.ranking()), self.legend())?;
        self.notes.iter().try_for_each(|note| write!(f, "\n{note}"))
    }
}
