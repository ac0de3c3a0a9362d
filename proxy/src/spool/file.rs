//! One unlinked file, and what it has taken from its pool's shares.

use std::fs::{File, Permissions};
use std::io;
use std::ops::Range;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::Path;
use std::pin::Pin;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use cofferdam_connector::BodyError;
use cofferdam_pool::admission::Lease;

use super::buffer::Buffer;
use super::{DescriptorGuard, Spool, saturate};

/// Space that has been read is freed in steps of this size, a multiple of any usual block size.
const FREEING_STEP: u64 = 1 << 20;

pub(super) fn create(dir: &Path) -> io::Result<File> {
    let file = tempfile::tempfile_in(dir)?;
    file.set_permissions(Permissions::from_mode(0o600))?;
    Ok(file)
}

/// Only the spool's threads touch the disk, also when it is dropped.
pub(super) struct SpoolFile {
    spool: Spool,
    /// Made by the first write.
    file: OnceLock<File>,
    descriptor: Option<DescriptorGuard>,
    /// Bytes of the pool's share. Take them before a write.
    pub(super) space: Arc<Lease>,
    /// The offset before which the space has been freed.
    freed: AtomicU64,
}

impl SpoolFile {
    /// Waits until the pool has a descriptor to spare.
    pub(super) async fn new(spool: Spool) -> Arc<Self> {
        Arc::new(Self {
            descriptor: Some((spool.pool.descriptor)(spool.holder).await),
            file: OnceLock::new(),
            space: Arc::new(spool.pool.share.lease(spool.holder)),
            freed: AtomicU64::new(0),
            spool,
        })
    }

    /// A failure is logged here, and gives back the space.
    pub(super) async fn write(self: Arc<Self>, bytes: Bytes, offset: u64) -> io::Result<()> {
        self.spool.clone().run(move || self.write_blocking(&bytes, offset)).await
    }

    fn write_blocking(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        let settings = self.spool.pool.folder.settings.load_full();
        let dir = &settings.dir;
        let written = self.open(dir).and_then(|file| file.write_all_at(bytes, offset));
        if written.is_err() {
            self.space.shrink(bytes.len());
        }
        self.spool.pool.folder.fit_to_disk();
        if let Err(error) = &written
            && let Some(held_back) = self.spool.pool.failures.admit()
        {
            let held_back = (held_back > 0).then_some(held_back);
            tracing::warn!(held_back, "cannot write to the spool in {}: {error}", dir.display());
        }
        written
    }

    fn open(&self, dir: &Path) -> io::Result<&File> {
        match self.file.get() {
            Some(file) => Ok(file),
            None => create(dir).map(|file| self.file.get_or_init(|| file)),
        }
    }

    /// Blocks, and returns the first bytes of `range`, which must have been written.
    fn read(&self, range: Range<u64>) -> io::Result<Bytes> {
        let file = self.file.get().ok_or(io::ErrorKind::UnexpectedEof)?;
        let mut buffer = Buffer::new(&self.spool.memory);
        let wanted = saturate(range.end - range.start);
        buffer.fill_with(wanted, |space| file.read_exact_at(space, range.start))?;
        Ok(buffer.take())
    }

    /// Blocks, and frees the space before `offset`. Where the file system cannot do that, the space
    /// stays reserved until the file is closed.
    fn free_before(&self, offset: u64) {
        let (start, end) = (self.freed.load(Relaxed), offset - offset % FREEING_STEP);
        if start == end {
            return;
        }
        self.freed.store(end, Relaxed);
        if self.file.get().is_some_and(|file| punch_hole(file, start..end)) {
            self.space.shrink(saturate(end - start));
        }
    }
}

impl Drop for SpoolFile {
    /// Closing an unlinked file frees its blocks, which can take as long as any other disk work.
    fn drop(&mut self) {
        let (file, descriptor) = (self.file.take(), self.descriptor.take());
        let (was_opened, space) = (file.is_some(), Arc::clone(&self.space));
        let close = move || drop((file, descriptor, space));
        if !was_opened {
            close();
        } else if let Err(no_thread) = self.spool.pool.threads.execute(close) {
            no_thread.into_task()();
        }
    }
}

/// Reads a part of a file, in order.
pub(super) struct FileReader {
    pub(super) file: Arc<SpoolFile>,
    pub(super) unread: Range<u64>,
    /// Whether the space of what has been read is freed.
    consumes: bool,
    read: Option<Pin<Box<dyn Future<Output = io::Result<Bytes>> + Send>>>,
}

impl FileReader {
    pub(super) fn new(file: Arc<SpoolFile>, length: u64) -> Self {
        Self { file, unread: 0..length, consumes: false, read: None }
    }

    pub(super) fn consuming(file: Arc<SpoolFile>) -> Self {
        Self { consumes: true, ..Self::new(file, 0) }
    }

    /// Call it only while something is unread.
    pub(super) fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Result<Bytes, BodyError>> {
        let read = self.read.get_or_insert_with(|| {
            let (file, unread, consumes) = (self.file.clone(), self.unread.clone(), self.consumes);
            Box::pin(self.file.spool.run(move || {
                let bytes = file.read(unread.clone())?;
                if consumes {
                    file.free_before(unread.start + bytes.len() as u64);
                }
                Ok(bytes)
            }))
        });
        let result = ready!(read.as_mut().poll(cx));
        self.read = None;
        let bytes = result.map_err(BodyError::failed)?;
        self.unread.start += bytes.len() as u64;
        Poll::Ready(Ok(bytes))
    }
}

#[cfg(target_os = "linux")]
fn punch_hole(file: &File, range: Range<u64>) -> bool {
    use rustix::fs::{FallocateFlags, fallocate};

    let flags = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
    fallocate(file, flags, range.start, range.end - range.start).is_ok()
}

#[cfg(not(target_os = "linux"))]
fn punch_hole(_: &File, _: Range<u64>) -> bool {
    false
}
