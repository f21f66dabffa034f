//! Lopsided input stalls nobody and bends nobody else's list.

use nextact_bus::Record;
use nextact_schemas::{History, WallClock};

use crate::harness::*;
use crate::serving::items_of;

/// Sends `odd_events` beside the ordinary ones, and waits for a trained model's lists.
fn lists_beside(odd_events: &[nextact_schemas::Event]) -> (Lists, Process, Pipeline) {
    let mut pipeline = Pipeline::new();
    pipeline.set("pinned_clock", &WallClock::System.now().to_string());
    let hit: Vec<_> =
        (0..400).map(|step| event(&format!("u{}", step % 40), "hit", "view", step)).collect();
    let events = [&simulated(1, 2_000, 40, 90), &hit, odd_events].concat();
    let (worker, lists) = (pipeline.worker("a"), pipeline.lists());
    for part in events.chunks(20_000) {
        let stored = worker.metric("nextact_events_stored_total");
        pipeline.produce(part);
        wait_until("it is stored", || {
            worker.metric("nextact_events_stored_total") == stored + part.len() as f64
        });
    }
    wait_until("there is a snapshot of it", || {
        pipeline.json("status")["snapshot_events"] == events.len()
    });
    let model = pipeline.train();
    lists.wait_for_model(&model, 40 + usize::from(!odd_events.is_empty()));
    let offers_hit = |user: &str| {
        items_of(&worker.json(&format!("/v1/users/{user}/list?length=200")))
            .contains(&"hit".to_owned())
    };
    assert_eq!([offers_hit("u1"), offers_hit("crawler")], [true, odd_events.is_empty()]);
    (lists, worker, pipeline)
}

fn crawler(count: usize) -> Vec<nextact_schemas::Event> {
    // It bought the most popular item long before its latest events.
    let views = (1..count).map(|step| {
        event("crawler", &format!("i{}", 80 + step % 10), "view", (step % 1_000) as i64)
    });
    [event("crawler", "hit", "buy", -5)].into_iter().chain(views).collect()
}

fn an_outsized_user_changes_no_other_list(count: usize) {
    let (undisturbed, disturbed) = (lists_beside(&[]), lists_beside(&crawler(count)));

    // Either side's lists may still be waiting for the last trends.
    eventually(|| {
        let (expected, mut found) = (undisturbed.0.items(), disturbed.0.items());
        assert_eq!(found.remove("crawler").unwrap().len(), 10);
        (found == expected).then_some(()).ok_or(format!("{found:?} instead of {expected:?}"))
    });
}

#[test]
fn a_user_with_more_events_than_a_history_holds() {
    an_outsized_user_changes_no_other_list(2 * History::LIMIT);
}

#[test]
#[ignore = "slow"]
fn slow_a_user_with_a_million_events() {
    an_outsized_user_changes_no_other_list(1_000_000);
}

#[test]
fn a_date_a_year_after_the_rest_of_an_old_log_moves_neither_the_clock_nor_the_trends() {
    let pipeline = Pipeline::new();
    let mut events =
        vec![event("stray", "odd", "view", 365 * 86_400), event("probe", "i0", "buy", 0)];
    events.extend(simulated(1, 2_000, 40, 90));
    pipeline.produce(&events);
    let (_worker, lists) = (pipeline.worker("a"), pipeline.lists());
    pipeline.assert_exports(&events);
    let list = lists.wait_for("probe", |list| list.items.len() == 10);
    assert!(
        list.as_of.seconds() < (START + 3_000) as f64 && !items(&list).contains(&"odd"),
        "{list:?}"
    );
}

#[test]
fn a_burst_of_invalid_messages_and_an_item_that_everyone_touches_stall_nobody() {
    let pipeline = Pipeline::new();
    let (worker, lists) = (pipeline.worker("a"), pipeline.lists());
    let junk = Record {
        topic: &pipeline.topics.inputs[0],
        partition: Some(0),
        payload: Some(b"junk"),
        ..Record::default()
    };
    pipeline.cluster.produce(&vec![junk; 30_000]);
    let of_user = |user: i64| {
        [("all", "view"), (["x", "y"][user as usize % 2], "buy")]
            .map(|(item, action)| event(&format!("u{user}"), item, action, user))
    };
    let events: Vec<_> = (0..3_000).flat_map(of_user).collect();
    pipeline.produce(&events);
    pipeline.assert_exports(&events);
    lists.wait_for_model(&pipeline.train(), 3_000);
    assert_eq!(worker.metric("nextact_dead_letters_total{cause=\"malformed\"}"), 30_000.0);
    assert!(worker.log().lines().count() < 50);
}
