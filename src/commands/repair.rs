//! `forget` and `accept-loss`: the two commands that change what a pipeline holds.

use crate::connect;
use crate::settings::Settings;

pub fn forget(settings: &Settings, user: &str) -> anyhow::Result<()> {
    let pipeline = connect::existing(settings)?;
    nextact_ingest::forget(&pipeline, &user.into())?;
    println!(
        "Asked to forget {user}. The worker that owns the user erases the events and withdraws the list."
    );
    Ok(())
}

pub fn accept_loss(settings: &Settings) -> anyhow::Result<()> {
    let (pipeline, identity) = connect::existing_on_any_cluster(settings)?;
    pipeline.bus.create_missing(&pipeline.topics.all(pipeline.shards), &pipeline.topics)?;
    let gaps = nextact_ingest::accept_loss(&pipeline, identity)?;
    for gap in &gaps {
        println!("Accepted: {gap}. Reading goes on from offset {}.", gap.earliest);
    }
    println!(
        "{}",
        if gaps.is_empty() { "There is no gap to accept." } else { "Start the workers again." }
    );
    Ok(())
}
