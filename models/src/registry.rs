//! Every model by name. To add one, implement [`Family`] and add a line to `register!`.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::query::Query;
use crate::shortlist::Shortlist;
use crate::training::Training;

/// Models that share a stored form and a way to rank.
pub(crate) trait Family {
    type Variant: Copy + Send + Sync + 'static;

    /// The names that `--model` takes.
    fn variants() -> Vec<(String, Self::Variant)>;

    fn fit(variant: Self::Variant, training: &Training) -> Self;

    fn rank(&self, query: &Query, list: &mut Shortlist);

    /// Ranks only what resembles the one item in the query's history.
    fn rank_similar(&self, query: &Query, list: &mut Shortlist) {
        self.rank(query, list);
    }

    /// The probability of a target action on each of these items of the user's, if it can tell.
    fn intents(&self, _: &Query, _items: &[u32]) -> Option<Vec<f32>> {
        None
    }

    /// What the fit measured of itself.
    fn figures(&self) -> BTreeMap<String, f64> {
        BTreeMap::new()
    }

    /// False if a fit diverged.
    fn is_finite(&self) -> bool {
        true
    }
}

struct Recipe {
    name: String,
    fit: Box<dyn Fn(&Training) -> Fitted + Send + Sync>,
}

fn recipes<F: Family + 'static>(wrap: fn(F) -> Fitted) -> impl Iterator<Item = Recipe> {
    F::variants().into_iter().map(move |(name, variant)| Recipe {
        name,
        fit: Box::new(move |training| wrap(F::fit(variant, training))),
    })
}

macro_rules! register {
    ($($tag:ident($family:ty),)*) => {
        #[derive(Debug, Serialize, Deserialize)]
        pub(crate) enum Fitted {
            $($tag($family),)*
        }

        impl Fitted {
            pub fn rank(&self, query: &Query, list: &mut Shortlist) {
                match self {
                    $(Self::$tag(model) => model.rank(query, list),)*
                }
            }

            pub fn rank_similar(&self, query: &Query, list: &mut Shortlist) {
                match self {
                    $(Self::$tag(model) => model.rank_similar(query, list),)*
                }
            }

            pub fn intents(&self, query: &Query, items: &[u32]) -> Option<Vec<f32>> {
                match self {
                    $(Self::$tag(model) => model.intents(query, items),)*
                }
            }

            pub fn figures(&self) -> BTreeMap<String, f64> {
                match self {
                    $(Self::$tag(model) => model.figures(),)*
                }
            }

            pub fn is_finite(&self) -> bool {
                match self {
                    $(Self::$tag(model) => model.is_finite(),)*
                }
            }
        }

        static RECIPES: LazyLock<Vec<Recipe>> =
            LazyLock::new(|| std::iter::empty()$(.chain(recipes(Fitted::$tag)))*.collect());
    };
}

// A stored model names its family by position, so new lines go last.
register! {
    Sequence(crate::sequence::SequenceModel),
    Ibcf(crate::collaborative::Collaborative<crate::ibcf::Ibcf>),
    Wrmf(crate::collaborative::Collaborative<crate::wrmf::Wrmf>),
    Similarity(crate::graph::similarity::Similarity),
    Gcp(crate::graph::gcp::Gcp),
    Baseline(crate::baselines::Baseline),
    Blend(crate::blend::Blend),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ModelName(usize);

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("there is no model `{0}`; choose from {names}", names = all_names())]
pub struct UnknownModel(String);

fn all_names() -> String {
    ModelName::all().map(ModelName::as_str).collect::<Vec<_>>().join(", ")
}

impl ModelName {
    pub fn all() -> impl Iterator<Item = Self> {
        (0..RECIPES.len()).map(Self)
    }

    pub fn as_str(self) -> &'static str {
        &RECIPES[self.0].name
    }

    pub(crate) fn fit(self, training: &Training) -> Fitted {
        (RECIPES[self.0].fit)(training)
    }
}

impl Default for ModelName {
    fn default() -> Self {
        "blend".parse().expect("the default model is registered")
    }
}

impl FromStr for ModelName {
    type Err = UnknownModel;

    fn from_str(text: &str) -> Result<Self, UnknownModel> {
        Self::all().find(|name| name.as_str() == text).ok_or_else(|| UnknownModel(text.into()))
    }
}

impl fmt::Display for ModelName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Debug for ModelName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl Serialize for ModelName {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

impl<'de> Deserialize<'de> for ModelName {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}
