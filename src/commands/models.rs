//! `models`.

use anyhow::Context;
use nextact_models::Model;
use nextact_schemas::WallClock;

use crate::connect;
use crate::settings::Settings;
use crate::versions::{Listed, list};

const FIGURES_IN_A_LINE: usize = 4;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    change: Option<Change>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Change {
    /// Keep this version live, whatever is trained after it
    Pin { version: String },
    /// Go back to the newest version
    Unpin,
}

pub fn run(settings: &Settings, args: &Args) -> anyhow::Result<()> {
    let store = connect::store(settings)?;
    store.shards()?;
    match &args.change {
        Some(Change::Pin { version }) => {
            // Lists name a model as NAME@VERSION.
            let version = version.rsplit('@').next().unwrap_or(version);
            let readable = store.model_card(version).and_then(|_| store.model::<Model>(version));
            readable.with_context(|| {
                format!("cannot pin {version}; `nextact models` lists the versions")
            })?;
            store.pin_model(Some(version))?;
        }
        Some(Change::Unpin) => store.pin_model(None)?,
        None => {}
    }
    let listed = list(&store, &store.reports(WallClock::System.now())?)?;
    if args.json {
        println!("{}", serde_json::to_string_pretty(&listed)?);
    } else if listed.is_empty() {
        println!("No model has been trained yet.");
    } else {
        listed.iter().for_each(print);
    }
    Ok(())
}

fn print(Listed { card, live, pinned, refusal }: &Listed) {
    let state = match (live, pinned) {
        (_, true) => "pinned",
        (true, _) => "live",
        _ => "",
    };
    println!("{}  {state:6}  {}", card.version, card.model);
    let figures = card.figures.iter();
    let figures = figures.map(|(name, figure)| format!("{name} {}", (figure * 1e4).round() / 1e4));
    for line in Vec::from_iter(figures).chunks(FIGURES_IN_A_LINE) {
        println!("  {}", line.join(", "));
    }
    if let Some(rejection) = &card.rejection {
        println!("  rejected: {rejection}");
    }
    if let Some(refusal) = refusal {
        println!("  skipped by the workers: {refusal}");
    }
}
