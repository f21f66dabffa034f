//! `evaluate` and `replay`.

use std::path::Path;

use anyhow::{Context, ensure};
use nextact_evaluate::{EvaluateArgs, OtherLists, Production, ReplayArgs};
use nextact_formats::{Field, Mapping, Preset};
use nextact_schemas::{Kind, Record};

use crate::feed;
use crate::settings::Settings;
use crate::{logs, outputs};

const LISTS_NEED: &str =
    "cannot read --lists, whose fields must be named user, time, and items or item";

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
    outputs.try_for_each(|output| {
        outputs::check(output, &[Some(log), catalogue, args.lists.as_deref()])
    })?;
    let placements = settings.placements()?;
    placements.get(&args.placement)?;
    let feed = catalogue.map(|file| feed::read(file, settings)).transpose()?;
    let (name, events) = load(log, settings)?;
    let items = || events.iter().filter(|it| it.kind() == Kind::Action).map(|it| &it.event.item);
    feed.iter().for_each(|feed| feed::tell_coverage(feed, items()));
    let catalogue = feed.map(feed::into_catalogue).unwrap_or_default();
    let lists = args
        .lists
        .as_deref()
        .map(|path| read_lists(path, settings).context(LISTS_NEED))
        .transpose()?;
    let lists = lists.map(|records| OtherLists::new(records, &catalogue));
    let production = Production {
        settings: &settings.models,
        placements: &placements,
        catalogue: &catalogue,
        train_events: settings.train_events,
    };
    let report = nextact_evaluate::replay(
        args,
        &name,
        events,
        (&settings.model, lists.as_ref()),
        &production,
    )?;
    Ok(report.deliver(&args.output)?)
}

/// Times are read as the log's are.
fn read_lists(path: &Path, settings: &Settings) -> anyhow::Result<Vec<Record>> {
    let read = |item: &[&str]| {
        let Mapping { time_format, date_order, time_zone, .. } = settings.input.clone();
        let (item, action) =
            (item.iter().map(|path| (*path).into()).collect(), vec!["none".into()]);
        let preset = Some(Preset::Lists);
        let input = Mapping {
            preset,
            item,
            action,
            time_format,
            date_order,
            time_zone,
            ..Mapping::default()
        };
        let (log, mut records) =
            (logs::open(path, &Settings { input, cutover: None, ..settings.clone() })?, Vec::new());
        let (_, report) = logs::count(&log, &mut |record| records.push(record))?;
        logs::refuse_bad_rows(&report, settings)?;
        anyhow::Ok((records, report.fields, log.format().contains("JSON")))
    };
    let (records, fields, is_json) = read(&[])?;
    // Beside whole lists, `item` is something else. In a file from `--cases` it is the answer.
    let is_of_cases = is_json && fields.get(&Field::Time).is_some_and(|names| *names == ["asked"]);
    let has_whole_lists =
        is_of_cases || fields.get(&Field::Item).is_some_and(|names| names.len() > 1);
    let records = if has_whole_lists { read(&["list", "items", "items.item"])?.0 } else { records };
    ensure!(!records.is_empty(), "it holds no list");
    Ok(records)
}

fn load(path: &Path, settings: &Settings) -> anyhow::Result<(String, Vec<Record>)> {
    let (log, mut events) = (logs::open(path, settings)?, Vec::new());
    logs::read(&log, settings, &mut |record| events.push(record))?
        .require_each(&settings.target)?;
    // Reports get passed around, so they name the file and not where it lies.
    let name = Path::new(log.name())
        .file_name()
        .map_or(log.name().into(), |name| name.to_string_lossy().into_owned());
    Ok((name, events))
}
