//! The pipeline on public logs, from the folder at `TEST_LOGS`.

use std::collections::HashSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use crate::harness::*;
use crate::local::lists_in;

pub fn log(name: &str) -> PathBuf {
    Path::new(&std::env::var("TEST_LOGS").expect("TEST_LOGS names the folder of the logs"))
        .join(name)
}

pub fn more_log(name: &str) -> PathBuf {
    Path::new(
        &std::env::var("TEST_MORE_LOGS")
            .expect("TEST_MORE_LOGS names the folder of MovieLens and the groceries"),
    )
    .join(name)
}

fn every_user_gets_a_full_list_and_no_event_is_lost(
    name: &str,
    [target, model]: [&str; 2],
    users: usize,
) {
    let folder = tempfile::tempdir().unwrap();
    let flags = [
        "--target",
        target,
        "--model",
        model,
        "--once",
        "--lists",
        "lists.jsonl",
        "--store",
        "store",
        "--http",
        "127.0.0.1:0",
    ];
    output_of(nextact().arg("local").arg(log(name)).args(flags).current_dir(&folder));

    let text =
        std::io::read_to_string(flate2::read::GzDecoder::new(File::open(log(name)).unwrap()))
            .unwrap();
    let rows = text.lines().map(|line| line.split(',').collect::<Vec<_>>());
    let done: HashSet<_> =
        rows.filter(|row| row[2] == target).map(|row| (row[0], row[1])).collect();
    let lists = lists_in(&folder.path().join("lists.jsonl"));
    assert_eq!(lists.len(), users);
    for list in &lists {
        assert!(list.model.contains('@') && list.model == lists[0].model, "{list:?}");
        assert_eq!(HashSet::<&str>::from_iter(items(list)).len(), 10, "{list:?}");
        assert!(
            !items(list).iter().any(|item| done.contains(&(list.user.as_str(), item))),
            "{list:?}"
        );
    }

    let exported = output_of(nextact().args(["export", "--store", "store"]).current_dir(&folder));
    let [mut exported, mut sent] = [&exported, &text].map(|log| log.lines().collect::<Vec<_>>());
    exported.sort_unstable();
    sent.sort_unstable();
    assert!(exported == sent, "{} lines were exported of {}", exported.len(), sent.len());
}

#[test]
#[ignore = "needs the real logs"]
fn deskdrop_runs_end_to_end() {
    every_user_gets_a_full_list_and_no_event_is_lost("deskdrop.csv.gz", ["like", "blend"], 1_895);
}

#[test]
#[ignore = "needs the real logs"]
fn slow_globo_runs_end_to_end_though_it_overflows_the_embedded_broker() {
    // A simple model, because this is about the events and `blend` would take minutes.
    every_user_gets_a_full_list_and_no_event_is_lost("globo.csv.gz", ["click", "cosine"], 322_865);
}
