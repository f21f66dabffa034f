use nextact_bus::BusError;
use nextact_store::StoreError;

#[derive(Debug, thiserror::Error)]
pub enum ScorerError {
    #[error(transparent)]
    Bus(#[from] BusError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl ScorerError {
    /// What was not acknowledged at a stop is still marked, so the next owner publishes it.
    pub(crate) fn unless_stopped(outcome: Result<(), Self>) -> Result<(), Self> {
        match outcome {
            Err(Self::Bus(BusError::Stopped)) => Ok(()),
            outcome => outcome,
        }
    }
}
