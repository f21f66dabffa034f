//! The built-in placements, and those that a team derives from them.

use std::collections::BTreeMap;

use nextact_catalogue::{Catalogue, Expression};
use nextact_schemas::Variant;
use nextact_schemas::format::digest;
use serde::{Deserialize, Serialize};

use super::objective::Objective;
use super::rules::{Boost, Pin, Rules, Touched};

/// One table under `[placements]`. What it leaves out is inherited, apart from `publish`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PlacementSettings {
    pub from: Option<String>,
    pub length: Option<usize>,
    pub touched: Option<Touched>,
    /// 0 is no limit.
    pub per_category: Option<usize>,
    /// Beside those that are inherited.
    pub filter: Option<String>,
    pub boost: Option<Vec<BoostSettings>>,
    pub pin: Option<Vec<Pin>>,
    pub discount_ignored: Option<bool>,
    pub publish: bool,
}

impl PlacementSettings {
    fn over(self, usual: Self) -> Self {
        Self {
            from: self.from.or(usual.from),
            length: self.length.or(usual.length),
            touched: self.touched.or(usual.touched),
            per_category: self.per_category.or(usual.per_category),
            filter: self.filter.or(usual.filter),
            boost: self.boost.or(usual.boost),
            pin: self.pin.or(usual.pin),
            discount_ignored: self.discount_ignored.or(usual.discount_ignored),
            publish: usual.publish,
        }
    }
}

type Tables = BTreeMap<String, PlacementSettings>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BoostSettings {
    pub when: String,
    pub by: f32,
}

const MOST_BOOSTS: usize = 10;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum PlacementError {
    #[error("there is no placement {name:?}; there are {known}")]
    Unknown { name: String, known: String },
    #[error("the placement {name:?} is not valid: {cause}")]
    Invalid { name: String, cause: String },
    #[error("in the arm {0}, {1}")]
    InArm(Variant, Box<Self>),
}

#[derive(Clone, Debug)]
pub struct Placements {
    by_name: BTreeMap<String, Rules>,
    /// For the arms of an experiment that have rules of their own.
    by_arm: BTreeMap<Variant, Self>,
    fingerprint: u64,
}

impl Placements {
    /// `defaults` are the top-level rules.
    pub fn new(defaults: &Rules, tables: &Tables) -> Result<Self, PlacementError> {
        let names = Objective::ALL.map(Objective::name).into_iter();
        let placement = |name: &str| match derive(name, defaults, tables, tables.len()) {
            Ok(rules) => Ok((name.to_owned(), rules)),
            Err(cause) => Err(PlacementError::Invalid { name: name.into(), cause }),
        };
        let by_name = names
            .chain(tables.keys().map(String::as_str))
            .map(placement)
            .collect::<Result<_, _>>()?;
        Ok(Self { fingerprint: digest(&by_name), by_name, by_arm: BTreeMap::new() })
    }

    /// Gives an arm the usual `tables` with its `changes`. It keeps their names and topics.
    pub fn add_arm(
        &mut self,
        arm: &Variant,
        defaults: &Rules,
        tables: &Tables,
        changes: &Tables,
    ) -> Result<(), PlacementError> {
        let (in_arm, mut tables) =
            (|cause| PlacementError::InArm(arm.clone(), Box::new(cause)), tables.clone());
        for (name, change) in changes {
            self.get(name).map_err(in_arm)?;
            let table = tables.entry(name.clone()).or_default();
            *table = change.clone().over(table.clone());
        }
        let own = Self::new(defaults, &tables).map_err(in_arm)?;
        for (name, rules) in own.iter() {
            let publishes = changes.get(name).is_some_and(|change| change.publish);
            if publishes
                || rules.objective.needs_item() != self.by_name[name].objective.needs_item()
            {
                let cause = "an arm cannot change `publish`, nor whether an item is needed".into();
                return Err(in_arm(PlacementError::Invalid { name: name.into(), cause }));
            }
        }
        self.fingerprint = digest(&(self.fingerprint, arm, own.fingerprint));
        self.by_arm.insert(arm.clone(), own);
        Ok(())
    }

    pub fn of_arm(&self, arm: &Variant) -> &Self {
        self.by_arm.get(arm).unwrap_or(self)
    }

    /// Equal for equal rules.
    pub fn fingerprint(&self) -> u64 {
        self.fingerprint
    }

    pub fn get(&self, name: &str) -> Result<&Rules, PlacementError> {
        self.by_name.get(name).ok_or_else(|| PlacementError::Unknown {
            name: name.chars().take(100).collect(),
            known: Vec::from_iter(self.by_name.keys().map(String::as_str)).join(", "),
        })
    }

    pub fn built_in(&self, objective: Objective) -> &Rules {
        &self.by_name[objective.name()]
    }

