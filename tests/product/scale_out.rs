//! Several workers and trainers.

use std::collections::BTreeSet;

use nextact_schemas::Shard;
use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr};

use crate::harness::*;

fn wait_for_shares(workers: &[&Process], shards: f64) {
    wait_until("the shards are shared out", || {
        let owned: Vec<_> =
            workers.iter().map(|worker| worker.metric("nextact_shards_owned")).collect();
        owned.iter().all(|owned| *owned > 0.0) && owned.iter().sum::<f64>() == shards
    });
}

fn shards_move_with_their_workers(pipeline: Pipeline) {
    let mut events = simulated(1, 3_000, 60, 90);
    let (first, lists) = (pipeline.worker("a"), pipeline.lists());
    pipeline.produce(&events[..1_000]);
    pipeline.assert_exports(&events[..1_000]);

    let second = pipeline.start("worker", "b");
    pipeline.produce(&events[1_000..2_000]);
    wait_for_shares(&[&first, &second], 3.0);
    second.line_with("restored a snapshot");
    // The users of one shard set a trend for the users of both workers.
    let idle: Vec<_> = (0..12).map(|user| event(&format!("idle{user}"), "i1", "view", 0)).collect();
    let fans = (0..).map(|fan| event(&format!("fan{fan}"), "fad", "view", 2_000));
    let fans = fans.filter(|it| Shard::of(&it.user, pipeline.shards).0 == 0);
    let fad = [idle, fans.take(100).collect()].concat();
    pipeline.produce(&fad);
    (0..12).for_each(|user| {
        drop(lists.wait_for(&format!("idle{user}"), |list| items(list).contains(&"fad")))
    });

    drop(first);
    pipeline.produce(&events[2_000..]);
    wait_for_shares(&[&second], 3.0);
    events.extend(fad);
    pipeline.assert_exports(&events);
    lists.wait_for_model(&pipeline.train(), 172);
}

#[test]
fn shards_move_through_a_folder() {
    shards_move_with_their_workers(Pipeline::new());
}

#[test]
#[ignore = "needs SeaweedFS"]
fn shards_move_through_s3() {
    let (s3, mut pipeline) = (S3::start(), Pipeline::new());
    pipeline.store_in(&s3);
    shards_move_with_their_workers(pipeline);
}

#[test]
fn an_item_that_takes_off_enters_the_models_lists_on_every_worker_without_a_refit() {
    let (pipeline, events) = (Pipeline::new(), simulated(1, 3_000, 60, 90));
    pipeline.produce(&events);
    let (workers, lists) =
        (["a", "b"].map(|worker| pipeline.start("worker", worker)), pipeline.lists());
    pipeline.assert_exports(&events);
    let model = pipeline.train();
    wait_for_shares(&workers.each_ref(), 3.0);

    // All its fans are in one shard, so the other worker can know of it only through the trends.
    let shard_of = |user: &str| Shard::of(&user.into(), 3);
    let fans = (0..900).map(|fan| format!("fan{fan}")).filter(|fan| shard_of(fan) == Shard(0));
    pipeline.produce(
        &fans
            .flat_map(|fan| ["view", "buy"].map(|action| event(&fan, "fad", action, 3_000)))
            .collect::<Vec<_>>(),
    );
    wait_until("users of every shard are offered it", || {
        let offered = lists
            .all()
            .into_values()
            .flatten()
            .filter(|list| list.model == model && items(list).contains(&"fad"));
        offered.map(|list| shard_of(list.user.as_str())).collect::<BTreeSet<_>>().len() == 3
    });
}

