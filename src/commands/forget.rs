//! `forget`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::ensure;
use nextact_formats::log::read_users;
use nextact_ingest::Requests;
use nextact_schemas::{Shard, UserId, WallClock};
use nextact_store::{Store, StoreError};

use crate::connect;
use crate::settings::Settings;

const LOOK_EVERY: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
#[group(required = true, multiple = true)]
pub struct Args {
    /// The users to forget
    #[arg(allow_negative_numbers = true, value_name = "USER")]
    users: Vec<String>,
    /// A file of users: one id on each line, or a table with a column of ids. - is standard input
    #[arg(long, value_name = "FILE")]
    file: Option<PathBuf>,
    /// Return once no worker, snapshot or internal topic holds them. With no users, wait for all
    /// earlier requests
    #[arg(long)]
    wait: bool,
}

pub fn run(settings: &Settings, args: &Args) -> anyhow::Result<()> {
    for user in &args.users {
        ensure!(!user.trim().is_empty(), "a user's id cannot be empty");
        ensure!(!Path::new(user).is_file(), "{user} is a file; to read it, give --file {user}");
        ensure!(
            !user.contains(','),
            "{user} has a comma. Put spaces between users, or quote such an id in a --file"
        );
    }
    let mut users: BTreeSet<UserId> = args.users.iter().map(|user| user.trim().into()).collect();
    if let Some(file) = &args.file {
        let listed = read_users(file, &settings.input)?;
        ensure!(!listed.is_empty(), "{} lists no users", file.display());
        users.extend(listed);
    }
    if users.is_empty() {
        let store = connect::store(settings)?;
        return wait(&store, &Requests::all(&store)?);
    }

    let pipeline = connect::existing(settings)?;
    let requests = nextact_ingest::forget(&pipeline, &users)?;
    match Vec::from_iter(&users)[..] {
        [user] => println!("Asked to forget {user}."),
        _ => println!("Asked to forget {} users.", users.len()),
    }
    if args.wait {
        return wait(&pipeline.store, &requests);
    }
    println!(
        "The workers erase the events and withdraw the lists. `nextact forget --wait` tells when they are done."
    );
    Ok(())
}

fn wait(store: &Store, requests: &Requests) -> anyhow::Result<()> {
    wait_for_shards(store, || requests.unapplied(store))?;
    println!("Erased from the sessions and the latest snapshots.");
    wait_for_shards(store, || requests.unfinished(store))?;
    println!("Done: erased from the workers' files, all snapshots and the internal topic.");
    Ok(())
}

/// Says what it waits for, whenever that changes.
fn wait_for_shards(
    store: &Store,
    behind: impl Fn() -> Result<Vec<Shard>, StoreError>,
) -> anyhow::Result<()> {
    let mut said = String::new();
    loop {
        let news = match behind().and_then(|it| Ok((it, store.reports(WallClock::System.now())?))) {
            Ok((shards, _)) if shards.is_empty() => return Ok(()),
            Ok((_, workers)) if workers.is_empty() => "Waiting for a worker to run.".to_owned(),
            Ok((shards, workers)) => {
                match workers.iter().find_map(|worker| worker.problems.first()) {
                    Some(problem) => {
                        format!("Waiting for {} shards. A worker reports: {problem}", shards.len())
                    }
                    None => format!("Waiting for {} shards.", shards.len()),
                }
            }
            Err(error) if error.is_outage() => "Waiting for the store.".to_owned(),
            Err(error) => return Err(error.into()),
        };
        if news != said {
            eprintln!("{news}");
            said = news;
        }
        std::thread::sleep(LOOK_EVERY);
    }
}
