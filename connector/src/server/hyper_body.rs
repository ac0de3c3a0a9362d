//! A body that hyper receives, as the rest of the crate reads it.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http_body::{Frame, SizeHint};

use crate::BodyError;

/// It calls `at_end` if it is read to its proper end.
pub(super) struct HyperBody<F> {
    pub(super) source: hyper::body::Incoming,
    pub(super) at_end: Option<F>,
}

impl<F: FnOnce() + Unpin> http_body::Body for HyperBody<F> {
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
