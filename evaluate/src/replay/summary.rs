//! Replay's report.

use std::cmp::Reverse;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use nextact_models::{Delays, ModelName, Objective};
use nextact_schemas::{ItemId, Role, Timestamp};

use super::cases::{Case, LeftOut};
use super::intent::Forecasts;
use super::{Contender, LIST_LENGTH, Schedule};
use crate::metrics::{Metric, Outcome};
use crate::report::{Chart, Figure, ModelResult, Report, duration};
use crate::trend_watch::outsized_note;
use crate::{Experiment, ReplayArgs};

pub(super) fn report(
    (args, objective): (&ReplayArgs, Objective),
    experiment: &Experiment,
    (cases, first_times): (&[Case], &HashMap<&ItemId, Timestamp>),
    schedule: &Schedule,
    contenders: Vec<Contender>,
) -> Report {
    let (log, cut, items) = (&experiment.log, schedule.refits[0], first_times.len());
    let is_new = |case: &Case| first_times[case.item] >= schedule.refit_for(case);
    let listed: HashMap<_, _> =
        contenders.iter().map(|it| (it.record.model, it.listed.len())).collect();
    let mut intents = HashMap::default();
    let records =
        contenders.into_iter().map(|Contender { mut record, outcomes, forecasts, .. }| {
            intents.insert(record.model, forecasts);
            record.runs.push(outcomes);
            record
        });
    let mut report = Report::new("replay", experiment, records.collect(), Metric::Mrr.at(10));
    report.method = method(args, objective, schedule);

    let users = cases.iter().map(|case| case.user).collect::<HashSet<_>>().len();
    let touched = cases.iter().filter(|case| case.touched).count();
    report.count("events", "events", log.len());
    report.count("items", "items", items);
    report.count("cases", "cases", cases.len());
    report.count("touched_cases", "cases on an item already touched", touched);
    report.count(
        "new_cases",
        "cases on an item newer than the model",
        cases.iter().filter(|it| is_new(it)).count(),
    );
    report.count("test_users", "users with a case", users);
    report.judge_size(cases.len(), users);
    report.notes.extend(outsized_note(log, schedule.end, "trends and training"));
    report.notes.extend(
        schedule.trends_every.map(|every| {
            format!("The log is large, so trends are read every {}.", duration(every))
        }),
    );

    let head = best_selling(experiment, cut);
    for metric in [Metric::Mrr, Metric::HitRate] {
        let measure = metric.at(LIST_LENGTH);
        report.measure(|record| record.figure(measure, true));
        type Part<'a> = (&'a str, &'a dyn Fn(&Case) -> bool);
        let parts: [Part; 4] = [
            ("touched", &|it| it.touched),
            ("untouched", &|it| !it.touched),
            ("new", &is_new),
            ("tail", &|it| !head.contains(it.item)),
        ];
        for (part, is_in) in parts {
            report.measure(|record| {
                let name = format!("{}_{part}@{LIST_LENGTH}", metric.name());
                let outcomes = outcomes_where(record, cases, is_in);
                Figure::with_interval(name, measure, &[outcomes])
            });
        }
    }
    report.measure(|record| {
        let value = Some(listed[&record.model] as f64 / items as f64);
        Figure { name: "coverage".into(), value, interval: None }
    });
    report.show(match objective {
        Objective::ForYou => &["hit_rate@10", "mrr_touched@10", "mrr_untouched@10", "coverage"],
        Objective::Together => &["hit_rate@10", "mrr_tail@10", "coverage"],
        _ => &["hit_rate@10", "mrr_new@10", "coverage"],
    });

    let over_time = report.series(|record| {
        let points = schedule.refits.iter().filter_map(|refit| {
            let outcomes = outcomes_where(record, cases, |it| schedule.refit_for(it) == *refit);
            Some((refit.seconds(), Metric::Mrr.at(LIST_LENGTH).over(&outcomes)?))
        });
        points.collect()
    });
    report.charts.push(Chart::over_time("mrr@10", &schedule.refits, over_time));
    report.chart_curve(Metric::HitRate, "N", &Vec::from_iter(1..=LIST_LENGTH));
    let training = log.histories(cut);
    report.charts.extend(Chart::of_delays(&Delays::of(&training, &experiment.settings)));
    if objective == Objective::ForYou {
        add_intent(&mut report, &intents, experiment.settings.blend.horizon, schedule);
    }
    report
}

