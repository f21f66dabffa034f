//! A steady stream with many model swaps: memory, open files and disk must level off.
//!
//! Retention keeps the number of events level, so anything that still grows is a leak.

use std::fs;
use std::time::{Duration, Instant};

use nextact_schemas::{Event, WallClock};

use crate::harness::*;

const EVENTS_A_SECOND: usize = 200;

#[test]
#[ignore = "takes twenty minutes"]
fn memory_files_and_disk_level_off() {
    let minutes: u64 =
        std::env::var("TEST_SOAK_MINUTES").map_or(20, |minutes| minutes.parse().unwrap());
    let mut pipeline = Pipeline::on(Cluster::any(), 4, &[]);
    pipeline
        .set("snapshot_every", "3s")
        .set("snapshot_grace", "30s")
        .set("train_every", "5s")
        .set("sweep_every", "10s");
    pipeline.set("memory_mib", "32").set("retention", "2m");
    let run = pipeline.start("run", "a").ready();
    let megabytes = |folder: &std::path::Path| {
        files_in(folder).iter().filter_map(|file| Some(file.metadata().ok()?.len())).sum::<u64>()
            as f64
            / 1e6
    };
    let measure = || {
        let status = fs::read_to_string(format!("/proc/{}/status", run.id())).unwrap();
        let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
        let resident = resident.trim().trim_end_matches(" kB").parse::<f64>().unwrap() / 1e3;
        let open_files = fs::read_dir(format!("/proc/{}/fd", run.id())).unwrap().count() as f64;
        [resident, open_files, megabytes(&pipeline.state("a")), megabytes(&pipeline.store())]
    };

    let (started, mut samples) = (Instant::now(), Vec::new());
    for second in 1..=minutes * 60 {
        let now = WallClock::System.now();
        let events = simulated(second, EVENTS_A_SECOND, 2_000, 900)
            .into_iter()
            .map(|event| Event { time: now, ..event });
        pipeline.produce(&events.collect::<Vec<_>>());
        samples.push(measure());
        std::thread::sleep(Duration::from_secs(second).saturating_sub(started.elapsed()));
    }

    let swaps = run.metric("nextact_model_swaps_total");
    eprintln!("{swaps} model swaps");
    assert!(swaps >= minutes as f64 * 3.0);
    let quarters: Vec<_> = samples.chunks(samples.len() / 4).collect();
    let mut growing = Vec::new();
    for (place, name) in
        ["memory, MB", "open files", "state folder, MB", "store, MB"].into_iter().enumerate()
    {
        let mean = |quarter: &&[[f64; 4]]| {
            quarter.iter().map(|sample| sample[place]).sum::<f64>() / quarter.len() as f64
        };
        let means: Vec<_> = quarters.iter().map(mean).collect();
        eprintln!("{name}, mean of each quarter: {means:.1?}");
        growing.extend((means[3] > 1.15 * means[1].max(means[2])).then_some(name));
    }
    assert_eq!(growing, [""; 0]);
    run.stop();
}
