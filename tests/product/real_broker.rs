//! What the embedded broker lacks: topic settings and trimming.

use nextact_bus::Keeping;
use nextact_schemas::Partition;

use crate::harness::*;

#[test]
#[ignore = "needs TEST_BROKERS"]
fn the_internal_topic_is_trimmed_and_a_shard_is_still_restored_whole() {
    let mut pipeline = Pipeline::new();
    pipeline.set("snapshot_grace", "2s");
    let (worker, events) = (pipeline.worker("a"), simulated(1, 1_000, 30, 60));
    for count in (200..=1_000).step_by(200) {
        pipeline.produce(&events[count - 200..count]);
        pipeline.assert_exports(&events[..count]);
    }
    let partition = Partition::new(&pipeline.topics.actions, 0);
    wait_until("it is trimmed", || pipeline.cluster.bus.offsets(&partition).unwrap().start > 0);
    drop(worker);

    let later = simulated(2, 100, 30, 60);
    pipeline.produce(&later);
    let _worker = pipeline.worker("b");
    pipeline.assert_exports(&[events, later].concat());
}

#[test]
#[ignore = "needs TEST_BROKERS"]
fn topic_settings_that_would_break_a_guarantee_are_refused() {
    let pipeline = Pipeline::new();
    pipeline.cluster.recreate(&pipeline.topics.actions, 3, Keeping::LastPerKey);
    pipeline.cluster.recreate(&pipeline.topics.recommendations, 3, Keeping::Forever);
    pipeline.cluster.recreate(&pipeline.topics.events, 3, Keeping::LastPerKey);
    std::fs::write(pipeline.folder.path().join("log"), "user,item,action,time\na,b,buy,1700000000")
        .unwrap();
    let refusal = failure_of(&mut pipeline.command(&["send", "log"]));
    assert!(refusal.contains("events has cleanup.policy=compact and needs delete"), "{refusal}");
    let message = pipeline.start("worker", "a").failure();
    for fault in [
        "actions has cleanup.policy=compact and needs delete",
        "recommendations has cleanup.policy=delete and needs compact",
    ] {
        assert!(message.contains(fault), "{message}");
    }
}
