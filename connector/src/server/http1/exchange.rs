//! One request and its response, through hyper.

use std::convert::Infallible;
use std::future::poll_fn;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http::header::{CONNECTION, CONTENT_LENGTH, HeaderName, HeaderValue, TRAILER};
use http::{Request, Response, StatusCode, Version};
use http_body::Body as _;
use hyper::body::Incoming;
use hyper::server::conn::http1;

use super::scoped_io::{ReadLimit, RequestScopedIo};
use super::{Session, head};
use crate::reactor::LocalFuture;
use crate::server::answer::{DeliveryReporter, UpgradeHandler};
use crate::server::http::{Progress, RequestBody, ResponseBody};
use crate::server::scope::Transport;
use crate::server::{Answer, Hangup, Inbound, Upload};
use crate::{BUFFERED_BODY, Body, hop_by_hop};

const HYPERS_HEADER_COUNT: usize = 100;

/// Why a connection leaves its loop.
pub(super) enum Ending {
    /// No further request came.
    Idle,
    Close {
        still_sending: bool,
    },
    /// The head is not acceptable.
    Refuse(StatusCode),
    Abort,
    Upgrade(UpgradeHandler),
    Http2,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Stage {
    #[default]
    Answering,
    /// hyper has taken all of the body that it wants.
    Buffered,
    Delivered,
}

#[derive(Default)]
pub(super) struct Exchange {
    pub(super) read_limit: ReadLimit,
    raw_length_header: bool,
    upload_ended: bool,
    stage: Stage,
    /// Whether closing the connection is what marks the end of the response.
    ends_at_close: bool,
    reporter: DeliveryReporter,
    takeover: Option<UpgradeHandler>,
}

impl Exchange {
    pub(super) fn is_delivered(&self) -> bool {
        self.stage == Stage::Delivered
    }

    pub(super) fn flushed(&mut self) {
        if self.stage == Stage::Buffered {
            self.stage = Stage::Delivered;
        }
    }
}

/// hyper's state for one connection, kept between requests that follow each other closely.
pub(super) struct Codec {
    hyper: Box<http1::Connection<RequestScopedIo, Service>>,
    pub(super) records_case: bool,
}

impl Codec {
    pub(super) fn new(session: &Rc<Session>, records_case: bool) -> Self {
        let limits = &session.connection.borrow().terms.limits;
        let mut builder = http1::Builder::new();
        builder.half_close(true).title_case_headers(true).writev(false).header_read_timeout(None);
        builder.preserve_header_case(records_case);
        builder.max_buf_size(limits.max_header_size.saturating_add(2 * BUFFERED_BODY));
        // Once it is given a count, hyper fills a table of that size for each request.
        if limits.max_header_count != HYPERS_HEADER_COUNT {
            // An `http::HeaderMap` holds no more.
            builder.max_headers(limits.max_header_count.min(16_384));
        }
        let io = RequestScopedIo(Rc::clone(session));
        Self {
            hyper: Box::new(builder.serve_connection(io, Service(Rc::clone(session)))),
            records_case,
        }
    }

    /// Serves the request whose head is the next `head_length` bytes. `None` keeps the connection.
    pub(super) fn exchange(
        &mut self,
        session: &Session,
        head_length: usize,
    ) -> impl Future<Output = Option<Ending>> {
        let raw_length_header =
            head::names_content_length(&session.connection.borrow().wire.input[..head_length]);
        let mut exchange = session.exchange.borrow_mut();
        (exchange.read_limit, exchange.raw_length_header) =
            (ReadLimit::Bytes(head_length as u64), raw_length_header);
        poll_fn(|cx| self.poll_exchange(session, cx))
    }

    fn poll_exchange(&mut self, session: &Session, cx: &mut Context<'_>) -> Poll<Option<Ending>> {
        let outcome = self.hyper.poll_without_shutdown(cx);
        let connection = session.connection.borrow();
        let delivered = session.exchange.borrow().is_delivered();
        if outcome.is_pending() && !delivered {
            return connection.wire.readiness().poll_broken(cx).map(|()| Some(Ending::Abort));
        }
        let mut exchange = session.exchange.take();
        exchange.reporter.delivery.complete = delivered && !matches!(outcome, Poll::Ready(Err(_)));
        Poll::Ready(match outcome {
            // hyper has sent the status for it.
            Poll::Ready(Err(error)) if error.is_parse() => {
                Some(Ending::Close { still_sending: true })
            }
            Poll::Ready(Err(_)) if exchange.ends_at_close => {
                connection.wire.stream.socket().reset_on_close();
                Some(Ending::Abort)
            }
            Poll::Ready(Err(_)) => Some(Ending::Abort),
            _ if !exchange.upload_ended => Some(Ending::Close { still_sending: true }),
            Poll::Ready(Ok(())) => Some(
                exchange.takeover.map_or(Ending::Close { still_sending: false }, Ending::Upgrade),
            ),
            Poll::Pending => None,
        })
    }
}

struct Service(Rc<Session>);

impl hyper::service::Service<Request<Incoming>> for Service {
    type Response = Response<ResponseBody<Sending>>;
    type Error = Infallible;
    type Future = Answering;

