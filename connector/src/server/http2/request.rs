//! Takes a stream's request to the dispatcher.

use std::cell::RefCell;
use std::future::{poll_fn, ready};
use std::pin::Pin;
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures_lite::FutureExt;
use h2::server::SendResponse;
use h2::{FlowControl, RecvStream};
use http::header::{CONTENT_LENGTH, COOKIE, EXPECT, HeaderValue};
use http::request::Parts;
use http::uri::PathAndQuery;
use http::{Request, Response, StatusCode};
use http_body::{Frame, SizeHint};

use super::response::Chunk;
use super::session::Session;
use crate::body::NextFrame;
use crate::reactor::{LocalFuture, spawn_local};
use crate::server::interim::InterimSender;
use crate::server::refusal::Refusal;
use crate::server::{Answer, Hangup, Inbound, Limits, Upload};
use crate::{Body, BodyError};

/// The request shares it, to send interim responses.
type SharedResponder = RefCell<SendResponse<Chunk>>;

impl InterimSender for SharedResponder {
    fn send_interim(&self, head: http::response::Parts) {
        let _has_ended = self.borrow_mut().send_informational(Response::from_parts(head, ()));
    }
}

/// Waits for the dispatcher's answer. Returns `None` if the client resets the stream first.
pub(super) async fn answer(
    session: &Session,
    request: Request<RecvStream>,
    responder: SendResponse<Chunk>,
) -> Option<(Answer, SendResponse<Chunk>)> {
    let responder = Rc::new(RefCell::new(responder));
    let mut answer = dispatch(session, request, &responder);
    let answer = poll_fn(|cx| match answer.poll(cx) {
        Poll::Ready(answer) => Poll::Ready(Some(answer)),
        Poll::Pending => responder.borrow_mut().poll_reset(cx).map(|_| None),
    });
    Some((answer.await?, Rc::into_inner(responder)?.into_inner()))
}

fn dispatch(
    session: &Session,
    request: Request<RecvStream>,
    responder: &Rc<SharedResponder>,
) -> LocalFuture<Answer> {
    let (mut head, source) = request.into_parts();
    join_cookies(&mut head);
    let target = head.uri.path_and_query().map_or("", PathAndQuery::as_str);
    if let Err(refusal) = check_size(&head, target, &session.settings.limits) {
        let line = format!("{} {target} HTTP/2.0", head.method);
        return Box::pin(ready(refusal.report(
            &*session.dispatcher,
            &session.peer,
            line.as_bytes(),
        )));
    }
    let upload = if source.is_end_stream() {
        Upload::new(Body::empty(), &session.settings)
    } else {
        let body = RequestBody::start(&head, source, responder);
        Upload::new(body, &session.settings).with_expect_header(&head.headers)
    };
    let (peer, connection) = (session.peer.clone(), session.scope.clone().with_interim(responder));
    let inbound = Inbound { head, upload, peer, hangup: Hangup::never(), connection };
    Arc::clone(&session.dispatcher).dispatch(inbound)
}

/// RFC 9113, section 8.2.3: applications and HTTP/1.1 upstreams expect one `Cookie` header.
fn join_cookies(head: &mut Parts) {
    let crumbs: Vec<_> = head.headers.get_all(COOKIE).iter().map(HeaderValue::as_bytes).collect();
    if crumbs.len() > 1
        && let Ok(joined) = HeaderValue::from_bytes(&crumbs.join(&b"; "[..]))
    {
        head.headers.insert(COOKIE, joined);
    }
}

/// Measures the head as HTTP/1.1 would carry it.
fn check_size(head: &Parts, target: &str, limits: &Limits) -> Result<(), Refusal> {
    let Limits { max_header_count, max_header_size, .. } = *limits;
    let lines = head.headers.iter().map(|(name, value)| name.as_str().len() + value.len() + 4);
    let cause = if head.headers.len() > max_header_count {
        format!("the request has more than {max_header_count} headers")
    } else if target.len() + lines.sum::<usize>() > max_header_size {
        format!("the request's head is larger than {max_header_size} bytes")
    } else {
        return Ok(());
    };
    Err(Refusal::new(StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE, cause))
}

/// A request body. Its window opens as it is read.
///
/// Frames are copied into a pipe as they arrive. Left with h2, each would hold on to a read buffer.
struct RequestBody {
    pipe: Body,
    window: FlowControl,
    /// Set until `100 Continue` is sent, if the client waits for that.
    continue_to: Option<Weak<SharedResponder>>,
}

impl RequestBody {
    fn start(head: &Parts, mut source: RecvStream, responder: &Rc<SharedResponder>) -> Self {
        let length = head.headers.get(CONTENT_LENGTH).and_then(|it| it.to_str().ok()?.parse().ok());
        let expectation = head.headers.get(EXPECT).map(HeaderValue::as_bytes);
        let awaits_continue =
            expectation.is_some_and(|it| it.eq_ignore_ascii_case(b"100-continue"));
        let window = source.flow_control().clone();
        let (sender, pipe) = Body::pipe(length);
        spawn_local(sender.pump(move |cx| poll_frame(&mut source, cx)));
        Self { pipe, window, continue_to: awaits_continue.then(|| Rc::downgrade(responder)) }
    }
}

fn poll_frame(source: &mut RecvStream, cx: &mut Context<'_>) -> Poll<NextFrame> {
    let frame = match ready!(source.poll_data(cx)) {
        Some(data) => Some(data.map(Frame::data)),
        None => ready!(source.poll_trailers(cx)).transpose().map(|it| it.map(Frame::trailers)),
    };
    Poll::Ready(frame.map(|frame| frame.map_err(BodyError::failed)))
}

impl http_body::Body for RequestBody {
    type Data = Bytes;
    type Error = BodyError;

    /// h2 fails its calls only on a stream that has ended, and the pipe reports that.
    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<NextFrame> {
        if let Some(responder) = self.continue_to.take().and_then(|it| it.upgrade()) {
            let (mut interim, ()) = Response::new(()).into_parts();
            interim.status = StatusCode::CONTINUE;
            responder.send_interim(interim);
        }
        let frame = ready!(self.pipe.poll_frame_of(cx, usize::MAX));
        if let Some(Ok(frame)) = &frame {
            let _ = self.window.release_capacity(frame.data_ref().map_or(0, Bytes::len));
        }
        Poll::Ready(frame)
    }

    fn size_hint(&self) -> SizeHint {
        self.pipe.size_hint()
    }
}
