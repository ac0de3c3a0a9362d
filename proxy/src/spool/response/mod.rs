//! A queue from an upstream to a client, whose oldest bytes move to disk if the client is slow.

mod receiver;

use std::future::poll_fn;
use std::ops::Range;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

use bytes::Bytes;
use cofferdam_connector::reactor::{now, timeout};
use cofferdam_connector::{Body, BodyError};
use http::HeaderMap;
use parking_lot::{Mutex, MutexGuard};
use receiver::Receiver;

use super::Spool;
use super::buffer::Buffer;
use super::file::SpoolFile;

/// How far a client may fall behind [`FAST_CLIENT`] before its response goes to disk.
const MAX_DELAY: Duration = Duration::from_millis(100);
/// The rate, in bytes a second, at which a client does not hold an upstream up.
const FAST_CLIENT: f64 = 50e6;
/// How soon a response tries the disk again, after it got no space or no descriptor.
const RETRY: Duration = Duration::from_secs(1);

/// The client gets `on_disk`, then `leaving_memory`, then `memory`.
struct Queue {
    /// Open only while it has bytes for the client, or is being written.
    file: Option<Arc<SpoolFile>>,
    on_disk: Range<u64>,
    /// Bytes that are being written, or that stay here because the write failed.
    leaving_memory: Option<Bytes>,
    writing: bool,
    memory: Buffer,
    end: Option<Result<Option<HeaderMap>, BodyError>>,
    client_gone: bool,
    receiver: Option<Waker>,
    sender: Option<Waker>,
}

type Shared = Arc<Mutex<Queue>>;

fn unlock_and_wake(mut queue: MutexGuard<'_, Queue>, side: fn(&mut Queue) -> &mut Option<Waker>) {
    let waker = side(&mut queue).take();
    drop(queue);
    if let Some(waker) = waker {
        waker.wake();
    }
}

impl Spool {
    /// Makes a body that takes bytes as fast as they come while the disk has room, and else as fast
    /// as they are read. `length` is what the body announces.
    pub(crate) fn pipe(&self, length: Option<u64>) -> (SpoolSender, Body) {
        let queue = Arc::new(Mutex::new(Queue {
            file: None,
            on_disk: 0..0,
            leaving_memory: None,
            writing: false,
            memory: Buffer::new(&self.0.memory),
            end: None,
            client_gone: false,
            receiver: None,
            sender: None,
        }));
        let receiver = Receiver::new(self.clone(), Arc::clone(&queue), length);
        (SpoolSender { spool: self.clone(), queue, delay_left: MAX_DELAY }, Body::wrap(receiver))
    }
}

/// The writing end of [`Spool::pipe`]. Dropping it before `finish` ends the body in an error.
pub(crate) struct SpoolSender {
    spool: Spool,
    queue: Shared,
    /// How much longer to wait for the client before using the disk.
    delay_left: Duration,
}

impl SpoolSender {
    /// Adds `bytes`, or fails because the client has gone. It must run on a selector.
    pub(crate) async fn send(&mut self, mut bytes: Bytes) -> Result<(), BodyError> {
        while self.add_to_memory(&mut bytes)? {
            self.make_room().await;
        }
        Ok(())
    }

    /// Waits until the client has gone.
    pub(crate) async fn closed(&mut self) {
        self.until(|_| false).await;
    }

    pub(crate) fn finish(self, trailers: Option<HeaderMap>) {
        self.end(Ok(trailers));
    }

    /// Ends the body in `error`, after the bytes already sent.
    pub(crate) fn fail(self, error: BodyError) {
        self.end(Err(error));
    }

    fn end(&self, end: Result<Option<HeaderMap>, BodyError>) {
        let mut queue = self.queue.lock();
        queue.end.get_or_insert(end);
        unlock_and_wake(queue, |queue| &mut queue.receiver);
    }

    /// Moves what fits out of `bytes`, and returns whether any are left.
    fn add_to_memory(&mut self, bytes: &mut Bytes) -> Result<bool, BodyError> {
        let mut queue = self.queue.lock();
        if queue.client_gone {
            return Err(BodyError::Closed);
        }
        let offered = bytes.len();
        queue.memory.take_from(bytes);
        if queue.file.is_none() {
            let earned = Duration::from_secs_f64((offered - bytes.len()) as f64 / FAST_CLIENT);
            self.delay_left = MAX_DELAY.min(self.delay_left + earned);
        }
        unlock_and_wake(queue, |queue| &mut queue.receiver);
        Ok(!bytes.is_empty())
    }

    /// Waits until the memory is empty, because the client took it or it is going to disk.
    async fn make_room(&mut self) {
        let is_empty = |queue: &Queue| queue.memory.is_empty();
        let began = now();
        let taken = timeout(self.delay_left, self.until(is_empty)).await.is_some();
        self.delay_left = self.delay_left.saturating_sub(now() - began);
        if taken {
            return;
        }
        self.until(|queue| queue.leaving_memory.is_none()).await;
        if !self.start_write() {
            timeout(RETRY, self.until(is_empty)).await;
        }
    }

    /// Sends the memory to disk, and returns whether the shares allowed that.
    fn start_write(&self) -> bool {
        let mut queue = self.queue.lock();
        if queue.memory.is_empty() {
            return true;
        }
        let file = queue.file.clone().or_else(|| SpoolFile::new(&self.spool));
        let Some(file) = file.filter(|file| self.reserve(file, queue.memory.len())) else {
            return false;
        };
        let (bytes, offset) = (queue.memory.take(), queue.on_disk.end);
        queue.file = Some(Arc::clone(&file));
        queue.leaving_memory = Some(bytes.clone());
        queue.writing = true;
        drop(queue);

        let queue = Arc::clone(&self.queue);
        let write = move || {
            let succeeded = file.write(&bytes, offset).is_ok();
            drop(bytes);
            finish_write(&queue, succeeded);
        };
        if self.spool.0.threads.execute(write).is_err() {
            finish_write(&self.queue, false);
        }
        true
    }

    /// Responses leave a quarter of the limit to uploads, which cannot do without the disk. A file
    /// counts twice against the rest, so that a huge response leaves room for the next ones.
    fn reserve(&self, file: &SpoolFile, bytes: usize) -> bool {
        let limit = self.spool.0.folder.limit();
        self.spool.held() + file.reserved() < limit - limit / 4 && file.reserve(bytes)
    }

    /// Waits until `condition` holds or the client has gone.
    fn until(&self, condition: fn(&Queue) -> bool) -> impl Future<Output = ()> {
        poll_fn(move |cx| {
            let mut queue = self.queue.lock();
            if queue.client_gone || condition(&queue) {
                return Poll::Ready(());
            }
            queue.sender = Some(cx.waker().clone());
            Poll::Pending
        })
    }
}

impl Drop for SpoolSender {
    fn drop(&mut self) {
        self.end(Err(BodyError::Truncated));
    }
}

fn finish_write(shared: &Shared, succeeded: bool) {
    let mut queue = shared.lock();
    queue.writing = false;
    if succeeded && let Some(bytes) = queue.leaving_memory.take() {
        queue.on_disk.end += bytes.len() as u64;
    }
    unlock_and_wake(queue, |queue| &mut queue.receiver);
    unlock_and_wake(shared.lock(), |queue| &mut queue.sender);
}
