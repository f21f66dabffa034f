//! The status as `nextact status` prints it.

use std::fmt;
use std::time::Duration;

use nextact_schemas::Timestamp;
use nextact_store::{Failure, WorkerReport};

use super::{Lag, LastFailure, Status, Trainer, listed};

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let problems =
            if self.problems.is_empty() { vec!["none".into()] } else { self.problems.clone() };
        let coverage = self.catalogue_coverage.iter();
        let coverage =
            coverage.map(|it| format!("lists the items of {:.1}% of recent events", 100.0 * it));
        let letters = self.lag.dead_letters.map_or("unknown".into(), |letters| letters.to_string());
        let sections = [
            ("Problems", problems),
            ("Needs a look", self.notices.clone()),
            ("Lag", vec![self.lag.describe()]),
            ("Freshness", vec![self.describe_freshness()]),
            ("Model", self.describe_models()),
            ("Trainer", vec![self.describe_trainer()]),
            ("Snapshots", self.describe_snapshots()),
            ("Forgetting", self.describe_forgetting().into_iter().collect()),
            ("Catalogue", coverage.collect()),
            ("Dead letters", [letters].into_iter().chain(self.describe_rejects(true)).collect()),
            ("Skipped", self.describe_rejects(false).collect()),
            ("Workers", self.describe_workers()),
            ("Last failure", vec![self.describe_failure()]),
        ];
        for (heading, lines) in sections {
            for (place, line) in lines.iter().enumerate() {
                writeln!(f, "{:13} {line}", if place == 0 { heading } else { "" })?;
            }
        }
        Ok(())
    }
}

impl Lag {
    fn describe(&self) -> String {
        let Some((messages, batches)) = self.unrouted_messages.zip(self.unstored_batches) else {
            return "unknown".into();
        };
        let blocked = self.behind_transactions.filter(|blocked| *blocked > 0);
        let blocked =
            blocked.map_or(String::new(), |it| format!(" ({it} behind an open transaction)"));
        format!("{messages} messages to route{blocked}, {batches} batches to store")
    }
}

impl Status {
    pub(super) fn ago(&self, time: Option<Timestamp>) -> String {
        let Some(time) = time else { return "never".into() };
        let age = Duration::from_secs(self.at.seconds_since(time).max(0.0) as u64);
        format!("{} ago", humantime::format_duration(age))
    }

    fn describe_freshness(&self) -> String {
        let stored = self.ago(self.workers.iter().filter_map(|worker| worker.last_stored).max());
        match self.workers.iter().filter_map(|worker| worker.waiting_since).min() {
            _ if self.workers.is_empty() => "no worker is running".into(),
            None => format!("last event stored {stored}; no list is waiting"),
            since => {
                format!(
                    "last event stored {stored}; lists are waiting for events from {}",
                    self.ago(since)
                )
            }
        }
    }

    fn describe_models(&self) -> Vec<String> {
        let live = self.models.iter().filter(|model| model.live).map(|model| &model.card);
        let mut lines: Vec<_> = live
            .map(|it| format!("{}, fitted {}", it.label(), self.ago(Some(it.fitted_at))))
            .collect();
        if lines.is_empty() {
            lines.push(if self.models.is_empty() { "none yet" } else { "none is served" }.into());
        }
        lines.extend(self.model_coverage.filter(|share| *share < 0.8).map(|share| {
            format!(
                "it knows only {:.0}% of the stored events; a refit follows their snapshots",
                100.0 * share
            )
        }));
        let refused =
            self.models.iter().find_map(|it| Some((it.card.label(), it.refusal.as_ref()?)));
        lines.extend(refused.map(|(label, why)| format!("{label} is skipped: {why}")));
        lines
    }

    fn describe_rejects(&self, is_fault: bool) -> impl Iterator<Item = String> {
        self.rejects.iter().filter(move |it| it.is_fault == is_fault).map(|it| {
            let example = String::from_iter(it.example.chars().filter(|sign| !sign.is_control()));
            format!("{} {}: {example}", it.messages, it.kind.escape_debug())
        })
    }

    fn describe_trainer(&self) -> String {
        let Some(Trainer { report, running }) = &self.trainer else {
            return "none has reported".into();
        };
        let (process, ago) = (&report.process, self.ago(Some(report.at)));
        match (running, report.stopped) {
            (true, _) => format!("{process} is running"),
            (_, true) => format!("none is running; {process} ended {ago}"),
            _ => format!("none is running; {process} last reported {ago}"),
        }
    }

    fn describe_snapshots(&self) -> Vec<String> {
        let all = format!(
            "{} events, last taken {}",
            self.snapshot_events,
            self.ago(self.newest_snapshot)
        );
        [all].into_iter().chain(none_for(&self.shards_without_snapshot)).collect()
    }

    fn describe_forgetting(&self) -> Option<String> {
        Some(match &self.shards_forgetting.as_ref()?[..] {
            [] => "every request is done".into(),
            shards => format!("under way in shards {}", listed(shards)),
        })
    }

    fn describe_workers(&self) -> Vec<String> {
        let all = format!("{} for {} shards", self.workers.len(), self.shards);
        let each = self.workers.iter().map(describe_worker);
        [all].into_iter().chain(each).chain(none_for(&self.shards_without_worker)).collect()
    }

    fn describe_failure(&self) -> String {
        let Some(LastFailure { failure: Failure { at, process, message }, cured }) =
            &self.last_failure
        else {
            return "none".into();
        };
        let state = if *cured { "cured" } else { "not cured" };
        format!("{state}; {}, in {process}: {message}", self.ago(Some(*at)))
    }
}

fn describe_worker(worker: &WorkerReport) -> String {
    let WorkerReport { process, events, shards, handing_over, .. } = worker;
    let state = match (worker.leaving, worker.ready) {
        (true, _) => "stopping",
        (_, true) => "ready",
        _ => "catching up",
    };
    let owned = match &shards[..] {
        [] => "no shard".into(),
        shards => format!("{events} events in shards {}", listed(shards)),
    };
    let answered = match &handing_over[..] {
        [] => String::new(),
        shards => format!(", still answering for shards {}", listed(shards)),
    };
    let model = worker.model.as_deref().unwrap_or("no model");
    format!("{process}: {state}, {owned}{answered}, serving {model}")
}

fn none_for<T: ToString>(shards: &[T]) -> Option<String> {
    (!shards.is_empty()).then(|| format!("none for shards {}", listed(shards)))
}
