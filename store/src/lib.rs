//! What nextact keeps: sessions in RocksDB on a worker's disk, and in the shared *store* (a folder
//! or an S3 bucket) their snapshots, the models and a few small records.

mod error;
mod models;
mod objects;
mod owned;
mod records;
mod sessions;
mod snapshots;
mod state;

pub use error::StoreError;
pub use models::ModelCard;
pub use objects::Store;
pub use owned::OwnedShards;
pub use records::{Failure, Identity, WorkerReport};
pub use sessions::{Appended, Fingerprint, Frozen, Marks, OutputCursor, Sessions};
pub use snapshots::{Manifest, Uploader};
pub use state::StateDir;
