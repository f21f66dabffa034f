//! Sessions opened for reading only: a snapshot, for the trainer and for `export`.

use std::path::Path;

use nextact_schemas::{Event, History, Position, Step, UserId};
use rocksdb::{DB, Options};

use super::keys;
use super::table::{Progress, StoredEvent, Table, under};
use crate::StoreError;

pub struct Frozen(Table);

impl Frozen {
    pub(crate) fn open(folder: &Path) -> Result<Self, StoreError> {
        let frozen = Self(Table(DB::open_for_read_only(&Options::default(), folder, false)?));
        frozen.progress()?;
        Ok(frozen)
    }

    pub(crate) fn progress(&self) -> Result<Progress, StoreError> {
        self.0.progress()
    }

    /// The position, after reading every block so that damage shows now.
    pub(crate) fn verified_position(&self) -> Result<Position, StoreError> {
        self.0.scan(vec![0]..vec![u8::MAX], |_, _| Ok(true))?;
        Ok(self.progress()?.position)
    }

    pub fn scan_histories(&self, visit: impl FnMut(&UserId, History)) -> Result<(), StoreError> {
        self.0.scan_histories(visit)
    }

    pub fn has_event_ids(&self) -> Result<bool, StoreError> {
        let mut ids = self.0.iterator(under(&[keys::IDS]));
        ids.seek_to_first();
        ids.status()?;
        Ok(ids.valid())
    }

    /// Visits all events, or one user's, user by user and oldest first.
    pub fn scan_events<E: From<StoreError>>(
        &self,
        user: Option<&UserId>,
        mut visit: impl FnMut(Event) -> Result<(), E>,
    ) -> Result<(), E> {
        let prefix = user.map_or(vec![keys::EVENTS], |user| keys::user(keys::EVENTS, user));
        let mut events = self.0.iterator(under(&prefix));
        events.seek_to_last();
        while let Some((key, value)) = events.item() {
            let StoredEvent { user, step: Step { item, action, time }, id, .. } =
                StoredEvent::decode(key, value)?;
            visit(Event { user: user.into(), item, action, time, id })?;
            events.prev();
        }
        Ok(events.status().map_err(StoreError::from)?)
    }
}
