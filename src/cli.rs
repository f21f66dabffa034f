use std::path::PathBuf;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use nextact_evaluate::{EvaluateArgs, ReplayArgs};

use crate::commands::{check, dead_letters, export, forget, lists, models, purge, report, tail};
use crate::local;
use crate::settings::Flags;

/// A streaming recommender for Kafka: user actions in, a fresh list for each user out.
#[derive(Parser)]
#[command(
    version,
    after_help = "Start with `nextact check events.csv`, or with `nextact local` for a simulated shop."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub flags: Flags,
}

const NEED_NO_PIPELINE: [&str; 4] = ["check", "replay", "evaluate", "completions"];
const READ_EVENTS: [&str; 10] = [
    "local",
    "check",
    "replay",
    "evaluate",
    "run",
    "worker",
    "send",
    "catalogue",
    "forget",
    "dead-letters",
];

impl Cli {
    /// Every command accepts every setting, but its help shows only the groups that it uses.
    pub fn from_arguments() -> Self {
        let mut command = Self::command();
        command.build();
        let mut command = command.mut_subcommands(|subcommand| {
            let name = subcommand.get_name().to_owned();
            subcommand.mut_args(|flag| match flag.get_help_heading() {
                Some(Flags::PIPELINE) => flag.hide(NEED_NO_PIPELINE.contains(&&*name)),
                Some(Flags::INPUT) => flag.hide(!READ_EVENTS.contains(&&*name)),
                _ => flag,
            })
        });
        Self::from_arg_matches(&command.get_matches_mut())
            .unwrap_or_else(|error| error.format(&mut command).exit())
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Try the whole pipeline without Kafka, on your log or on a simulated shop
    #[command(after_help = "Example: nextact local events.csv --target buy --catalogue items.csv")]
    Local(local::Args),
    /// Show how a log of events or a product feed is read, and what is wrong with it
    #[command(after_help = "Example: nextact check events.csv --target purchase")]
    Check(check::Args),
    /// Measure how accurate the lists would have been on a log
    #[command(after_help = "Example: nextact replay events.csv --target buy --report replay.html")]
    Replay {
        /// A file, a folder of parts, or - for standard input
        log: PathBuf,
        /// A product feed. Only its items are listed, and the model learns from their content
        #[arg(long, value_name = "FILE")]
        catalogue: Option<PathBuf>,
        #[command(flatten)]
        args: ReplayArgs,
    },
    /// Compare models on a log, by the protocol of a research paper
    #[command(
        after_help = "Example: nextact evaluate events.csv --protocol leave-one-out --model cosine,gcp"
    )]
    Evaluate {
        /// A file, a folder of parts, or - for standard input
        log: PathBuf,
        #[command(flatten)]
        args: EvaluateArgs,
    },
    /// Run a worker and the trainer in one process
    #[command(after_help = "Example: nextact run --brokers kafka:9092 --target buy")]
    Run,
    /// Store events, and serve lists on topics and over HTTP
    #[command(after_help = "Example: nextact worker --brokers kafka:9092 --store s3://bucket/recs")]
    Worker,
    /// Refit the model from the snapshots in the store
    #[command(after_help = "Example: nextact trainer --store s3://bucket/recs --once")]
    Trainer {
        /// Fit once and exit
        #[arg(long)]
        once: bool,
    },
    /// Load a log's events into the pipeline. It is safe to send a log again
    #[command(after_help = "Example: nextact send events.csv.gz --brokers kafka:9092")]
    Send {
        /// A file, a folder of parts, or - for standard input
        log: PathBuf,
    },
    /// Replace the catalogue with a feed. Items that it does not list are withdrawn
    #[command(after_help = "Example: nextact catalogue items.csv --brokers kafka:9092")]
    Catalogue {
        /// A product feed in CSV, JSON or XML
        file: PathBuf,
        /// Load it even if it lacks over a third of the current items
        #[arg(long)]
        force: bool,
    },
    /// Report an experiment: each arm's clicks, targets and value, and the lift
    #[command(after_help = "Example: nextact report --target buy --report lift.html")]
    Report(report::Args),
    /// Compare users who get personal lists with the holdout group, who get only trending items
    #[command(after_help = "Example: nextact holdout --target buy")]
    Holdout(report::HoldoutArgs),
    /// Print lists as they are published
    #[command(after_help = "Example: nextact tail --user u42 --brokers kafka:9092")]
    Tail(tail::Args),
    /// Print one current list for each user, as for an e-mail tool
    #[command(
        after_help = "Example: nextact lists --config shop.toml --placement again --active-since 30d --format csv"
    )]
    Lists(lists::Args),
    /// Print the events in the latest snapshots as a log
    #[command(after_help = "Example: nextact export --user u42")]
    Export(export::Args),
    /// List the models in the store, or pin one to roll back to it
    #[command(after_help = "Example: nextact models pin 20270102-100000-123abcd")]
    Models(models::Args),
    /// Show current problems, lag, freshness, the live model and the last failure
    #[command(after_help = "Example: nextact status --brokers kafka:9092")]
    Status {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Erase users' events and withdraw their lists
    #[command(after_help = "Example: nextact forget --file users.txt --wait --brokers kafka:9092")]
    Forget(forget::Args),
    /// Erase stored events by topic, action and time
    #[command(after_help = "Example: nextact purge --topic clicks --action buy --dry-run")]
    Purge(purge::Args),
    /// Show why messages could not be read, or retry them
    #[command(after_help = "Example: nextact dead-letters --cause bad_time --retry")]
    DeadLetters(dead_letters::Args),
    /// Let workers go on after Kafka has lost messages, or on a new cluster
    #[command(after_help = "Example: nextact accept-loss --brokers kafka:9092")]
    AcceptLoss,
    /// Print a completion script for a shell
    #[command(
        after_help = "Example: nextact completions bash > ~/.local/share/bash-completion/completions/nextact"
    )]
    Completions { shell: clap_complete::Shell },
}
