//! The `nextact` binary: arguments, settings and wiring.

// Its `println!` and the like do not panic when the reader of a pipe has gone.
#[macro_use(eprintln, print, println)]
extern crate anstream;

mod backfill;
mod cli;
mod commands;
mod connect;
mod feed;
mod lift;
mod local;
mod logging;
mod logs;
mod outputs;
mod process;
mod reload;
mod reporter;
mod settings;
mod status;
mod supervisor;
mod trainer;
mod versions;
mod watching;
mod worker;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use clap::CommandFactory;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use cli::{Cli, Command};
use settings::Settings;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    // The usual soft limit of 1,024 is too few for RocksDB, Kafka and HTTP together.
    let files = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });
    let cli = Cli::from_arguments();
    logging::start();
    match run(cli) {
        Ok(()) => ExitCode::SUCCESS,
        // As in `nextact export | head`.
        Err(error)
            if error
                .downcast_ref::<std::io::Error>()
                .is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(Cli { command, flags }: Cli) -> anyhow::Result<()> {
    let defaults =
        if matches!(command, Command::Local(_)) { local::defaults() } else { Settings::default() };
    let settings = Settings::load(defaults, &flags, std::env::vars_os())?;
    match command {
        Command::Local(args) => local::run(args, settings, &flags),
        Command::Check(args) => commands::check::run(&settings, &args),
        Command::Replay { log, catalogue, args } => {
            commands::judge::replay(&settings, &log, catalogue.as_deref(), &args)
        }
        Command::Catalogue { file, force } => commands::catalogue::run(&settings, &file, force),
        Command::Report(args) => commands::report::run(&settings, &args),
        Command::Holdout(args) => commands::report::holdout(&settings, &args),
        Command::Evaluate { log, args } => commands::judge::evaluate(&settings, &log, &args),
        Command::Run => commands::serve::worker(&settings, true),
        Command::Worker => commands::serve::worker(&settings, false),
        Command::Trainer { once } => commands::serve::trainer(&settings, once),
        Command::Send { log } => commands::send::run(&settings, &log),
        Command::Tail(args) => commands::tail::run(&settings, &args),
        Command::Lists(args) => commands::lists::run(&settings, &args),
        Command::Export(args) => commands::export::run(&settings, &args),
        Command::Models(args) => commands::models::run(&settings, &args),
        Command::Status { json } => commands::status::run(&settings, json),
        Command::Forget(args) => commands::forget::run(&settings, &args),
        Command::Purge(args) => commands::purge::run(&settings, &args),
        Command::DeadLetters(args) => commands::dead_letters::run(&settings, &args),
        Command::AcceptLoss => commands::accept_loss::run(&settings),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "nextact", &mut script);
            Ok(std::io::stdout().write_all(&script)?)
        }
    }
}
