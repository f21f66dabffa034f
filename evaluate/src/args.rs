//! The flags of `evaluate` and `replay`.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueEnum, value_parser};

use crate::papers::Axis;

#[derive(Args, Clone, Debug)]
pub struct EvaluateArgs {
    /// How to split the log into training and test data
    #[arg(long, value_enum, default_value_t)]
    pub(crate) protocol: Protocol,
    /// Which of a user's items leave-one-out hides [default: random]
    #[arg(long, value_enum)]
    pub(crate) hold_out: Option<HiddenItem>,
    /// How many runs to average. For time-split, each uses 90% of the events
    /// [default: 1 for time-split, 10 for leave-one-out]
    #[arg(long, value_name = "RUNS", value_parser = value_parser!(u32).range(1..=1_000))]
    pub(crate) repeats: Option<u32>,
    /// Values to try for a setting, such as wrmf.alpha=10,40,80. The best on the last 20% of
    /// the training data is used. Repeat it for a grid
    #[arg(long, value_name = "KEY=A,B,…")]
    pub(crate) tune: Vec<Axis>,
    /// Seeds the choice of held-out items and of resampled events
    #[arg(long, default_value_t = 0)]
    pub(crate) seed: u64,
    #[command(flatten)]
    pub output: OutputArgs,
}

#[derive(ValueEnum, Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Protocol {
    /// Train on the first 80% of the events and test on the rest
    #[default]
    TimeSplit,
    /// Hide one item of each user's basket
    LeaveOneOut,
    /// Hide each user's last event, and rank every item for it
    NextItem,
}

#[derive(ValueEnum, Clone, Copy, Debug, PartialEq)]
pub(crate) enum HiddenItem {
    /// Any item on which they took the target action
    Random,
    /// That of their last target action
    Last,
}

#[derive(Args, Clone, Debug)]
pub struct ReplayArgs {
    /// The placement to measure, such as next, similar or together
    #[arg(long, default_value = "for-you")]
    pub placement: String,
    /// Leave short lists short instead of filling them with trending items
    #[arg(long)]
    pub(crate) no_fill: bool,
    /// How long before each target action its list is asked for
    #[arg(long, value_name = "DURATION", default_value = "1h")]
    #[arg(value_parser = humantime::parse_duration)]
    pub(crate) lead: Duration,
    /// How many times models are fitted during the test period [default: 6, or fewer on a large log]
    #[arg(long, value_name = "COUNT", value_parser = value_parser!(u32).range(1..=1_000))]
    pub(crate) refits: Option<u32>,
    /// Measure at most this many evenly spaced cases [default: all for for-you, otherwise 10000]
    #[arg(long, value_name = "COUNT", value_parser = value_parser!(u32).range(1..))]
    pub(crate) most_cases: Option<u32>,
    /// Replay only the first 80% of the log, to choose settings without seeing the test period
    #[arg(long)]
    pub(crate) validation: bool,
    /// Also measure another system's lists: a log of user, time and items, best first
    #[arg(long, value_name = "FILE")]
    pub lists: Option<PathBuf>,
    /// Write a line of JSON for each model and case, with the list that it got
    #[arg(long, value_name = "FILE")]
    pub cases: Option<PathBuf>,
    #[command(flatten)]
    pub output: OutputArgs,
}

#[derive(Args, Clone, Debug)]
pub struct OutputArgs {
    /// Print every figure as JSON instead of a table
    #[arg(long)]
    pub(crate) json: bool,
    /// Also write the report as an HTML page
    #[arg(long, value_name = "FILE.html")]
    pub report: Option<PathBuf>,
}
