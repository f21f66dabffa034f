//! The lists that the pipeline would have served, on the log's own clock.
//!
//! Nothing can see the future: a list's history, trends and model are each read through a call
//! that takes a time and stops strictly before it.

mod cases;
mod intent;
mod other_lists;
mod summary;

use std::cell::LazyCell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use nextact_catalogue::Catalogue;
use nextact_models::trends::TREND_LAG;
use nextact_models::{
    Model, ModelSettings, Objective, Placements, Request, Rules, Training, Trends, fit,
    open_sessions, recommend,
};
use nextact_schemas::{History, ItemId, Recommendation, Timestamp};
use rayon::prelude::*;

use self::cases::{Case, CaseFile};
use self::intent::{Forecasts, Moment};
pub use self::other_lists::OtherLists;
use crate::log::Log;
use crate::metrics::Outcome;
use crate::report::ModelResult;
use crate::trend_watch::TrendWatch;
use crate::{Error, Experiment, ReplayArgs, Report, progress};

/// Figures count this many places, whatever the length of the lists.
const LIST_LENGTH: usize = 10;
/// Every event may be a case of `next`, and a sample of them says as much.
const MOST_CASES: u32 = 10_000;
const REFITS: u32 = 6;
/// A fit takes minutes on a large log, so by default all fits together read about this many events.
const FITTED_EVENTS: usize = 2_500_000;
/// Lists made in parallel. The trends of two batches are in memory together.
const BATCH: usize = 256;
/// Reading trends visits every item. Past this many visits in all, they are read at intervals.
const TREND_VISITS: usize = 100_000_000;

/// The settings of the pipeline that is replayed.
pub struct Production<'a> {
    pub settings: &'a ModelSettings,
    pub placements: &'a Placements,
    pub catalogue: &'a Catalogue,
    pub train_events: u64,
}

/// When things happen during the test period.
struct Schedule {
    /// When models are fitted. The first is the cut.
    refits: Vec<Timestamp>,
    end: Timestamp,
    /// Unset, trends are read afresh for each case.
    trends_every: Option<Duration>,
}

impl Schedule {
    fn new(log: &Log, items: usize, cases: &[Case], refits: u32) -> Self {
        let (cut, end) = (log.cut(), log.last_time());
        let span = Duration::from_micros(end.micros().abs_diff(cut.micros()));
        let refits = (0..refits).map(|refit| cut + span * refit / refits).collect();
        let affordable = (TREND_VISITS / items).max(100);
        let too_many = cases.chunk_by(|a, b| a.asked == b.asked).count() > affordable;
        let every = Duration::from_secs(span.as_secs() / affordable as u64 + 1);
        Self { refits, end, trends_every: too_many.then_some(every) }
    }

    /// When the model for this case was fitted.
    fn refit_for(&self, case: &Case) -> Timestamp {
        self.refit_at(case.asked)
    }

    fn refit_at(&self, time: Timestamp) -> Timestamp {
        self.refits[self.refits.partition_point(|refit| *refit <= time) - 1]
    }

    fn trends_for(&self, case: &Case) -> Timestamp {
        let every = self.trends_every.map_or(1, |every| every.as_micros() as i64);
        let latest = (case.asked - TREND_LAG).micros();
        Timestamp::from_micros(latest - latest.rem_euclid(every))
    }
}

/// Cases of one user at one time, which share a list.
struct Question<'a> {
    cases: &'a [Case<'a>],
    trends: Arc<Trends>,
}

/// One model's results so far.
struct Contender {
    record: ModelResult,
    /// One for each case, in their order.
    outcomes: Vec<Outcome>,
    listed: HashSet<ItemId>,
    forecasts: Forecasts,
}

struct Replay<'a> {
    log: &'a Log,
    rules: Rules,
    catalogue: &'a Catalogue,
    file: Option<CaseFile<'a>>,
}

impl Replay<'_> {
    /// Calls `answer` with the request that a worker would have made.
    fn asking<T>(
        &self,
        Moment { user, asked }: Moment,
        trends: &Trends,
        answer: impl FnOnce(Request) -> T,
    ) -> T {
        let (steps, context) = (self.log.known(user, asked), &self.log.context(user, asked));
        answer(Request {
            history: History::latest(&steps),
            impressions: self.log.impressions(user, asked, History::IMPRESSIONS),
            context,
            ..Request::new(&self.rules, trends, self.catalogue, asked)
        })
    }

    fn ask(
        &mut self,
        contender: &mut Contender,
        model: &Model,
        questions: &[Question],
    ) -> Result<(), Error> {
        let answer = |Question { cases, trends }: &Question| {
            let Case { user, asked, given: ref items, .. } = cases[0];
            let mut list = self.asking(Moment { user, asked }, trends, |request| {
                recommend(Some(model), &Request { items, ..request })
            });
            list.iter_mut().for_each(|it| it.item = self.catalogue.product(&it.item).clone());
            list
        };
        let started = Instant::now();
        let lists: Vec<_> = questions.par_iter().map(answer).collect();
        contender.record.count_lists(lists.len(), started.elapsed());
        questions
            .iter()
            .zip(lists)
            .try_for_each(|(question, list)| self.judge(contender, question.cases, list))
    }

    fn judge(
        &mut self,
        contender: &mut Contender,
        cases: &[Case],
        list: Vec<Recommendation>,
    ) -> Result<(), Error> {
        for case in cases {
            contender.outcomes.push(Outcome::new(
                case.user,
                &list,
                std::slice::from_ref(case.item),
            ));
            if let Some(file) = &mut self.file {
                file.write(contender.record.model, (&self.log.users[case.user], case), &list)?;
            }
        }
        contender.listed.extend(list.into_iter().take(LIST_LENGTH).map(|entry| entry.item));
        Ok(())
    }
}

