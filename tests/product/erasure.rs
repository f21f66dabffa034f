//! `forget` and retention.

use nextact_schemas::{Event, List};

use crate::harness::*;
use crate::lists::publish_stale;

const USER: &str = "someone-to-forget";

#[test]
fn a_forgotten_user_stays_forgotten_through_waiting_events_restores_and_stale_lists() {
    let pipeline = Pipeline::new();
    let mut kept = simulated(1, 200, 10, 30);
    let own = |second| event(USER, "i1", "view", second);
    pipeline.produce(&[&kept[..], &[own(1), own(2), own(3)]].concat());
    let (worker, lists) = (pipeline.worker("a"), pipeline.lists());
    let list = lists.wait_for(USER, |_| true);
    worker.stop();

    pipeline.produce(&[own(4), own(5), own(6)]);
    pipeline.run(&["forget", USER]);
    // Its state is new, so it restores snapshots that still hold the user.
    let worker = pipeline.worker("b");
    lists.wait_for_tombstone(USER);
    wait_until("the waiting events are dropped", || {
        worker.metric("nextact_events_dropped_total") >= 3.0
    });
    pipeline.assert_exports(&kept);

    let overwritten = worker.metric("nextact_lists_overwritten_total");
    publish_stale(&pipeline, &List { version: list.version + 1, ..list });
    wait_until("the stale list is seen", || {
        worker.metric("nextact_lists_overwritten_total") > overwritten
    });
    lists.wait_for_tombstone(USER);

    kept.push(event(USER, "afterwards", "view", 7));
    pipeline.produce(&kept[200..]);
    lists.wait_for(USER, |list| items(list)[0] == "afterwards");
    pipeline.assert_exports(&kept);
}

#[test]
fn after_the_grace_period_no_file_holds_a_forgotten_user() {
    let mut pipeline = Pipeline::new();
    pipeline.set("snapshot_grace", "1s");
    // Random, so that compression leaves it as it is.
    let user: String = std::iter::repeat_with(fastrand::alphanumeric).take(24).collect();
    let events = [
        simulated(1, 100, 10, 30),
        vec![Event { id: Some("e".into()), ..event(&user, "i1", "view", 1) }],
    ]
    .concat();
    pipeline.produce(&events);
    let _worker = pipeline.worker("a");
    pipeline.assert_exports(&events);
    pipeline.lists().wait_for(&user, |_| true);
    let holders = || {
        let holds = |file: &_| {
            std::fs::read(file)
                .unwrap_or_default()
                .windows(24)
                .any(|bytes| bytes == user.as_bytes())
        };
        files_in(pipeline.folder.path()).into_iter().filter(holds).collect::<Vec<_>>()
    };
    assert!(holders().iter().any(|file| file.starts_with(pipeline.store())));

    pipeline.run(&["forget", &user]);
    eventually(|| {
        Some(holders())
            .filter(|files| !files.is_empty())
            .map_or(Ok(()), |files| Err(format!("{files:?}")))
    });
    pipeline.assert_exports(&events[..100]);
}

#[test]
fn retention_erases_old_events_and_withdraws_the_lists_of_users_left_without_any() {
    let mut pipeline = Pipeline::new();
    let fresh: Vec<_> = simulated(1, 300, 60, 30);
    let old = [event("gone", "i1", "view", -100_000), event("u1", "i2", "buy", -100_000)];
    pipeline.produce(&[&old[..], &fresh].concat());
    let (worker, lists) = (pipeline.worker("a"), pipeline.lists());
    lists.wait_for("gone", |_| true);
    pipeline.assert_exports(&[&old[..], &fresh].concat());
    worker.stop();

    let _worker = pipeline.set("retention", "1d").worker("a");
    pipeline.assert_exports(&fresh);
    lists.wait_for_tombstone("gone");
}
