//! From messages and files to stored sessions.
//!
//! The [`Router`] decodes the input topics and sends each event to its user's shard. The
//! [`Appender`] stores what arrives for the shards that this worker owns. The [`Keeper`] takes
//! their snapshots and clears away what is no longer needed.

mod appender;
mod catalogue;
mod error;
mod forget;
pub mod input;
mod keeper;
mod lag;
mod listing;
pub mod log;
mod loss;
mod message;
pub mod metrics;
mod pipeline;
mod positions;
mod round;
mod router;
mod send;
mod sources;

pub use appender::Appender;
pub use catalogue::{CatalogueReader, replace_catalogue};
pub use error::IngestError;
pub use forget::forget;
pub use keeper::{Keeper, Upkeep};
pub use loss::accept_loss;
pub use message::message_of;
pub use pipeline::Pipeline;
pub use router::Router;
pub use send::{Repeats, Sender};
pub use sources::{Decoding, Sources};
