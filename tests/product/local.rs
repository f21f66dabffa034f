//! `local`, as a newcomer meets it.

use std::path::Path;
use std::process::Command;

use nextact_schemas::List;

use crate::harness::*;
use crate::logs::csv_of;

pub fn lists_in(file: &Path) -> Vec<List> {
    std::fs::read_to_string(file)
        .unwrap()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[test]
fn the_printed_line_produces_an_event_and_its_list_is_shown() {
    let local = Process::spawn(nextact().args(["local", "--http", "127.0.0.1:0"]));
    local.line_with("a simulated shop");
    local.line_with("list for shopper-");
    output_of(Command::new("sh").args(["-c", &local.line_with("kcat -P")]));
    assert!(local.line_with("list for you by").contains("tent"));
    local.stop();
}

#[test]
fn the_printed_requests_are_for_the_logs_own_user_and_item() {
    let folder = tempfile::tempdir().unwrap();
    let log = "user,item,action,time\na+1,x,buy,1700000000\na+1,y&z,view,1700000001\nb,y&z,view,1700000002\n";
    std::fs::write(folder.path().join("log.csv"), log).unwrap();
    let local = Process::spawn(
        nextact().args(["local", "log.csv", "--http", "127.0.0.1:0"]).current_dir(&folder),
    );
    assert!(local.line_with("/together?").ends_with("item=y%26z"));
    let url = local.line_with("/for-you?");
    wait_until("the user's own item is listed", || {
        let list = output_of(Command::new("curl").args(["--silent", &url]));
        list.contains(r#""user":"a+1""#) && list.contains("y&z")
    });
    assert!(local.line_with("fitted ").contains("on 3 events of 2 users"));
    local.stop();
}

#[test]
fn once_gives_every_user_of_a_log_a_list_from_a_model_of_it() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("log.csv"), csv_of(&simulated(1, 3_000, 80, 90))).unwrap();
    let local = |more: &[&str]| {
        let mut command = nextact();
        command
            .args(["local", "log.csv", "--once", "--http", "127.0.0.1:0"])
            .args(more)
            .current_dir(&folder);
        command
    };

    assert!(
        output_of(&mut local(&["--lists", "lists.jsonl", "--store", "kept"]))
            .contains("Stored 3000 of 3000 events")
    );
    let lists = lists_in(&folder.path().join("lists.jsonl"));
    assert_eq!(lists.len(), 80);
    assert!(lists.iter().all(|list| list.items.len() == 10 && list.model.contains('@')));
    assert_eq!(
        output_of(nextact().args(["export", "--store", "kept"]).current_dir(&folder))
            .lines()
            .count(),
        3_001
    );

    assert!(failure_of(&mut local(&["--store", "kept"])).contains("`local` needs empty folders"));
    assert!(failure_of(&mut local(&["--target", "buy,bye"])).contains("\"bye\" never occurs"));
}

#[test]
fn it_leaves_the_store_of_a_configured_pipeline_alone() {
    let pipeline = Pipeline::new();
    let log = crate::logs::csv_of(&simulated(1, 300, 20, 30));
    std::fs::write(pipeline.folder.path().join("log"), log).unwrap();
    assert!(pipeline.run(&["local", "log", "--once"]).contains("Stored 300 of 300"));
    assert!(!pipeline.store().exists());
}