pub(crate) fn run(
    args: &ReplayArgs,
    mut experiment: Experiment,
    rules: &Rules,
    production: &Production,
    other_lists: Option<&OtherLists>,
) -> Result<Report, Error> {
    production.placements.check(&args.placement, production.catalogue)?;
    experiment.log.pool_variants(production.catalogue);
    let refits = args.refits.unwrap_or(default_refits(experiment.log.len()));
    if args.validation {
        let cut = experiment.log.cut();
        experiment.log = experiment.log.filtered(|_, step| step.time < cut);
    }
    let Experiment { log, models, settings, roles, .. } = &experiment;
    let (mut cases, left_out) = cases::find(log, rules, log.cut(), args.lead);
    let most = args.most_cases.or((rules.objective != Objective::ForYou).then_some(MOST_CASES));
    let every = most.map_or(1, |most| cases.len().div_ceil(most as usize).max(1));
    cases = cases.into_iter().step_by(every).collect();
    if cases.is_empty() {
        return Err(Error::NoCases {
            cut: log.cut(),
            definition: summary::definition(rules.objective, args.lead),
        });
    }
    let first_times = first_times(log);
    let items = first_times.len();
    let schedule = Schedule::new(log, items, &cases, refits);
    let (mut rules, length) = (rules.clone(), rules.length);
    if args.no_fill {
        (rules.fill, rules.new_item_share) = (false, 0.0);
    }
    let catalogue = &dated(production.catalogue, &first_times);
    let file = args.cases.as_deref().map(CaseFile::create).transpose()?;
    let (objective, learned) =
        (rules.objective, [production.placements.learned_as(rules.objective)]);
    let mut replay = Replay { log, rules, catalogue, file };

    let contender = |name| Contender {
        record: ModelResult::new(name),
        outcomes: vec![],
        listed: HashSet::default(),
        forecasts: Forecasts::default(),
    };
    let mut contenders: Vec<_> = models.iter().map(|name| contender(name.as_str())).collect();
    let mut watch = TrendWatch::new(log, roles, &settings.trending);
    let horizon = settings.blend.horizon;
    let intent_moments = match objective {
        Objective::ForYou => intent::moments(log, log.cut(), horizon),
        _ => Vec::new(),
    };
    let mut intent_watch = watch.clone();
    let bar = progress::bar(cases.len());
    for period in cases.chunk_by(|a, b| schedule.refit_for(a) == schedule.refit_for(b)) {
        let now = schedule.refit_for(&period[0]);
        let histories = log.trained_on(now, production.train_events, catalogue);
        let training = Training::new(settings, &learned, &histories, now).with_catalogue(catalogue);
        let mut fitted = Vec::new();
        for (contender, name) in contenders.iter_mut().zip(models) {
            bar.set_message(format!("fitting {name}"));
            fitted.push(contender.record.fit(|| fit(*name, &training))?);
        }

        bar.set_message("making lists");
        let moments = period.chunk_by(|a, b| schedule.trends_for(a) == schedule.trends_for(b));
        let mut questions = moments.flat_map(|moment| {
            let trends = Arc::new(watch.at(schedule.trends_for(&moment[0])));
            let alike =
                moment.chunk_by(|a, b| (a.asked, a.user, &a.given) == (b.asked, b.user, &b.given));
            alike.map(move |cases| Question { cases, trends: trends.clone() })
        });
        let mut next_batch = || Vec::from_iter(questions.by_ref().take(BATCH));
        let mut batch = next_batch();
        while !batch.is_empty() {
            let mut asked = contenders.iter_mut().zip(&fitted);
            let ask_all = || asked.try_for_each(|(it, model)| replay.ask(it, model, &batch));
            // Reading trends is one thread's work, so the next batch's are read meanwhile.
            let (next, answered) = rayon::join(&mut next_batch, ask_all);
            answered?;
            bar.inc(batch.iter().map(|question| question.cases.len() as u64).sum());
            batch = next;
        }

        bar.set_message("judging intent");
        let is_due = |it: &Moment| schedule.refit_at(it.asked) == now;
        let due: Vec<_> = intent_moments.iter().copied().filter(is_due).collect();
        for moments in due.chunks(intent::BATCH) {
            let trends = LazyCell::new(|| intent_watch.at(moments[0].asked - TREND_LAG));
            for (contender, model) in
                contenders.iter_mut().zip(&fitted).filter(|it| it.1.is_ranker())
            {
                for &moment in moments {
                    let open = replay
                        .asking(moment, &trends, |request| open_sessions(Some(model), &request));
                    contender.forecasts.judge(&open, moment, (log, roles, horizon));
                }
            }
        }
    }
    let mut unanswered = 0;
    if let Some(lists) = other_lists {
        let mut other = contender(OtherLists::NAME);
        for case in &cases {
            let list = lists.at(&log.users[case.user], case.asked);
            unanswered += usize::from(list.is_empty());
            replay.judge(&mut other, std::slice::from_ref(case), list)?;
        }
        contenders.push(other);
    }
    replay.file.map(CaseFile::finish).transpose()?;
    for contender in &mut contenders {
        contender.listed.retain(|item| first_times.contains_key(item));
    }
    let mut report = summary::report(
        (args, objective),
        &experiment,
        (&cases, &first_times),
        &schedule,
        contenders,
    );
    summary::add_left_out(&mut report, objective, &left_out);
    if let Some(share) = other_lists
        .map(|lists| lists.share(|item| first_times.contains_key(item)))
        .filter(|share| *share < 0.5)
    {
        report.warnings.push(format!(
            "Only {:.0}% of the items in --lists occur in the log. Give each item a row of its own, or a list as a JSON array, under the log's ids.",
            100.0 * share
        ));
    }
    if unanswered > 0 {
        report.warnings.push(format!(
            "--lists has no list by the time of {unanswered} of the {} cases, and those count as its misses.",
            cases.len()
        ));
    }
    report
        .notes
        .extend((every > 1).then(|| format!("One case in {every} is judged; see --most-cases.")));
    if args.refits.is_none() && refits < REFITS {
        report.notes.push(format!(
            "The log is large, so refits are cut from {REFITS} to {refits}, which lowers the models' figures. Give --refits {REFITS} for the full run."
        ));
    }
    if length < LIST_LENGTH {
        report.notes.push(format!(
            "Lists hold only {length} items, so the figures at {LIST_LENGTH} count only those."
        ));
    }
    Ok(report)
}