#[test]
fn two_trainers_at_once_do_no_harm() {
    let mut pipeline = Pipeline::new();
    pipeline.set("train_every", "50ms").set("snapshot_every", "50ms").set("model", "cosine");
    let trainers = [pipeline.start("trainer", "x"), pipeline.start("trainer", "y")];
    let (worker, events) = (pipeline.worker("a"), simulated(1, 2_400, 20, 60));
    for count in (200..=2_400).step_by(200) {
        pipeline.produce(&events[count - 200..count]);
        wait_until("a model of it is out", || {
            pipeline.json("models")[0]["figures"]["events"] == count as f64
        });
    }
    let logs = trainers.map(Process::stop);
    worker.line_with(&format!("{} is live", pipeline.train()));
    for log in logs.iter().chain([&worker.stop()]) {
        assert!(!log.contains("ERROR"), "{log}");
    }
    assert!(files_in(&pipeline.store().join("models/files")).len() <= 11);
}

#[test]
fn a_new_owner_publishes_nothing_from_before_the_end_of_its_shard() {
    let mut pipeline = Pipeline::new();
    pipeline.set("snapshot_every", "1h");
    let (worker, lists) = (pipeline.worker("a"), pipeline.lists());
    pipeline.produce(&[event("u", "bought", "view", 0)]);
    lists.wait_for("u", |list| items(list) == ["bought"]);
    worker.stop();
    // The snapshot ends before the purchase. Many batches lie between them, and few lists.
    let worker = pipeline.worker("a");
    for copies in 0..40 {
        pipeline.produce(&[nextact_schemas::Event {
            id: Some("e".into()),
            ..event("u", "seen", "view", 1)
        }]);
        let handled = || {
            worker.metric("nextact_events_stored_total")
                + worker.metric("nextact_events_dropped_total")
        };
        wait_until("it has arrived", || handled() > f64::from(copies));
    }
    pipeline.produce(&[event("u", "bought", "buy", 30)]);
    let last = lists.wait_for("u", |list| items(list) == ["seen"]);
    drop(worker);

    // A batch a fetch, and a pause after each.
    pipeline
        .set("kafka_max_partition_fetch_bytes", "1")
        .set("kafka_queued_min_messages", "1")
        .set("kafka_fetch_queue_backoff_ms", "50");
    let _worker = pipeline.worker("b");
    pipeline.produce(&[event("u", "last", "view", 31)]);
    lists.wait_for("u", |list| items(list) == ["last", "seen"]);
    for message in pipeline.cluster.read(&pipeline.topics.recommendations) {
        let list: nextact_schemas::List =
            serde_json::from_slice(&message.payload.unwrap()).unwrap();
        assert!(list.version <= last.version || !items(&list).contains(&"bought"), "{list:?}");
    }
}

/// Makes every produce request fail in a way that librdkafka does not retry, until cleared.
fn refuse_deliveries(pipeline: &Pipeline) {
    let errors = [RDKafkaRespErr::RD_KAFKA_RESP_ERR_UNKNOWN; 10_000];
    pipeline.cluster.broker().unwrap().cluster().request_errors(RDKafkaApiKey::Produce, &errors);
}

fn allow_deliveries(pipeline: &Pipeline) {
    pipeline.cluster.broker().unwrap().cluster().clear_request_errors(RDKafkaApiKey::Produce);
}

#[test]
fn a_failed_batch_is_resent_and_is_not_committed_before_that() {
    for dies_meanwhile in [false, true] {
        let pipeline = Pipeline::on(Cluster::embedded(), 3, &[]);
        let events = simulated(1, 300, 20, 30);
        pipeline.produce(&events);
        refuse_deliveries(&pipeline);
        let mut worker = pipeline.start("worker", "a");
        let failures = |worker: &Process| {
            worker
                .log()
                .lines()
                .filter(|line| line.contains("resending") && line.contains(".actions"))
                .count()
        };
        wait_until("deliveries have failed for a while", || failures(&worker) >= 3);
        if dies_meanwhile {
            drop(worker);
            worker = pipeline.start("worker", "a");
        }
        allow_deliveries(&pipeline);
        pipeline.assert_exports(&events);
        worker.stop();
    }
}
