//! HTTP/2, through hyper. A task beside the requests' own runs each connection.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::pin::Pin;
use std::rc::{Rc, Weak};
use std::task::{Context, Poll, Waker, ready};
use std::time::Instant;

use bytes::Bytes;
use http::header::{CONNECTION, CONTENT_LENGTH, HOST};
use http::uri::{Authority, Scheme};
use http::{HeaderMap, Request, Uri, request, response};
use http_body::Body as _;
use hyper::body::Incoming;
use hyper::client::conn::http2::SendRequest;

use super::call::Protocol;
use super::{Error, ErrorKind};
use crate::client::http2::{MAX_STREAMS, handshake, was_declined, was_reset};
use crate::client::{Sent, Upload, UploadWatch};
use crate::net::Stream;
use crate::reactor::{LocalFuture, spawn_local};
use crate::{Body, BodyError};

/// A handle to a connection, which closes when the last one is dropped.
#[derive(Clone)]
pub(super) struct Http2(Rc<Shared>);

struct Shared {
    sender: SendRequest<Upload>,
    scheme: Scheme,
    authority: Authority,
    max_streams: Cell<usize>,
    /// Set once a request has failed in a way that the next one would too.
    is_ending: Cell<bool>,
    close_waiter: Cell<Option<Waker>>,
    guard: RefCell<Option<Box<dyn Any>>>,
}

impl Shared {
    /// Takes no more requests, and leaves the idle list.
    fn end(&self) {
        self.is_ending.set(true);
        if let Some(waiter) = self.close_waiter.take() {
            waiter.wake();
        }
    }
}

impl Http2 {
    pub(super) async fn handshake(stream: Stream, authority: Authority) -> Result<Self, Error> {
        let scheme = if stream.is_secure() { Scheme::HTTPS } else { Scheme::HTTP };
        let (sender, mut connection) = handshake(stream).await?;
        let shared = Rc::new(Shared {
            sender,
            scheme,
            authority,
            max_streams: MAX_STREAMS.into(),
            is_ending: false.into(),
            close_waiter: Cell::default(),
            guard: RefCell::default(),
        });
        let weak = Rc::downgrade(&shared);
        spawn_local(poll_fn(move |cx| {
            let ended = Pin::new(&mut connection).poll(cx).map(drop);
            update(&weak, connection.current_max_send_streams(), ended.is_ready());
            ended
        }));
        Ok(Self(shared))
    }

    pub(super) fn attach(&self, guard: Box<dyn Any>) {
        self.0.guard.replace(Some(guard));
    }

    pub(super) fn is_open(&self) -> bool {
        !self.0.is_ending.get() && !self.0.sender.is_closed()
    }

    /// Returns how many handles there are besides this one.
    pub(super) fn streams(&self) -> usize {
        Rc::strong_count(&self.0) - 1
    }

    pub(super) fn has_room(&self) -> bool {
        self.is_open() && self.streams() < self.0.max_streams.get()
    }

    pub(super) fn is_same(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }

    pub(super) fn poll_closed(&self, cx: &Context<'_>) -> Poll<()> {
        self.0.close_waiter.set(Some(cx.waker().clone()));
        if self.is_open() { Poll::Pending } else { Poll::Ready(()) }
    }

    /// RFC 9113, section 8.3.1: `:authority` stands in for `Host`.
    fn request(&self, head: &request::Parts, upload: Upload) -> Request<Upload> {
        let mut request = Request::new(upload);
        *request.method_mut() = head.method.clone();
        *request.headers_mut() = head.headers.clone();
        request.headers_mut().remove(CONTENT_LENGTH);
        // hyper would also remove the `TE` that it names, and gRPC needs that.
        request.headers_mut().remove(CONNECTION);
        let host = request.headers_mut().remove(HOST);
        let host = host.and_then(|host| Authority::try_from(host.as_bytes()).ok());
        let mut url = head.uri.clone().into_parts();
        url.scheme = Some(self.0.scheme.clone());
        url.authority = Some(host.unwrap_or_else(|| self.0.authority.clone()));
        *request.uri_mut() = Uri::from_parts(url).unwrap_or_default();
        request
    }
}

fn update(shared: &Weak<Shared>, max_streams: usize, ended: bool) {
    let Some(shared) = shared.upgrade() else { return };
    shared.max_streams.set(max_streams.clamp(1, MAX_STREAMS));
    if ended {
        shared.end();
    }
}