fn default_refits(events: usize) -> u32 {
    (FITTED_EVENTS / events.max(1)).clamp(1, REFITS as usize) as u32
}

fn first_times(log: &Log) -> HashMap<&ItemId, Timestamp> {
    let mut first_times = HashMap::default();
    for (_, step) in log.events() {
        let first = first_times.entry(&step.item).or_insert(step.time);
        *first = step.time.min(*first);
    }
    first_times
}

/// Today's feed lists items that did not exist earlier in the log. Offering them as new would be
/// seeing the future, so an item without a date is listed by its first event, if any.
fn dated(catalogue: &Catalogue, first_times: &HashMap<&ItemId, Timestamp>) -> Catalogue {
    let mut dated = catalogue.clone();
    dated.hides_until_listed = true;
    for item in catalogue.ids() {
        let Some(entry) = catalogue.entry(item).filter(|it| it.published_at().is_none()) else {
            continue;
        };
        let first = first_times.get(catalogue.product(item)).copied().unwrap_or(Timestamp::MAX);
        dated.list(entry.listing.clone(), first + Duration::from_micros(1));
    }
    dated
}

#[cfg(test)]
mod tests {
    use nextact_schemas::{Event, Roles};

    use super::*;

    #[test]
    fn a_large_catalogue_gets_trends_at_intervals_and_never_from_the_future() {
        let event = |second: i64| Event {
            user: "ann".into(),
            item: second.to_string().as_str().into(),
            action: "buy".into(),
            time: Timestamp::from_seconds(second),
            id: None,
        };
        let log = Log::new((0..5_000).map(event).map(Into::into).collect());
        let roles = Roles { targets: vec!["buy".into()], negatives: vec![] };
        let (cases, _) = cases::find(&log, &Rules::new(roles), log.cut(), Duration::ZERO);
        let ages = |items| {
            let schedule = Schedule::new(&log, items, &cases, 6);
            let ages =
                cases.iter().map(|it| it.asked.seconds_since(schedule.trends_for(it)) as i64);
            (ages.clone().min(), ages.max())
        };
        assert_eq!(ages(5_000), (Some(5), Some(5)));
        assert_eq!(ages(TREND_VISITS), (Some(5), Some(14)));
    }

    #[test]
    fn a_larger_log_gets_fewer_refits_and_never_none() {
        assert_eq!([1, 416_000, 1_000_000, 30_000_000].map(default_refits), [6, 6, 2, 1]);
    }
}
