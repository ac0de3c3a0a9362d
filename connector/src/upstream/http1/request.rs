//! Encodes a request and writes it, as fast as its body arrives and the upstream reads.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes};
use futures_lite::AsyncWrite;
use http::header::{CONTENT_LENGTH, HOST, TRANSFER_ENCODING};
use http::uri::{Authority, PathAndQuery};
use http::{HeaderMap, request};

use crate::header_case::{HeaderCase, encode_spelled};
use crate::net::BufferedStream;
use crate::reactor::now;
use crate::upstream::request_body::{Part, RequestBody};
use crate::{Body, http1};

/// A whole body up to this size is copied behind its head, to save a system call.
const COPIED_BODY: usize = 16 * 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Sending,
    /// `output` holds the last bytes.
    Finishing,
    Sent,
    /// The upstream is being told by a half-close that no more will come.
    Closing,
    Closed,
}

pub(super) struct RequestWriter {
    state: State,
    output: Bytes,
    pub(super) has_begun: bool,
    /// Whether all of the request has been written.
    pub(super) is_whole: bool,
    pub(super) is_abandoned: bool,
    /// A write has taken the error of a reset, so a read sees only the end of the stream.
    pub(super) was_reset: bool,
}

impl RequestWriter {
    pub(super) fn new(
        head: &request::Parts,
        authority: &Authority,
        body: &mut RequestBody,
    ) -> Self {
        let is_short = |bytes: &&Bytes| body.left.is_some() && bytes.len() <= COPIED_BODY;
        let short = body.source.as_bytes().filter(is_short);
        let mut output = Vec::with_capacity(1024 + short.map_or(0, Bytes::len));
        encode_head(head, authority, body, &mut output);
        let mut state = State::Sending;
        if let Some(bytes) = short {
            output.extend_from_slice(bytes);
            (state, body.source) = (State::Finishing, Body::empty());
        }
        Self {
            state,
            output: output.into(),
            has_begun: false,
            is_whole: false,
            is_abandoned: false,
            was_reset: false,
        }
    }

    /// Returns whether the request is whole, and more can be written after it.
    pub(super) fn has_ended(&self) -> bool {
        self.state == State::Sent
    }

    /// Writes what it can. A failed write is not an error: the upstream may have answered first.
    pub(super) fn advance(
        &mut self,
        wire: &mut BufferedStream,
        body: &mut RequestBody,
        cx: &mut Context<'_>,
    ) {
        if let Poll::Ready(Err(error)) = self.poll_write(wire, body, cx) {
            self.was_reset = error.kind() == io::ErrorKind::ConnectionReset;
            (self.state, self.output) = (State::Closed, Bytes::new());
            wire.readiness().assume_ready();
        }
    }

    fn poll_write(
        &mut self,
        wire: &mut BufferedStream,
        body: &mut RequestBody,
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<()>> {
        loop {
            match self.state {
                State::Sending => {
                    ready!(self.poll_output(wire, body, cx))?;
                    let is_chunked = body.left.is_none();
                    (self.state, self.output) = match ready!(body.poll_part(cx)) {
                        Part::More(bytes) if is_chunked => (State::Sending, encode_chunk(&bytes)),
                        Part::More(bytes) => (State::Sending, bytes),
                        Part::Last(_, trailers) if is_chunked => {
                            (State::Finishing, encode_last_chunk(trailers.as_ref()))
                        }
                        Part::Last(bytes, _) => (State::Finishing, bytes),
                        Part::Failed => {
                            // The caller may drop the call first, so that a reset is all that is seen.
                            self.state = State::Closing;
                            cx.waker().wake_by_ref();
                            return Poll::Pending;
                        }
                    };
                }
                State::Finishing => {
                    ready!(self.poll_output(wire, body, cx))?;
                    (self.state, self.is_whole) = (State::Sent, true);
                }
                State::Sent if self.is_abandoned => self.state = State::Closing,
                State::Closing => {
                    ready!(Pin::new(&mut *wire).poll_close(cx))?;
                    self.state = State::Closed;
                }
                State::Sent | State::Closed => return Poll::Ready(Ok(())),
            }
        }
    }

    fn poll_output(
        &mut self,
        wire: &mut BufferedStream,
        body: &mut RequestBody,
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<()>> {
        while !self.output.is_empty() {
            let count = ready!(Pin::new(&mut *wire).poll_write(cx, &self.output))?;
            if count == 0 {
                return Poll::Ready(Err(io::ErrorKind::WriteZero.into()));
            }
            self.output.advance(count);
            (self.has_begun, body.waiting_since) = (true, Some(now()));
        }
        // An empty slice would still hold its buffer.
        self.output = Bytes::new();
        Pin::new(wire).poll_flush(cx)
    }
}

fn encode_head(head: &request::Parts, host: &Authority, body: &RequestBody, out: &mut Vec<u8>) {
    let target = head.uri.path_and_query().map_or("/", PathAndQuery::as_str);
    let root = if target.starts_with('?') { "/" } else { "" };
    for part in [head.method.as_str(), " ", root, target, " HTTP/1.1\r\n"] {
        out.extend_from_slice(part.as_bytes());
    }
    let host = head.uri.authority().unwrap_or(host).as_str().as_bytes();
    let case = head.extensions.get::<HeaderCase>();
    encode_spelled(&HOST, head.headers.get(HOST).map_or(host, |it| it.as_bytes()), case, out);
    for (name, value) in &head.headers {
        if !matches!(*name, CONTENT_LENGTH | HOST | TRANSFER_ENCODING) {
            encode_spelled(name, value.as_bytes(), case, out);
        }
    }
    if let Some(length) = body.content_length(head) {
        http1::encode_length(length, case, out);
    } else if body.left.is_none() {
        encode_spelled(&TRANSFER_ENCODING, b"chunked", case, out);
    }
    out.extend_from_slice(b"\r\n");
}

fn encode_chunk(chunk: &[u8]) -> Bytes {
    let mut out = Vec::with_capacity(chunk.len() + 16);
    http1::encode_chunk_size(chunk.len(), &mut out);
    out.extend_from_slice(chunk);
    out.extend_from_slice(b"\r\n");
    out.into()
}

fn encode_last_chunk(trailers: Option<&HeaderMap>) -> Bytes {
    let mut out = Vec::new();
    http1::encode_last_chunk(trailers.into_iter().flatten(), &mut out);
    out.into()
}
