use std::cell::RefCell;
use std::time::{Duration, Instant};

use nextact_models::{Model, ModelName, ModelSettings, Rules, TestSet, Training, Verdict, fit};
use nextact_runtime::{Alarm, Stop, Trouble};
use nextact_schemas::format::digest;
use nextact_schemas::{EventClock, Shard, WallClock};
use nextact_store::{Manifest, ModelCard, SnapshotCache, Store, StoreError};

use crate::corpus::{Corpus, events_in, read_catalogue};
use crate::error::TrainError;
use crate::metrics::METRICS;
use crate::schedule::Schedule;

/// The sequence model's budget while a site has no model worth the name.
const HURRIED_BUDGET: Duration = Duration::from_secs(3);

#[derive(Clone, Debug)]
pub struct TrainerConfig {
    pub model: ModelName,
    pub settings: ModelSettings,
    /// Those whose objectives are learned and checked.
    pub placements: Vec<Rules>,
    pub max_events: u64,
    pub clock: WallClock,
}

pub enum Outcome {
    /// It is live unless its card holds a rejection.
    Published(ModelCard),
    /// This model was fitted from the same snapshots and settings.
    UpToDate(ModelCard),
}

impl Outcome {
    fn is_whole(&self) -> bool {
        !matches!(self, Self::Published(card) if card.is_hurried())
    }
}

pub struct Trainer {
    store: Store,
    config: TrainerConfig,
    cache: RefCell<SnapshotCache>,
}

impl Trainer {
    pub fn new(store: Store, config: TrainerConfig) -> Self {
        Self { store, config, cache: RefCell::default() }
    }

    /// A failure leaves the last model live, so it is reported and tried again.
    pub fn run(&self, every: Duration, stop: &Stop) {
        let (mut alarm, mut is_waiting) = (Alarm::new(Trouble::Model), false);
        let mut schedule: Option<Schedule> = None;
        // What a fit last failed on for a reason that lies in the data.
        let mut hopeless = None;
        while !stop.wait(schedule.as_ref().map_or(Duration::ZERO, |it| it.pause(Instant::now()))) {
            let (manifests, started) = (self.latest_manifests(), Instant::now());
            let events = manifests.as_deref().map_or(0, events_in);
            if schedule.as_ref().is_some_and(|schedule| !schedule.is_due(started, events)) {
                continue;
            }
            let inputs = manifests.as_ref().ok().map(|manifests| self.inputs_of(manifests));
            let mut events_fitted = None;
            if inputs.is_none() || inputs != hopeless {
                let outcome = self.train_promptly();
                hopeless = inputs.filter(|_| !matches!(outcome, Ok(_) | Err(TrainError::Store(_))));
                events_fitted = outcome.as_ref().is_ok_and(Outcome::is_whole).then_some(events);
                report(outcome, &mut alarm, &mut is_waiting);
            }
            let ended = Instant::now();
            schedule =
                Some(Schedule { every, ended, took: ended - started, events: events_fitted });
        }
    }

    pub fn train(&self) -> Result<Outcome, TrainError> {
        self.train_on(&self.latest_manifests()?, false)
    }

    /// Hurries if the newest model knows under half the events. A whole fit is then still due,
    /// whether or not the hurried one went live.
    pub fn train_promptly(&self) -> Result<Outcome, TrainError> {
        let (latest, versions) = (self.latest_manifests()?, self.store.model_versions()?);
        let card = versions.first().and_then(|version| self.store.model_card(version).ok());
        let known = card.map_or(0, |card| card.stored_events());
        self.train_on(&latest, 2 * known < events_in(&latest))
    }

