//! The settings that have a flag of their own.

use std::path::PathBuf;

use clap::Args;

/// Each of these is also a setting, and overrides the file and the environment.
#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Settings")]
pub struct Flags {
    /// A TOML file of settings
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The actions that lists should lead to [default: buy]
    #[arg(long, global = true, value_name = "ACTION,...")]
    target: Vec<String>,
    /// The actions that reject an item, such as refund
    #[arg(long, global = true, value_name = "ACTION,...")]
    negative: Vec<String>,
    /// The model to fit, blend by default. replay and evaluate compare several, with commas between
    #[arg(long, global = true)]
    model: Vec<String>,
    /// Any setting, such as list_length=20 or kafka.security.protocol=ssl
    #[arg(long, global = true, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
    #[command(flatten)]
    pipeline: PipelineFlags,
    #[command(flatten)]
    input: InputFlags,
}

#[derive(Args, Clone, Default)]
#[command(next_help_heading = Flags::PIPELINE)]
struct PipelineFlags {
    /// The prefix of the pipeline's topics, groups and folders [default: nextact]
    #[arg(long, global = true)]
    name: Option<String>,
    /// Kafka's addresses [default: localhost:9092]
    #[arg(long, global = true, value_name = "HOST:PORT,...")]
    brokers: Option<String>,
    /// Your topics of events. NAME.events is always read too
    #[arg(long, global = true, value_name = "TOPIC,...")]
    topics: Vec<String>,
    /// Where to begin in a topic that has never been read: earliest, latest or a time [default: earliest]
    #[arg(long, global = true, value_name = "WHERE")]
    start_from: Option<String>,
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
    /// The longest time between refits [default: 15m]
    #[arg(long, global = true, value_name = "DURATION")]
    train_every: Option<String>,
}

#[derive(Args, Clone, Default)]
#[command(next_help_heading = Flags::INPUT)]
struct InputFlags {
    /// A ready mapping for a known source: segment, ga4, snowplow, debezium or shopify
    #[arg(long, global = true)]
    preset: Option<String>,
    /// The user's column or JSON path. If you give several, the first with a value is used
    #[arg(long, global = true, value_name = "NAME,...")]
    user_field: Vec<String>,
    /// The item's column or JSON path, which may reach into arrays
    #[arg(long, global = true, value_name = "NAME,...")]
    item_field: Vec<String>,
    /// The action's column or JSON path; none if every event is a target
    #[arg(long, global = true, value_name = "NAME,...")]
    action_field: Vec<String>,
    /// The time's column or JSON path; none if the rows are in order
    #[arg(long, global = true, value_name = "NAME,...")]
    time_field: Vec<String>,
    /// The event id's column or JSON path
    #[arg(long, global = true, value_name = "NAME,...")]
    id_field: Vec<String>,
    /// Names for the columns of a file without a header, such as user,item,-,action,time
    #[arg(long, global = true, value_name = "NAME,...", allow_hyphen_values = true)]
    columns: Vec<String>,
    /// The text between a file's columns [default: detected]
    #[arg(long, global = true, value_name = "TEXT")]
    delimiter: Option<String>,
    /// User ids to skip, such as one that all guests share
    #[arg(long, global = true, value_name = "USER,...", allow_negative_numbers = true)]
    ignore_users: Vec<String>,
    /// Rename an action. Giving several one name groups them
    #[arg(long, global = true, value_name = "FROM=TO,...")]
    rename: Vec<String>,
    /// Skip these actions
    #[arg(long, global = true, value_name = "ACTION,...")]
    ignore: Vec<String>,
    /// Skip every action but these
    #[arg(long, global = true, value_name = "ACTION,...")]
    only: Vec<String>,
    /// s, ms, us, ns, days, spreadsheet or a strftime pattern [default: detected]
    #[arg(long, global = true, value_name = "FORMAT")]
    time_format: Option<String>,
    /// How to read 01/02/2027: dmy or mdy
    #[arg(long, global = true, value_name = "ORDER")]
    date_order: Option<String>,
    /// The zone of times that name none, such as Europe/Rome [default: UTC]
    #[arg(long, global = true, value_name = "ZONE")]
    time_zone: Option<String>,
    /// Read events before this time from files, and later ones from topics. Example: 2027-01-01T00:00:00Z
    #[arg(long, global = true, value_name = "TIME")]
    cutover: Option<String>,
    /// Report a log's bad rows and go on without them
    #[arg(long, global = true)]
    skip_bad_rows: bool,
}

impl Flags {
    /// Headings in the help.
    pub const PIPELINE: &str = "The pipeline";
    pub const INPUT: &str = "Reading events";

    /// The named flags that were given, as keys and values of settings.
    pub fn given(&self) -> impl Iterator<Item = (&'static str, String)> {
        let joined = |values: &[String]| (!values.is_empty()).then(|| values.join(","));
        let Self { pipeline, input, .. } = self;
        let flags = [
            ("name", pipeline.name.clone()),
            ("brokers", pipeline.brokers.clone()),
            ("topics", joined(&pipeline.topics)),
            ("start_from", pipeline.start_from.clone()),
            ("target", joined(&self.target)),
            ("negative", joined(&self.negative)),
            ("model", joined(&self.model)),
            ("state_dir", pipeline.state_dir.clone()),
            ("store", pipeline.store.clone()),
            ("http", pipeline.http.clone()),
            ("snapshot_every", pipeline.snapshot_every.clone()),
            ("train_every", pipeline.train_every.clone()),
            ("input.preset", input.preset.clone()),
            ("input.time_format", input.time_format.clone()),
            ("input.date_order", input.date_order.clone()),
            ("input.time_zone", input.time_zone.clone()),
            ("input.user", joined(&input.user_field)),
            ("input.item", joined(&input.item_field)),
            ("input.action", joined(&input.action_field)),
            ("input.time", joined(&input.time_field)),
            ("input.id", joined(&input.id_field)),
            ("input.columns", joined(&input.columns)),
            ("input.delimiter", input.delimiter.clone()),
            ("input.ignore_users", joined(&input.ignore_users)),
            ("input.rename", joined(&input.rename)),
            ("input.ignore", joined(&input.ignore)),
            ("input.only", joined(&input.only)),
            ("cutover", input.cutover.clone()),
            ("skip_bad_rows", input.skip_bad_rows.then(|| "true".into())),
        ];
        flags.into_iter().filter_map(|(key, value)| Some((key, value?)))
    }
}
