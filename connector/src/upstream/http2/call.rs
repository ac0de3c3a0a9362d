//! One request on its HTTP/2 stream.

use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures_lite::FutureExt;
use h2::client::ResponseFuture;
use h2::{Reason, RecvStream, SendStream};
use http::header::CONTENT_LENGTH;
use http::{HeaderMap, response};

use super::Http2;
use crate::reactor::now;
use crate::upstream::connection::Protocol;
use crate::upstream::request_body::{Part, RequestBody};
use crate::upstream::{Error, ErrorKind};

enum Response {
    Awaited(ResponseFuture),
    /// With the bytes that are left of its announced length.
    Begun(RecvStream, Option<u64>),
    Failed(Error),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Sending {
    NeedsPart,
    /// h2 takes a part whatever the window, so the next one waits until there is room.
    NeedsRoom,
    Over,
}

pub(crate) struct Http2Call {
    connection: Http2,
    /// `None` if h2 refused to open one.
    stream: Option<SendStream<Bytes>>,
    sending: Sending,
    response: Response,
    pub(crate) has_heard: bool,
    pub(crate) trailers: Option<Box<HeaderMap>>,
}

impl Http2Call {
    pub(super) fn new(
        connection: Http2,
        opened: Result<(ResponseFuture, SendStream<Bytes>), h2::Error>,
        is_whole: bool,
    ) -> Self {
        let (response, stream) = match opened {
            Ok((response, stream)) => (Response::Awaited(response), Some(stream)),
            Err(cause) => {
                connection.retire();
                (Response::Failed(Error::new(ErrorKind::ConnectionLost).because(cause)), None)
            }
        };
        let sending = if is_whole { Sending::Over } else { Sending::NeedsPart };
        Self { connection, stream, sending, response, has_heard: false, trailers: None }
    }

    /// A failure to send is not an error: the upstream may have answered first.
    pub(crate) fn send_more(&mut self, body: &mut RequestBody, cx: &mut Context<'_>) {
        while let Poll::Ready(next) = self.poll_send(body, cx) {
            self.sending = next;
        }
    }

    /// Takes one step, and returns the next.
    fn poll_send(&mut self, body: &mut RequestBody, cx: &mut Context<'_>) -> Poll<Sending> {
        let Some(stream) = &mut self.stream else { return Poll::Pending };
        match self.sending {
            Sending::Over => Poll::Pending,
            Sending::NeedsRoom => {
                stream.reserve_capacity(1);
                while stream.capacity() == 0 {
                    let Some(Ok(_)) = ready!(stream.poll_capacity(cx)) else {
                        return Poll::Ready(Sending::Over);
                    };
                }
                // A stream whose source is quiet must keep none of the connection's window.
                stream.reserve_capacity(0);
                body.waiting_since = Some(now());
                Poll::Ready(Sending::NeedsPart)
            }
            Sending::NeedsPart => {
                match ready!(body.poll_part(cx)) {
                    Part::More(bytes) => {
                        if stream.send_data(bytes, false).is_ok() {
                            return Poll::Ready(Sending::NeedsRoom);
                        }
                    }
                    Part::Last(bytes, None) => _ = stream.send_data(bytes, true),
                    Part::Last(bytes, Some(trailers)) => {
                        _ = stream.send_data(bytes, false).and(stream.send_trailers(trailers));
                    }
                    Part::Failed => self.reset(ErrorKind::RequestBody),
                }
                Poll::Ready(Sending::Over)
            }
        }
    }

    pub(crate) fn abandon(&mut self) {
        self.reset(ErrorKind::Cancelled);
    }

    fn reset(&mut self, kind: ErrorKind) {
        if let Some(mut stream) = self.stream.take() {
            stream.send_reset(Reason::CANCEL);
            (self.response, self.has_heard) = (Response::Failed(Error::new(kind).sent(true)), true);
        }
    }

    /// Waits for the next head, which may be an interim one.
    pub(crate) fn poll_head(
        &mut self,
        cx: &mut Context<'_>,
    ) -> Poll<Result<response::Parts, Error>> {
        let awaited = match &mut self.response {
            Response::Awaited(awaited) => awaited,
            Response::Begun(..) => return Poll::Pending,
            Response::Failed(error) => return Poll::Ready(Err(error.clone())),
        };
        if let Some(Ok(interim)) = ready!(awaited.poll_informational(cx)) {
            self.has_heard = true;
            return Poll::Ready(Ok(interim.into_parts().0));
        }
        match ready!(awaited.poll(cx)) {
            Ok(response) => {
                let (head, body) = response.into_parts();
                let announced = || head.headers.get(CONTENT_LENGTH)?.to_str().ok()?.parse().ok();
                let left = if body.is_end_stream() { Some(0) } else { announced() };
                (self.response, self.has_heard) = (Response::Begun(body, left), true);
                Poll::Ready(Ok(head))
            }
            Err(cause) => {
                let was_declined = was_declined(&cause);
                self.has_heard |= cause.is_reset() && !was_declined;
                if was_declined {
                    self.connection.retire();
                }
                let error =
                    Error::new(ErrorKind::ConnectionLost).because(cause).sent(!was_declined);
                self.response = Response::Failed(error.clone());
                Poll::Ready(Err(error))
            }
        }
    }

    /// h2 compares the body's length with `Content-Length`.
    pub(crate) fn poll_chunk(
        &mut self,
        cx: &mut Context<'_>,
    ) -> Poll<Result<Option<Bytes>, Error>> {
        let (body, left) = match &mut self.response {
            Response::Awaited(_) => return Poll::Pending,
            Response::Begun(body, left) => (body, left),
            Response::Failed(error) => return Poll::Ready(Err(error.clone())),
        };
        let truncated = |cause| Error::new(ErrorKind::Truncated).because(cause);
        while let Some(chunk) = ready!(body.poll_data(cx)).transpose().map_err(truncated)? {
            // It fails only on a stream that has ended, and the next poll reports that.
            _ = body.flow_control().release_capacity(chunk.len());
            *left = left.map(|left| left.saturating_sub(chunk.len() as u64));
            if !chunk.is_empty() {
                return Poll::Ready(Ok(Some(chunk)));
            }
        }
        if let Some(trailers) = ready!(body.poll_trailers(cx)).map_err(truncated)? {
            self.trailers = Some(Box::new(trailers));
        }
        Poll::Ready(Ok(None))
    }

    pub(crate) fn remaining(&self) -> Option<u64> {
        if let Response::Begun(_, left) = self.response { left } else { None }
    }

    pub(crate) fn has_ended(&self) -> bool {
        matches!(&self.response, Response::Begun(body, _) if body.is_end_stream())
    }

    pub(crate) fn retire_connection(&self) {
        self.connection.retire();
    }

    pub(crate) fn into_reusable(self) -> Option<Protocol> {
        self.connection.is_open().then_some(Protocol::Http2(self.connection))
    }
}

/// RFC 9113, section 8.7: a refused stream, or one beyond the last that a GOAWAY names.
fn was_declined(error: &h2::Error) -> bool {
    error.is_remote()
        && (error.reason() == Some(Reason::REFUSED_STREAM)
            || error.is_go_away() && error.reason() == Some(Reason::NO_ERROR))
}
