//! `run`, `worker` and `trainer`.

use nextact_store::ModelCard;
use nextact_trainer::Outcome;

use crate::process::Process;
use crate::roles::{self, Worker};
use crate::settings::Settings;
use crate::{connect, supervisor};

pub fn worker(settings: &Settings, with_trainer: bool) -> anyhow::Result<()> {
    let stop = supervisor::stop_on_signal()?;
    let worker = Worker::connect(settings, &stop)?;
    let store = &worker.pipeline.store;
    let mut process = Process::start(settings, store, Some(&worker), &stop)?;
    if with_trainer {
        roles::start_trainer(
            roles::trainer(settings, store.clone())?,
            settings,
            &mut process.supervisor,
        );
    }
    worker.start(settings, process.advertised.clone(), None, &mut process.supervisor)?;
    let topics = &worker.pipeline.topics;
    tracing::info!(
        "reading {} and publishing to {}",
        topics.inputs.join(", "),
        topics.recommendations
    );
    process.supervisor.wait_for_stop();
    process.finish(Ok(()))
}

pub fn trainer(settings: &Settings, once: bool) -> anyhow::Result<()> {
    let store = connect::store(settings)?;
    let trainer = roles::trainer(settings, store.clone())?;
    if once {
        match trainer.train()? {
            Outcome::Published(ModelCard { rejection: Some(why), version, .. })
            | Outcome::UpToDate(ModelCard { rejection: Some(why), version, .. }) => {
                anyhow::bail!(
                    "the new model does not go live: {why}. To use it all the same, run `nextact models pin {version}`"
                )
            }
            Outcome::Published(card) => println!("Published {}", card.label()),
            Outcome::UpToDate(card) => println!("Nothing is new since {}", card.label()),
        }
        return Ok(());
    }
    let mut process = Process::start(settings, &store, None, &supervisor::stop_on_signal()?)?;
    roles::start_trainer(trainer, settings, &mut process.supervisor);
    process.supervisor.wait_for_stop();
    process.finish(Ok(()))
}
