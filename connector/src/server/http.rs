//! HTTP as a listener's protocol, and the bodies that hyper receives.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http_body::{Frame, SizeHint};

use super::{Connection, Dispatcher, Protocol, http1};
use crate::BodyError;
use crate::reactor::LocalFuture;

/// HTTP/1.0 and 1.1. With the `http2` feature also HTTP/2, by ALPN or prior knowledge.
pub struct Http {
    pub(super) dispatcher: Arc<dyn Dispatcher>,
    pub(super) preserves_header_case: bool,
    /// Whether requests carry hyper's own record of the case, for the gateway's hyper client.
    pub(super) records_case_for_hyper: bool,
}

impl Http {
    /// Hands each request to `dispatcher`.
    pub fn new(dispatcher: Arc<dyn Dispatcher>) -> Self {
        Self { dispatcher, preserves_header_case: false, records_case_for_hyper: false }
    }

    /// Records how an HTTP/1 request spells its header names, unless all are in Title-Case.
    ///
    /// The record is a private extension of the request, which an upstream connection reads.
    #[doc(hidden)]
    #[must_use]
    pub fn preserve_header_case(mut self, preserve: bool) -> Self {
        self.preserves_header_case = preserve;
        self
    }
}

impl Protocol for Http {
    fn serve(self: Arc<Self>, connection: Connection) -> LocalFuture<()> {
        Box::pin(http1::serve(connection, self))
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