    /// The built-in placements that models learn an objective for, `for-you` first.
    pub fn learned(&self) -> Vec<Rules> {
        let objectives = Objective::ALL.into_iter().filter(|objective| objective.is_learned());
        objectives.map(|objective| self.learned_as(objective)).collect()
    }

    /// Filters, boosts and pins change at any time, so a model knows nothing of them.
    pub fn learned_as(&self, objective: Objective) -> Rules {
        let (filters, boosts, pins) = Default::default();
        Rules { filters, boosts, pins, ..self.built_in(objective).clone() }
    }

    /// Fails if the placement has an expression that makes no sense for this catalogue.
    pub fn check(&self, name: &str, catalogue: &Catalogue) -> Result<(), PlacementError> {
        let checked = self.get(name)?.expressions().try_for_each(|it| catalogue.check(it));
        checked.map_err(|cause| PlacementError::Invalid { name: name.into(), cause })?;
        self.by_arm.iter().try_for_each(|(arm, own)| {
            own.check(name, catalogue)
                .map_err(|cause| PlacementError::InArm(arm.clone(), cause.into()))
        })
    }

    pub fn published(&self) -> impl Iterator<Item = (&str, &Rules)> {
        self.iter().filter(|(_, rules)| rules.publish)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Rules)> {
        self.by_name.iter().map(|(name, rules)| (name.as_str(), rules))
    }
}

pub fn is_plain_name(name: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    (1..=32).contains(&name.len()) && name.bytes().all(is_plain)
}

/// `hops` bounds the chain of `from`, which could be a circle.
fn derive(name: &str, defaults: &Rules, tables: &Tables, hops: usize) -> Result<Rules, String> {
    if !is_plain_name(name) {
        return Err("a name has up to 32 letters, digits, '-' and '_'".into());
    }
    let built_in = Objective::ALL.into_iter().find(|objective| objective.name() == name);
    let choices = || Objective::ALL.map(Objective::name).join(", ");
    let table = match (tables.get(name), built_in) {
        (Some(table), _) => table,
        (None, Some(objective)) => return Ok(defaults.built_in(objective)),
        (None, None) => {
            return Err(format!("there is no {name:?} to derive from; there are {}", choices()));
        }
    };
    let mut rules = match (built_in, &table.from) {
        (Some(objective), None) => defaults.built_in(objective),
        (Some(_), Some(_)) => return Err("it is built in, so it takes no `from`".into()),
        (None, None) => return Err(format!("it needs `from`, such as one of {}", choices())),
        (None, Some(_)) if hops == 0 => return Err("`from` forms a cycle".into()),
        (None, Some(parent)) => derive(parent, defaults, tables, hops - 1)?,
    };
    rules.length = table.length.unwrap_or(rules.length);
    rules.touched = table.touched.unwrap_or(rules.touched);
    rules.discount_ignored = table.discount_ignored.unwrap_or(rules.discount_ignored);
    rules.publish = table.publish;
    rules.per_category = table.per_category.or(rules.per_category).filter(|most| *most > 0);
    if !(1..=Rules::LONGEST).contains(&rules.length) {
        return Err(format!("`length` must be from 1 to {}", Rules::LONGEST));
    }
    if rules.objective == Objective::Again && rules.touched != Touched::Only {
        return Err("it lists only the user's earlier targets, so it takes no `touched`".into());
    }
    rules.filters.extend(table.filter.as_deref().map(Expression::parse).transpose()?);
    rules.boosts = table.boost.as_deref().map(boosts).transpose()?.unwrap_or(rules.boosts);
    rules.pins = table.pin.clone().map(pins).transpose()?.unwrap_or(rules.pins);
    if let Some(Pin { item, at }) = rules.pins.last().filter(|pin| pin.at > rules.length) {
        return Err(format!("{item} is pinned at {at}, beyond its `length` of {}", rules.length));
    }
    Ok(rules)
}

fn boosts(settings: &[BoostSettings]) -> Result<Vec<Boost>, String> {
    if settings.len() > MOST_BOOSTS || settings.iter().any(|it| !(0.01..=100.0).contains(&it.by)) {
        return Err(format!("it may have up to {MOST_BOOSTS} boosts, each `by` 0.01 to 100"));
    }
    settings.iter().map(|it| Ok(Boost { when: Expression::parse(&it.when)?, by: it.by })).collect()
}

fn pins(mut pins: Vec<Pin>) -> Result<Vec<Pin>, String> {
    pins.sort_by_key(|pin| pin.at);
    for (earlier, Pin { item, at }) in pins.iter().enumerate() {
        if *at == 0 {
            return Err("a pin's `at` counts from 1".into());
        }
        if pins[..earlier].iter().any(|other| other.at == *at || other.item == *item) {
            return Err(format!("the pin of {item} at {at} repeats an item or a place"));
        }
    }
    Ok(pins)
}