/// Other objectives' cases are moves or orders, not targets.
pub(super) fn add_left_out(report: &mut Report, objective: Objective, left_out: &LeftOut) {
    if objective != Objective::Next && !objective.needs_item() {
        let LeftOut { by_rules, asked_before_cut, of_new_users } = *left_out;
        report.count(
            "targets_of_new_users",
            "targets not judged: the user had no event when the list was due",
            of_new_users,
        );
        report.count(
            "targets_ruled_out",
            "targets not judged: the placement's rules bar the item, as after an earlier target",
            by_rules,
        );
        report.count(
            "targets_asked_before_cut",
            "targets not judged: the list was due before the cut",
            asked_before_cut,
        );
    }
}

/// The hundredth of the items with the most targets before the cut.
fn best_selling<'a>(
    Experiment { log, roles, .. }: &'a Experiment,
    cut: Timestamp,
) -> HashSet<&'a ItemId> {
    let mut sales = HashMap::<&ItemId, u32>::default();
    for (_, step) in log.events().take_while(|(_, step)| step.time < cut) {
        if roles.of(&step.action) == Role::Target {
            *sales.entry(&step.item).or_default() += 1;
        }
    }
    let mut ranked = Vec::from_iter(sales.into_iter().map(|(item, sales)| (Reverse(sales), item)));
    ranked.sort_unstable();
    ranked.iter().take(ranked.len().div_ceil(100)).map(|(_, item)| *item).collect()
}

fn add_intent(
    report: &mut Report,
    intents: &HashMap<&str, Forecasts>,
    horizon: Duration,
    schedule: &Schedule,
) {
    let within = duration(horizon);
    if intents.values().all(Forecasts::is_empty) {
        if intents.contains_key(ModelName::default().as_str())
            && schedule.end - horizon <= schedule.refits[0]
        {
            report.notes.push(format!(
                "`intent` is not judged: the test period is shorter than `blend.horizon`, {within}."
            ));
        }
        return;
    }
    for (place, (name, _)) in Forecasts::default().figures().into_iter().enumerate() {
        report.measure(|record| {
            let (_, value) = intents[&record.model].figures()[place];
            Figure { name: name.into(), value, interval: None }
        });
    }
    for (model, forecasts) in intents {
        if let [.., (_, Some(calibration)), (_, Some(auc)), (_, Some(skill))] = forecasts.figures()
        {
            report.notes.push(format!(
                "{model}: `intent` within {within} has a Brier skill of {:.1}% over the base rate, an AUC of {auc:.2} and a calibration error of {calibration:.4}.",
                100.0 * skill
            ));
        }
    }
    let series = report.series(|record| intents[&record.model].reliability());
    report.charts.push(Chart::of_reliability(&within.to_string(), series));
}

fn method(args: &ReplayArgs, objective: Objective, schedule: &Schedule) -> String {
    let (placement, cut, refits) = (&args.placement, schedule.refits[0], schedule.refits.len());
    let part = if args.validation { "Only the first 80% of the log is replayed. " } else { "" };
    let filled = if args.no_fill { " Lists are not filled." } else { "" };
    let case = definition(objective, args.lead);
    format!(
        "{part}The placement {placement} is judged from {cut} on. {case}{filled} Refits: {refits}."
    )
}

pub(super) fn definition(objective: Objective, lead: Duration) -> String {
    match objective {
        Objective::Together => "A case is an order of several items, with one hidden at random and the rest given. The tail is outside the best-selling 1%.".into(),
        Objective::Again => format!(
            "A case is a target action on an item that the user had taken it on before, and its list is asked for {} before (--lead).",
            duration(lead)
        ),
        Objective::ForYou | Objective::Trending | Objective::BestSellers => format!(
            "A case is a known user's target action on an item that is not barred, and its list is asked for {} before (--lead).",
            duration(lead)
        ),
        Objective::Next | Objective::Similar => "A case is a user's move to another item within a visit, and its list is asked for just after the event before.".into(),
    }
}

fn outcomes_where(
    record: &ModelResult,
    cases: &[Case],
    keep: impl Fn(&Case) -> bool,
) -> Vec<Outcome> {
    let pairs = cases.iter().zip(&record.runs[0]);
    pairs.filter(|(case, _)| keep(case)).map(|(_, outcome)| *outcome).collect()
}
