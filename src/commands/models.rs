//! `models`.

use anyhow::Context;
use nextact_models::Model;
use nextact_store::{ModelCard, Store};
use serde::Serialize;

use crate::connect;
use crate::settings::Settings;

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

#[derive(Serialize)]
pub struct Listed {
    #[serde(flatten)]
    pub card: ModelCard,
    pub live: bool,
    pinned: bool,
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
    let listed = list(&store)?;
    if args.json {
        println!("{}", serde_json::to_string_pretty(&listed)?);
    } else if listed.is_empty() {
        println!("No model has been trained yet.");
    } else {
        listed.iter().for_each(print_line);
    }
    Ok(())
}

pub fn list(store: &Store) -> anyhow::Result<Vec<Listed>> {
    let (pinned, live) = (store.pinned_model()?, store.models_by_preference()?.into_iter().next());
    let mut listed = Vec::new();
    for version in store.model_versions()? {
        match store.model_card(&version) {
            Ok(card) => listed.push(Listed {
                card,
                live: live.as_ref() == Some(&version),
                pinned: pinned == Some(version),
            }),
            Err(error) if error.is_damage() => tracing::warn!("{error}"),
            Err(error) => return Err(error.into()),
        }
    }
    Ok(listed)
}

fn print_line(Listed { card, live, pinned }: &Listed) {
    let state = match (live, pinned) {
        (_, true) => "pinned",
        (true, _) => "live",
        _ => "",
    };
    let figures = card
        .figures
        .iter()
        .map(|(name, figure)| format!("{name} {}", (figure * 1e4).round() / 1e4));
    println!(
        "{}  {state:6}  {}  {}",
        card.version,
        card.model,
        figures.collect::<Vec<_>>().join(", ")
    );
    if let Some(rejection) = &card.rejection {
        println!("  rejected: {rejection}");
    }
}
