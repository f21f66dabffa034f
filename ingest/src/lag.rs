//! The metric of unrouted messages. It has a thread of its own, so that it rises while the router
//! is stuck.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use nextact_bus::{Bus, Commits};
use nextact_schemas::Partition;

use crate::metrics::METRICS;

const EVERY: Duration = Duration::from_secs(5);

pub fn measure(bus: &Bus, commits: &Commits, assignments: Receiver<Vec<Partition>>) {
    let (mut assigned, mut measured) = (Vec::new(), Instant::now());
    loop {
        match assignments.recv_timeout(EVERY.saturating_sub(measured.elapsed())) {
            Ok(partitions) => assigned = partitions,
            Err(RecvTimeoutError::Disconnected) => return,
            Err(RecvTimeoutError::Timeout) => {
                match bus.group_lag(commits, &assigned) {
                    Ok(lag) => METRICS.lag.set(lag),
                    Err(error) => tracing::debug!("cannot measure the lag: {error}"),
                }
                measured = Instant::now();
            }
        }
    }
}
