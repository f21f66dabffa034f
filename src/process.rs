//! What every long-running process has: HTTP, reports for `status`, and an orderly end.

use std::sync::Arc;
use std::time::Duration;

use nextact_schemas::{Stop, Timestamp, WallClock};
use nextact_store::{Failure, Store, StoreError, WorkerReport};
use nextact_web::{Readiness, Server};

use crate::logging;
use crate::roles::Worker;
use crate::settings::Settings;
use crate::supervisor::Supervisor;

pub const REPORT_EVERY: Duration = Duration::from_secs(2);

pub struct Process {
    pub supervisor: Supervisor,
    pub http: Server,
    name: String,
    store: Store,
    worker: Option<Worker>,
}

impl Process {
    pub fn start(
        settings: &Settings,
        store: &Store,
        worker: Option<&Worker>,
        stop: &Stop,
    ) -> anyhow::Result<Self> {
        let asked = worker.cloned();
        let readiness: Readiness =
            Arc::new(move || asked.as_ref().map_or(Ok(()), Worker::readiness));
        let http = match &settings.http {
            Some(address) => Server::start(address, readiness)?,
            None => Server::start("127.0.0.1:8480", readiness.clone())
                .or_else(|_| Server::start("127.0.0.1:0", readiness))?,
        };
        let role = if worker.is_some() { "worker" } else { "trainer" };
        let name = format!("{role}-{:06x}", fastrand::u32(..1 << 24));
        tracing::info!("{name} serves metrics and health on http://{}", http.address());

        let mut supervisor = Supervisor::new(stop);
        let reporter = Reporter {
            name: name.clone(),
            store: store.clone(),
            worker: worker.cloned(),
            saved_error: None,
        };
        let stop = stop.clone();
        supervisor.spawn("reporter", move || {
            reporter.run(&stop);
            Ok(())
        });
        Ok(Self { supervisor, http, name, store: store.clone(), worker: worker.cloned() })
    }

    /// Stops every thread and takes the last snapshots. A thread's failure is the cause of any
    /// failure in `outcome`, so it goes first.
    pub fn finish(mut self, outcome: anyhow::Result<()>) -> anyhow::Result<()> {
        let outcome = self.supervisor.shut_down().and(outcome);
        if let Some(Err(error)) = self.worker.as_ref().map(Worker::snapshot_now) {
            tracing::warn!(
                "no last snapshot was taken, so the next owner reads more from Kafka: {error}"
            );
        }
        if let Err(error) = &outcome {
            let failure = Failure {
                at: WallClock::System.now(),
                process: self.name,
                message: format!("{error:#}"),
            };
            let _ = self.store.save_failure(&failure);
        }
        outcome
    }
}

struct Reporter {
    name: String,
    store: Store,
    worker: Option<Worker>,
    saved_error: Option<Timestamp>,
}

impl Reporter {
    /// Reports are a courtesy: one that cannot be written is simply tried again.
    fn run(mut self, stop: &Stop) {
        let _ = self.store.prune_reports(WallClock::System.now());
        let mut pause = Duration::ZERO;
        while !stop.wait(pause) {
            pause = REPORT_EVERY;
            if let Err(error) = self.report() {
                tracing::debug!("cannot write a status report: {error}");
            }
        }
        let _ = self.save_last_error().and_then(|()| self.store.withdraw_report(&self.name));
    }

    fn report(&mut self) -> Result<(), StoreError> {
        self.save_last_error()?;
        let Some(worker) = &self.worker else { return Ok(()) };
        let shards = worker.owned.all();
        let oldest_marks: Vec<_> =
            shards.iter().map(|sessions| sessions.marks(1)).collect::<Result<_, _>>()?;
        self.store.save_report(&WorkerReport {
            process: self.name.clone(),
            at: WallClock::System.now(),
            shards: shards.iter().map(|sessions| sessions.shard()).collect(),
            ready: worker.readiness().is_ok(),
            model: worker.live.model_label(),
            events: shards.iter().map(|sessions| sessions.events()).sum(),
            waiting_since: oldest_marks.iter().flatten().map(|marks| marks.since).min(),
            last_stored: shards.iter().filter_map(|sessions| sessions.last_stored()).max(),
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
