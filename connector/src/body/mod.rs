//! Message bodies, which selectors poll and workers read.

mod budget;
mod error;
mod pipe;
mod queue;

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::{fmt, io, mem};

pub(crate) use budget::ChargedBuffer;
pub use budget::{Account, Budget, Charge};
use bytes::{Buf, Bytes};
pub use error::BodyError;
use http::HeaderMap;
use http_body::{Frame, SizeHint};
pub use pipe::BodySender;

use crate::blocking::{self, WaitingOn};

/// How much of a body is held for a slow peer, in either direction, before anyone has to wait.
pub const BUFFERED_BODY: usize = 64 * 1024;

pub(crate) type NextFrame = Option<Result<Frame<Bytes>, BodyError>>;
type Source = Pin<Box<dyn http_body::Body<Data = Bytes, Error = BodyError> + Send>>;

/// The bytes of a request or response, whole or still arriving.
///
/// It is an [`http_body::Body`], and on a thread that may block it is an [`io::Read`].
/// A body that was cut short ends in an error.
#[derive(Default)]
pub struct Body {
    at_hand: Bytes,
    rest: Option<Source>,
    trailers: Option<Box<HeaderMap>>,
    trailer_filter: Option<fn(&mut HeaderMap)>,
    from_client: bool,
}

impl Body {
    /// Makes a body of no bytes.
    pub fn empty() -> Self {
        Self::default()
    }

    /// Wraps any other body.
    pub fn wrap(
        source: impl http_body::Body<Data = Bytes, Error = BodyError> + Send + 'static,
    ) -> Self {
        Self { rest: Some(Box::pin(source)), ..Self::default() }
    }

    /// Makes a body that another task or thread writes, and that holds it back after
    /// [`BUFFERED_BODY`] unread bytes. `length` is what the body announces.
    pub fn pipe(length: Option<u64>) -> (BodySender, Self) {
        let (sender, receiver) = pipe::pipe(length);
        (sender, Self::wrap(receiver))
    }

    /// Returns the remaining bytes, if all of them are in memory.
    pub fn as_bytes(&self) -> Option<&Bytes> {
        self.rest.is_none().then_some(&self.at_hand)
    }

    /// Returns a copy, with the trailers, if all of it is in memory. The bytes are shared.
    pub fn try_clone(&self) -> Option<Self> {
        let (at_hand, trailers) = (self.as_bytes()?.clone(), self.trailers.clone());
        Some(Self { at_hand, trailers, ..Self::default() })
    }

    /// Returns the number of remaining bytes, if it is known.
    pub fn length(&self) -> Option<u64> {
        http_body::Body::size_hint(self).exact()
    }

