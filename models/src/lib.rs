//! The mathematics: [`fit`] turns histories into a [`Model`], and [`recommend`] makes a list.
//!
//! Both are pure. The same input gives the same output, in any order of users and on any number
//! of threads.

mod baselines;
mod collaborative;
mod graph;
mod held_out;
mod histories;
mod ibcf;
mod model;
mod neighbours;
mod query;
mod registry;
mod sequence;
mod sessions;
mod settings;
mod shortlist;
mod sparse;
mod training;
mod trends;
mod vocabulary;
mod wrmf;

pub use held_out::HeldOut;
pub use histories::{Histories, HistoriesBuilder};
pub use model::{FitError, Model, fit, recommend};
pub use query::{Request, Rules};
pub use registry::{ModelName, UnknownModel};
pub use sequence::Delays;
pub use settings::{ModelSettings, SettingsError};
pub use trends::{SHARED_LEADERS, Trends};

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}
