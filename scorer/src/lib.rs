//! Decides when to refresh which list, and publishes it.
//!
//! The [`ModelWatcher`] and the [`TrendSharer`] keep [`Live`] current from threads of their own,
//! so that the [`Scorer`] swaps models and trends without pausing.

mod error;
mod live;
pub mod metrics;
mod model_watcher;
mod output;
mod refresh;
mod scorer;
mod sweep;
mod trend_sharer;

pub use error::ScorerError;
pub use live::Live;
pub use model_watcher::ModelWatcher;
pub use scorer::{Scorer, Scoring};
pub use sweep::SweepSettings;
pub use trend_sharer::TrendSharer;
