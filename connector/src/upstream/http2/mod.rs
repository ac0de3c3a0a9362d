//! HTTP/2 over h2. A task beside the requests' own runs each connection.

mod call;

use std::any::Any;
use std::cell::Cell;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use bytes::Bytes;
pub(super) use call::Http2Call;
use futures_lite::FutureExt;
use h2::client::{Builder, SendRequest};
use http::header::{CONTENT_LENGTH, HOST, TE};
use http::uri::{Authority, Scheme};
use http::{Request, Uri, request};
use http_body::Body as _;

use super::connection::Protocol;
use super::request_body::RequestBody;
use super::{AddFields, Connection, Error, ErrorKind, ExtraFields, MAX_HEAD_SIZE};
use crate::net::http2_io::Http2Io;
use crate::net::{BufferedStream, MinRate, Stream};
use crate::reactor::spawn_local;
use crate::{BUFFERED_BODY, hop_by_hop};

/// Streams on one connection, if the server allows as many. More requests open another.
const MAX_STREAMS: usize = 100;
const STREAM_WINDOW: u32 = 256 * 1024;
/// Ends a connection whose server reads nothing at all, so that its socket does not linger.
const WRITE_STALL: Duration = Duration::from_secs(60);

/// A handle to a connection, which closes when the last one is dropped.
#[derive(Clone)]
pub(crate) struct Http2(Rc<Shared>);

struct Shared {
    sender: SendRequest<Bytes>,
    scheme: Scheme,
    authority: Authority,
    max_streams: Cell<usize>,
    is_ending: Cell<bool>,
    /// Woken when either of those two changes.
    watcher: Cell<Option<Waker>>,
    guard: Cell<Option<Box<dyn Any>>>,
}

impl Shared {
    fn update(&self, max_streams: usize, is_ending: bool) {
        let before = (self.max_streams.replace(max_streams), self.is_ending.get());
        self.is_ending.set(before.1 || is_ending);
        if before != (max_streams, self.is_ending.get())
            && let Some(watcher) = self.watcher.take()
        {
            watcher.wake();
        }
    }
}

impl Http2 {
    pub(super) async fn handshake(
        stream: Stream,
        authority: Authority,
    ) -> Result<Connection, Error> {
        let scheme = if stream.is_secure() { Scheme::HTTPS } else { Scheme::HTTP };
        let wire = BufferedStream::new(stream, MinRate::new(WRITE_STALL, 0));
        let handshake = Builder::new()
            .enable_push(false)
            .max_header_list_size(MAX_HEAD_SIZE as u32)
            .max_send_buffer_size(2 * BUFFERED_BODY)
            .initial_max_send_streams(MAX_STREAMS)
            .initial_window_size(STREAM_WINDOW)
            // Room for every stream, so that bodies that nobody reads cannot hold up the others.
            .initial_connection_window_size(STREAM_WINDOW * MAX_STREAMS as u32)
            .handshake(Http2Io { wire, is_write_blocked: Cell::new(false) });
        let (sender, mut connection) =
            handshake.await.map_err(|cause| Error::new(ErrorKind::Connect).because(cause))?;
        let shared = Rc::new(Shared {
            sender,
            scheme,
            authority,
            max_streams: MAX_STREAMS.into(),
            is_ending: false.into(),
            watcher: Cell::default(),
            guard: Cell::default(),
        });
        let weak = Rc::downgrade(&shared);
        spawn_local(poll_fn(move |cx| {
            let ended = connection.poll(cx).map(drop);
            if let Some(shared) = weak.upgrade() {
                // After a GOAWAY, the connection runs on for its streams but takes no new one.
                let refuses = matches!(shared.sender.clone().poll_ready(cx), Poll::Ready(Err(_)));
                let max_streams = connection.max_concurrent_send_streams().clamp(1, MAX_STREAMS);
                shared.update(max_streams, refuses || ended.is_ready());
            }
            ended
        }));
        Ok(Connection::new(Protocol::Http2(Self(shared))))
    }

    pub(super) fn attach(&self, guard: Box<dyn Any>) {
        self.0.guard.set(Some(guard));
    }

    pub(super) fn is_open(&self) -> bool {
        !self.0.is_ending.get()
    }

    pub(super) fn max_streams(&self) -> usize {
        self.0.max_streams.get()
    }

    pub(super) fn other_streams(&self) -> usize {
        Rc::strong_count(&self.0) - 1
    }

    pub(super) fn id(&self) -> usize {
        Rc::as_ptr(&self.0).addr()
    }

    /// The task is also woken when [`max_streams`](Self::max_streams) changes.
    pub(super) fn poll_closed(&self, cx: &Context<'_>) -> Poll<()> {
        self.0.watcher.set(Some(cx.waker().clone()));
        if self.is_open() { Poll::Pending } else { Poll::Ready(()) }
    }

    /// Takes no more requests, and leaves the idle list.
    fn retire(&self) {
        self.0.update(self.max_streams(), true);
    }

    pub(super) fn send(
        self,
        head: &request::Parts,
        extra: AddFields<'_>,
        body: &RequestBody,
    ) -> Http2Call {
        let is_whole = body.source.is_end_stream() && body.left == Some(0);
        let opened = self.0.sender.clone().send_request(self.request(head, extra, body), is_whole);
        Http2Call::new(self, opened, is_whole)
    }

    /// RFC 9113, sections 8.2.2 and 8.3.1: `:authority` stands in for `Host`.
    fn request(
        &self,
        head: &request::Parts,
        extra: AddFields<'_>,
        body: &RequestBody,
    ) -> Request<()> {
        let mut headers = head.headers.clone();
        extra(&mut ExtraFields::in_map(&mut headers));
        for name in hop_by_hop::FORBIDDEN_IN_HTTP2 {
            headers.remove(name);
        }
        if hop_by_hop::accepts_trailers(&head.headers) {
            headers.insert(TE, http::HeaderValue::from_static("trailers"));
        }
        match body.content_length(head) {
            Some(length) => headers.insert(CONTENT_LENGTH, length.into()),
            None => headers.remove(CONTENT_LENGTH),
        };
        let host = headers.remove(HOST).and_then(|it| Authority::try_from(it.as_bytes()).ok());
        let mut url = head.uri.clone().into_parts();
        url.scheme = Some(self.0.scheme.clone());
        url.authority = host.or(url.authority).or_else(|| Some(self.0.authority.clone()));
        let mut request = Request::new(());
        *request.uri_mut() = Uri::from_parts(url).unwrap_or_default();
        (*request.method_mut(), *request.headers_mut()) = (head.method.clone(), headers);
        request
    }
}
