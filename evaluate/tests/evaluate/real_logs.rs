//! Values from an independent NumPy implementation (`wrmf` from `implicit`), on public logs.
//!
//! `TEST_LOGS` is the folder of the `.csv.gz` logs, and `TEST_MORE_LOGS` that of `ml-100k.csv`.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::Duration;

use nextact_catalogue::Catalogue;
use nextact_models::trends::{Counted, TrendingSettings};
use nextact_models::{
    Delays, Histories, HistoriesBuilder, Model, ModelSettings, Request, Rules, Training, Trends,
    fit, recommend,
};
use nextact_schemas::{Event, History, Recommendation, Role, Roles, Step, Timestamp, UserId};

use crate::support::{Setup, event, figure};

fn load(name: &'static str, target: &str, negatives: &[&str]) -> Setup {
    let variable = if name.ends_with(".gz") { "TEST_LOGS" } else { "TEST_MORE_LOGS" };
    let folder =
        std::env::var(variable).unwrap_or_else(|_| panic!("set {variable} to find {name}"));
    let file = File::open(Path::new(&folder).join(name)).unwrap();
    let text: Box<dyn Read> = match name.ends_with(".gz") {
        true => Box::new(flate2::read::MultiGzDecoder::new(file)),
        false => Box::new(file),
    };
    let rows = csv::Reader::from_reader(text).into_records().map(Result::unwrap);
    let events = rows.map(|row| event(&row[0], &row[1], &row[2], row[3].parse().unwrap()));
    let negatives = negatives.iter().map(|action| (*action).into()).collect();
    let roles = Roles { targets: vec![target.into()], negatives };
    Setup { name, roles, settings: ModelSettings::default(), ..Setup::new(events.collect()) }
}

fn movielens() -> Setup {
    load("ml-100k.csv", "watch", &[])
}

fn deskdrop() -> Setup {
    load("deskdrop.csv.gz", "like", &[])
}

fn online_retail() -> Setup {
    load("online-retail.csv.gz", "purchase", &["cancel"])
}

#[track_caller]
fn assert_near(what: &str, found: f64, expected: f64, tolerance: f64) {
    println!("{what}: {found:.6}, expected {expected}");
    assert!((found - expected).abs() <= tolerance, "{what} is {found}, not {expected}");
}

#[track_caller]
fn assert_figure(report: &serde_json::Value, (model, name): (&str, &str), expected: f64, by: f64) {
    let what = format!("{} {model} {name}", report["log"]);
    assert_near(&what, figure(report, model, name), expected, by);
}

fn by_user(events: &[Event]) -> BTreeMap<UserId, Vec<Step>> {
    let mut users = BTreeMap::<_, Vec<_>>::new();
    events.iter().for_each(|it| users.entry(it.user.clone()).or_default().push(it.clone().into()));
    users
}

fn histories(users: &BTreeMap<UserId, Vec<Step>>) -> Histories {
    let mut builder = HistoriesBuilder::default();
    users.iter().for_each(|(user, steps)| builder.push(user, steps));
    builder.build()
}

/// Every item with a positive score, apart from those that `barring` bars.
fn scores(model: &Model, steps: &[Step], barring: Roles, now: Timestamp) -> Vec<Recommendation> {
    let rules = &Rules { length: usize::MAX, fill: false, ..Rules::new(barring) };
    let catalogue = &Catalogue::default();
    let (history, trends) = (History::latest(steps), &Trends::default());
    recommend(Some(model), &Request { history, ..Request::new(rules, trends, catalogue, now) })
}

#[test]
#[ignore = "needs the real logs"]
fn movielens_with_the_last_item_held_out() {
    let setup = movielens();
    let flags = "--protocol leave-one-out --hold-out last";
    let report = setup.evaluate("popular conditional cosine gcp ibcf", flags);
    let mut users = by_user(&setup.events);
    users.values_mut().for_each(|steps| drop(steps.pop()));
    let (histories, now) = (histories(&users), Timestamp::MAX);
    for (name, hit_rate, arhr, first_two) in [
        ("popular", 0.0859, 0.0326, [("286", 480.0), ("294", 478.0)]),
        ("conditional", 0.1060, 0.0406, [("423", 80.97), ("294", 38.38)]),
        ("cosine", 0.1209, 0.0406, [("423", 37.94), ("403", 25.48)]),
        ("gcp", 0.1209, 0.0424, [("423", 26_652.0), ("405", 24_499.0)]),
        ("ibcf", 0.1220, 0.0422, [("423", 9.603), ("385", 8.176)]),
    ] {
        assert_figure(&report, (name, "hit_rate@10"), hit_rate, 0.004);
        assert_figure(&report, (name, "arhr@10"), arhr, 0.004);
        let rules = [Rules::new(setup.roles.clone())];
        let model =
            fit(name.parse().unwrap(), &Training::new(&setup.settings, &rules, &histories, now));
        let list = scores(&model.unwrap(), &users[&"1".into()], setup.roles.clone(), now);
        for (place, (item, score)) in first_two.into_iter().enumerate() {
            assert_eq!(list[place].item.as_str(), item, "{name}");
            assert_near(name, list[place].score.into(), score, 0.02 * score);
        }
    }
    assert_eq!(report["notes"], serde_json::json!([]), "no cap takes effect");
}

