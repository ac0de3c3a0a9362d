//! Reads a file as its client takes it, so that no thread waits for a slow one.

use std::fs::{File, Metadata};
use std::io;
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use cofferdam_connector::server::Hangup;
use cofferdam_connector::{BUFFERED_BODY, Body, BodyError, Budget, Charge};
use cofferdam_pool::admission::Holder;
use cofferdam_pool::{Growth, Handle, Pool, Queue};
use http_body::{Frame, SizeHint};

use super::nowait;
use crate::bulkhead::{DescriptorLease, PoolShares, Refusal};
use crate::request::RequestState;

const SMALL_CHUNK: usize = 4 * 1024;

/// The threads that read long files. Each folder has its own, so that one hung disk stalls no other.
#[derive(Clone, Debug)]
pub(super) struct Downloads(Pool);

impl Downloads {
    pub(super) fn new() -> Self {
        // Each download has one read outstanding, so the connection limit bounds the queue.
        let pool = Pool::builder("download")
            .workers(0..=4)
            .queue(Queue::Unbounded)
            .growth(Growth::ThreadsFirst);
        Self(
            pool.keep_alive(Duration::from_secs(5))
                .build()
                .expect("the sizes are valid, and no thread starts yet"),
        )
    }

    /// A short range is read at once. A long one keeps the file open, which needs a descriptor of
    /// the pool's share: `None` says that the pool has none left.
    pub(super) fn body(
        &self,
        file: File,
        range: Range<u64>,
        shares: &PoolShares,
        holder: Holder,
    ) -> io::Result<Option<Body>> {
        if range.end - range.start <= BUFFERED_BODY as u64 {
            return Ok(Some(read_next(&file, &range, BUFFERED_BODY)?.into()));
        }
        let descriptor = shares.take_descriptor(holder);
        Ok(descriptor.map(|it| self.stream(file, range, it, shares.budget(holder))))
    }

    fn stream(
        &self,
        file: File,
        range: Range<u64>,
        lease: DescriptorLease,
        memory: Budget,
    ) -> Body {
        let file = OpenFile { file: Some(file), pool: self.0.clone(), memory, _lease: lease };
        Body::wrap(Download { file: Arc::new(file), range, reading: None })
    }
}

/// A download whose pool had no descriptor. Its file is closed, and its worker free, while it waits.
#[derive(Clone)]
pub(super) struct Deferred {
    pub(super) downloads: Downloads,
    pub(super) path: PathBuf,
    pub(super) metadata: Metadata,
    pub(super) range: Range<u64>,
}

impl Deferred {
    pub(super) async fn body(self, state: &RequestState, gone: &Hangup) -> Result<Body, Refusal> {
        let Self { downloads, path, metadata, range } = self;
        let lease = state.wait_for_descriptor(gone).await?;
        let descriptor = (lease, state.route.bulkhead.shares.count_open());
        // Only the file that was judged, and that the head describes, may be sent.
        let identity = |it: &Metadata| (it.dev(), it.ino(), it.len(), it.modified().ok());
        let is_same =
            move |file: &File| file.metadata().is_ok_and(|it| identity(&it) == identity(&metadata));
        let opening = downloads.0.submit(move || File::open(path).ok().filter(is_same));
        let opening = opening.map_err(|rejected| rejected.into_cause())?;
        let opened = async { opening.await.ok().flatten().ok_or(Refusal::NoDescriptor) };
        Ok(downloads.stream(state.wait(gone, opened).await?, range, descriptor, state.memory()))
    }
}

struct OpenFile {
    /// `None` only while it is dropped.
    file: Option<File>,
    pool: Pool,
    memory: Budget,
    _lease: DescriptorLease,
}

impl Drop for OpenFile {
    /// The last close of a deleted file frees its blocks, which waits for the disk.
    fn drop(&mut self) {
        if let Some(file) = self.file.take_if(|file| nowait::is_deleted(file) == Some(true)) {
            _ = self.pool.execute(move || drop(file));
        }
    }
}

