//! Keeps bodies in temporary files, so that a slow client does not keep an upstream busy.
//!
//! A response goes through [`Spool::pipe`], and an upload through [`Spool::receive`]. Files are
//! opened, written, read and closed on the spool's own threads, never on a selector.

mod arrivals;
mod buffer;
mod file;
mod folder;
mod response;
#[cfg(test)]
mod tests;
mod upload;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use arrivals::Arrivals;
use cofferdam_connector::reactor::LocalFuture;
use cofferdam_connector::{BUFFERED_BODY, BodyError, Budget, LogThrottle};
use cofferdam_pool::admission::{Holder, Share};
use cofferdam_pool::{Growth, Pool, Queue};
pub(crate) use folder::{SpoolFolder, check_folder};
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
    #[error("the body is larger than the {0} bytes that the spool keeps of one upload")]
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

/// One pool's part of the spool, as one request uses it.
#[derive(Clone)]
pub(crate) struct Spool {
    pool: Arc<Resources>,
    holder: Holder,
    memory: Budget,
}

struct Resources {
    folder: SpoolFolder,
    share: Share,
    arrivals: Arrivals,
    descriptor: Box<dyn Fn(Holder) -> LocalFuture<DescriptorGuard> + Send + Sync>,
    threads: Pool,
    failures: LogThrottle,
}

impl SpoolFolder {
    /// Makes the spool of one pool. `descriptor` waits for one of that pool's share.
    pub(crate) fn spool<F: Future<Output: Send + Sync + 'static> + 'static>(
        &self,
        descriptor: impl Fn(Holder) -> F + Send + Sync + 'static,
    ) -> Spool {
        // A file has at most one read and one write waiting, so the descriptors bound the queue.
        let threads = Pool::builder("spool")
            .workers(0..=THREADS)
            .queue(Queue::Unbounded)
            .growth(Growth::ThreadsFirst)
            .keep_alive(Duration::from_secs(5))
            .build()
            .expect("the sizes are valid, and no thread starts yet");
        let pool = Arc::new(Resources {
            folder: self.clone(),
            share: self.bytes.join(),
            arrivals: Arrivals::default(),
            descriptor: Box::new(move |holder| {
                let taking = descriptor(holder);
                Box::pin(async { Box::new(taking.await) as DescriptorGuard })
            }),
            threads,
            failures: LogThrottle::new(),
        });
        Spool { pool, holder: Holder::default(), memory: Budget::new(0) }
    }
}

impl Spool {
    pub(crate) fn charged_to(&self, holder: Holder, memory: Budget) -> Self {
        Self { pool: Arc::clone(&self.pool), holder, memory }
    }

    pub(crate) fn is_on(&self) -> bool {
        self.pool.folder.configured_limit() > 0
    }

    /// One client on one route must leave a ninth of a share to the others. A small body goes to the
    /// disk only for lack of memory, and could fit another time.
    pub(crate) fn largest_upload(&self) -> u64 {
        (self.pool.folder.configured_limit() / 9 * 8).max(BUFFERED_BODY as u64)
    }

    /// Has the limit follow the disk's free space, for a body that found no room and writes nothing.
    fn measure_disk(&self) {
        let folder = self.pool.folder.clone();
        _ = self.pool.threads.execute(move || folder.fit_to_disk());
    }

    /// Returns the bytes that this pool has on disk.
    pub(crate) fn held(&self) -> u64 {
        self.pool.share.held() as u64
    }

    /// Runs `work` on one of the spool's threads. It starts at once, not at the first poll.
    fn run<T, F>(&self, work: F) -> impl Future<Output = io::Result<T>> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce() -> io::Result<T> + Send + 'static,
    {
        let submitted = self.pool.threads.submit(work).map_err(|rejected| rejected.into_cause());
        async {
            let handle = submitted.map_err(io::Error::other)?;
            handle.await.map_err(|error| io::Error::other(error.to_string()))?
        }
    }
}

fn saturate(bytes: u64) -> usize {
    usize::try_from(bytes).unwrap_or(usize::MAX)
}
