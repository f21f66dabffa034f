//! Erasing events: one user's on request, or everyone's by age.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;
use std::time::Duration;

use nextact_schemas::{Partition, Position, Source, Timestamp, UserId};
use rocksdb::{BottommostLevelCompaction, CompactOptions, WriteBatch};

use super::table::{Progress, StoredEvent, packed, under};
use super::{Sessions, Writer, keys, outsized, refresh};
use crate::StoreError;

type Ends = BTreeMap<Partition, Position>;

impl Sessions {
    /// Erases the user's events from below `ends`, now and whenever more of them arrive.
    pub fn forget(
        &self,
        user: &UserId,
        ends: &Ends,
        position: Position,
        wall: Timestamp,
    ) -> Result<(), StoreError> {
        let writer = &mut *self.writer.lock();
        let key = keys::forgotten(user);
        let mut batch = WriteBatch::default();
        let mut furthest: Ends = self.table.get(&key)?.unwrap_or_default();
        for (partition, end) in ends {
            let known = furthest.entry(partition.clone()).or_default();
            *known = (*known).max(*end);
        }
        batch.put(key, packed(&furthest));
        writer.forgotten.insert(key);
        let progress = Progress { position, ..writer.progress.clone() };
        self.erase(writer, user, batch, progress, wall, |event| {
            let origin = keys::split_user(event.key).and_then(|(_, rest)| keys::origin(rest));
            // Events of a topic that is no longer read are older than the request.
            origin.and_then(|(source, offset)| is_below(ends, &source, offset)).unwrap_or(true)
        })
    }

    pub(super) fn is_forgotten(
        &self,
        writer: &Writer,
        user: &UserId,
        source: &Source,
        offset: i64,
    ) -> Result<bool, StoreError> {
        if writer.forgotten.is_empty() || !writer.forgotten.contains(&keys::forgotten(user)) {
            return Ok(false);
        }
        let ends: Ends = self.table.get(&keys::forgotten(user))?.unwrap_or_default();
        Ok(is_below(&ends, source, offset).unwrap_or(false))
    }

    /// Erases every event that is older than `age` in the events' time.
    pub fn expire(&self, age: Duration, wall: Timestamp) -> Result<(), StoreError> {
        let cutoff = self.writer.lock().progress.clock.now(wall) - age;
        let mut events = self.table.iterator(under(&[keys::EVENTS]));
        events.seek_to_first();
        while let Some(key) = events.key() {
            let (user, rest) = keys::split_user(key).ok_or(StoreError::Unreadable)?;
            let user = UserId::from(user);
            if keys::time(rest) >= Some(cutoff) {
                events.seek(keys::after(&keys::events_at(&user, cutoff)));
                continue;
            }
            let writer = &mut *self.writer.lock();
            let progress = writer.progress.clone();
            self.erase(writer, &user, WriteBatch::default(), progress, wall, |event| {
                event.step.time < cutoff
            })?;
            events.seek(keys::after(&keys::user(keys::EVENTS, &user)));
        }
        Ok(events.status()?)
    }

    fn erase(
        &self,
        writer: &mut Writer,
        user: &UserId,
        mut batch: WriteBatch,
        mut progress: Progress,
        wall: Timestamp,
        is_doomed: impl Fn(&StoredEvent) -> bool,
    ) -> Result<(), StoreError> {
        // The user is weighed afresh afterwards.
        let was_outsized = writer.outsized.remove(user);
        if was_outsized {
            outsized::drop_index(user, &mut batch);
        }
        self.table.scan_events(under(&keys::user(keys::EVENTS, user)), |event| {
            if !is_doomed(&event) {
                if was_outsized {
                    writer.census.add(user, &event.step);
                }
                return Ok(());
            }
            batch.delete(event.key);
            if let Some(id) = &event.id {
                batch.delete(keys::id(user, &event.step.item, &event.step.action, id));
            }
            if !was_outsized {
                writer.census.remove(user, &event.step);
            }
            progress.events -= 1;
            Ok(())
        })?;
        progress.erasures += 1;
        progress.last_erasure_mark = progress.next_mark;
        refresh::add_mark(std::slice::from_ref(user), wall, &mut progress, &mut batch);
        self.commit(writer, batch, progress)?;
        self.set_aside_if_outsized(writer, user)
    }

    /// Rewrites the database, if files may still hold erased events. Returns whether it did.
    pub fn purge(&self) -> Result<bool, StoreError> {
        let Progress { erasures, purged, last_erasure_mark, .. } = self.progress();
        // Until its mark is cleared, the mark and the record of the list still name the user.
        if erasures == purged || self.first_mark.load(Ordering::Acquire) <= last_erasure_mark {
            return Ok(false);
        }
        let mut options = CompactOptions::default();
        options.set_bottommost_level_compaction(BottommostLevelCompaction::Force);
        self.table.0.flush()?;
        self.table.0.compact_range_opt(None::<&[u8]>, None::<&[u8]>, &options);
        let writer = &mut *self.writer.lock();
        self.commit(
            writer,
            WriteBatch::default(),
            Progress { purged: erasures, ..writer.progress.clone() },
        )?;
        // One more change, after which the manifest no longer quotes the tables that were rewritten.
        self.table.0.flush()?;
        Ok(true)
    }
}

/// `None` if `ends` does not know the source.
fn is_below(ends: &Ends, source: &Source, offset: i64) -> Option<bool> {
    ends.get(&source.partition).map(|end| (source.generation, offset) < (end.generation, end.next))
}
