//! From messages and files to stored sessions.
//!
//! The [`Router`] decodes the input topics and sends each event to its user's shard. The
//! [`Appender`] stores what arrives for the shards that this worker owns. The [`Keeper`] takes
//! their snapshots and clears away what is no longer needed.

mod appender;
mod decode;
mod error;
mod forget;
mod keeper;
mod log;
mod loss;
pub mod metrics;
mod pipeline;
mod round;
mod router;
mod send;

pub use appender::Appender;
pub use decode::{Rejection, decode_message};
pub use error::IngestError;
pub use forget::forget;
pub use keeper::{Keeper, Upkeep};
pub use log::{LogError, read_log};
pub use loss::accept_loss;
pub use pipeline::Pipeline;
pub use router::Router;
pub use send::{Sender, message_of};
