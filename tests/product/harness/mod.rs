mod browser;
mod cluster;
mod kafka;
mod pipeline;
mod process;
mod s3;
mod traffic;

use std::net::TcpListener;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::{Duration, Instant};

pub use browser::Browser;
pub use cluster::{Cluster, Received};
use nextact_schemas::{Event, List, Timestamp};
pub use pipeline::{Lists, Pipeline};
pub use process::{Process, binary, failure_of, nextact, output_of, program, request};
pub use s3::S3;
pub use traffic::{Answers, Traffic};

/// A time well in the past, so that the events' clock and not the wall clock is *now*.
pub const START: i64 = 1_700_000_000;

/// Polls until `probe` succeeds, and panics with its last complaint if it never does.
#[track_caller]
pub fn eventually<T>(mut probe: impl FnMut() -> Result<T, String>) -> T {
    let started = Instant::now();
    loop {
        match probe() {
            Ok(found) => return found,
            Err(complaint) => {
                assert!(started.elapsed() < Duration::from_secs(120), "timed out: {complaint}")
            }
        }
        // Many probes start a process, so a long wait asks less often.
        let [shortest, longest] = [25, 500].map(Duration::from_millis);
        std::thread::sleep((started.elapsed() / 8).clamp(shortest, longest));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    eventually(|| if condition() { Ok(()) } else { Err(format!("waiting until {what}")) });
}

pub fn event(user: &str, item: &str, action: &str, second: i64) -> Event {
    let time = Timestamp::from_seconds(START + second);
    Event { user: user.into(), item: item.into(), action: action.into(), time, id: None }
}

/// Simulated events a second apart. Each user keeps to a third of the items.
pub fn simulated(seed: u64, count: usize, users: usize, items: usize) -> Vec<Event> {
    let mut random = fastrand::Rng::with_seed(seed);
    let one = |second| {
        let user = random.usize(..users);
        let item = random.usize(..items / 3).min(random.usize(..items / 3)) * 3 + user % 3;
        let action =
            ["view", "view", "view", "view", "view", "view", "cart", "buy"][random.usize(..8)];
        event(&format!("u{user}"), &format!("i{item}"), action, second)
    };
    (0..count as i64).map(one).collect()
}

pub fn items(list: &List) -> Vec<&str> {
    list.items.iter().map(|entry| entry.item.as_str()).collect()
}

/// Every file below `folder`, sorted. Files may come and go meanwhile.
pub fn files_in(folder: &std::path::Path) -> Vec<std::path::PathBuf> {
    let paths = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut files: Vec<_> =
        paths.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect();
    files.sort();
    files
}

/// Compression leaves it as it is, so it can be searched for in files.
pub fn incompressible_id() -> String {
    std::iter::repeat_with(fastrand::alphanumeric).take(24).collect()
}

pub fn files_holding(folder: &std::path::Path, text: &str) -> Vec<std::path::PathBuf> {
    let holds = |file: &_| {
        let bytes = std::fs::read(file).unwrap_or_default();
        bytes.windows(text.len()).any(|bytes| bytes == text.as_bytes())
    };
    files_in(folder).into_iter().filter(holds).collect()
}

/// A port for a server that cannot pick its own. It lies below those that the kernel hands out,
/// so no client's connection takes it before the server does.
pub fn free_port() -> u16 {
    static NEXT: LazyLock<AtomicU16> = LazyLock::new(|| fastrand::u16(15_000..30_000).into());
    std::iter::repeat_with(|| NEXT.fetch_add(1, Ordering::Relaxed))
        .find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .unwrap()
}

/// The size of a long test, from a variable.
pub fn number(variable: &str, default: usize) -> usize {
    std::env::var(variable).map_or(default, |number| number.parse().unwrap())
}