    fn train_on(&self, latest: &[Manifest], is_hurried: bool) -> Result<Outcome, TrainError> {
        let catalogue = read_catalogue(&self.store)?;
        // Stock and prices change all the time, and teach a model little.
        let variants = catalogue.entries().filter_map(|entry| catalogue.group_of(entry)).count();
        let listed = catalogue.entries().count() as u64 ^ (variants as u64) << 32;
        if let Some(card) = self.intact_model_of(self.inputs_of(latest) ^ listed)? {
            return Ok(Outcome::UpToDate(card));
        }
        let started = Instant::now();
        let TrainerConfig { model: name, settings, placements, max_events, clock } = &self.config;
        let Corpus { manifests, mut histories } =
            Corpus::read(&self.store, &mut self.cache.borrow_mut(), *max_events, &catalogue)?;
        if histories.events() == 0 {
            return Err(TrainError::NoEvents);
        }
        let (actions, roles) = (histories.action_counts(), &placements[0].roles);
        actions.require_any(&roles.targets)?;
        if let Err(unseen) = actions.require_each(&roles.targets) {
            tracing::warn!("{unseen}");
        }
        let mut event_clock = EventClock::default();
        manifests.iter().for_each(|manifest| event_clock.merge(&manifest.clock));
        let now = event_clock.now(clock.now());
        // A pool of its own, so that a scorer in the same process never queues behind a fit.
        let threads = rayon::ThreadPoolBuilder::new().thread_name(|_| "fit".into()).build()?;
        let sizes = [
            ("events", histories.events()),
            (ModelCard::STORED_EVENTS, events_in(&manifests) as usize),
            ("users", histories.users()),
            ("items", histories.items()),
        ];
        let test_set = TestSet::take_from(&mut histories, placements, now);
        let training =
            Training::new(settings, placements, &histories, now).with_catalogue(&catalogue);
        let training = &if is_hurried { training.within(HURRIED_BUDGET) } else { training };
        let model = threads.install(|| fit(*name, training))?;
        model.caps().iter().for_each(|cap| tracing::info!("{cap}"));
        let live = self.live_model()?;
        let Verdict { mut figures, rejection } =
            threads.install(|| test_set.check(&model, live.as_ref(), training));

        let (fitted_at, seconds) = (WallClock::System.now(), started.elapsed().as_secs_f64());
        figures.extend(sizes.map(|(name, size)| (name.to_owned(), size as f64)));
        figures.insert("fit_seconds".into(), seconds);
        let is_hurried = is_hurried && training.is_over_budget();
        figures.extend(is_hurried.then(|| (ModelCard::HURRIED.into(), 1.0)));
        let card = ModelCard {
            version: ModelCard::new_version(fitted_at, rejection.is_some()),
            model: name.to_string(),
            fitted_at,
            inputs: if is_hurried { 0 } else { self.inputs_of(&manifests) ^ listed },
            figures,
            rejection,
        };
        self.store.publish_model(&card, &model)?;
        tracing::info!(
            "fitted {} on {} events of {} users in {seconds:.1} s",
            card.label(),
            actions.total(),
            histories.users()
        );
        METRICS.rejected.inc_by(card.rejection.is_some().into());
        METRICS.fits.inc();
        METRICS.fit_seconds.set(seconds);
        self.store.prune_models()?;
        Ok(Outcome::Published(card))
    }

    /// `None` too if it may have seen the check's answers, and so is no fair rival.
    fn live_model(&self) -> Result<Option<Model>, StoreError> {
        let read = |version: String| {
            let is_fair = self.store.model_card(&version)?.figures.contains_key(TestSet::SIZE);
            is_fair.then(|| self.store.model(&version)).transpose()
        };
        let mut readable = self.store.models_by_preference()?.into_iter().map(read);
        readable.find(|model| !model.as_ref().is_err_and(StoreError::is_damage)).unwrap_or(Ok(None))
    }

    fn latest_manifests(&self) -> Result<Vec<Manifest>, StoreError> {
        let latest = Shard::all(self.store.shards()?).map(|it| self.store.latest_manifest(it));
        let latest = latest.collect::<Result<Vec<_>, _>>()?;
        self.cache.borrow_mut().keep_only(&latest);
        Ok(latest)
    }

    fn inputs_of(&self, manifests: &[Manifest]) -> u64 {
        let TrainerConfig { model, settings, placements, max_events, .. } = &self.config;
        // Not the position, which heartbeats move too.
        let shards = Vec::from_iter(manifests.iter().map(|it| (it.events, it.erasures, &it.clock)));
        digest(&(model, settings, placements, max_events, shards))
    }

    /// The newest model's card, if it was fitted from `inputs` and can still be read.
    fn intact_model_of(&self, inputs: u64) -> Result<Option<ModelCard>, StoreError> {
        let Some(version) = self.store.model_versions()?.into_iter().next() else {
            return Ok(None);
        };
        let intact = self.store.model_card(&version).and_then(|card| match card.inputs == inputs {
            true => self.store.model::<Model>(&version).map(|_| Some(card)),
            false => Ok(None),
        });
        intact.or_else(|error| if error.is_damage() { Ok(None) } else { Err(error) })
    }
}

fn report(outcome: Result<Outcome, TrainError>, alarm: &mut Alarm, is_waiting: &mut bool) {
    let was_waiting = std::mem::take(is_waiting);
    match outcome {
        Ok(Outcome::Published(card) | Outcome::UpToDate(card)) => match &card.rejection {
            Some(why) => alarm.raise(format!("{} does not go live: {why}. The live model stays, and the next refit is checked anew", card.label())),
            None => alarm.clear(),
        },
        Err(
            lack @ (TrainError::NoEvents
            | TrainError::Store(StoreError::NoSnapshots(_) | StoreError::NoSnapshot(_))),
        ) => {
            alarm.clear();
            *is_waiting = true;
            if !was_waiting {
                tracing::info!("waiting to fit a model: {lack}");
            }
        }
        Err(error) => {
            METRICS.failures.inc();
            alarm.raise(format!("cannot fit a model: {error}"));
        }
    }
}
