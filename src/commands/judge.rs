//! `evaluate` and `replay`.

use std::path::Path;

use nextact_evaluate::{EvaluateArgs, ReplayArgs};
use nextact_schemas::Event;

use crate::feed::Feed;
use crate::settings::Settings;
use crate::{logs, outputs};

pub fn evaluate(settings: &Settings, log: &Path, args: &EvaluateArgs) -> anyhow::Result<()> {
    args.output.report.iter().try_for_each(|output| outputs::check(output, &[Some(log)]))?;
    let (name, events) = load(log, settings)?;
    let report = nextact_evaluate::evaluate(
        args,
        &name,
        events,
        &settings.model,
        &settings.models,
        &settings.roles(),
    )?;
    Ok(report.deliver(&args.output)?)
}

pub fn replay(
    settings: &Settings,
    log: &Path,
    catalogue: Option<&Path>,
    args: &ReplayArgs,
) -> anyhow::Result<()> {
    let mut outputs = args.cases.iter().chain(&args.output.report);
    outputs.try_for_each(|output| outputs::check(output, &[Some(log), catalogue]))?;
    let catalogue = catalogue
        .map(|file| Feed::read(file, settings))
        .transpose()?
        .map(Feed::into_catalogue)
        .unwrap_or_default();
    let (name, events) = load(log, settings)?;
    let listed = events.iter().filter(|event| catalogue.get(&event.item).is_some()).count();
    if catalogue.is_complete {
        eprintln!(
            "The catalogue lists the items of {:.1}% of the events.",
            100.0 * listed as f64 / events.len() as f64
        );
    }
    let report = nextact_evaluate::replay(
        args,
        &name,
        events,
        &settings.model,
        &settings.models,
        &settings.rules(),
        &catalogue,
    )?;
    Ok(report.deliver(&args.output)?)
}

fn load(path: &Path, settings: &Settings) -> anyhow::Result<(String, Vec<Event>)> {
    let (log, mut events) = (logs::open(path, settings)?, Vec::new());
    logs::read(&log, settings, &mut |event| events.push(event))?.require_each(&settings.target)?;
    // Reports get passed around, so they name the file and not where it lies.
    let name = Path::new(log.name())
        .file_name()
        .map_or(log.name().into(), |name| name.to_string_lossy().into_owned());
    Ok((name, events))
}
