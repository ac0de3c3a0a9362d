//! Watches a body go by.

use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use cofferdam_connector::{Body, BodyError};
use http_body::{Frame, SizeHint};

/// Returns the same body. `on_error` is told if it breaks off, and is dropped with it.
pub(super) fn tap(body: Body, on_error: impl Fn(&BodyError) + Send + Unpin + 'static) -> Body {
    Body::wrap(Tap { body, on_error })
}

struct Tap<F> {
    body: Body,
    on_error: F,
}

impl<F: Fn(&BodyError) + Unpin> http_body::Body for Tap<F> {
    type Data = Bytes;
    type Error = BodyError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BodyError>>> {
        let frame = Pin::new(&mut self.body).poll_frame(cx);
        if let Poll::Ready(Some(Err(error))) = &frame {
            (self.on_error)(error);
        }
        frame
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
