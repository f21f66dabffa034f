//! The store as plain blocking calls on named objects. A write is whole or absent.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures::TryStreamExt;
use nextact_schemas::Timestamp;
use nextact_schemas::format::Format;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::local::LocalFileSystem;
use object_store::prefix::PrefixStore;
use object_store::{ObjectStore, ObjectStoreExt, RetryConfig};
use tokio::runtime::Runtime;
use xxhash_rust::xxh3::Xxh3;

use crate::StoreError;

/// S3 wants parts of 5 MiB or more.
const PART_BYTES: u64 = 8 << 20;

#[derive(Clone)]
pub struct Store {
    objects: Arc<dyn ObjectStore>,
    runtime: Arc<Runtime>,
    location: String,
}

pub(crate) struct Listed {
    pub name: String,
    pub size: u64,
    pub modified: Timestamp,
}

impl Store {
    /// Opens the part of a folder or of `s3://BUCKET/PREFIX` that belongs to the pipeline `name`.
    /// S3 takes its endpoint, region and keys from the usual `AWS_*` variables.
    pub fn open(location: &str, name: &str) -> Result<Self, StoreError> {
        refuse_credentials(location, "--store")?;
        let shown = format!("{}/{name}", location.trim_end_matches('/'));
        let unavailable = |cause: &dyn std::error::Error| StoreError::Unavailable {
            store: shown.clone(),
            cause: cause.to_string(),
        };
        let objects: Arc<dyn ObjectStore> = match location.split_once("://") {
            Some(("s3", path)) => {
                let (bucket, prefix) = path.split_once('/').unwrap_or((path, ""));
                // Callers retry on their own schedule, and must notice a shutdown.
                let retry = RetryConfig {
                    max_retries: 2,
                    retry_timeout: Duration::from_secs(10),
                    ..Default::default()
                };
                let bucket = AmazonS3Builder::from_env().with_bucket_name(bucket).with_retry(retry);
                let endpoints = [AmazonS3ConfigKey::Endpoint, AmazonS3ConfigKey::S3Endpoint];
                for endpoint in endpoints.iter().filter_map(|key| bucket.get_config_value(key)) {
                    refuse_credentials(&endpoint, "the S3 endpoint")?;
                }
                let bucket = bucket.build().map_err(|error| unavailable(&error))?;
                Arc::new(PrefixStore::new(bucket, format!("{prefix}/{name}")))
            }
            Some(_) => return Err(StoreError::Location(location.to_owned())),
            None => {
                // The folder is made by the first write, so that a reader leaves nothing behind.
                let folder = resolved(Path::new(location)).map_err(|error| unavailable(&error))?;
                let prefix = object_store::path::Path::from_absolute_path(folder.join(name));
                let files = LocalFileSystem::new().with_fsync(true);
                Arc::new(PrefixStore::new(files, prefix.map_err(|error| unavailable(&error))?))
            }
        };
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        let runtime = runtime.worker_threads(1).thread_name("store").enable_all().build();
        let runtime = Arc::new(runtime.map_err(|error| unavailable(&error))?);
        Ok(Self { objects, runtime, location: shown })
    }

    pub fn location(&self) -> &str {
        &self.location
    }

    fn call<T>(
        &self,
        name: &str,
        call: impl Future<Output = object_store::Result<T>>,
    ) -> Result<T, StoreError> {
        self.runtime.block_on(call).map_err(|error| match error {
            object_store::Error::NotFound { .. } => StoreError::Missing(name.to_owned()),
            other => StoreError::Unavailable {
                store: self.location.clone(),
                cause: without_echo(other.to_string()),
            },
        })
    }

    pub(crate) fn put(&self, name: &str, value: &impl Format) -> Result<(), StoreError> {
        self.call(name, self.objects.put(&name.into(), value.encode().into())).map(drop)
    }

    pub(crate) fn get<T: Format>(&self, name: &str) -> Result<T, StoreError> {
        let bytes =
            self.call(name, async { self.objects.get(&name.into()).await?.bytes().await })?;
        T::decode(&bytes).map_err(|cause| StoreError::Format {
            name: format!("{}/{name}", self.location),
            cause,
        })
    }