    /// Returns the next bytes, never none of them, or `None` at the end. Trailers are skipped.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>, BodyError> {
        poll_fn(|cx| self.poll_chunk(cx, usize::MAX)).await.transpose()
    }

    /// Like [`chunk`](Self::chunk), for a thread that may block.
    pub fn chunk_blocking(&mut self) -> Result<Option<Bytes>, BodyError> {
        let on = if self.from_client { WaitingOn::Client } else { WaitingOn::Upstream };
        blocking::wait(on, self.chunk())?
    }

    /// Ends the body with `trailers`.
    #[must_use]
    pub fn with_trailers(mut self, trailers: HeaderMap) -> Self {
        self.set_trailers(trailers);
        self
    }

    /// Has `filter` edit the trailers, now or when they arrive. It replaces any earlier filter.
    #[must_use]
    pub fn edit_trailers(mut self, filter: fn(&mut HeaderMap)) -> Self {
        self.trailer_filter = Some(filter);
        if let Some(trailers) = self.take_trailers() {
            self.set_trailers(trailers);
        }
        self
    }

    /// Returns the trailers, if they have arrived.
    pub fn trailers(&self) -> Option<&HeaderMap> {
        self.trailers.as_deref()
    }

    /// Removes the trailers, if they have arrived.
    pub fn take_trailers(&mut self) -> Option<HeaderMap> {
        self.trailers.take().map(|trailers| *trailers)
    }

    fn set_trailers(&mut self, mut trailers: HeaderMap) {
        if let Some(filter) = self.trailer_filter {
            filter(&mut trailers);
        }
        self.trailers = (!trailers.is_empty()).then(|| Box::new(trailers));
    }

    /// Puts `bytes` back in front of a body that has none at hand.
    pub(crate) fn preceded_by(self, bytes: Bytes) -> Self {
        debug_assert!(self.at_hand.is_empty());
        Self { at_hand: bytes, ..self }
    }

    pub(crate) fn sent_by_client(self) -> Self {
        Self { from_client: true, ..self }
    }

    pub(crate) fn poll_chunk(
        &mut self,
        cx: &mut Context<'_>,
        most: usize,
    ) -> Poll<Option<Result<Bytes, BodyError>>> {
        while self.at_hand.is_empty() {
            let Some(rest) = &mut self.rest else { return Poll::Ready(None) };
            match ready!(rest.as_mut().poll_frame(cx)) {
                Some(Ok(frame)) => match frame.into_data() {
                    Ok(chunk) => self.at_hand = chunk,
                    Err(frame) => self.set_trailers(frame.into_trailers().unwrap_or_default()),
                },
                Some(Err(error)) => return Poll::Ready(Some(Err(error))),
                None => self.rest = None,
            }
        }
        let whole = self.at_hand.len() <= most;
        Poll::Ready(Some(Ok(if whole {
            mem::take(&mut self.at_hand)
        } else {
            self.at_hand.split_to(most)
        })))
    }

    /// Like [`poll_chunk`](Self::poll_chunk), and then yields the trailers.
    pub(crate) fn poll_frame_of(&mut self, cx: &mut Context<'_>, most: usize) -> Poll<NextFrame> {
        Poll::Ready(match ready!(self.poll_chunk(cx, most)) {
            Some(chunk) => Some(chunk.map(Frame::data)),
            None => self.take_trailers().map(|trailers| Ok(Frame::trailers(trailers))),
        })
    }
}

impl http_body::Body for Body {
    type Data = Bytes;
    type Error = BodyError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BodyError>>> {
        self.poll_frame_of(cx, BUFFERED_BODY)
    }

    fn is_end_stream(&self) -> bool {
        self.at_hand.is_empty()
            && self.trailers.is_none()
            && self.rest.as_ref().is_none_or(|rest| rest.is_end_stream())
    }

    fn size_hint(&self) -> SizeHint {
        let rest = self.rest.as_ref().map_or(Some(0), |rest| rest.size_hint().exact());
        rest.map_or_else(SizeHint::new, |rest| {
            SizeHint::with_exact(rest + self.at_hand.len() as u64)
        })
    }
}

impl io::Read for Body {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.at_hand.is_empty() && !buffer.is_empty() {
            self.at_hand = self.chunk_blocking()?.unwrap_or_default();
        }
        let count = buffer.len().min(self.at_hand.len());
        self.at_hand.copy_to_slice(&mut buffer[..count]);
        if self.at_hand.is_empty() {
            // An empty slice would still hold its buffer, and the charge for it.
            self.at_hand = Bytes::new();
        }
        Ok(count)
    }
}

macro_rules! body_from {
    ($($bytes:ty),*) => {$(
        impl From<$bytes> for Body {
            fn from(bytes: $bytes) -> Self {
                Self { at_hand: bytes.into(), ..Self::default() }
            }
        }
    )*};
}
body_from!(Bytes, Vec<u8>, String, &'static str, &'static [u8]);

impl From<()> for Body {
    fn from((): ()) -> Self {
        Self::empty()
    }
}

impl fmt::Debug for Body {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Body").field("length", &self.length()).finish_non_exhaustive()
    }
}