    fn call(&self, request: Request<Incoming>) -> Answering {
        let (session, (head, source)) = (Rc::clone(&self.0), request.into_parts());
        let version = head.version;
        let accepts_trailers =
            version == Version::HTTP_11 && hop_by_hop::accepts_trailers(&head.headers);
        let verdict = {
            let mut exchange = session.exchange.borrow_mut();
            exchange.read_limit =
                source.size_hint().exact().map_or(ReadLimit::Chunks, ReadLimit::Bytes);
            exchange.upload_ended = source.is_end_stream();
            head::judge(&head, exchange.raw_length_header)
        };
        let answer: LocalFuture<Answer> = match verdict {
            Ok(()) => {
                Arc::clone(&session.http.dispatcher).dispatch(inbound(&session, head, source))
            }
            Err((status, cause)) => Box::pin(std::future::ready(Answer::error(status, cause))),
        };
        Answering { session, answer, version, accepts_trailers }
    }
}

fn inbound(session: &Rc<Session>, head: http::request::Parts, source: Incoming) -> Inbound {
    let weak = Rc::downgrade(session);
    let at_end = move || {
        if let Some(session) = weak.upgrade() {
            let mut exchange = session.exchange.borrow_mut();
            (exchange.upload_ended, exchange.read_limit) = (true, ReadLimit::Bytes(0));
        }
    };
    let connection = session.connection.borrow();
    let upload = Upload::new(RequestBody { source, at_end: Some(at_end) }, &connection.terms)
        .with_expect_header(&head.headers);
    Inbound {
        head,
        upload,
        peer: connection.peer.clone(),
        hangup: Hangup::of(connection.wire.readiness()),
        connection: connection.scope(if session.is_link {
            Transport::Other
        } else {
            Transport::DirectHttp1
        }),
    }
}

struct Answering {
    session: Rc<Session>,
    answer: LocalFuture<Answer>,
    version: Version,
    accepts_trailers: bool,
}

impl Future for Answering {
    type Output = Result<Response<ResponseBody<Sending>>, Infallible>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let Answer { mut response, reporter, takeover } = ready!(self.answer.as_mut().poll(cx));
        let mut exchange = self.session.exchange.borrow_mut();
        let length = response.body().length();
        exchange.reporter = reporter;
        exchange.ends_at_close = self.version == Version::HTTP_10 && length.is_none();
        *response.version_mut() = Version::HTTP_11;
        // A streamed response may yet read the rest of the upload, as an echo does.
        let upload_refused = !exchange.upload_ended
            && (response.body().as_bytes().is_some() || self.session.is_link);
        if response.status() == StatusCode::SWITCHING_PROTOCOLS {
            exchange.takeover = takeover;
        } else if upload_refused
            || exchange.ends_at_close
            || is_last_of_drain(&self.session, exchange.upload_ended, cx)
        {
            // To an HTTP/1.1 response for an HTTP/1.0 client, hyper would add `keep-alive`.
            *response.version_mut() = self.version;
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        let chunked = self.accepts_trailers && announce_trailers(&mut response);
        let sending = Sending(Rc::clone(&self.session));
        Poll::Ready(Ok(response.map(|body| ResponseBody::new(body, sending).chunked(chunked))))
    }
}

/// Returns whether trailers may follow. hyper sends only those that a `Trailer` header names.
fn announce_trailers(response: &mut Response<Body>) -> bool {
    if let Some(trailers) = response.body().trailers() {
        let names = trailers.keys().map(HeaderName::as_str).collect::<Vec<_>>().join(", ");
        let names = HeaderValue::try_from(names).expect("header names are valid in a value");
        response.headers_mut().entry(TRAILER).or_insert(names);
    }
    let may_follow = response.headers().contains_key(TRAILER) && !response.body().is_end_stream();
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

struct Sending(Rc<Session>);

impl Progress for Sending {
    type Chunk = Bytes;
    const CHUNK_SIZE: usize = BUFFERED_BODY;

    fn handed_over(&self, chunk: Bytes) -> Bytes {
        self.0.exchange.borrow_mut().reporter.delivery.bytes += chunk.len() as u64;
        chunk
    }

    /// Less than the whole is no failure here: that is how hyper answers `HEAD`.
    fn released(&self, _whole: bool) {
        self.0.exchange.borrow_mut().stage = Stage::Buffered;
    }
}
