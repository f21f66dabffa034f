//! Times one model's fit and its lists for all users, on all threads, and prints JSON.
//!
//! ```sh
//! cargo run --release -p nextact-models --example speed -- LOG.csv wrmf wrmf.factors=64
//! ```
//!
//! The log has the columns `user,item,action,time` (Unix seconds) and is sorted by time. Every
//! action is a target, unless `target=ACTION` names one. Reading the log is not timed.

use std::collections::BTreeMap;
use std::error::Error;
use std::time::Instant;

use nextact_models::{
    HistoriesBuilder, ModelSettings, Request, Rules, SHARED_LEADERS, Trends, check, fit, recommend,
};
use nextact_schemas::format::Format;
use nextact_schemas::tally::Tally;
use nextact_schemas::{Action, ActionCounts, Catalogue, History, Roles, Step, Timestamp, UserId};
use rayon::prelude::*;
use serde_json::{Value, json};

type Users = BTreeMap<UserId, Vec<Step>>;

fn read(path: &str) -> Result<Users, Box<dyn Error>> {
    let mut users = Users::new();
    let mut reader = csv::Reader::from_path(path).map_err(|cause| format!("{path}: {cause}"))?;
    for row in reader.deserialize() {
        let (user, item, action, seconds) = row?;
        let time = Timestamp::from_seconds(seconds);
        users.entry(user).or_default().push(Step { item, action, time });
    }
    Ok(users)
}

fn parse(pairs: &[String]) -> Result<(ModelSettings, Vec<Action>), Box<dyn Error>> {
    let (mut settings, mut targets) = (json!({}), Vec::new());
    for pair in pairs {
        let (key, value) = pair.split_once('=').ok_or(format!("{pair} is not KEY=VALUE"))?;
        if key == "target" {
            targets.push(value.into());
        } else {
            let slot = key.split('.').fold(&mut settings, |table, part| &mut table[part]);
            *slot = serde_json::from_str(value).unwrap_or_else(|_| Value::from(value));
        }
    }
    Ok((serde_json::from_value(settings)?, targets))
}

fn trends(users: &Users, roles: &Roles, settings: &ModelSettings, now: Timestamp) -> Trends {
    let mut tally = Tally::new(roles.clone(), settings.trending.clone());
    users.keys().for_each(|user| tally.clock.observe(user, now, now));
    tally.settle(now);
    users.values().flatten().for_each(|step| tally.add(step));
    Trends::merge([&tally.leaders(SHARED_LEADERS, now)], now)
}

fn timed<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let started = Instant::now();
    (work(), started.elapsed().as_secs_f64())
}

fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [path, name, pairs @ ..] = &args[..] else {
        return Err("usage: speed LOG.csv MODEL [KEY=VALUE]...".into());
    };
    let (name, (settings, mut targets), users) = (name.parse()?, parse(pairs)?, read(path)?);
    if targets.is_empty() {
        let mut counts = ActionCounts::default();
        users.values().flatten().for_each(|step| counts.add(&step.action));
        targets.extend(counts.commonest_first().into_iter().map(|(action, _)| action.clone()));
    }
    let roles = Roles { targets, negatives: Vec::new() };
    let now = users.values().flatten().map(|step| step.time).max().ok_or("the log is empty")?;
    let mut builder = HistoriesBuilder::default();
    users.iter().for_each(|(user, steps)| builder.push(user, steps));
    let histories = builder.build();

    let (model, fit_seconds) = timed(|| fit(name, &settings, &roles, &histories, now));
    let model = model?;
    let trends = &trends(&users, &roles, &settings, now);
    let (rules, catalogue) = (&Rules::new(roles), &Catalogue::default());
    let list = |steps: &Vec<Step>| {
        let history = History::latest(steps);
        let request = Request { history, trends, rules, catalogue, excluded: &|_| false, now };
        recommend(Some(&model), &request).len()
    };
    let all: Vec<_> = users.values().collect();
    let (listed, list_seconds) = timed(|| all.into_par_iter().map(list).sum::<usize>());
    let (_, check_seconds) = timed(|| check(&model, Some(&model), &histories, &settings, now));
    let report = json!({
        "model": name,
        "threads": rayon::current_num_threads(),
        "users": users.len(),
        "fit_seconds": fit_seconds,
        "list_seconds": list_seconds,
        "lists_per_second": users.len() as f64 / list_seconds,
        "items_listed": listed,
        "check_seconds": check_seconds,
        "model_bytes": model.encode().len(),
        "loss": model.figures().get("loss"),
    });
    println!("{report}");
    Ok(())
}
