//! HTTP/2. Each stream is a task of its own, dispatched on its own.

use std::cell::{Cell, RefCell};
use std::convert::Infallible;
use std::future::poll_fn;
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Poll, Waker, ready};
use std::time::{Duration, Instant};

use bytes::{Buf, Bytes};
use futures_lite::{AsyncWriteExt, FutureExt};
use http::header::{CONTENT_LENGTH, COOKIE, HeaderValue};
use http::request::Parts;
use http::{Method, Request, Response, StatusCode};
use hyper::body::Incoming;
use hyper::server::conn::http2::Builder;

use super::answer::DeliveryReporter;
use super::connection::{LINGER_TOTAL, linger};
use super::http::{Progress, RequestBody, ResponseBody};
use super::listener::ConnectionLimits;
use super::registry::{Command, ConnectionSlot};
use super::scope::Transport;
use super::{Answer, Connection, ConnectionScope, Dispatcher, Hangup, Inbound, Peer, Upload};
use crate::net::Pace;
use crate::reactor::{LocalFuture, after, now, poll_deadline, spawn_local, timeout};
use crate::{BUFFERED_BODY, Body};

/// How long a client with no open stream has to acknowledge a GOAWAY.
const FAREWELL: Duration = Duration::from_secs(1);
/// The same, when a new connection waits for its place.
const EVICTED_FAREWELL: Duration = Duration::from_millis(50);

struct Session {
    dispatcher: Arc<dyn Dispatcher>,
    terms: Arc<ConnectionLimits>,
    peer: Peer,
    scope: ConnectionScope,
    slot: ConnectionSlot,
    waker: Waker,
    /// Streams that have not sent their last byte.
    open: Cell<usize>,
    /// Of those, the ones that are not merely waiting for a window to send it in.
    working: Cell<usize>,
    last_active: Cell<Instant>,
    /// hyper calls the service and then, at once, the executor. This carries the stream between them.
    starting: Cell<Option<Rc<Stream>>>,
}

pub(super) async fn serve(connection: Connection, dispatcher: Arc<dyn Dispatcher>) {
    let Connection { mut wire, slot, terms, peer, locals } = connection;
    let max_streams = terms.limits.max_concurrent_streams;
    let waker = poll_fn(|cx| Poll::Ready(cx.waker().clone())).await;
    let (open, working, starting) = Default::default();
    let session = Rc::new(Session {
        dispatcher,
        terms,
        peer,
        scope: ConnectionScope::new(&locals, Transport::Http2 { max_streams }),
        slot,
        waker,
        open,
        working,
        last_active: now().into(),
        starting,
    });
    session.slot.set_idle();
    let limits = &session.terms.limits;
    let stream_window = BUFFERED_BODY as u32;
    let mut builder = Builder::new(Streams(Rc::clone(&session)));
    builder
        .max_concurrent_streams(limits.max_concurrent_streams)
        .max_header_list_size(limits.max_header_size.try_into().unwrap_or(u32::MAX))
        .max_send_buf_size(BUFFERED_BODY)
        .initial_stream_window_size(stream_window)
        // Room for every stream, so that uploads queued on a full pool cannot hold up the others.
        .initial_connection_window_size(
            stream_window.saturating_mul(limits.max_concurrent_streams).min(i32::MAX as u32),
        );
    {
        let mut codec = pin!(builder.serve_connection(&mut wire, Streams(Rc::clone(&session))));
        let unwanted = poll_fn(|_| session.poll_unwanted().map(|()| None));
        match async { Some(codec.as_mut().await) }.or(unwanted).await {
            Some(Ok(())) => {}
            Some(Err(_)) => return,
            None => {
                codec.as_mut().graceful_shutdown();
                let farewell_began = now();
                let quiet = poll_fn(|_| session.poll_quiet(farewell_began));
                async { drop(codec.await) }.or(quiet).await;
            }
        }
    }
    // A client that still reads sends window updates. A closed socket would answer them with a
    // reset, and discard the ends of responses that it has not sent yet.
    if !session.is_evicted() && matches!(timeout(FAREWELL, wire.close()).await, Some(Ok(()))) {
        linger(&mut wire, &session.slot, LINGER_TOTAL).await;
    }
}

impl Session {
    fn is_evicted(&self) -> bool {
        self.slot.command() >= Command::Evict
    }

    /// Ready when it is time for a GOAWAY.
    fn poll_unwanted(&self) -> Poll<()> {
        match (self.slot.command(), self.working.get()) {
            (Command::Serve, 0) => {
                poll_deadline(after(self.last_active.get(), self.terms.limits.idle_timeout))
            }
            (Command::Serve, _) => Poll::Pending,
            _ => Poll::Ready(()),
        }
    }

    /// Ready when nothing more is to be expected after a GOAWAY.
    fn poll_quiet(&self, farewell_began: Instant) -> Poll<()> {
        let patience = match (self.working.get(), self.open.get()) {
            (1.., _) => return Poll::Pending,
            (0, 1..) => self.terms.limits.stall_timeout,
            (0, 0) if self.is_evicted() => EVICTED_FAREWELL,
            (0, 0) => FAREWELL,
        };
        poll_deadline(after(farewell_began.max(self.last_active.get()), patience))
    }