/// hyper's own text is only "http2 error".
fn failed(kind: ErrorKind, error: &hyper::Error) -> Error {
    let cause = std::error::Error::source(error).unwrap_or(error);
    Error::new(kind).because(cause.to_string())
}

enum Response {
    Awaited(LocalFuture<Sent>),
    Begun(Incoming),
    Failed,
}

pub(super) struct Http2Call {
    connection: Http2,
    response: Response,
    upload: UploadWatch,
    was_reset: bool,
    unsent_body: Option<Box<Body>>,
    pub(super) trailers: Option<Box<HeaderMap>>,
}

impl Http2Call {
    pub(super) fn new(connection: Http2, head: &request::Parts, body: Body) -> Self {
        let (body, upload) = Upload::new(body);
        let (mut sender, request) = (connection.0.sender.clone(), connection.request(head, body));
        let response = Response::Awaited(Box::pin(sender.try_send_request(request)));
        Self { connection, response, upload, was_reset: false, unsent_body: None, trailers: None }
    }

    pub(super) fn poll_head(
        &mut self,
        cx: &mut Context<'_>,
    ) -> Poll<Result<response::Parts, Error>> {
        let sending = match &mut self.response {
            Response::Awaited(sending) => sending,
            Response::Begun(_) => return Poll::Pending,
            Response::Failed => return Poll::Ready(Err(Error::new(ErrorKind::ConnectionLost))),
        };
        let mut failure = match ready!(sending.as_mut().poll(cx)) {
            Ok(response) => {
                let (head, body) = response.into_parts();
                self.response = Response::Begun(body);
                return Poll::Ready(Ok(head));
            }
            Err(failure) => failure,
        };
        self.response = Response::Failed;
        self.unsent_body = failure.take_message().map(|request| request.into_body().body.into());
        let cause = failure.into_error();
        let unsent = self.unsent_body.is_some() || was_declined(&cause);
        self.was_reset = !unsent && was_reset(&cause);
        self.connection.0.is_ending.update(|is_ending| is_ending || unsent);
        Poll::Ready(Err(failed(ErrorKind::ConnectionLost, &cause).sent(!unsent)))
    }

    pub(super) fn poll_chunk(
        &mut self,
        cx: &mut Context<'_>,
    ) -> Poll<Result<Option<Bytes>, Error>> {
        let Response::Begun(body) = &mut self.response else { return Poll::Pending };
        while let Some(frame) = ready!(Pin::new(&mut *body).poll_frame(cx)) {
            let frame = frame.map_err(|cause| failed(ErrorKind::Truncated, &cause))?;
            match frame.into_data() {
                Ok(chunk) if chunk.is_empty() => {}
                Ok(chunk) => return Poll::Ready(Ok(Some(chunk))),
                Err(frame) => self.trailers = frame.into_trailers().ok().map(Box::new),
            }
        }
        // Some versions of hyper end a body without an error at `RST_STREAM(NO_ERROR)`.
        // At `END_STREAM`, h2 has compared its length with `Content-Length`.
        if !body.is_end_stream() {
            return Poll::Ready(Err(Error::new(ErrorKind::Truncated)));
        }
        Poll::Ready(Ok(None))
    }

    pub(super) fn remaining(&self) -> Option<u64> {
        match &self.response {
            Response::Begun(body) => body.size_hint().exact(),
            Response::Awaited(_) | Response::Failed => None,
        }
    }

    pub(super) fn waiting_since(&self) -> Option<Instant> {
        (!self.upload.awaits_body()).then(|| self.upload.waiting_since())
    }

    pub(super) fn take_body_error(&mut self) -> Option<BodyError> {
        self.upload.take_failure()
    }

    pub(super) fn take_unsent_body(&mut self) -> Option<Body> {
        self.unsent_body.take().map(|body| *body)
    }

    pub(super) fn has_heard(&self) -> bool {
        self.was_reset || matches!(self.response, Response::Begun(_))
    }

    pub(super) fn retire_connection(&self) {
        self.connection.0.end();
    }

    pub(super) fn into_reusable(self) -> Option<Protocol> {
        self.connection.is_open().then_some(Protocol::Http2(self.connection))
    }
}
