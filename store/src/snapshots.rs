//! Snapshots: a RocksDB checkpoint per shard, for both training and recovery.
//!
//! Each ownership uploads under a prefix of its own, because two owners write different files of
//! the same name. The manifest goes last, and the one with the highest position wins, so nothing
//! depends on compare-and-swap.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::Path;
use std::time::Duration;

use nextact_schemas::format::{Format, FormatError};
use nextact_schemas::{EventClock, Position, Shard, Timestamp, WallClock};
use serde::{Deserialize, Serialize};

use crate::files::remove_folder;
use crate::objects::Listed;
use crate::{Sessions, SnapshotReader, Store, StoreError};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub position: Position,
    pub events: u64,
    /// How often events have been erased, and how many of those times no file holds a trace of.
    pub erasures: u64,
    pub purged: u64,
    pub clock: EventClock,
    pub taken_at: Timestamp,
    pub(crate) files: Vec<SnapshotFile>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SnapshotFile {
    name: String,
    pub object: String,
    size: u64,
    checksum: u64,
}

impl Format for Manifest {
    const NAME: &str = "snapshot manifest";
    const TAG: [u8; 4] = *b"NXsn";
    const VERSION: u16 = 1;
}

/// Takes the snapshots of one ownership of one shard.
pub struct Uploader {
    owner: u64,
    last: Option<Manifest>,
    quiet_changes: u64,
    /// By name. A table never changes, so one upload serves, even if its snapshot then failed.
    tables: HashMap<String, SnapshotFile>,
}

impl Default for Uploader {
    fn default() -> Self {
        Self { owner: fastrand::u64(..), last: None, quiet_changes: 0, tables: HashMap::new() }
    }
}

impl Uploader {
    /// Uploads a snapshot, unless the last one holds the same events. Returns the bytes sent.
    pub fn snapshot(
        &mut self,
        sessions: &Sessions,
        store: &Store,
    ) -> Result<Option<u64>, StoreError> {
        let (now, quiet_changes) = (sessions.progress(), sessions.quiet_changes());
        let is_current = |last: &Manifest| {
            (last.position, last.erasures, last.purged) == (now.position, now.erasures, now.purged)
        };
        if self.last.as_ref().is_some_and(is_current) && self.quiet_changes == quiet_changes {
            return Ok(None);
        }
        let folder = sessions.checkpoint()?;
        let uploaded = self.upload(sessions.shard(), &folder, store);
        remove_folder(&folder)?;
        uploaded.inspect(|_| self.quiet_changes = quiet_changes).map(Some)
    }

    fn upload(&mut self, shard: Shard, folder: &Path, store: &Store) -> Result<u64, StoreError> {
        let progress = SnapshotReader::open(folder)?.progress()?;
        let taken_at = WallClock::System.now();
        let prefix = format!("snapshots/{shard}/files/{:016x}", self.owner);
        // Asked each time: after a long pause, another owner may have pruned our files.
        let present: HashMap<_, _> =
            store.list(&prefix)?.into_iter().map(|object| (object.name, object.size)).collect();
        self.tables.retain(|name, table| {
            folder.join(name).exists() && present.get(&table.object) == Some(&table.size)
        });

        let (mut files, mut sent) = (Vec::new(), 0);
        for entry in fs::read_dir(folder).map_err(StoreError::file(folder))? {
            let entry = entry.map_err(StoreError::file(folder))?;
            let name = entry.file_name().to_string_lossy().into_owned();
            if let Some(file) = self.tables.get(&name) {
                files.push(file.clone());
                continue;
            }
            let object = format!("{prefix}/{}-{name}", taken_at.micros());
            let size = entry.metadata().map_err(StoreError::file(folder))?.len();
            let checksum = store.upload(&entry.path(), &object)?;
            let file = SnapshotFile { name, object, size, checksum };
            self.tables
                .extend(file.name.ends_with(".sst").then(|| (file.name.clone(), file.clone())));
            files.push(file);
            sent += size;
        }

        let Position { generation, next, .. } = progress.position;
        let name = format!(
            "{}/{generation:010}-{next:020}-{:020}-{:016x}",
            manifests(shard),
            taken_at.micros(),
            self.owner
        );
        let manifest = Manifest {
            position: progress.position,
            events: progress.events,
            erasures: progress.erasures,
            purged: progress.purged,
            clock: progress.clock,
            taken_at,
            files,
        };
        store.put(&name, &manifest)?;
        self.last = Some(manifest);
        Ok(sent)
    }
}

impl Store {
    /// The number of shards, for those who read snapshots and have no broker to ask.
    pub fn shards(&self) -> Result<i32, StoreError> {
        let identity =
            self.identity()?.ok_or_else(|| StoreError::NoSnapshots(self.location().to_owned()))?;
        Ok(identity.shards)
    }

    /// The shard's best readable manifest.
    pub fn latest_manifest(&self, shard: Shard) -> Result<Manifest, StoreError> {
        self.best_snapshot(shard, |manifest| Ok(Some(manifest)))?
            .ok_or(StoreError::NoSnapshot(shard))
    }

