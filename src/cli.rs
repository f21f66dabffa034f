use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

use crate::commands::{export, models, tail};
use crate::local;

/// A streaming recommender for Kafka: user actions in, a fresh list for each user out.
#[derive(Parser)]
#[command(version, after_help = "Start with: nextact local")]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub shared: Shared,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run the whole pipeline on an embedded broker, fed with a log or a simulated shop
    #[command(
        after_help = "Example: nextact local events.csv --target buy --once --lists lists.jsonl"
    )]
    Local(local::Args),
    /// Run a worker and the trainer in one process
    #[command(after_help = "Example: nextact run --brokers kafka:9092 --target buy")]
    Run,
    /// Store events and publish lists
    #[command(after_help = "Example: nextact worker --brokers kafka:9092 --store s3://bucket/recs")]
    Worker,
    /// Refit the model from the snapshots in the store
    #[command(after_help = "Example: nextact trainer --store s3://bucket/recs --once")]
    Trainer {
        /// Fit once and exit
        #[arg(long)]
        once: bool,
    },
    /// Produce a log's events to the input topic
    #[command(after_help = "Example: nextact send events.csv.gz --brokers kafka:9092")]
    Send { log: PathBuf },
    /// Print lists as they are published
    #[command(after_help = "Example: nextact tail --user u42 --brokers kafka:9092")]
    Tail(tail::Args),
    /// Print the events in the latest snapshots as a log
    #[command(after_help = "Example: nextact export --user u42")]
    Export(export::Args),
    /// List the models in the store, or pin one to roll back to it
    #[command(after_help = "Example: nextact models pin 20270102-100000-123abcd")]
    Models(models::Args),
    /// Show lag, freshness, the live model and the last failure
    #[command(after_help = "Example: nextact status --brokers kafka:9092")]
    Status {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Erase a user's events and withdraw the user's list
    #[command(after_help = "Example: nextact forget u42 --brokers kafka:9092")]
    Forget {
        #[arg(allow_negative_numbers = true)]
        user: String,
    },
    /// Let workers go on after a gap in a topic, or on another cluster
    #[command(after_help = "Example: nextact accept-loss --brokers kafka:9092")]
    AcceptLoss,
}

/// Each of these is also a setting, and overrides the file and the environment.
#[derive(Args, Default)]
#[command(next_help_heading = "Settings")]
pub struct Shared {
    /// A TOML file of settings
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The prefix of the pipeline's topics, groups and folders [default: nextact]
    #[arg(long, global = true)]
    name: Option<String>,
    /// Kafka's addresses [default: localhost:9092]
    #[arg(long, global = true, value_name = "HOST:PORT,...")]
    brokers: Option<String>,
    /// The input topics [default: NAME.events]
    #[arg(long, global = true, value_name = "TOPIC,...")]
    topics: Vec<String>,
    /// The actions that lists should lead to [default: buy]
    #[arg(long, global = true, value_name = "ACTION,...")]
    target: Vec<String>,
    /// The actions that reject an item
    #[arg(long, global = true, value_name = "ACTION,...")]
    negative: Vec<String>,
    /// The model to fit
    #[arg(long, global = true)]
    model: Vec<String>,
    /// The worker's own folder [default: nextact-state]
    #[arg(long, global = true, value_name = "FOLDER")]
    state_dir: Option<String>,
    /// Where snapshots and models go: a folder or s3://BUCKET/PREFIX [default: nextact-store]
    #[arg(long, global = true)]
    store: Option<String>,
    /// Where to serve HTTP [default: 127.0.0.1:8480, or any port if that is taken]
    #[arg(long, global = true, value_name = "HOST:PORT")]
    http: Option<String>,
    /// The time between snapshots [default: 1m]
    #[arg(long, global = true, value_name = "DURATION")]
    snapshot_every: Option<String>,
    /// The time between refits [default: 15m]
    #[arg(long, global = true, value_name = "DURATION")]
    train_every: Option<String>,
    /// Any setting, such as ibcf.neighbours=50 or kafka.security.protocol=ssl
    #[arg(long, global = true, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
}

impl Shared {
    /// The named flags that were given, as keys and values of settings.
    pub fn flags(&self) -> impl Iterator<Item = (&'static str, String)> {
        let joined = |values: &[String]| (!values.is_empty()).then(|| values.join(","));
        let flags = [
            ("name", self.name.clone()),
            ("brokers", self.brokers.clone()),
            ("topics", joined(&self.topics)),
            ("target", joined(&self.target)),
            ("negative", joined(&self.negative)),
            ("model", joined(&self.model)),
            ("state_dir", self.state_dir.clone()),
            ("store", self.store.clone()),
            ("http", self.http.clone()),
            ("snapshot_every", self.snapshot_every.clone()),
            ("train_every", self.train_every.clone()),
        ];
        flags.into_iter().filter_map(|(key, value)| Some((key, value?)))
    }
}
