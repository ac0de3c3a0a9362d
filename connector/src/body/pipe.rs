//! A bounded queue of bytes from one thread or task to another.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use bytes::Bytes;
use futures_lite::FutureExt;
use http::HeaderMap;
use http_body::{Frame, SizeHint};
use parking_lot::{Mutex, MutexGuard};

use super::queue::ChunkQueue;
use super::{BUFFERED_BODY, BodyError, Budget, Charge, NextFrame};
use crate::blocking::{self, WaitingOn};

#[derive(Debug, Default)]
struct Pipe {
    queue: ChunkQueue,
    charge: Option<Charge>,
    /// Set while the charge does not cover the queue, which then takes nothing more.
    over_budget: bool,
    trailers: Option<HeaderMap>,
    end: Option<Result<(), BodyError>>,
    wanted: bool,
    receiver_gone: bool,
    receiver: Option<Waker>,
    sender: Option<Waker>,
}

impl Pipe {
    fn has_room(&self) -> bool {
        self.queue.len() < BUFFERED_BODY && !self.over_budget
    }

    fn update_charge(&mut self) {
        if let Some(charge) = &mut self.charge {
            self.over_budget = !charge.resize(self.queue.memory());
        }
    }
}

pub(super) fn pipe(length: Option<u64>) -> (BodySender, Receiver) {
    let pipe = Arc::<Mutex<Pipe>>::default();
    (BodySender(Arc::clone(&pipe)), Receiver { pipe, remaining: length })
}

/// Wakes outside the lock, so that the woken thread does not run into it.
fn release(mut pipe: MutexGuard<'_, Pipe>, side: fn(&mut Pipe) -> &mut Option<Waker>) {
    let waker = side(&mut pipe).take();
    drop(pipe);
    if let Some(waker) = waker {
        waker.wake();
    }
}

/// The writing end of [`Body::pipe`](super::Body::pipe).
///
/// Dropping it before [`finish`](Self::finish) ends the body in an error.
#[derive(Debug)]
pub struct BodySender(Arc<Mutex<Pipe>>);

impl BodySender {
    /// Waits until there is room, or fails because the receiver has gone.
    pub async fn ready(&mut self) -> Result<(), BodyError> {
        self.until(Pipe::has_room).await
    }

    /// Waits until the receiver first asks for bytes, or fails because it has gone.
    pub async fn wanted(&mut self) -> Result<(), BodyError> {
        self.until(|pipe| pipe.wanted).await
    }

    /// Waits until the receiver has gone.
    pub async fn closed(&mut self) {
        let _gone = self.until(|_| false).await;
    }

    /// Waits for room, and adds `chunk`, whatever its size.
    pub async fn send(&mut self, chunk: Bytes) -> Result<(), BodyError> {
        self.ready().await?;
        self.enqueue(|queue| queue.push(chunk));
        Ok(())
    }

    /// Like [`send`](Self::send), for a thread that may block and that writes to a client.
    pub fn send_blocking(&mut self, chunk: Bytes) -> Result<(), BodyError> {
        blocking::wait(WaitingOn::Client, self.send(chunk))?
    }

    /// Adds `chunk` without waiting. It fails if `backlog` bytes are unread, or the budget is full.
    pub fn try_send(&mut self, chunk: Bytes, backlog: usize) -> Result<(), BodyError> {
        match &*self.0.lock() {
            pipe if pipe.receiver_gone => return Err(BodyError::Closed),
            pipe if pipe.queue.len() >= backlog => return Err(BodyError::TooLarge(backlog as u64)),
            pipe if pipe.over_budget => return Err(BodyError::OverBudget),
            _ => {}
        }
        self.enqueue(|queue| queue.push(chunk));
        Ok(())
    }

    /// Ends the body properly.
    pub fn finish(self) {
        self.end(Ok(()));
    }

    /// Ends the body properly, with `trailers` if there are any.
    pub fn finish_with(self, trailers: Option<HeaderMap>) {
        self.0.lock().trailers = trailers;
        self.finish();
    }

