//! A bounded queue of bytes from one thread or task to another.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use bytes::Bytes;
use http_body::{Frame, SizeHint};
use parking_lot::{Mutex, MutexGuard};

use super::{BUFFERED_BODY, BodyError};
use crate::blocking::{self, WaitingOn};

#[derive(Debug, Default)]
struct Pipe {
    chunks: VecDeque<Bytes>,
    buffered: usize,
    end: Option<Result<(), BodyError>>,
    wanted: bool,
    receiver_gone: bool,
    receiver: Option<Waker>,
    sender: Option<Waker>,
}

pub(super) fn pipe(length: Option<u64>) -> (BodySender, Receiver) {
    let pipe = Arc::<Mutex<Pipe>>::default();
    (BodySender(Arc::clone(&pipe)), Receiver { pipe, remaining: length })
}

/// Wakes outside the lock, so that the woken thread does not run into it.
fn release(mut pipe: MutexGuard<'_, Pipe>, side: fn(&mut Pipe) -> &mut Option<Waker>) {
    let waker = side(&mut pipe).take();
    drop(pipe);
    waker.into_iter().for_each(Waker::wake);
}

/// The writing end of [`Body::pipe`](super::Body::pipe).
///
/// Dropping it before [`finish`](Self::finish) ends the body in an error.
#[derive(Debug)]
pub struct BodySender(Arc<Mutex<Pipe>>);

impl BodySender {
    /// Waits until there is room, or fails because the receiver has gone.
    pub async fn ready(&mut self) -> Result<(), BodyError> {
        self.until(|pipe| pipe.buffered < BUFFERED_BODY).await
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
        let mut pipe = self.0.lock();
        pipe.buffered += chunk.len();
        pipe.chunks.extend((!chunk.is_empty()).then_some(chunk));
        release(pipe, |pipe| &mut pipe.receiver);
        Ok(())
    }

    /// Like [`send`](Self::send), for a thread that may block and that writes to a client.
    pub fn send_blocking(&mut self, chunk: Bytes) -> Result<(), BodyError> {
        blocking::wait(WaitingOn::Client, self.send(chunk))?
    }

    /// Ends the body properly.
    pub fn finish(self) {
        self.end(Ok(()));
    }

    /// Ends the body in `error`, after the bytes already sent.
    pub fn fail(self, error: BodyError) {
        self.end(Err(error));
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
        let next = match (pipe.chunks.pop_front(), pipe.end.clone()) {
            (Some(chunk), _) => {
                pipe.buffered -= chunk.len();
                this.remaining = this.remaining.map(|left| left.saturating_sub(chunk.len() as u64));
                Poll::Ready(Some(Ok(Frame::data(chunk))))
            }
            (None, Some(Ok(()))) if this.remaining > Some(0) => {
                Poll::Ready(Some(Err(BodyError::Truncated)))
            }
            (None, Some(end)) => Poll::Ready(end.err().map(Err)),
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
        pipe.chunks.clear();
        release(pipe, |pipe| &mut pipe.sender);
    }
}