impl OpenFile {
    fn file(&self) -> &File {
        self.file.as_ref().expect("it is not being dropped")
    }

    fn read_next(&self, range: &Range<u64>) -> io::Result<Bytes> {
        let (charge, size) = self.reserve();
        Ok(charge.attach(read_next(self.file(), range, size)?))
    }

    /// Like `read_next`, if that needs no wait for the disk.
    fn read_from_page_cache(&self, range: &Range<u64>) -> Option<Bytes> {
        let (charge, size) = self.reserve();
        let mut chunk = vec![0; (range.end - range.start).min(size as u64) as usize];
        let count = nowait::read_at(self.file(), &mut chunk, range.start)?;
        chunk.truncate(count);
        Some(charge.attach(chunk.into()))
    }

    /// A pool that has used up its share of the memory goes on in small chunks.
    fn reserve(&self) -> (Charge, usize) {
        let mut charge = self.memory.charge();
        let size = if charge.grow(BUFFERED_BODY) { BUFFERED_BODY } else { SMALL_CHUNK };
        (charge, size)
    }
}

/// A file that shrinks while it is sent is an error, which aborts the response.
pub(super) fn read_next(file: &File, range: &Range<u64>, most: usize) -> io::Result<Bytes> {
    let mut chunk = vec![0; (range.end - range.start).min(most as u64) as usize];
    file.read_exact_at(&mut chunk, range.start)?;
    Ok(chunk.into())
}

struct Download {
    file: Arc<OpenFile>,
    /// What is still to be sent.
    range: Range<u64>,
    reading: Option<Handle<io::Result<Bytes>>>,
}

impl Drop for Download {
    /// Behind a hung disk, the reads of clients that gave up would pile up, each with its file.
    fn drop(&mut self) {
        if let Some(reading) = &self.reading {
            reading.cancel();
        }
    }
}

impl http_body::Body for Download {
    type Data = Bytes;
    type Error = BodyError;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BodyError>>> {
        let this = self.get_mut();
        if this.range.is_empty() {
            return Poll::Ready(None);
        }
        if this.reading.is_none()
            && let Some(chunk) = this.file.read_from_page_cache(&this.range)
        {
            this.range.start += chunk.len() as u64;
            return Poll::Ready(Some(Ok(Frame::data(chunk))));
        }
        let reading = match &mut this.reading {
            Some(reading) => reading,
            none => {
                let (file, range) = (Arc::clone(&this.file), this.range.clone());
                let submitted = this.file.pool.submit(move || file.read_next(&range));
                none.insert(submitted.map_err(|rejected| BodyError::failed(rejected.into_cause()))?)
            }
        };
        let chunk = ready!(Pin::new(reading).poll(cx))
            .map_err(|_| BodyError::Truncated)?
            .map_err(BodyError::failed)?;
        this.reading = None;
        this.range.start += chunk.len() as u64;
        Poll::Ready(Some(Ok(Frame::data(chunk))))
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.range.end - self.range.start)
    }
}

#[cfg(test)]
mod tests {
    use futures_lite::future::{block_on, poll_once};

    use super::*;
    use crate::bulkhead::ServerShares;

    #[test]
    fn an_abandoned_download_leaves_no_read_behind_a_hung_disk() {
        let downloads = Downloads::new();
        let _hung = [(); 4].map(|()| {
            let (release, released) = std::sync::mpsc::channel::<()>();
            downloads.0.execute(move || _ = released.recv()).unwrap();
            release
        });
        let server = ServerShares::new();
        server.divide_descriptors(0);
        // It has a name and no content, so it is neither closed nor read without a thread.
        let (named, shares) = (tempfile::NamedTempFile::new().unwrap(), server.join());
        let file = named.reopen().unwrap();
        let mut body =
            downloads.body(file, 0..1 << 20, &shares, Holder::default()).unwrap().unwrap();
        assert!(block_on(poll_once(body.chunk())).is_none());
        assert_eq!(downloads.0.queued(), 1);
        drop(body);
        assert_eq!(downloads.0.queued(), 0);
    }
}
