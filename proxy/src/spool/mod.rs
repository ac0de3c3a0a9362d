//! Keeps bodies in temporary files, so that a slow client does not keep an upstream busy.
//!
//! A response goes through [`Spool::pipe`], and an upload through [`Spool::receive`]. Files are
//! opened, written, read and closed on the spool's own threads, never on a selector.

mod buffer;
mod file;
mod response;
#[cfg(test)]
mod tests;
mod upload;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use cofferdam_connector::{BodyError, Budget, LogThrottle};
use cofferdam_pool::admission::{Share, Shares};
use cofferdam_pool::{Growth, Pool, Queue};
use http::StatusCode;
pub(crate) use response::SpoolSender;
pub(crate) use upload::SpooledUpload;

/// The most threads that work on one pool's files.
const THREADS: usize = 2;

/// Gives a descriptor back to its pool's share when it is dropped.
type DescriptorGuard = Box<dyn Send + Sync>;

/// Why an upload could not be kept.
#[derive(Debug, thiserror::Error)]
pub(crate) enum SpoolError {
    #[error(transparent)]
    Body(#[from] BodyError),
    #[error("the body is larger than the spool's limit of {0} bytes")]
    TooLarge(u64),
    #[error("the spool for uploads is full")]
    Full,
    #[error("no file descriptor is free for the upload")]
    NoDescriptor,
    #[error("the upload could not be written to the spool: {0}")]
    Disk(#[from] io::Error),
}

impl SpoolError {
    pub(crate) fn status(&self) -> StatusCode {
        match self {
            Self::Body(error) => error.status(),
            Self::TooLarge(_) => StatusCode::PAYLOAD_TOO_LARGE,
            Self::Full | Self::NoDescriptor | Self::Disk(_) => StatusCode::SERVICE_UNAVAILABLE,
        }
    }
}

/// Fails unless a spool file can be made in `dir`.
pub(crate) fn check_folder(dir: &Path) -> io::Result<()> {
    file::create(dir).map(drop)
}

/// A server's `spool-dir` and `spool-limit`, which its pools share.
#[derive(Clone, Debug)]
pub(crate) struct SpoolFolder {
    dir: Arc<ArcSwap<PathBuf>>,
    bytes: Shares,
}

impl SpoolFolder {
    pub(crate) fn new(dir: PathBuf, limit: u64) -> Self {
        Self { dir: Arc::new(ArcSwap::from_pointee(dir)), bytes: Shares::new(saturate(limit)) }
    }

    /// Applies new settings. Files that are open stay where they are.
    pub(crate) fn configure(&self, dir: PathBuf, limit: u64) {
        self.dir.store(Arc::new(dir));
        self.bytes.set_limit(saturate(limit));
    }

    pub(crate) fn limit(&self) -> u64 {
        self.bytes.limit() as u64
    }

    /// Returns the bytes that all pools have on disk.
    pub(crate) fn used(&self) -> u64 {
        self.bytes.used() as u64
    }

    /// Makes the spool of one pool. `descriptor` takes one from that pool's share, if it can.
    pub(crate) fn spool<G: Send + Sync + 'static>(
        &self,
        memory: Budget,
        descriptor: impl Fn() -> Option<G> + Send + Sync + 'static,
    ) -> Spool {
        // A file has at most one read and one write waiting, so the descriptors bound the queue.
        let threads = Pool::builder("spool")
            .workers(0..=THREADS)
            .queue(Queue::Unbounded)
            .growth(Growth::ThreadsFirst)
            .keep_alive(Duration::from_secs(5))
            .build()
            .expect("the sizes are valid, and no thread starts yet");
        Spool(Arc::new(Resources {
            folder: self.clone(),
            share: self.bytes.join(),
            memory,
            descriptor: Box::new(move || Some(Box::new(descriptor()?))),
            threads,
            failures: LogThrottle::new(),
        }))
    }
}

/// One pool's part of the spool.
#[derive(Clone)]
pub(crate) struct Spool(Arc<Resources>);

struct Resources {
    folder: SpoolFolder,
    share: Share,
    memory: Budget,
    descriptor: Box<dyn Fn() -> Option<DescriptorGuard> + Send + Sync>,
    threads: Pool,
    failures: LogThrottle,
}

impl Spool {
    /// Returns the bytes that this pool has on disk.
    pub(crate) fn held(&self) -> u64 {
        self.0.share.held() as u64
    }

    /// Runs `work` on one of the spool's threads. It starts at once, not at the first poll.
    fn run<T, F>(&self, work: F) -> impl Future<Output = io::Result<T>> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce() -> io::Result<T> + Send + 'static,
    {
        let submitted = self.0.threads.submit(work).map_err(|rejected| rejected.into_cause());
        async {
            let handle = submitted.map_err(io::Error::other)?;
            handle.await.map_err(|error| io::Error::other(error.to_string()))?
        }
    }
}

fn saturate(bytes: u64) -> usize {
    usize::try_from(bytes).unwrap_or(usize::MAX)
}
