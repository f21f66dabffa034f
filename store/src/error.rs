use std::path::{Path, PathBuf};

use nextact_schemas::Shard;
use nextact_schemas::format::FormatError;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error(
        "the state folder {0} is locked by another nextact process; \
         stop that one, or give each worker its own --state-dir"
    )]
    Locked(PathBuf),
    #[error("cannot use {path}: {cause}{}", cure(&cause.to_string()))]
    File { path: PathBuf, cause: std::io::Error },
    #[error("the sessions database failed: {0}{cure}", cure = cure(.0.as_ref()))]
    Database(rocksdb::Error),
    #[error(
        "a record of the sessions database cannot be read; \
         delete the state folder, and the worker restores it from the snapshots"
    )]
    Unreadable,
    #[error("cannot use the store {store}: {cause}{}", cure(cause))]
    Unavailable { store: String, cause: String },
    #[error("--store must be a folder or s3://BUCKET/PREFIX, and {0} is neither")]
    Location(String),
    #[error("{0} must not hold keys; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY instead")]
    Credentials(&'static str),
    #[error("the bucket of the store {0} does not exist; check --store, or create the bucket")]
    NoBucket(String),
    #[error("{0} is missing from the store; check --store and the bucket's lifecycle rules")]
    Missing(String),
    #[error("{name}: {cause}")]
    Format { name: String, cause: FormatError },
    #[error(
        "the store {0} holds no snapshots; check --store and --name, \
         or wait until a worker has taken its first ones"
    )]
    NoSnapshots(String),
    #[error("shard {0} has no snapshot yet; wait until its worker has taken one")]
    NoSnapshot(Shard),
    #[error(
        "no snapshot of shard {shard} can be restored: {cause}. \
         Restart the worker that holds the shard, and it uploads a whole new one"
    )]
    NoIntactSnapshot { shard: Shard, cause: Box<StoreError> },
    #[error(
        "the state folder {folder} belongs to another Kafka cluster ({cluster}); \
         check --brokers, or use an empty --state-dir"
    )]
    ForeignState { folder: PathBuf, cluster: String },
    #[error(
        "the store {store} belongs to Kafka cluster {expected}, not {found}. Check --brokers, or use \
         an empty --store. To go on with these sessions on the new cluster, run `nextact accept-loss`"
    )]
    ForeignStore { store: String, expected: String, found: String },
    #[error(
        "the stored sessions are split into {stored} shards, but the topics have {found} partitions. \
         The number cannot change: `nextact export` the events and `nextact send` them under a new --name"
    )]
    ShardCount { stored: i32, found: i32 },
}

fn cure(cause: &str) -> &'static str {
    if cause.contains("No space left") {
        ". The disk is full: free some space and start again; no event is lost"
    } else {
        ""
    }
}

impl From<rocksdb::Error> for StoreError {
    fn from(error: rocksdb::Error) -> Self {
        Self::Database(error)
    }
}

impl StoreError {
    pub(crate) fn file(path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        move |cause| Self::File { path: path.to_owned(), cause }
    }

    /// Whether trying again later may succeed.
    pub fn is_outage(&self) -> bool {
        matches!(self, Self::Unavailable { .. })
    }

    /// Whether the data is broken, so that an older copy is the next best thing.
    pub fn is_damage(&self) -> bool {
        match self {
            Self::Missing(_) | Self::Unreadable | Self::NoIntactSnapshot { .. } => true,
            Self::Format { cause, .. } => !matches!(cause, FormatError::Newer { .. }),
            Self::Database(error) => error.kind() == rocksdb::ErrorKind::Corruption,
            _ => false,
        }
    }
}
