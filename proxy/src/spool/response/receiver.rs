//! The client's end of a spooled response.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use cofferdam_connector::BodyError;
use http_body::{Frame, SizeHint};

use super::super::{PendingRead, Spool};
use super::{Queue, Shared, unlock_and_wake};

type NextFrame = Option<Result<Frame<Bytes>, BodyError>>;

pub(super) struct Receiver {
    spool: Spool,
    queue: Shared,
    remaining: Option<u64>,
    read: Option<PendingRead>,
}

impl Receiver {
    pub(super) fn new(spool: Spool, queue: Shared, length: Option<u64>) -> Self {
        Self { spool, queue, remaining: length, read: None }
    }

    fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<NextFrame> {
        loop {
            if let Some(read) = &mut self.read {
                let result = ready!(read.as_mut().poll(cx));
                self.read = None;
                let bytes = result.map_err(BodyError::failed)?;
                self.queue.lock().on_disk.start += bytes.len() as u64;
                return Poll::Ready(Some(Ok(Frame::data(bytes))));
            }
            let mut queue = self.queue.lock();
            let range = queue.on_disk.clone();
            let Some(file) = queue.file.clone().filter(|_| !range.is_empty()) else {
                let next = poll_memory(&mut queue, cx);
                unlock_and_wake(queue, |queue| &mut queue.sender);
                return next;
            };
            drop(queue);
            self.read = Some(Box::pin(self.spool.run(move || {
                let bytes = file.read(range.clone())?;
                file.free_before(range.start + bytes.len() as u64);
                Ok(bytes)
            })));
        }
    }
}

/// Returns what follows the bytes on disk, which have all been read.
fn poll_memory(queue: &mut Queue, cx: &Context<'_>) -> Poll<NextFrame> {
    if !queue.writing {
        queue.file = None;
        queue.on_disk = 0..0;
        let unwritten = queue.leaving_memory.take();
        if let Some(bytes) =
            unwritten.or_else(|| (!queue.memory.is_empty()).then(|| queue.memory.take()))
        {
            return Poll::Ready(Some(Ok(Frame::data(bytes))));
        }
        match &mut queue.end {
            Some(Ok(trailers)) => return Poll::Ready(trailers.take().map(Frame::trailers).map(Ok)),
            Some(Err(error)) => return Poll::Ready(Some(Err(error.clone()))),
            None => {}
        }
    }
    queue.receiver = Some(cx.waker().clone());
    Poll::Pending
}

impl http_body::Body for Receiver {
    type Data = Bytes;
    type Error = BodyError;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<NextFrame> {
        let frame = ready!(self.poll_next(cx)).transpose()?;
        if let Some(remaining) = &mut self.remaining {
            match frame.as_ref().and_then(Frame::data_ref) {
                Some(bytes) => *remaining = remaining.saturating_sub(bytes.len() as u64),
                None if *remaining > 0 => return Poll::Ready(Some(Err(BodyError::Truncated))),
                None => {}
            }
        }
        Poll::Ready(frame.map(Ok))
    }

    fn size_hint(&self) -> SizeHint {
        self.remaining.map_or_else(SizeHint::new, SizeHint::with_exact)
    }
}

impl Drop for Receiver {
    /// Frees the file and the memory now: a silent upstream can keep the sender for minutes.
    fn drop(&mut self) {
        let mut queue = self.queue.lock();
        queue.client_gone = true;
        queue.file = None;
        queue.leaving_memory = None;
        drop(queue.memory.take());
        unlock_and_wake(queue, |queue| &mut queue.sender);
    }
}
