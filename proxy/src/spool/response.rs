//! A response's pipe, with the disk as its overflow.

use std::future::poll_fn;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use cofferdam_connector::reactor::{now, timeout};
use cofferdam_connector::{Body, BodyError, BodySender};
use futures_lite::FutureExt;
use http::HeaderMap;

use super::Spool;
use super::buffer::Buffer;
use super::file::{FileReader, SpoolFile};

/// How far a client may fall behind [`FAST_CLIENT`] before its response goes to disk.
const MAX_DELAY: Duration = Duration::from_millis(100);
/// The rate, in bytes a second, at which a client does not hold an upstream up.
const FAST_CLIENT: f64 = 50e6;
/// How soon a response tries the disk again, after it got no space. Nothing tells when a disk has room.
const RETRY: Duration = Duration::from_secs(1);

impl Spool {
    /// Makes a body that takes bytes as fast as they come while the disk has room, and else as fast
    /// as they are read. `length` is what the body announces.
    pub(crate) fn pipe(&self, length: Option<u64>) -> (SpoolSender, Body) {
        let (mut pipe, body) = Body::pipe(length);
        pipe.charge_to(&self.memory);
        let (spool, newest) = (self.clone(), Buffer::new(&self.memory));
        let (on_disk, unwritten, delay_left) = (None, Bytes::new(), MAX_DELAY);
        (SpoolSender { spool, pipe, on_disk, unwritten, newest, delay_left }, body)
    }
}

/// The writing end of [`Spool::pipe`]. Each of its waits also refills the pipe, on a selector.
///
/// The client gets what is in `pipe`, `on_disk`, `unwritten` and `newest`, in that order.
pub(crate) struct SpoolSender {
    spool: Spool,
    pipe: BodySender,
    on_disk: Option<FileReader>,
    unwritten: Bytes,
    newest: Buffer,
    /// How much longer to wait for the client before using the disk.
    delay_left: Duration,
}

impl SpoolSender {
    /// Adds `bytes`, or fails because the client has gone.
    pub(crate) async fn send(&mut self, bytes: Bytes) -> Result<(), BodyError> {
        let began = now();
        let has_room = timeout(self.delay_left, self.refill()).await.transpose()?.is_some();
        self.delay_left = self.delay_left.saturating_sub(now() - began);
        if has_room {
            let earned = Duration::from_secs_f64(bytes.len() as f64 / FAST_CLIENT);
            self.delay_left = MAX_DELAY.min(self.delay_left + earned);
            return self.pipe.send(bytes).await;
        }
        let mut rest = &bytes[..];
        self.newest.fill(&mut rest);
        while !rest.is_empty() {
            self.unwritten = self.newest.take();
            while !self.unwritten.is_empty() {
                if self.on_disk.is_none() {
                    let opening = SpoolFile::new(self.spool.clone());
                    let taken = async { self.refill().await.map(|()| None) };
                    let file = async { Ok(Some(opening.await)) }.or(taken).await?;
                    self.on_disk = file.map(FileReader::consuming);
                } else if self.write().await.is_none() {
                    timeout(RETRY, self.refill()).await.transpose()?;
                }
            }
            self.newest.fill(&mut rest);
        }
        Ok(())
    }

    /// Waits until the client has gone, or the disk has lost its bytes.
    pub(crate) async fn closed(&mut self) {
        if self.refill().await.is_ok() {
            self.pipe.closed().await;
        }
    }

    /// Ends the body as `end` says, once the client has had the bytes already sent.
    pub(crate) async fn finish(mut self, end: Result<Option<HeaderMap>, BodyError>) {
        match self.refill().await.and(end) {
            Ok(trailers) => self.pipe.finish_with(trailers),
            Err(error) => self.pipe.fail(error),
        }
    }

    /// Ends when the overflow is empty and the pipe has room. Dropping the future loses nothing.
    async fn refill(&mut self) -> Result<(), BodyError> {
        loop {
            self.pipe.ready().await?;
            self.on_disk.take_if(|reader| reader.unread.is_empty());
            let bytes = match &mut self.on_disk {
                Some(reader) => poll_fn(|cx| reader.poll_next(cx)).await?,
                None if !self.unwritten.is_empty() => std::mem::take(&mut self.unwritten),
                None if self.newest.len() > 0 => self.newest.take(),
                None => return Ok(()),
            };
            self.pipe.try_send(bytes, usize::MAX)?;
        }
    }

    /// Moves `unwritten` to the disk. Returns `None` if that has no room for it.
    async fn write(&mut self) -> Option<()> {
        let reader = self.on_disk.as_mut()?;
        let (file, length) = (Arc::clone(&reader.file), self.unwritten.len());
        // Responses leave a quarter of the limit to uploads, which cannot do without the disk. A
        // file counts twice against the rest, so that a huge response leaves room for the next ones.
        let limit = self.spool.pool.folder.bytes.limit();
        let counted = self.spool.pool.share.held() + file.space.units();
        if counted >= limit - limit / 4 || !file.space.try_grow(length) {
            self.spool.measure_disk();
            return None;
        }
        file.write(self.unwritten.clone(), reader.unread.end).await.ok()?;
        (reader.unread.end, self.unwritten) = (reader.unread.end + length as u64, Bytes::new());
        Some(())
    }
}
