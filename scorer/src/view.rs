//! One consistent look at the model, the trends, the catalogue and the rules. The topics and HTTP
//! both make their lists here, so they cannot disagree.

use std::sync::Arc;
use std::time::Duration;

use nextact_catalogue::{Catalogue, Expression};
use nextact_models::{Model, Objective, OpenSession, Placements, Request, Rules};
use nextact_schemas::format::digest;
use nextact_schemas::{History, ItemId, Recommendation, Timestamp, UserId, Variant};
use nextact_store::{HistoryQuery, Sessions, StoreError, UserHistory};
use parking_lot::RwLockReadGuard;

use crate::inputs::{InputsVersion, LiveModels, Serving, TrendSnapshot};
use crate::{Experiment, Treatment};

pub struct View<'a> {
    pub(crate) serving: &'a Serving,
    pub(crate) models: Arc<LiveModels>,
    pub(crate) trends: Arc<TrendSnapshot>,
    pub(crate) catalogue: RwLockReadGuard<'a, Catalogue>,
    pub placements: Arc<Placements>,
    pub now: Timestamp,
}

/// Who a list is for. The default is someone of whom nothing is known.
#[derive(Default)]
pub struct Visitor {
    pub variant: Variant,
    pub history: UserHistory,
}

impl Visitor {
    /// Whether they have any events.
    pub fn is_known(&self) -> bool {
        !self.history.steps.is_empty()
    }
}

/// What a caller may ask beyond a placement's rules.
#[derive(Clone, Copy)]
pub struct ListOptions<'a> {
    pub length: Option<usize>,
    pub offset: usize,
    pub filters: &'a [Expression],
    /// The page, the visit or the cart so far.
    pub items: &'a [ItemId],
    pub excluded: &'a dyn Fn(&ItemId) -> bool,
    /// These are put in order, and nothing else is listed.
    pub candidates: Option<&'a [ItemId]>,
}

impl ListOptions<'_> {
    pub const NONE: Self = Self {
        length: None,
        offset: 0,
        filters: &[],
        items: &[],
        excluded: &|_| false,
        candidates: None,
    };
}