    /// Charges what the pipe holds to `budget`. While that is full, one chunk passes at a time.
    pub fn charge_to(&mut self, budget: &Budget) {
        self.0.lock().charge = Some(budget.charge());
    }

    /// Passes on the frames of a source as fast as they are read, and ends the body as it ends.
    ///
    /// It copies them, because a codec's chunks are slices of its read buffer.
    pub(crate) async fn pump(mut self, source: impl FnMut(&mut Context<'_>) -> Poll<NextFrame>) {
        match self.copy_from(source).await {
            Ok(trailers) => self.finish_with(trailers),
            Err(error) => self.fail(error),
        }
    }

    async fn copy_from(
        &mut self,
        mut source: impl FnMut(&mut Context<'_>) -> Poll<NextFrame>,
    ) -> Result<Option<HeaderMap>, BodyError> {
        let mut trailers = None;
        loop {
            self.ready().await?;
            let abandoned = async {
                self.closed().await;
                Some(Err(BodyError::Closed))
            };
            let Some(frame) = poll_fn(&mut source).or(abandoned).await else { return Ok(trailers) };
            match frame?.into_data() {
                Ok(chunk) => self.enqueue(|queue| queue.push_copy(&chunk)),
                Err(frame) => trailers = frame.into_trailers().ok(),
            }
        }
    }

    /// Ends the body in `error`, after the bytes already sent.
    pub fn fail(self, error: BodyError) {
        self.end(Err(error));
    }

    fn enqueue(&self, push: impl FnOnce(&mut ChunkQueue)) {
        let mut pipe = self.0.lock();
        push(&mut pipe.queue);
        pipe.update_charge();
        release(pipe, |pipe| &mut pipe.receiver);
    }

    fn end(&self, end: Result<(), BodyError>) {
        let mut pipe = self.0.lock();
        pipe.end.get_or_insert(end);
        release(pipe, |pipe| &mut pipe.receiver);
    }

    fn until(&self, condition: fn(&Pipe) -> bool) -> impl Future<Output = Result<(), BodyError>> {
        poll_fn(move |cx| {
            let mut pipe = self.0.lock();
            if pipe.receiver_gone {
                return Poll::Ready(Err(BodyError::Closed));
            }
            if condition(&pipe) {
                return Poll::Ready(Ok(()));
            }
            pipe.sender = Some(cx.waker().clone());
            Poll::Pending
        })
    }
}

impl Drop for BodySender {
    fn drop(&mut self) {
        self.end(Err(BodyError::Truncated));
    }
}

pub(super) struct Receiver {
    pipe: Arc<Mutex<Pipe>>,
    remaining: Option<u64>,
}

impl http_body::Body for Receiver {
    type Data = Bytes;
    type Error = BodyError;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BodyError>>> {
        let this = self.get_mut();
        let mut pipe = this.pipe.lock();
        pipe.wanted = true;
        let next = match (pipe.queue.pop(), pipe.end.clone()) {
            (Some(chunk), _) => {
                pipe.update_charge();
                this.remaining = this.remaining.map(|left| left.saturating_sub(chunk.len() as u64));
                Poll::Ready(Some(Ok(Frame::data(chunk))))
            }
            (None, Some(Ok(()))) if this.remaining > Some(0) => {
                Poll::Ready(Some(Err(BodyError::Truncated)))
            }
            (None, Some(Ok(()))) => Poll::Ready(pipe.trailers.take().map(Frame::trailers).map(Ok)),
            (None, Some(Err(error))) => Poll::Ready(Some(Err(error))),
            (None, None) => {
                pipe.receiver = Some(cx.waker().clone());
                Poll::Pending
            }
        };
        release(pipe, |pipe| &mut pipe.sender);
        next
    }

    fn size_hint(&self) -> SizeHint {
        self.remaining.map_or_else(SizeHint::new, SizeHint::with_exact)
    }
}

impl Drop for Receiver {
    fn drop(&mut self) {
        let mut pipe = self.pipe.lock();
        pipe.receiver_gone = true;
        (pipe.queue, pipe.charge) = (ChunkQueue::default(), None);
        release(pipe, |pipe| &mut pipe.sender);
    }
}
