//! Reads, writes and removes objects by name.

use std::{io, ops::Range, path::PathBuf, sync::Arc, time::Duration};

use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt};
use object_store::{
    ClientOptions, ObjectStore, ObjectStoreExt, RetryConfig, aws::AmazonS3Builder, limit::LimitStore,
    local::LocalFileSystem, path::Path,
};
use url::Url;

use crate::{Error, Result};

/// For one request. A pack is some megabytes, and at most a few dozen.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// Callers come back by themselves, and meanwhile have other work.
const RETRIES: usize = 2;
/// Each call on a file takes a thread, and each thread some megabytes.
const FILE_CALLS_AT_ONCE: usize = 6;

/// A folder of objects. A name has its parts joined by `/`. Clones share connections.
#[derive(Clone)]
pub struct Archive {
    store: Arc<dyn ObjectStore>,
    root: Path,
    is_local: bool,
}

impl Archive {
    /// It touches nothing yet. S3 is set up by the `AWS_*` variables.
    pub fn open(url: &str) -> Result<Self> {
        let invalid = |problem: &dyn ToString| Error::BadUrl(problem.to_string());
        let url = Url::parse(url).map_err(|error| invalid(&error))?;
        match url.scheme() {
            "file" => Self::in_folder(&url.to_file_path().map_err(|()| invalid(&"its path is not absolute"))?),
            "s3" if url.username().is_empty() && url.password().is_none() && url.query().is_none() => {
                let bucket = url.host_str().ok_or_else(|| invalid(&"it names no bucket"))?;
                let root = Path::from_url_path(url.path()).map_err(|error| invalid(&error))?;
                Ok(Self { store: Arc::new(s3(bucket).map_err(|error| invalid(&error))?), root, is_local: false })
            }
            "s3" => Err(invalid(&"credentials and options belong in the AWS_* variables")),
            other => Err(invalid(&format!("there is no scheme `{other}`"))),
        }
    }

    pub fn in_folder(folder: &std::path::Path) -> Result<Self> {
        let root = std::path::absolute(folder).map_err(|error| Error::BadUrl(error.to_string()))?;
        let root = Path::from_absolute_path(root).map_err(|error| Error::BadUrl(error.to_string()))?;
        Ok(Self {
            store: Arc::new(LimitStore::new(LocalFileSystem::new().with_fsync(true), FILE_CALLS_AT_ONCE)),
            root,
            is_local: true,
        })
    }

    pub fn within(&self, folder: &str) -> Self {
        Self { root: self.path(folder), ..self.clone() }
    }

    fn path(&self, name: &str) -> Path {
        self.root.parts().chain(name.split('/').map(Into::into)).collect()
    }

    fn file(&self, name: &str) -> PathBuf {
        PathBuf::from(format!("/{}", self.path(name)))
    }

    /// Returns once it is durable. Until then the name has its old object, or none.
    pub async fn put(&self, name: &str, bytes: Bytes) -> Result<()> {
        self.store.put(&self.path(name), bytes.into()).await.map(drop).map_err(away)
    }

    pub async fn get(&self, name: &str) -> Result<Bytes> {
        let read = async { self.store.get(&self.path(name)).await?.bytes().await };
        read.await.map_err(|error| self.of_read(name, error))
    }

    pub async fn get_range(&self, name: &str, range: Range<u64>) -> Result<Bytes> {
        let path = self.path(name);
        let error = match self.store.get_range(&path, range.clone()).await {
            Ok(bytes) if bytes.len() as u64 == range.end - range.start => return Ok(bytes),
            Ok(_) => return Err(Error::Damaged(name.into())),
            Err(error) => self.of_read(name, error),
        };
        // Each store has an error of its own for a range past the end.
        match &error {
            Error::Away(_) | Error::Unreadable { .. }
                if self.store.head(&path).await.is_ok_and(|object| object.size < range.end) =>
            {
                Err(Error::Damaged(name.into()))
            }
            _ => Err(error),
        }
    }

    fn of_read(&self, name: &str, error: object_store::Error) -> Error {
        match error {
            object_store::Error::NotFound { .. } => Error::Missing(name.into()),
            // Any other error of a server may pass.
            _ if self.is_local || matches!(error, object_store::Error::PermissionDenied { .. }) => {
                Error::Unreadable { name: name.into(), cause: error.to_string() }
            }
            other => away(other),
        }
    }

    /// The name and size of every object, in no order.
    pub fn list(&self) -> impl Stream<Item = Result<(String, u64)>> + Send + use<> {
        let root_parts = self.root.parts().count();
        self.store
            .list(Some(&self.root))
            .map_err(away)
            .map_ok(move |object| (Path::from_iter(object.location.parts().skip(root_parts)).to_string(), object.size))
    }

    /// Whether or not it is there, or was ever finished.
    pub async fn delete(&self, name: &str) -> Result<()> {
        if self.is_local {
            // A write that was cut short leaves this, which the library neither lists nor removes.
            unless_absent(tokio::fs::remove_file(format!("{}#1", self.file(name).display())).await)?;
        }
        match self.store.delete(&self.path(name)).await {
            Ok(()) | Err(object_store::Error::NotFound { .. }) => Ok(()),
            Err(error) => Err(away(error)),
        }
    }

    pub async fn delete_folder(&self, folder: &str) -> Result<()> {
        if self.is_local {
            return unless_absent(tokio::fs::remove_dir_all(self.file(folder)).await);
        }
        let objects = self.store.list(Some(&self.path(folder))).map_ok(|object| object.location);
        self.store.delete_stream(objects.boxed()).try_for_each(async |_| Ok(())).await.map_err(away)
    }
}

fn s3(bucket: &str) -> object_store::Result<impl ObjectStore> {
    // An endpoint is plain HTTP only where its operator has written `http://`.
    let client = ClientOptions::new().with_timeout(REQUEST_TIMEOUT).with_connect_timeout(CONNECT_TIMEOUT);
    let mut builder = AmazonS3Builder::new().with_client_options(client.with_allow_http(true));
    for (name, value) in std::env::vars().filter(|(name, _)| name.starts_with("AWS_")) {
        if let Ok(key) = name.to_ascii_lowercase().parse() {
            builder = builder.with_config(key, value);
        }
    }
    builder.with_bucket_name(bucket).with_retry(RetryConfig { max_retries: RETRIES, ..Default::default() }).build()
}

fn away(error: impl ToString) -> Error {
    Error::Away(error.to_string())
}

fn unless_absent(removed: io::Result<()>) -> Result<()> {
    removed.or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(away(error)) })
}
