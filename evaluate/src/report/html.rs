//! The report as one page that loads nothing. Every value is escaped as it goes in.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::table::number;
use super::{Report, svg};

const MEANINGS: [(&str, &str); 7] = [
    ("hit_rate@10", "is the share of cases whose item was in the first ten places."),
    (
        "mrr@10",
        "counts a hit as 1 in first place, 1/2 in second, and so on, and averages over the cases.",
    ),
    ("mrr_touched@10", "is that for the items that the user had already acted on."),
    ("mrr_untouched@10", "is that for the items that were new to the user."),
    ("mrr_new@10", "is that for the items that were newer than the model."),
    ("mrr_tail@10", "is that for the items outside the best-selling 1%."),
    ("coverage", "is the share of all items that were in some list."),
];

impl Report {
    /// What `--report` writes.
    pub fn to_html(&self) -> String {
        page(
            &self.title(),
            html! {
                p.quiet { (prose(&self.method)) }
                @for warning in &self.warnings { p.warning { (prose(warning)) } }
                h2 { "Models, best first by " (self.headline.name()) }
                (html_table(&self.ranking()))
                p.quiet { (self.legend()) }
                @for (name, meaning) in self.meanings() { p.quiet { code { (name) } " " (meaning) } }
                @for note in &self.notes { p.quiet { (prose(note)) } }
                dl {
                    @for count in &self.counts {
                        div { dt { (prose(count.label)) } dd { (count.shown) } }
                    }
                }
                div.charts { @for chart in &self.charts { (svg::draw(chart)) } }
                details { summary { "Every figure" } (html_table(&self.every_figure())) }
            },
        )
    }

    /// Of the figures in the table.
    fn meanings(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let is_shown = |name: &str| name == self.headline.name() || self.columns.contains(&name);
        MEANINGS.into_iter().filter(move |(name, _)| is_shown(name))
    }

    /// A column of names, and one of values for each model.
    fn every_figure(&self) -> Vec<Vec<String>> {
        let names = self.records[0].figures.iter().map(|figure| figure.name.clone());
        let mut columns = vec![["figure".into()].into_iter().chain(names).collect()];
        columns.extend(self.records.iter().map(|record| {
            let values = record.figures.iter().map(|figure| number(figure.value));
            [record.model.to_string()].into_iter().chain(values).collect()
        }));
        columns
    }
}

/// Sets what stands between backticks as code.
pub(crate) fn prose(text: &str) -> Markup {
    html! {
        @for (place, part) in text.split('`').enumerate() {
            @if place % 2 == 1 { code { (part) } } @else { (part) }
        }
    }
}

pub(crate) fn page(title: &str, body: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "nextact: " (title) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body { h1 { (title) } (body) }
        }
    };
    page.into_string()
}

pub(crate) fn html_table(columns: &[Vec<String>]) -> Markup {
    html! {
        div.scroll {
            table {
                thead { tr { @for column in columns { th scope="col" { (column[0]) } } } }
                tbody {
                    @for row in 1..columns[0].len() {
                        tr { @for column in columns { td { (column[row]) } } }
                    }
                }
            }
        }
    }
}
