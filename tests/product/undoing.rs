//! `purge`, and `dead-letters`.

use nextact_bus::Record;

use crate::harness::*;

#[test]
fn a_purge_erases_only_its_selection_and_survives_a_restore() {
    let pipeline = Pipeline::on(Cluster::any(), 3, &["clicks"]);
    let wrong = [event("u1", "a", "buy", 10), event("u2", "b", "Buy", 19)];
    let right =
        [event("u1", "c", "view", 11), event("u1", "d", "buy", 9), event("u1", "e", "buy", 20)];
    let sent = event("u2", "f", "buy", 12);
    pipeline.produce(&[&wrong[..], &right].concat());
    pipeline.produce_with(&pipeline.cluster.producer(&[]), std::slice::from_ref(&sent));
    let (worker, kept) = (pipeline.worker("a"), [&right[..], &[sent]].concat());
    pipeline.assert_exports(&[&kept[..], &wrong].concat());

    let [since, until] = [10, 20].map(|second| event("", "", "", second).time.to_string());
    let purge = [
        "purge",
        "--topic",
        &pipeline.topics.inputs[0],
        "--action",
        "buy",
        "--since",
        &since,
        "--until",
        &until,
    ];
    assert!(pipeline.run(&[&purge[..], &["--dry-run"]].concat()).starts_with("2 events"));
    assert!(failure_of(&mut pipeline.command(&["purge"])).contains("say which events"));
    // The dry run has changed nothing.
    let later = [event("u3", "a", "view", 30)];
    pipeline.produce(&later);
    pipeline.assert_exports(&[&kept[..], &wrong, &later].concat());

    pipeline.run(&purge);
    let kept = [&kept[..], &later].concat();
    pipeline.assert_exports(&kept);
    worker.stop();
    let (_worker, again) = (pipeline.worker("b"), [event("u1", "g", "buy", 15)]);
    pipeline.produce(&again);
    pipeline.assert_exports(&[&kept[..], &again].concat());
}

#[test]
fn dead_letters_are_listed_by_cause_and_count_once_however_often_they_are_retried() {
    let mut pipeline = Pipeline::new();
    let worker = pipeline.worker("a");
    let order =
        format!(r#"{{"buyer": "u1", "items": ["a", "a"], "action": "buy", "time": {START}}}"#);
    let record = |payload| Record { topic: &pipeline.topics.events, payload, ..Record::default() };
    pipeline.cluster.produce(&[
        record(Some(order.as_bytes())),
        record(Some(b"junk")),
        record(None),
    ]);
    wait_until("two are listed", || pipeline.run(&["dead-letters", "--json"]).lines().count() == 2);
    let listed = pipeline.run(&["dead-letters"]);
    assert!(
        listed.contains("1  missing_field (user) from") && listed.contains("user is missing"),
        "{listed}"
    );
    assert!(pipeline.run(&["status"]).contains("1 missing_field (user): "));
    assert!(!pipeline.run(&["dead-letters", "--cause", "malformed"]).contains("missing_field"));

    pipeline.set("input__user", "buyer");
    for _ in 0..2 {
        assert!(pipeline.run(&["dead-letters", "--retry"]).contains("Sent 2 events"));
    }
    wait_until("the copies are dropped", || worker.metric("nextact_events_dropped_total") == 2.0);
    assert_eq!(worker.metric("nextact_events_stored_total"), 2.0);
}
