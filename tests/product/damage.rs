//! Broken files and full disks end in recovery, or in a message with the cause and the cure.

use std::fs;
use std::path::Path;

use crate::harness::*;

fn flip_a_bit(file: &Path) {
    let mut bytes = fs::read(file).unwrap();
    let place = bytes.len() / 8;
    bytes[place] ^= 1;
    fs::write(file, bytes).unwrap();
}

fn cut_in_half(file: &Path) {
    let bytes = fs::read(file).unwrap();
    fs::write(file, &bytes[..bytes.len() / 2]).unwrap();
}

fn tables_in(folder: &Path) -> Vec<std::path::PathBuf> {
    files_in(folder)
        .into_iter()
        .filter(|file| file.extension().is_some_and(|extension| extension == "sst"))
        .collect()
}

#[test]
fn damaged_snapshots_and_local_files_are_rebuilt() {
    let pipeline = Pipeline::new();
    let events = simulated(1, 3_000, 30, 60);
    pipeline.produce(&events);
    let worker = pipeline.worker("a");
    pipeline.assert_exports(&events);
    worker.stop();

    let snapshots = pipeline.store().join("snapshots");
    cut_in_half(files_in(&snapshots.join("0/manifests")).last().unwrap());
    tables_in(&snapshots.join("1")).iter().for_each(|file| flip_a_bit(file));
    tables_in(&pipeline.state("a")).iter().for_each(|file| flip_a_bit(file));
    let export = pipeline.command(&["export"]).output().unwrap();
    assert!(String::from_utf8_lossy(&export.stderr).contains("its checksum does not match"));

    let worker = pipeline.worker("a");
    worker.line_with("discarding damaged local sessions");
    pipeline.assert_exports(&events);
}

#[test]
fn a_damaged_model_is_passed_over_and_fitted_again() {
    let pipeline = Pipeline::new();
    let (worker, events) = (pipeline.worker("a"), simulated(1, 2_000, 20, 60));
    let labels = [1_000, 2_000].map(|count| {
        pipeline.produce(&events[count - 1_000..count]);
        pipeline.assert_exports(&events[..count]);
        pipeline.train()
    });
    worker.stop();
    cut_in_half(files_in(&pipeline.store().join("models/files")).last().unwrap());

    let worker = pipeline.worker("a");
    assert!(worker.line_with("skipping model").contains("damaged or cut short"));
    worker.line_with(&format!("{} is live", labels[0]));
    let refitted = pipeline.train();
    assert!(!labels.contains(&refitted));
    worker.line_with(&format!("{refitted} is live"));
}

#[test]
fn the_trainer_needs_every_shard() {
    let pipeline = Pipeline::new();
    let events = simulated(1, 500, 20, 60);
    pipeline.produce(&events);
    let worker = pipeline.worker("a");
    pipeline.assert_exports(&events);
    worker.stop();
    fs::remove_dir_all(pipeline.store().join("snapshots/2")).unwrap();
    for command in [&["trainer", "--once"][..], &["export"]] {
        assert!(failure_of(&mut pipeline.command(command)).contains("shard 2 has no snapshot"));
    }
}

#[test]
#[ignore = "needs the right to mount"]
fn a_full_disk_stops_the_worker_and_loses_nothing() {
    let pipeline = Pipeline::new();
    let events = simulated(1, 30_000, 300, 300);
    fs::create_dir(pipeline.state("small")).unwrap();
    let mut command = program("unshare");
    let script = r#"mount -t tmpfs -o size=1m tmpfs "$1" && exec "$0" worker --state-dir "$1""#;
    command.args(["--map-root-user", "--mount", "sh", "-c", script, &binary()]);
    let worker =
        Process::spawn(command.arg(pipeline.state("small")).envs(&pipeline.environment)).ready();
    pipeline.produce(&events);
    let message = worker.failure();
    assert!(
        message.lines().last().unwrap().contains("The disk is full: free some space"),
        "{message}"
    );

    let _worker = pipeline.worker("large");
    pipeline.assert_exports(&events);
}

#[test]
#[ignore = "needs strace"]
fn the_folder_store_syncs_what_it_writes() {
    let pipeline = Pipeline::new();
    let (_worker, events) = (pipeline.worker("a"), simulated(1, 500, 20, 60));
    pipeline.produce(&events);
    pipeline.assert_exports(&events);
    let mut strace = program("strace");
    strace.args([
        "-f",
        "-y",
        "-e",
        "trace=fsync",
        "-o",
        "/dev/stdout",
        &binary(),
        "trainer",
        "--once",
    ]);
    let calls = output_of(strace.envs(&pipeline.environment));
    assert!(
        calls.lines().any(|call| call.contains("fsync(") && call.contains("/models/files/")),
        "{calls}"
    );
}

#[test]
#[ignore = "needs strace"]
fn the_state_folders_identity_is_synced_before_and_after_its_rename() {
    let pipeline = Pipeline::new();
    // An address that is taken ends the worker right after it has claimed its folder.
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let mut strace = program("strace");
    strace.args(["-f", "-y", "-e", "trace=fsync", &binary(), "worker", "--http"]);
    strace.arg(taken.local_addr().unwrap().to_string()).current_dir(&pipeline.folder);
    let calls = failure_of(strace.envs(&pipeline.environment));
    for synced in ["/identity.new>", ">"] {
        assert!(calls.contains(&format!("nextact-state/{}{synced}", pipeline.name)), "{calls}");
    }
}
