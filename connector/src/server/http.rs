//! HTTP as a listener's protocol, and the bodies that versions 1 and 2 exchange with hyper.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http_body::{Frame, SizeHint};

use super::{Connection, Dispatcher, Protocol, http1};
use crate::reactor::LocalFuture;
use crate::{Body, BodyError};

/// HTTP/1.0 and 1.1. With the `http2` feature also HTTP/2, by ALPN or prior knowledge.
pub struct Http {
    pub(super) dispatcher: Arc<dyn Dispatcher>,
    pub(super) preserves_header_case: bool,
}

impl Http {
    /// Hands each request to `dispatcher`.
    pub fn new(dispatcher: Arc<dyn Dispatcher>) -> Self {
        Self { dispatcher, preserves_header_case: false }
    }

    /// Records how an HTTP/1 request spells its header names, unless all are in Title-Case.
    ///
    /// The record is a private extension of the request, which hyper's client reads.
    #[doc(hidden)]
    #[must_use]
    pub fn preserve_header_case(mut self, preserve: bool) -> Self {
        self.preserves_header_case = preserve;
        self
    }
}

impl Protocol for Http {
    fn serve(self: Arc<Self>, connection: Connection) -> LocalFuture<()> {
        Box::pin(http1::serve(http1::Session::new(connection, self)))
    }

    fn alpn(&self) -> &'static [&'static [u8]] {
        if cfg!(feature = "http2") {
            &[b"h2", b"http/1.1", b"http/1.0"]
        } else {
            &[b"http/1.1", b"http/1.0"]
        }
    }
}

impl fmt::Debug for Http {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Http").finish_non_exhaustive()
    }
}

/// A request body from hyper. It calls `at_end` if it is read to its proper end.
pub(super) struct RequestBody<F> {
    pub(super) source: hyper::body::Incoming,
    pub(super) at_end: Option<F>,
}

impl<F: FnOnce() + Unpin> http_body::Body for RequestBody<F> {
    type Data = Bytes;
    type Error = BodyError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BodyError>>> {
        let frame = ready!(Pin::new(&mut self.source).poll_frame(cx));
        if (frame.is_none() || self.source.is_end_stream())
            && let Some(at_end) = self.at_end.take()
        {
            at_end();
        }
        Poll::Ready(frame.map(|frame| frame.map_err(BodyError::failed)))
    }

    fn is_end_stream(&self) -> bool {
        self.source.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.source.size_hint()
    }
}

/// Follows a response body on its way into hyper.
pub(super) trait Progress: Unpin {
    /// What hyper is given for each chunk.
    type Chunk: bytes::Buf;
    /// The most bytes in a chunk, which bounds what hyper copies and holds.
    const CHUNK_SIZE: usize;

    fn handed_over(&self, chunk: Bytes) -> Self::Chunk;
    /// hyper wants more, so the peer is keeping up.
    fn asked(&self) {}
    /// hyper has let go of the body, having taken the `whole` of it or not.
    fn released(&self, whole: bool);
}

pub(super) struct ResponseBody<P: Progress> {
    body: Body,
    progress: P,
    failure: Option<BodyError>,
    hides_length: bool,
}

impl<P: Progress> Drop for ResponseBody<P> {
    fn drop(&mut self) {
        self.progress.released(self.body.length() == Some(0));
    }
}

impl<P: Progress> ResponseBody<P> {
    pub(super) fn new(body: Body, progress: P) -> Self {
        Self { body, progress, failure: None, hides_length: false }
    }

    /// Makes hyper send the body in chunks, which alone can end in trailers over HTTP/1.1.
    pub(super) fn chunked(mut self, chunked: bool) -> Self {
        self.hides_length = chunked;
        self
    }
}

impl<P: Progress> http_body::Body for ResponseBody<P> {
    type Data = P::Chunk;
    type Error = BodyError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<P::Chunk>, BodyError>>> {
        if let Some(failure) = self.failure.take() {
            return Poll::Ready(Some(Err(failure)));
        }
        self.progress.asked();
        match ready!(self.body.poll_frame_of(cx, P::CHUNK_SIZE)) {
            Some(Ok(frame)) => {
                Poll::Ready(Some(Ok(frame.map_data(|it| self.progress.handed_over(it)))))
            }
            None => Poll::Ready(None),
            Some(Err(failure)) => {
                // hyper drops what it holds on an error, so let it send the head and what came before.
                self.failure = Some(failure);
                cx.waker().wake_by_ref();
                Poll::Pending
            }
        }
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        if self.hides_length { SizeHint::new() } else { self.body.size_hint() }
    }
}
