//! `report`, and its short form `holdout`.

use anyhow::{Context, ensure};
use nextact_evaluate::OutputArgs;

use crate::lift::{PeriodArgs, read};
use crate::settings::Settings;
use crate::{connect, outputs};

#[derive(clap::Args)]
pub struct Args {
    /// An earlier experiment, by its name [default: the latest]
    #[arg(long, value_name = "NAME")]
    experiment: Option<String>,
    #[command(flatten)]
    period: PeriodArgs,
    #[command(flatten)]
    output: OutputArgs,
}

#[derive(clap::Args)]
pub struct HoldoutArgs {
    #[command(flatten)]
    period: PeriodArgs,
    /// Print only the target actions per user, as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(settings: &Settings, args: &Args) -> anyhow::Result<()> {
    args.output.report.iter().try_for_each(|output| outputs::check(output, &[]))?;
    let store = connect::store(settings)?;
    let mut periods = store.experiments()?;
    if let Some(name) = &args.experiment {
        ensure!(
            !periods.is_empty(),
            "no experiment has run; set one up with [experiment] in the settings"
        );
        let known = Vec::from_iter(periods.iter().map(|period| period.split.name.clone()));
        periods.retain(|period| period.split.name == *name);
        ensure!(
            !periods.is_empty(),
            "there is no experiment {name:?}; the known ones are {known:?}"
        );
    }
    Ok(read(settings, &store, periods.pop(), &args.period)?.deliver(&args.output)?)
}

pub fn holdout(settings: &Settings, args: &HoldoutArgs) -> anyhow::Result<()> {
    let store = connect::store(settings)?;
    let period = store.experiments()?.into_iter().rfind(|period| period.split.is_holdout());
    let period =
        period.context("no users have been held out; start the workers with --set holdout=0.05")?;
    let report = read(settings, &store, Some(period), &args.period)?;
    println!("{}", if args.json { format!("{:#}", report.headline()) } else { report.to_string() });
    Ok(())
}