#[test]
#[ignore = "needs the real logs"]
fn movielens_with_random_items_held_out() {
    let report = movielens().evaluate("popular conditional cosine gcp", "--protocol leave-one-out");
    for (name, hit_rate, arhr) in [
        ("popular", 0.127, 0.046),
        ("conditional", 0.184, 0.081),
        ("cosine", 0.239, 0.102),
        ("gcp", 0.219, 0.098),
    ] {
        assert_figure(&report, (name, "hit_rate@10"), hit_rate, 0.02);
        assert_figure(&report, (name, "arhr@10"), arhr, 0.02);
    }
}

#[test]
#[ignore = "needs the real logs"]
fn deskdrop_delay_cuts_and_session_probabilities() {
    let Setup { mut events, roles, settings, .. } = deskdrop();
    let cut = events[events.len() * 4 / 5].time;
    events.retain(|event| event.time < cut);
    let users = by_user(&events);
    let histories = histories(&users);
    assert_eq!(Delays::of(&histories, &settings).cuts, [11.0, 416.0]);

    let last_actions: HashMap<_, _> =
        events.iter().map(|event| ((&event.user, &event.item), roles.of(&event.action))).collect();
    let open = last_actions.values().filter(|role| **role != Role::Target).count();
    assert_eq!(open, 28_398);
    for (name, expected, tolerance) in [
        ("seqset", 0.168412, 0.00001),
        ("bayes", 0.120950, 0.00001),
        ("naive-bayes", 0.013228, 0.00001),
        ("seqset+ibcf", 0.2623, 0.003),
        ("bayes+ibcf", 0.2003, 0.003),
        ("naive-bayes+ibcf", 0.0676, 0.003),
    ] {
        let rules = [Rules::new(roles.clone())];
        let model =
            fit(name.parse().unwrap(), &Training::new(&settings, &rules, &histories, cut)).unwrap();
        let mut sum = 0.0;
        for (user, steps) in &users {
            for entry in scores(&model, steps, Roles::default(), cut) {
                if last_actions.get(&(user, &entry.item)).is_some_and(|it| *it != Role::Target) {
                    sum += f64::from(entry.score);
                }
            }
        }
        assert_near(name, sum / open as f64, expected, tolerance);
    }
}

#[test]
#[ignore = "needs the real logs"]
fn online_retail_split_by_time() {
    let expected = [
        ("ibcf", 0.1664, 0.0624, 0.003),
        ("wrmf", 0.1447, 0.0496, 0.015),
        ("seqset", 0.0099, 0.0016, 0.003),
        ("seqset+ibcf", 0.1688, 0.0635, 0.003),
        ("naive-bayes+ibcf", 0.1685, 0.0632, 0.003),
        ("naive-bayes+wrmf", 0.1458, 0.0478, 0.015),
    ];
    let report = online_retail().evaluate(&expected.map(|row| row.0).join(" "), "");
    assert_eq!(["users", "items", "test_users"].map(|key| &report[key]), [3_889, 3_393, 1_423]);
    for (name, map_paper, f1, tolerance) in expected {
        assert_figure(&report, (name, "map_paper@10"), map_paper, tolerance);
        assert_figure(&report, (name, "f1@10"), f1, tolerance);
    }
}

#[test]
#[ignore = "needs the real logs"]
fn replay_finds_the_cases_and_the_baselines_figures() {
    // The figures for `trending` are our own: it counts votes, and the reference counts events.
    let taobao = |name| load(name, "buy", &[]);
    for (mut setup, cases, recent, (trending, counts, hours)) in [
        (deskdrop(), 1_034, 0.1098, (0.3166, Counted::All, 1)),
        (taobao("taobao.csv.gz"), 287, 0.0948, (0.0004, Counted::All, 24)),
        (taobao("taobao-categories.csv.gz"), 257, 0.2120, (0.0242, Counted::All, 24)),
        (online_retail(), 34_037, 0.0, (0.0141, Counted::Targets, 24)),
    ] {
        setup.settings.trending =
            TrendingSettings { half_life: Duration::from_hours(hours), counts };
        let report = setup.replay("recent trending", "--no-fill");
        assert_eq!(report["cases"], cases, "{}", setup.name);
        assert_figure(&report, ("recent", "mrr@10"), recent, 0.0001);
        assert_figure(&report, ("trending", "mrr@10"), trending, 0.0001);
    }
}

/// The share of each ratio in docs/results.md that must be left with two refits and no catalogue.
const KEPT_SHARE: f64 = 0.85;

fn assert_lead(setup: &Setup, placement: &str, rival: f64, ratio: f64) {
    let report = setup.replay("blend", &format!("--refits 2 --placement {placement}"));
    let found = figure(&report, "blend", "mrr@10") / rival;
    println!("{} {placement}: {found:.2} times the rival", setup.name);
    assert!(found > KEPT_SHARE * ratio, "{} {placement}: {found}", setup.name);
}

#[test]
#[ignore = "needs the real logs"]
fn blend_keeps_its_stated_lead_over_the_best_rival() {
    assert_lead(&deskdrop(), "for-you", 0.3222, 1.29);
}

#[test]
#[ignore = "needs the real logs"]
fn slow_blend_keeps_its_lead_on_the_other_logs_and_placements() {
    let taobao = |name| load(name, "buy", &[]);
    assert_lead(&taobao("taobao.csv.gz"), "for-you", 0.0948, 1.38);
    assert_lead(&taobao("taobao-categories.csv.gz"), "for-you", 0.2120, 1.20);
    assert_lead(&online_retail(), "for-you", 0.0141, 1.83);
    assert_lead(&deskdrop(), "next --most-cases 3000", 0.323, 1.16);
    assert_lead(&online_retail(), "together --most-cases 3000", 0.1313, 1.29);
}
