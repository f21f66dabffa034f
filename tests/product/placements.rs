//! Named placements, over HTTP and on topics of their own.

use serde_json::{Value, json};

use crate::harness::*;
use crate::serving::{items_of, last_messages};

const RULES: &str = r#"
[placements.home]
from = "for-you"
length = 4
touched = "exclude"
publish = true

[placements.basket-reminder]
from = "home"
touched = "only"

[placements.page]
from = "similar"
length = 3
publish = true
"#;

fn shop() -> (Pipeline, Process) {
    let mut pipeline = Pipeline::new();
    std::fs::write(pipeline.folder.path().join("rules.toml"), RULES).unwrap();
    pipeline.set("config", "rules.toml").set("pinned_clock", "2024-01-01T00:00:00Z");
    let mut topics = pipeline.topics.clone();
    topics.placements = vec!["home".into(), "page".into()];
    pipeline.cluster.create(&topics.sharded(pipeline.shards)[4..]);
    let own = [("i0", "buy"), ("i3", "view"), ("i6", "cart")]
        .map(|(it, action)| event("ann", it, action, 2_000));
    let events = [simulated(1, 2_000, 30, 90), own.into()].concat();
    pipeline.produce(&events);
    let worker = pipeline.worker("a");
    pipeline.assert_exports(&events);
    worker.line_with(&format!("{} is live", pipeline.train()));
    (pipeline, worker)
}

#[test]
fn a_placement_obeys_its_rules_and_the_short_routes_are_the_built_in_ones() {
    let (_pipeline, worker) = shop();
    let items = |path: &str| items_of(&worker.json(path));
    let home = items("/v1/lists/home?user=ann");
    assert!(
        home.len() == 4 && home.iter().all(|it| !["i0", "i3", "i6"].contains(&&**it)),
        "{home:?}"
    );
    assert_eq!(items("/v1/lists/basket-reminder?user=ann"), ["i6", "i3"]);
    for (short, long) in [
        ("/v1/users/ann/list", "/v1/lists/for-you?user=ann"),
        ("/v1/items/i3/similar", "/v1/lists/similar?item=i3"),
        ("/v1/basket?item=i3&item=i6", "/v1/lists/for-you?item=i3&item=i6"),
        ("/v1/trending", "/v1/lists/trending"),
    ] {
        assert!(items(short).len() == 10 && items(short) == items(long), "{short}");
    }
    let (status, body) = worker.get("/v1/lists/hom?user=ann");
    assert!(status == 404 && body.contains("best-sellers, for-you, home"), "{body}");
    assert_eq!(worker.get("/v1/lists/page").0, 400);
}

#[test]
fn a_published_placement_follows_events_and_forgetting() {
    let (pipeline, worker) = shop();
    let assert_topic_follows = |placement: &str, key: &str, query: &str| {
        eventually(|| {
            let published =
                last_messages(&pipeline, &pipeline.topics.of_placement(placement)).remove(key);
            let fresh = items_of(&worker.json(&format!("/v1/lists/{placement}?{query}={key}")));
            published.filter(|it| *it == fresh).ok_or(format!("{placement} lacks {fresh:?}"))
        })
    };
    assert_eq!(assert_topic_follows("page", "i3", "item").len(), 3);
    let first = assert_topic_follows("home", "ann", "user").remove(0);
    pipeline.produce(&[event("ann", &first, "view", 2_001)]);
    wait_until("the viewed item has left", || {
        !assert_topic_follows("home", "ann", "user").contains(&first)
    });
    pipeline.run(&["forget", "ann"]);
    wait_until("the list is withdrawn", || {
        !last_messages(&pipeline, &pipeline.topics.of_placement("home")).contains_key("ann")
    });
}

#[test]
fn any_worker_reranks_and_every_candidate_comes_back() {
    let (mut pipeline, worker) = shop();
    worker.stop();
    pipeline.set("http_token", "a-test-token");
    let workers = ["a", "b"].map(|name| pipeline.start("worker", name));
    wait_until("both have shards", || {
        workers.iter().all(|it| it.metric("nextact_shards_owned") > 0.0)
    });
    let body = json!({"user": "ann", "candidates": ["i0", "nothing", "i80", "i6", 7]});
    for worker in &workers {
        let answer = eventually(|| {
            let mut curl = program("curl");
            curl.args(["-s", "--noproxy", "*", "-H", "Authorization: Bearer a-test-token", "-d"]);
            let url = format!("http://{}/v1/lists/for-you", worker.address());
            let answer: Value =
                serde_json::from_str(&output_of(curl.args([body.to_string(), url]))).unwrap();
            (answer["known"] == true).then(|| answer.clone()).ok_or(answer.to_string())
        });
        assert_eq!(items_of(&answer), ["i6", "i80", "nothing", "7", "i0"]);
    }
}

#[test]
fn a_bad_placement_is_refused_by_its_name() {
    let pipeline = Pipeline::new();
    for (setting, cause) in [
        ("placements.home.length=3", "needs `from`"),
        ("placements.home.from=home", "cycle"),
        ("placements.home.from=nxt", "there is no \"nxt\""),
        ("placements.similar.length=0", "from 1 to 200"),
        ("placements.similar.lenght=3", "unknown field `lenght`"),
    ] {
        let message = failure_of(&mut pipeline.command(&["worker", "--set", setting]));
        assert!(message.contains(cause), "{message}");
    }
}
