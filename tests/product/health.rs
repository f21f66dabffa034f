//! `status` and the metrics say what is wrong now, and only that.

use serde_json::Value;

use crate::harness::*;

/// Waits until `status` holds all of `texts`.
#[track_caller]
pub fn status_with(pipeline: &Pipeline, texts: &[&str]) -> String {
    eventually(|| {
        let status = pipeline.run(&["status"]);
        if texts.iter().all(|text| status.contains(text)) { Ok(status) } else { Err(status) }
    })
}

fn shop() -> (Pipeline, Process) {
    let (pipeline, events) = (Pipeline::new(), simulated(1, 500, 20, 60));
    pipeline.produce(&events);
    let worker = pipeline.worker("a");
    pipeline.assert_exports(&events);
    (pipeline, worker)
}

#[test]
fn a_dead_trainer_is_a_problem_until_another_runs() {
    let (pipeline, worker) = shop();
    let trainer = pipeline.start("trainer", "t");
    status_with(&pipeline, &["Problems      none", " is running"]);
    drop(trainer);
    status_with(&pipeline, &["last reported", "so the model goes stale"]);
    let seen = || worker.metric("nextact_trainer_seen_timestamp_seconds");
    wait_until("the workers show since when", || seen() > START as f64);
    let _trainer = pipeline.start("trainer", "t");
    status_with(&pipeline, &["Problems      none"]);
    drop(worker);
    status_with(&pipeline, &["Last failure  not cured", "stopped reporting"]);
}

#[test]
fn a_model_that_the_workers_refuse_is_not_called_live() {
    let (pipeline, worker) = shop();
    let served = pipeline.train();
    worker.line_with(&format!("{served} is live"));
    pipeline.run(&["trainer", "--once", "--target", "cart"]);
    worker.line_with("skipping model");
    let model = format!("Model         {served}");
    status_with(&pipeline, &[&model, "is skipped", "has --target buy and trainer-"]);
    for models in [&pipeline.json("status")["models"], &pipeline.json("models")] {
        assert_eq!([&models[0]["live"], &models[1]["live"]], [&Value::from(false), &true.into()]);
    }
}

#[test]
fn an_intended_change_of_target_is_no_failure() {
    let (mut pipeline, worker) = shop();
    pipeline.train();
    worker.stop();
    let worker = pipeline.set("target", "cart").worker("a");
    worker.line_with("skipping model");
    let model = pipeline.train();
    status_with(
        &pipeline,
        &[&format!("serving {model}"), "Problems      none", "Last failure  none"],
    );
    assert!(!worker.stop().contains("ERROR"));
}

#[test]
fn a_failure_that_is_over_is_marked_cured() {
    let (pipeline, worker) = shop();
    pipeline.train();
    let file = files_in(&pipeline.store().join("models/files")).remove(0);
    worker.stop();
    std::fs::write(file, "junk").unwrap();
    let worker = pipeline.worker("a");
    let status = status_with(&pipeline, &["Last failure  not cured", "none is served"]);
    assert!(status.lines().next().unwrap().contains("skipping model"), "{status}");
    assert!(!status.contains("check its log"), "the problem says it already: {status}");
    assert_eq!(worker.metric("nextact_problems{kind=\"model\"}"), 1.0);

    pipeline.train();
    status_with(&pipeline, &["Problems      none", "Last failure  cured", "); its work goes on"]);
    assert_eq!(worker.metric("nextact_problems{kind=\"model\"}"), 0.0);
}

#[test]
fn a_scheduled_fit_that_fails_is_shown_until_one_succeeds() {
    let (pipeline, worker) = shop();
    let files = files_in(&pipeline.store().join("snapshots"));
    let originals: Vec<_> = files.iter().map(|file| std::fs::read(file).unwrap()).collect();
    worker.signal(rustix::process::Signal::STOP);
    files.iter().for_each(|file| std::fs::write(file, "junk").unwrap());
    assert!(!pipeline.command(&["trainer", "--once"]).output().unwrap().status.success());
    files.iter().zip(originals).for_each(|(file, bytes)| std::fs::write(file, bytes).unwrap());
    worker.signal(rustix::process::Signal::CONT);
    status_with(&pipeline, &["Last failure  not cured", "trainer-"]);
    pipeline.train();
    status_with(&pipeline, &["Last failure  cured"]);
}
