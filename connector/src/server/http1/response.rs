//! Takes the dispatcher's answer to hyper.

use std::convert::Infallible;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http::header::{CONNECTION, CONTENT_LENGTH, HeaderName, HeaderValue, TRAILER};
use http::{Response, StatusCode, Version};
use http_body::SizeHint;

use super::state::{Session, Stage};
use crate::body::NextFrame;
use crate::server::Answer;
use crate::{BUFFERED_BODY, Body, BodyError};

/// hyper gets no further chunk while it holds this much, so a stalled download holds one chunk.
const WRITE_BATCH: usize = 16 * 1024;

pub(super) struct PendingResponse(pub(super) Rc<Session>);

impl Future for PendingResponse {
    type Output = Result<Response<ResponseBody>, Infallible>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let session = &self.0;
        let Answer { mut response, reporter, upgrade } = ready!(session.poll_answer(cx));
        let mut exchange = session.exchange.borrow_mut();
        let version = exchange.request.version;
        (exchange.stage, exchange.reporter) = (Stage::Sending, reporter);
        exchange.ends_at_close = version == Version::HTTP_10 && response.body().length().is_none();
        exchange.header_case = response.extensions_mut().remove();
        *response.version_mut() = Version::HTTP_11;
        // A streamed response may yet read the rest of the upload, as an echo does.
        let upload_refused =
            !exchange.upload_ended && (response.body().as_bytes().is_some() || session.is_link);
        if response.status() == StatusCode::SWITCHING_PROTOCOLS {
            exchange.upgrade = upgrade;
        } else if upload_refused
            || exchange.ends_at_close
            || is_last_of_drain(session, exchange.upload_ended, cx)
        {
            // To an HTTP/1.1 response for an HTTP/1.0 client, hyper would add `keep-alive`.
            *response.version_mut() = version;
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        let chunked = exchange.request.accepts_trailers && announce_trailers(&mut response);
        let session = Rc::clone(session);
        Poll::Ready(Ok(response.map(|body| ResponseBody { body, session, chunked, failure: None })))
    }
}

/// Returns whether trailers may follow. hyper sends only those that a `Trailer` header names.
fn announce_trailers(response: &mut Response<Body>) -> bool {
    if let Some(trailers) = response.body().trailers() {
        let names = trailers.keys().map(HeaderName::as_str).collect::<Vec<_>>().join(", ");
        let names = HeaderValue::try_from(names).expect("header names are valid in a value");
        response.headers_mut().entry(TRAILER).or_insert(names);
    }
    let may_follow = response.headers().contains_key(TRAILER)
        && !http_body::Body::is_end_stream(response.body());
    if may_follow {
        response.headers_mut().remove(CONTENT_LENGTH);
    }
    may_follow
}

/// Requests that were pipelined before the drain began keep the connection open for themselves.
fn is_last_of_drain(session: &Session, upload_ended: bool, cx: &mut Context<'_>) -> bool {
    let mut connection = session.connection.borrow_mut();
    if !connection.is_draining() {
        return false;
    }
    if upload_ended && !session.swept.replace(true) {
        connection.wire.fill_now(cx);
    }
    !upload_ended || connection.wire.input.is_empty()
}

pub(super) struct ResponseBody {
    body: Body,
    session: Rc<Session>,
    /// Hides the length from hyper, since only a chunked body can end in trailers.
    chunked: bool,
    failure: Option<BodyError>,
}

impl http_body::Body for ResponseBody {
    type Data = Bytes;
    type Error = BodyError;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<NextFrame> {
        let Self { body, session, failure, .. } = self.get_mut();
        let most_unflushed = if failure.is_some() { 1 } else { WRITE_BATCH };
        if session.exchange.borrow().unflushed >= most_unflushed {
            session.exchange.borrow_mut().body_awaits_flush = true;
            return Poll::Pending;
        }
        if let Some(failure) = failure.take() {
            return Poll::Ready(Some(Err(failure)));
        }
        match ready!(body.poll_frame_of(cx, 2 * BUFFERED_BODY)) {
            Some(Ok(frame)) => {
                let size = frame.data_ref().map_or(0, Bytes::len);
                let mut exchange = session.exchange.borrow_mut();
                exchange.unflushed += size;
                exchange.reporter.delivery.bytes += size as u64;
                Poll::Ready(Some(Ok(frame)))
            }
            None => Poll::Ready(None),
            Some(Err(error)) => {
                // hyper drops what it holds on an error, so let it send the head and what came before.
                *failure = Some(error);
                cx.waker().wake_by_ref();
                Poll::Pending
            }
        }
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        if self.chunked { SizeHint::new() } else { self.body.size_hint() }
    }
}

impl Drop for ResponseBody {
    /// hyper may not have taken all of it, as when it answers `HEAD`. That is no failure.
    fn drop(&mut self) {
        self.session.exchange.borrow_mut().stage = Stage::Buffered;
    }
}