    /// Opens a temporary copy of the shard's best intact snapshot.
    pub fn open_snapshot(&self, shard: Shard) -> Result<(Manifest, SnapshotReader), StoreError> {
        self.open_snapshot_by(shard, |file, path| self.fetch(file, path))
    }

    pub(crate) fn open_snapshot_by(
        &self,
        shard: Shard,
        fetch: impl FnMut(&SnapshotFile, &Path) -> Result<(), StoreError>,
    ) -> Result<(Manifest, SnapshotReader), StoreError> {
        // Deleted on return. RocksDB holds every file open, so not even a crash leaves them behind.
        let scratch = tempfile::tempdir().map_err(StoreError::file(&std::env::temp_dir()))?;
        let folder = scratch.path();
        let manifest =
            self.restore(shard, None, folder, fetch)?.ok_or(StoreError::NoSnapshot(shard))?;
        Ok((manifest, SnapshotReader::open(folder)?))
    }

    /// Downloads the best intact snapshot into `folder`, if there is one further on than `beyond`.
    pub(crate) fn restore(
        &self,
        shard: Shard,
        beyond: Option<Position>,
        folder: &Path,
        mut fetch: impl FnMut(&SnapshotFile, &Path) -> Result<(), StoreError>,
    ) -> Result<Option<Manifest>, StoreError> {
        self.best_snapshot(shard, |manifest| {
            if Some(manifest.position) <= beyond {
                return Ok(None);
            }
            remove_folder(folder)?;
            fs::create_dir_all(folder).map_err(StoreError::file(folder))?;
            for file in &manifest.files {
                // Only the last part, so that a manifest cannot write outside the folder.
                let name = Path::new(&file.name).file_name().unwrap_or_default();
                fetch(file, &folder.join(name))?;
            }
            Ok(Some(manifest))
        })
    }

    pub(crate) fn fetch(&self, file: &SnapshotFile, path: &Path) -> Result<(), StoreError> {
        if self.download(&file.object, path)? != file.checksum {
            let cause = FormatError::Damaged { name: "snapshot file" };
            return Err(StoreError::Format { name: file.object.clone(), cause });
        }
        Ok(())
    }

    /// Offers `take` the shard's manifests, best first, until one is not damaged.
    fn best_snapshot<T>(
        &self,
        shard: Shard,
        mut take: impl FnMut(Manifest) -> Result<Option<T>, StoreError>,
    ) -> Result<Option<T>, StoreError> {
        let mut first_damage = None;
        for listed in self.list(&manifests(shard))?.iter().rev() {
            match self.get(&listed.name).and_then(&mut take) {
                Err(error) if error.is_damage() => drop(first_damage.get_or_insert(error)),
                taken => {
                    if let Some(damage) = first_damage {
                        tracing::warn!(%shard, "skipping a damaged snapshot: {damage}");
                    }
                    return taken;
                }
            }
        }
        first_damage.map_or(Ok(None), |cause| {
            Err(StoreError::NoIntactSnapshot { shard, cause: cause.into() })
        })
    }

    /// Deletes snapshots that were superseded, and files that were left unreferenced, more than
    /// `grace` ago. Returns the oldest that is kept, once nothing below it needs the internal topic.
    pub fn prune_snapshots(
        &self,
        shard: Shard,
        grace: Duration,
    ) -> Result<Option<Manifest>, StoreError> {
        let expiry = WallClock::System.now() - grace;
        // Listed before the manifests, so that a file is never judged without the one that names it.
        let files = self.list(&format!("snapshots/{shard}/files"))?;
        let mut kept: Vec<(Listed, Manifest)> = Vec::new();
        for listed in self.list(&manifests(shard))?.into_iter().rev() {
            let manifest = match self.get::<Manifest>(&listed.name) {
                Err(error) if error.is_damage() => None,
                manifest => Some(manifest?),
            };
            let is_superseded = kept.iter().any(|(better, _)| better.modified < expiry);
            // One spare stays in case the best is damaged, unless it holds what has been erased.
            let is_spare = |manifest: &Manifest| matches!(&kept[..], [(_, best)] if best.purged == manifest.purged);
            match manifest {
                Some(manifest) if !is_superseded || is_spare(&manifest) => {
                    kept.push((listed, manifest))
                }
                None if !is_superseded => {}
                _ => self.delete(&listed.name)?,
            }
        }
        let Some((oldest_listed, oldest)) = kept.last() else { return Ok(None) };
        let referenced: HashSet<_> = kept
            .iter()
            .flat_map(|(_, manifest)| &manifest.files)
            .map(|file| &file.object)
            .collect();
        // An upload under way has files and no manifest yet, and is younger than the last manifest.
        let settled = expiry.min(kept[0].1.taken_at);
        for file in
            files.iter().filter(|file| file.modified < settled && !referenced.contains(&file.name))
        {
            self.delete(&file.name)?;
        }
        // Earlier versions may be the team's backup, so they go only where events were erased.
        if kept[0].1.erasures > 0 {
            self.clear_leftovers(&format!("snapshots/{shard}"), &kept[0].0.name, expiry)?;
        }
        Ok((oldest_listed.modified < expiry).then(|| oldest.clone()))
    }
}

fn manifests(shard: Shard) -> String {
    format!("snapshots/{shard}/manifests")
}
