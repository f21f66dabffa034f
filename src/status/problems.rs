//! What is wrong now: what running processes report, and what shows only when they are compared.

use std::collections::BTreeMap;
use std::time::Duration;

use nextact_formats::Skip;
use nextact_schemas::Timestamp;
use nextact_store::{Failure, REPORT_EVERY};

use super::{LastFailure, Status, Trainer, listed};

const LATE: Duration = Duration::from_mins(5);
const RECENT: Duration = Duration::from_mins(10);

impl Status {
    pub(super) fn find_problems(&self) -> Vec<String> {
        let reported = self.reported_problems().into_iter();
        let reported =
            reported.map(|(problem, processes)| format!("{}: {problem}", listed(&processes)));
        let found = [
            self.unowned_shards(),
            self.late_lists(),
            self.missing_trainer(),
            self.other_targets(),
            self.other_splits(),
            self.other_rules(),
        ];
        reported.chain(found.into_iter().flatten()).collect()
    }

    pub(super) fn find_notices(&self) -> Vec<String> {
        let is_recent = |time: Option<Timestamp>| time > Some(self.at - RECENT);
        let rejects = || self.rejects.iter().filter(|it| is_recent(it.last));
        let failed = self.last_failure.as_ref().filter(|it| is_recent(Some(it.failure.at)));
        let is_told = |message: &str| self.problems.iter().any(|it| it.ends_with(message));
        let failed = failed.filter(|it| !is_told(&it.failure.message));
        let failed =
            failed.map(|LastFailure { failure: Failure { at, process, message }, cured }| {
                let sequel = if *cured { "its work goes on" } else { "check its log" };
                format!("{process} failed {} ({message}); {sequel}", self.ago(Some(*at)))
            });
        let others = [
            rejects().any(|it| it.is_fault).then_some(
                "messages have lately been refused; see their causes below, fix the producer or the mapping, and run `nextact dead-letters --retry`",
            ),
            rejects().any(|it| it.kind == Skip::NoItem.label()).then_some(
                "messages have lately been skipped for having no item; if they should have one, see their fields below",
            ),
            (self.workers.iter().any(|it| !it.ready))
                .then_some("a worker is catching up, and its users' lists wait for that"),
        ];
        failed.into_iter().chain(others.into_iter().flatten().map(String::from)).collect()
    }

    pub(super) fn is_cured(&self, failure: &Failure) -> bool {
        let is_back = match failure.process.starts_with("trainer") {
            true => self.trainer.as_ref().is_some_and(|Trainer { report, running }| {
                let is_fitting = *running && report.at > failure.at + REPORT_EVERY;
                is_fitting || (report.stopped && report.at > failure.at)
            }),
            false => {
                self.shards_without_worker.is_empty()
                    && self.workers.iter().all(|worker| worker.ready && worker.at > failure.at)
            }
        };
        is_back && !self.reported_problems().contains_key(failure.message.as_str())
    }

    fn running_trainer(&self) -> Option<&Trainer> {
        self.trainer.as_ref().filter(|trainer| trainer.running)
    }

    /// Each with the processes that have it.
    fn reported_problems(&self) -> BTreeMap<&str, Vec<&str>> {
        let trainer = self.running_trainer().map(|it| (&it.report.process, &it.report.problems));
        let workers = self.workers.iter().map(|worker| (&worker.process, &worker.problems));
        // A process that is both has two reports.
        let by_process: BTreeMap<_, _> = trainer.into_iter().chain(workers).collect();
        let mut problems: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (process, reported) in by_process {
            for problem in reported {
                problems.entry(problem.as_str()).or_default().push(process.as_str());
            }
        }
        problems
    }

    fn unowned_shards(&self) -> Option<String> {
        match &self.shards_without_worker[..] {
            [] => None,
            _ if self.workers.is_empty() => {
                Some("no worker is running; start `nextact worker`".into())
            }
            // Kafka hands out the shards, so another worker would not help.
            _ if self.lag.unrouted_messages.is_none() => None,
            shards => Some(format!(
                "no worker owns shards {}, so their lists go stale; start a worker if none takes them over",
                listed(shards)
            )),
        }
    }

    fn late_lists(&self) -> Option<String> {
        let since = self.workers.iter().filter_map(|worker| worker.waiting_since).min()?;
        let has_events = self.workers.iter().any(|it| it.last_stored > Some(self.at - LATE));
        (since < self.at - LATE && has_events).then(|| {
            format!("lists are over {} minutes behind their events; add workers, unless this is a backfill", LATE.as_secs() / 60)
        })
    }

    /// `trainer --once` may be run on a schedule, so its end is no problem.
    fn missing_trainer(&self) -> Option<String> {
        let Some(Trainer { report, running }) = &self.trainer else {
            return Some("no trainer is running; start `nextact trainer`".into());
        };
        let (process, ago) = (&report.process, self.ago(Some(report.at)));
        (!running && !report.stopped).then(|| {
            format!(
                "the trainer {process} last reported {ago}, so the model goes stale; start it again"
            )
        })
    }

    fn other_targets(&self) -> Option<String> {
        let trainer = self.trainer.as_ref().filter(|it| it.running || it.report.stopped);
        let trainer = trainer.map(|it| (&it.report.process, &it.report.targets));
        let workers = self.workers.iter().map(|worker| (&worker.process, &worker.targets));
        // A trainer that has stopped counts only while the workers refuse what it made.
        let is_refused = self.models.iter().any(|model| model.refusal.is_some());
        let trainer = trainer.filter(|_| is_refused || self.running_trainer().is_some());
        let mut known = workers.chain(trainer).filter(|(_, targets)| !targets.is_empty());
        let (one, its) = known.next()?;
        let (other, theirs) = known.find(|(_, targets)| *targets != its)?;
        let [its, theirs] = [its, theirs].map(|targets| listed(targets));
        Some(format!(
            "{one} has --target {its} and {other} has {theirs}; give all processes the same"
        ))
    }

    fn other_rules(&self) -> Option<String> {
        let mut known = self.workers.iter().filter(|worker| worker.rules != 0);
        let one = known.next()?;
        let other = known.find(|worker| worker.rules != one.rules)?;
        Some(format!(
            "{} and {} have different rules for lists; give all workers the same settings",
            one.process, other.process
        ))
    }

    fn other_splits(&self) -> Option<String> {
        let mut known = self.workers.iter().filter(|worker| !worker.targets.is_empty());
        let one = known.next()?;
        let other = known.find(|worker| worker.split != one.split)?;
        Some(format!(
            "{} runs {} and {} runs {}, which spoils the comparison; give all workers the same",
            one.process, one.split, other.process, other.split
        ))
    }
}
