//! The console, in a real browser.

use nextact_bus::Record;
use rustix::process::Signal;
use serde_json::json;

use crate::api::{MARKUP, encoded, shop};
use crate::harness::*;
use crate::serving::list_item;

#[test]
#[ignore = "needs Chromium"]
fn it_shows_any_list_as_cards_of_text_and_says_why_an_item_is_missing() {
    let mut pipeline = Pipeline::new();
    let rules = "[placements.home]\nfrom = 'next'\nlength = 3\nfilter = \"item.colour == 'red'\"\npin = [{ item = 'i8', at = 1 }]";
    std::fs::write(pipeline.folder.path().join("rules.toml"), rules).unwrap();
    pipeline.set("config", "rules.toml").set("holdout", "0.01");
    let ((worker, _), browser) = (shop(&pipeline), Browser::start());
    let (address, user) = (worker.address(), encoded(&format!(" {MARKUP} ")));
    let picture = format!("http://{address}/i8.png");
    list_item(&pipeline, "i8", Some(json!({"price": 19.9, "image_link": picture})));
    list_item(&pipeline, "i6", Some(json!({"available": false})));

    let markup = encoded(MARKUP);
    for (missing, why) in [
        ("i8", "at place 1"),
        ("i6", "out of stock"),
        ("i1", "which bars it"),
        ("i3", "fails the filter item.colour == 'red'"),
        (&markup, "leaves such items out"),
        ("i999", "does not list it"),
    ] {
        browser.open(&format!("http://{address}/?placement=home&user={user}&missing={missing}"));
        browser.wait_for("#why", &[why]);
    }
    let page = browser.run("return location.href");
    browser.open(&format!("http://{address}/?placement=similar&items=nope&missing=i3"));
    browser.wait_for("#why", &["asked for with nope, which no event"]);
    browser.open(&format!("http://{address}/"));
    browser.wait_for("#list", &["This is trending"]);
    browser.run("document.forms[0].user.value = 'u1'; document.forms[0].submit()");
    browser.wait_for("#list", &["This is for-you"]);
    browser.open(page.as_str().unwrap());
    browser.wait_for("#list", &["Item 8", "19.90", "Pinned", "by the events' clock"]);
    browser.wait_for("#rules", &["item.colour == 'red'", "i8 at 1"]);
    browser.wait_for("#sessions", &["<b>Bold</b>", "view › cart", "Item 1\tbuy"]);
    browser.wait_for("#models", &["live", "blend"]);
    let pictures = "return [document.title, ...[...document.images].map((it) => it.src)]";
    assert_eq!(browser.run(pictures), json!(["nextact", picture]));
    browser.wait_for("#experiments", &["holdout 1%"]);
    browser.run("document.getElementById('compute').click()");
    browser.wait_for("#report", &["The whole site", "Targets per user", "Targets: buy."]);

    browser.run("getSelection().selectAllChildren(document.getElementById('processes'))");
    let (selected, age) = (browser.run("return `${getSelection()}`"), browser.text("#age"));
    let second = |text: &str| text.split(" UTC").next().unwrap().to_owned();
    wait_until("it has refreshed", || second(&browser.text("#age")) != second(&age));
    assert!(selected != "" && selected == browser.run("return `${getSelection()}`"));
    for width in [1_280, 360] {
        browser.set_width(width);
        let page = "document.documentElement";
        assert_eq!(browser.run(&format!("return {page}.scrollWidth - {page}.clientWidth")), 0);
    }
}

#[test]
#[ignore = "needs Chromium"]
fn its_verdict_follows_dead_and_frozen_processes_and_causes_outlive_a_restart() {
    let pipeline = Pipeline::new();
    let (first, trainer) = (pipeline.worker("a"), pipeline.start("trainer", "trainer"));
    let (events, browser) = (simulated(1, 300, 20, 30), Browser::start());
    pipeline.produce(&events);
    browser.open(&format!("http://{}/", first.address()));
    browser.wait_for("#summary", &["300 events"]);
    wait_until("nothing is wrong", || {
        browser.run("return !document.querySelector('.bad')") == true
    });
    pipeline.assert_exports(&events);

    let junk =
        Record { topic: &pipeline.topics.events, payload: Some(b"junk"), ..Record::default() };
    pipeline.cluster.produce(&vec![junk; 6]);
    pipeline.produce_json(&vec![json!({"user": "u", "itme": "x", "action": "view"}); 50]);
    let causes = ["malformed\tdead letter\t6", "no item\tskipped\t50", "\"itme\"", "needs a look"];
    browser.wait_for("body", &causes);
    let status = pipeline.run(&["status"]);
    browser.wait_for("#verdict code", &["nextact dead-letters --retry"]);
    assert!(status.contains("Needs a look") && status.contains("lately been refused"), "{status}");
    drop(trainer);
    first.stop();
    browser.wait_for("#verdict", &["The state is unknown"]);

    let second = pipeline.worker("a");
    browser.open(&format!("http://{}/", second.address()));
    browser.wait_for("#rejects", &causes[..3]);
    browser.wait_for("#verdict", &["Something is wrong.", "the model goes stale; start it again"]);
    second.signal(Signal::STOP);
    browser.wait_for("#verdict", &["the worker does not answer"]);
    wait_until("no worker reports", || pipeline.json("status")["workers"] == json!([]));
    assert_eq!(pipeline.json("status")["events"], 300);
    second.signal(Signal::CONT);
    browser.wait_for("#verdict", &["Something is wrong."]);
}