    fn count_down(&self, counter: &Cell<usize>) {
        counter.set(counter.get() - 1);
        self.last_active.set(now());
        if counter.get() == 0 {
            self.waker.wake_by_ref();
        }
        if self.open.get() == 0 {
            self.slot.set_idle();
        }
    }
}

/// One stream. Each chunk of its response holds it, so it lives until the last byte is out.
struct Stream {
    session: Rc<Session>,
    reporter: RefCell<DeliveryReporter>,
    pace: RefCell<Pace>,
    /// The size of the chunk that hyper took last, until it asks for another.
    in_transit: Cell<Option<usize>>,
}

impl Stream {
    fn poll_stalled(&self) -> Poll<()> {
        if self.in_transit.get().is_none() {
            return Poll::Pending;
        }
        ready!(self.pace.borrow_mut().poll_spent());
        self.reporter.borrow_mut().delivery.complete = false;
        Poll::Ready(())
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.session.count_down(&self.session.open);
    }
}

#[derive(Clone)]
struct Streams(Rc<Session>);

impl hyper::service::Service<Request<Incoming>> for Streams {
    type Response = Response<ResponseBody<Rc<Stream>>>;
    type Error = Infallible;
    type Future = LocalFuture<Result<Self::Response, Infallible>>;

    fn call(&self, request: Request<Incoming>) -> Self::Future {
        let session = Rc::clone(&self.0);
        session.open.set(session.open.get() + 1);
        session.slot.set_busy();
        let pace = session.terms.limits.pace().into();
        let stream = Rc::new(Stream {
            session,
            reporter: RefCell::default(),
            pace,
            in_transit: Cell::new(None),
        });
        self.0.starting.set(Some(Rc::clone(&stream)));
        Box::pin(async move {
            let head_only = request.method() == Method::HEAD;
            let Answer { mut response, mut reporter, .. } =
                dispatch(&stream.session, request).await;
            make_well_formed(&mut response, head_only);
            reporter.delivery.complete = true;
            stream.reporter.replace(reporter);
            Ok(response.map(|body: Body| ResponseBody::new(body, stream)))
        })
    }
}

/// RFC 9113, sections 8.1 and 8.1.1: what hyper sees to for HTTP/1, and not for HTTP/2.
fn make_well_formed(response: &mut Response<Body>, head_only: bool) {
    if response.status().is_informational() {
        let cause = format_args!("HTTP/2 cannot end with a {}", response.status());
        *response = Answer::error(StatusCode::INTERNAL_SERVER_ERROR, cause).response;
    }
    let (status, length) = (response.status(), response.body().length());
    if head_only || matches!(status, StatusCode::NO_CONTENT | StatusCode::NOT_MODIFIED) {
        *response.body_mut() = Body::empty();
    }
    let headers = response.headers_mut();
    match (status, length) {
        (StatusCode::NO_CONTENT, _) => drop(headers.remove(CONTENT_LENGTH)),
        (StatusCode::NOT_MODIFIED, _) => {}
        (_, Some(length @ 1..)) if head_only => drop(headers.insert(CONTENT_LENGTH, length.into())),
        (_, Some(0)) if !head_only => drop(headers.remove(CONTENT_LENGTH)),
        _ => {}
    }
}

async fn dispatch(session: &Session, request: Request<Incoming>) -> Answer {
    let (mut head, source) = request.into_parts();
    if head.headers.len() > session.terms.limits.max_header_count {
        return Answer::error(
            StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE,
            "the request has too many headers",
        );
    }
    join_cookies(&mut head);
    let upload = Upload::new(RequestBody { source, at_end: None::<fn()> }, &session.terms);
    let inbound = Inbound {
        head,
        upload,
        peer: session.peer.clone(),
        hangup: Hangup::never(),
        connection: session.scope.clone(),
    };
    Arc::clone(&session.dispatcher).dispatch(inbound).await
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

impl<F: Future<Output = ()> + 'static> hyper::rt::Executor<F> for Streams {
    fn execute(&self, task: F) {
        let Some(stream) = self.0.starting.take() else { return spawn_local(task) };
        self.0.working.set(self.0.working.get() + 1);
        spawn_local(async move {
            // Dropping the task resets its stream.
            task.or(poll_fn(|_| stream.poll_stalled())).await;
            stream.session.count_down(&stream.session.working);
        });
    }
}

impl Progress for Rc<Stream> {
    type Chunk = Chunk;
    const CHUNK_SIZE: usize = 16 * 1024;

    fn handed_over(&self, bytes: Bytes) -> Chunk {
        self.in_transit.set(Some(bytes.len()));
        Chunk { bytes, stream: Rc::clone(self) }
    }

    fn asked(&self) {
        if let Some(size) = self.in_transit.take() {
            self.pace.borrow_mut().moved(size);
        }
    }

    fn released(&self, whole: bool) {
        self.reporter.borrow_mut().delivery.complete &= whole;
    }
}

struct Chunk {
    bytes: Bytes,
    stream: Rc<Stream>,
}

impl Buf for Chunk {
    fn remaining(&self) -> usize {
        self.bytes.len()
    }

    fn chunk(&self) -> &[u8] {
        &self.bytes
    }

    fn advance(&mut self, count: usize) {
        self.bytes.advance(count);
        self.stream.reporter.borrow_mut().delivery.bytes += count as u64;
    }
}

impl Drop for Chunk {
    fn drop(&mut self) {
        self.stream.reporter.borrow_mut().delivery.complete &= self.bytes.is_empty();
    }
}
