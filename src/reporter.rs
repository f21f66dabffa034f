//! Writes what `status` and the dashboard show of a process to the store.

use std::time::{Duration, Instant};

use nextact_schemas::{Stop, Timestamp, WallClock};
use nextact_store::{Failure, Store, StoreError, WorkerReport};

use crate::logging;
use crate::roles::Worker;

pub const REPORT_EVERY: Duration = Duration::from_secs(2);

pub struct Reporter {
    name: String,
    store: Store,
    worker: Option<Worker>,
    saved_error: Option<Timestamp>,
    /// Events stored and lists published by then.
    counted: (Instant, [f64; 2]),
    /// With the time until which it stands.
    listed_traffic: (Option<[f64; 2]>, Instant),
}

impl Reporter {
    pub fn new(name: String, store: Store, worker: Option<Worker>) -> Self {
        let now = Instant::now();
        Self {
            name,
            store,
            worker,
            saved_error: None,
            counted: (now, [0.0; 2]),
            listed_traffic: (None, now),
        }
    }

    /// Reports are a courtesy: one that cannot be written is simply tried again.
    pub fn run(mut self, stop: &Stop) {
        let _ = self.store.prune_reports(WallClock::System.now());
        let mut pause = Duration::ZERO;
        while !stop.wait(pause) {
            pause = REPORT_EVERY;
            if let Err(error) = self.report().and_then(|()| self.save_last_error()) {
                tracing::debug!("cannot write a status report: {error}");
            }
        }
        let _ = self.save_last_error().and_then(|()| self.store.withdraw_report(&self.name));
    }

    fn report(&mut self) -> Result<(), StoreError> {
        let Some(worker) = &self.worker else { return Ok(()) };
        let (shards, started) = (worker.owned.all(), Instant::now());
        if self.listed_traffic.1 <= started {
            // It reads every item's count, so a large catalogue is weighed less often.
            self.listed_traffic =
                (listed_traffic(worker), Instant::now() + 100 * started.elapsed());
        }
        let counts =
            [nextact_ingest::metrics::events_stored(), nextact_scorer::metrics::lists_published()]
                .map(|count| count as f64);
        let (since, before) = std::mem::replace(&mut self.counted, (started, counts));
        let [events_per_second, lists_per_second] =
            [0, 1].map(|kind| (counts[kind] - before[kind]) / since.elapsed().as_secs_f64());
        self.store.save_report(&WorkerReport {
            process: self.name.clone(),
            at: WallClock::System.now(),
            shards: shards.iter().map(|sessions| sessions.shard()).collect(),
            ready: worker.readiness().is_ok(),
            model: worker.live.model_label(),
            events: shards.iter().map(|sessions| sessions.events()).sum(),
            waiting_since: worker.live.measure_wait()?,
            last_stored: shards.iter().filter_map(|sessions| sessions.last_stored()).max(),
            events_per_second,
            lists_per_second,
            dead_letters: nextact_ingest::metrics::dead_letters().collect(),
            listed_traffic: self.listed_traffic.0,
        })
    }

    fn save_last_error(&mut self) -> Result<(), StoreError> {
        if let Some((at, message)) =
            logging::last_error().filter(|(at, _)| Some(*at) != self.saved_error)
        {
            self.store.save_failure(&Failure { at, process: self.name.clone(), message })?;
            self.saved_error = Some(at);
        }
        Ok(())
    }
}

fn listed_traffic(worker: &Worker) -> Option<[f64; 2]> {
    let view = worker.live.view().filter(|view| view.catalogue().is_complete)?;
    let of_shards = worker.owned.all().into_iter().map(|sessions| {
        sessions.traffic(worker.pipeline.clock.now(), |item| view.catalogue().get(item).is_some())
    });
    of_shards.reduce(|sum, shard| [sum[0] + shard[0], sum[1] + shard[1]])
}