impl View<'_> {
    pub fn catalogue(&self) -> &Catalogue {
        &self.catalogue
    }

    pub fn trained(&self) -> Option<&Model> {
        self.models.usual.trained()
    }

    pub(crate) fn inputs_version(&self) -> InputsVersion {
        let LiveModels { usual, of_arms, pinned } = &*self.models;
        let Experiment { split, treatments } = &self.serving.experiment;
        let cards = of_arms.values().chain([usual]).filter_map(|it| Some(&it.trained.as_ref()?.0));
        let kinds = cards
            .clone()
            .map(|it| (&it.model, it.is_hurried(), it.stored_events().checked_ilog2()));
        let rules = (self.placements.fingerprint(), self.catalogue.is_complete);
        let basis = digest(&(rules, split, treatments, pinned, Vec::from_iter(kinds)));
        InputsVersion { basis, fit: digest(&(basis, Vec::from_iter(cards.map(|it| &it.version)))) }
    }

    /// Whether a published list may depend on more of a listing than whether it is served.
    pub(crate) fn has_filters(&self) -> bool {
        let of_arms =
            self.serving.experiment.treatments.keys().map(|it| self.placements.of_arm(it));
        of_arms.chain([&*self.placements]).flat_map(Placements::iter).any(|(name, rules)| {
            let is_built_in = Objective::ALL.iter().any(|it| it.name() == name);
            let is_published = is_built_in || self.placements.published().any(|it| it.0 == name);
            is_published && !rules.filters.is_empty()
        })
    }

    /// Those of the changed items that published lists may no longer hold.
    pub(crate) fn suspects<'a>(&self, mut changed: Vec<&'a ItemId>) -> Vec<&'a ItemId> {
        if !changed.is_empty() && !self.has_filters() {
            changed.retain(|item| !self.catalogue.serves(item, self.now));
        }
        changed
    }

    /// A hash of all that the catalogue says of whether a list may hold these items.
    pub(crate) fn listings(&self, items: &[ItemId], has_filters: bool) -> u32 {
        let of = |item| {
            let entry = has_filters.then(|| self.catalogue.entry(item)).flatten();
            let digest = entry.map_or(0, |entry| entry.listing.digest() as u32);
            if self.catalogue.serves(item, self.now) { digest } else { 1 }
        };
        items.iter().fold(0, |sum, item| sum.wrapping_mul(31).wrapping_add(of(item)))
    }

    pub fn arm_of(&self, user: &UserId) -> Variant {
        self.serving.experiment.split.arm_of(user)
    }

    /// With as much of the user's context as `expressions` read.
    pub fn history<'a>(
        &'a self,
        user: &UserId,
        sessions: &Sessions,
        expressions: impl IntoIterator<Item = &'a Expression>,
    ) -> Result<UserHistory, StoreError> {
        sessions.history(user, &self.history_query(expressions))
    }

    pub(crate) fn history_query<'a>(
        &'a self,
        expressions: impl IntoIterator<Item = &'a Expression>,
    ) -> HistoryQuery<'a> {
        let names = expressions.into_iter().flat_map(Expression::user_fields);
        HistoryQuery { roles: &self.serving.roles, context: names.map(String::as_str).collect() }
    }

    /// The list, and the name of what made it. In place of a personal list, held-out users and
    /// those of whom nothing is known get trending items.
    pub fn list(
        &self,
        rules: &Rules,
        visitor: &Visitor,
        options: ListOptions,
    ) -> (&str, Vec<Recommendation>) {
        let ListOptions { length, offset, filters, items, excluded, candidates } = options;
        let (treatment, usual) =
            (self.serving.experiment.treatment(&visitor.variant), &self.models.usual);
        let model = match treatment {
            Treatment::External => {
                return (
                    "external",
                    candidates.into_iter().flatten().map(Recommendation::given).collect(),
                );
            }
            // Nothing that is not personal could stand in for it.
            Treatment::Trending if rules.objective == Objective::Again && candidates.is_none() => {
                return (Objective::Trending.name(), Vec::new());
            }
            Treatment::Model(name) => self.models.of_arms.get(&name).unwrap_or(usual),
            Treatment::Trending | Treatment::Usual => usual,
        };
        let is_held_out = treatment == Treatment::Trending;
        let is_stranger = !visitor.is_known() && !items.iter().any(|item| self.knows(item));
        let mut rules = match rules.objective.is_personal() {
            true if is_stranger || is_held_out => rules.for_objective(Objective::Trending),
            _ => rules.clone(),
        };
        rules.length = length.unwrap_or(rules.length);
        rules.discount_ignored &= !is_held_out;
        let mut request =
            Request { items, offset, filters, excluded, ..self.request(&rules, visitor) };
        let only_bars;
        if is_held_out && rules.objective.needs_item() {
            only_bars = [request.history.older, request.history.steps].concat();
            request.history = History { older: &only_bars, ..History::latest(&[]) };
        }
        let list = match candidates {
            Some(candidates) => nextact_models::rerank(model.trained(), &request, candidates),
            None => nextact_models::recommend(model.trained(), &request),
        };
        (if rules.objective.is_counted() { rules.objective.name() } else { &model.label }, list)
    }

    pub(crate) fn knows(&self, item: &ItemId) -> bool {
        let product = self.catalogue().product(item);
        self.catalogue().describing(item).is_some()
            || self.trends.trends.has_votes(product)
            || self.trained().is_some_and(|model| model.items().binary_search(product).is_ok())
    }

    pub fn open_sessions(&self, visitor: &Visitor, obeys_bars: bool) -> Vec<OpenSession> {
        let Rules { roles, bar_for, .. } = self.placements.built_in(Objective::ForYou);
        let unbarred = || roles.barring().map(|action| (action.clone(), Duration::ZERO)).collect();
        let bar_for = if obeys_bars { bar_for.clone() } else { unbarred() };
        let rules = Rules { bar_for, ..Rules::new(roles.clone()) };
        nextact_models::open_sessions(self.trained(), &self.request(&rules, visitor))
    }

    pub(crate) fn request<'a>(&'a self, rules: &'a Rules, visitor: &'a Visitor) -> Request<'a> {
        let UserHistory { steps, older, context, impressions } = &visitor.history;
        let history = History { older, ..History::latest(steps) };
        Request {
            history,
            context,
            impressions,
            ..Request::new(rules, &self.trends.trends, self.catalogue(), self.now)
        }
    }
}