    pub(crate) fn find<T: Format>(&self, name: &str) -> Result<Option<T>, StoreError> {
        match self.get(name) {
            Err(StoreError::Missing(_)) => Ok(None),
            found => found.map(Some),
        }
    }

    pub(crate) fn delete(&self, name: &str) -> Result<(), StoreError> {
        match self.call(name, self.objects.delete(&name.into())) {
            Err(StoreError::Missing(_)) => Ok(()),
            deleted => deleted,
        }
    }

    /// Everything below `prefix`, sorted by name.
    pub(crate) fn list(&self, prefix: &str) -> Result<Vec<Listed>, StoreError> {
        let found: Vec<_> =
            self.call(prefix, self.objects.list(Some(&prefix.into())).try_collect())?;
        let listed = found.into_iter().map(|object| Listed {
            name: object.location.into(),
            size: object.size,
            modified: Timestamp::from_millis(object.last_modified.timestamp_millis()),
        });
        let mut listed: Vec<_> = listed.collect();
        listed.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(listed)
    }

    /// Returns the file's checksum.
    pub(crate) fn upload(&self, path: &Path, name: &str) -> Result<u64, StoreError> {
        let file = File::open(path).map_err(StoreError::file(path))?;
        let mut checksum = Xxh3::new();
        let mut read_part = || {
            let mut part = Vec::new();
            (&file).take(PART_BYTES).read_to_end(&mut part).map_err(StoreError::file(path))?;
            checksum.update(&part);
            Ok::<_, StoreError>(part)
        };
        let mut part = read_part()?;
        if (part.len() as u64) < PART_BYTES {
            self.call(name, self.objects.put(&name.into(), part.into()))?;
            return Ok(checksum.digest());
        }
        let mut upload = self.call(name, self.objects.put_multipart(&name.into()))?;
        let mut send_parts = || {
            while !part.is_empty() {
                self.call(name, async { upload.put_part(std::mem::take(&mut part).into()).await })?;
                part = read_part()?;
            }
            self.call(name, upload.complete())
        };
        if let Err(error) = send_parts() {
            let _ = self.call(name, upload.abort());
            return Err(error);
        }
        Ok(checksum.digest())
    }

    /// Returns the file's checksum.
    pub(crate) fn download(&self, name: &str, path: &Path) -> Result<u64, StoreError> {
        let mut file = File::create(path).map_err(StoreError::file(path))?;
        let mut checksum = Xxh3::new();
        let size = self.call(name, self.objects.head(&name.into()))?.size;
        // In parts, because a request's time limit covers its whole body.
        for start in (0..size).step_by(PART_BYTES as usize) {
            let part = self.call(
                name,
                self.objects.get_range(&name.into(), start..size.min(start + PART_BYTES)),
            )?;
            checksum.update(&part);
            file.write_all(&part).map_err(StoreError::file(path))?;
        }
        Ok(checksum.digest())
    }
}

/// Addresses appear in messages, so they must not hold `USER:PASSWORD@`.
fn refuse_credentials(address: &str, place: &'static str) -> Result<(), StoreError> {
    let user = address.split_once("://").and_then(|(_, rest)| rest.rsplit_once('@'));
    match user {
        Some((user, _)) if user.contains(':') => Err(StoreError::Credentials(place)),
        _ => Ok(()),
    }
}

/// After its code and message, an error from S3 repeats the request, with the key id and token.
fn without_echo(mut error: String) -> String {
    let end = ["</Message>", "</Code>"].iter().find_map(|tag| Some(error.find(tag)? + tag.len()));
    error.truncate(end.unwrap_or(error.len()));
    error
}

/// The absolute path without `..`, which object names cannot hold. It need not exist yet.
fn resolved(path: &Path) -> std::io::Result<std::path::PathBuf> {
    let path = std::path::absolute(path)?;
    let existing = path.ancestors().find(|ancestor| ancestor.exists()).unwrap_or(&path);
    Ok(existing.canonicalize()?.join(path.strip_prefix(existing).unwrap_or(&path)))
}
