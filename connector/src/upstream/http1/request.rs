//! Encodes a request and writes it, as fast as its body arrives and the upstream reads.

use std::io::{self, Write};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Instant;

use bytes::{Buf, Bytes};
use futures_lite::AsyncWrite;
use http::header::{CONTENT_LENGTH, HOST, TRANSFER_ENCODING};
use http::uri::{Authority, PathAndQuery};
use http::{HeaderMap, Method, request};

use crate::header_case::{HeaderCase, encode_field};
use crate::net::BufferedStream;
use crate::reactor::now;
use crate::{BUFFERED_BODY, Body, BodyError};

/// A whole body up to this size is copied behind its head, to save a system call.
const COPIED_BODY: usize = 16 * 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Sending,
    /// `output` holds the last bytes.
    Finishing,
    Sent,
    /// The body failed, and the upstream is being told by a half-close.
    Closing,
    Failed,
}

pub(super) struct RequestWriter {
    state: State,
    output: Bytes,
    body: Body,
    /// The bytes of the announced length that the body has yet to give. `None` if it is chunked.
    left: Option<u64>,
    has_begun: bool,
    awaits_body: bool,
    last_taken: Instant,
    /// A write has taken the error of a reset, so a read sees only the end of the stream.
    pub(super) was_reset: bool,
    pub(super) body_error: Option<BodyError>,
}

impl RequestWriter {
    pub(super) fn new(head: &request::Parts, authority: &Authority, mut body: Body) -> Self {
        let left = body.length().filter(|_| body.trailers().is_none());
        let short = body.as_bytes().filter(|bytes| left.is_some() && bytes.len() <= COPIED_BODY);
        let mut output = Vec::with_capacity(1024 + short.map_or(0, Bytes::len));
        encode_head(head, authority, left, &mut output);
        let mut state = State::Sending;
        if let Some(bytes) = short {
            output.extend_from_slice(bytes);
            (state, body) = (State::Finishing, Body::empty());
        }
        Self {
            state,
            output: output.into(),
            body,
            left,
            has_begun: false,
            awaits_body: false,
            last_taken: now(),
            was_reset: false,
            body_error: None,
        }
    }

    pub(super) fn has_begun(&self) -> bool {
        self.has_begun
    }

    /// The body is not read until the head has been written.
    pub(super) fn take_unsent_body(&mut self) -> Option<Body> {
        let is_streamed = self.body.as_bytes().is_none();
        (is_streamed && !self.has_begun).then(|| std::mem::take(&mut self.body))
    }

    pub(super) fn has_ended(&self) -> bool {
        self.state == State::Sent
    }

    pub(super) fn waiting_since(&self) -> Option<Instant> {
        (!self.awaits_body).then_some(self.last_taken)
    }

    /// Writes what it can. A failed write is not an error: the upstream may have answered first.
    pub(super) fn advance(&mut self, wire: &mut BufferedStream, cx: &mut Context<'_>) {
        if let Poll::Ready(Err(error)) = self.poll_write(wire, cx) {
            self.was_reset = error.kind() == io::ErrorKind::ConnectionReset;
            (self.state, self.output) = (State::Failed, Bytes::new());
            wire.readiness().assume_ready();
        }
    }

    fn poll_write(
        &mut self,
        wire: &mut BufferedStream,
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<()>> {
        loop {
            match self.state {
                State::Sending => {
                    ready!(self.poll_output(wire, cx))?;
                    ready!(self.poll_body(cx));
                }
                State::Finishing => {
                    ready!(self.poll_output(wire, cx))?;
                    self.state = State::Sent;
                }
                State::Closing => {
                    ready!(Pin::new(&mut *wire).poll_close(cx))?;
                    self.state = State::Failed;
                }
                State::Sent | State::Failed => return Poll::Ready(Ok(())),
            }
        }
    }

    fn poll_output(
        &mut self,
        wire: &mut BufferedStream,
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<()>> {
        while !self.output.is_empty() {
            let count = ready!(Pin::new(&mut *wire).poll_write(cx, &self.output))?;
            if count == 0 {
                return Poll::Ready(Err(io::ErrorKind::WriteZero.into()));
            }
            self.output.advance(count);
            (self.has_begun, self.last_taken) = (true, now());
        }
        // An empty slice would still hold its buffer.
        self.output = Bytes::new();
        Pin::new(wire).poll_flush(cx)
    }

    /// Puts the next part of the body in `output`.
    fn poll_body(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.awaits_body = true;
        let next = ready!(self.body.poll_chunk(cx, BUFFERED_BODY));
        (self.awaits_body, self.last_taken) = (false, now());
        match (next, self.left) {
            (Some(Err(error)), _) => self.fail(error),
            (Some(Ok(chunk)), None) => self.output = encode_chunk(&chunk),
            (Some(Ok(chunk)), Some(left)) if chunk.len() as u64 > left => {
                self.fail(BodyError::failed(io::Error::other("it is longer than it announced")));
            }
            (Some(Ok(chunk)), Some(left)) => {
                self.left = Some(left - chunk.len() as u64);
                self.output = chunk;
                if self.left == Some(0) {
                    self.finish();
                }
            }
            (None, Some(1..)) => self.fail(BodyError::Truncated),
            (None, Some(0)) => self.finish(),
            (None, None) => {
                self.output = encode_last_chunk(self.body.trailers());
                self.finish();
            }
        }
        Poll::Ready(())
    }

    fn finish(&mut self) {
        (self.state, self.body) = (State::Finishing, Body::empty());
    }

    fn fail(&mut self, error: BodyError) {
        (self.state, self.body, self.body_error) = (State::Closing, Body::empty(), Some(error));
    }
}

fn encode_head(head: &request::Parts, host: &Authority, length: Option<u64>, out: &mut Vec<u8>) {
    let target = head.uri.path_and_query().map_or("/", PathAndQuery::as_str);
    for part in [head.method.as_str(), " ", target, " HTTP/1.1\r\n"] {
        out.extend_from_slice(part.as_bytes());
    }
    let host = head.headers.get(HOST).map_or(host.as_str().as_bytes(), |it| it.as_bytes());
    encode_field(&HOST, host, out);
    let mut names_length = matches!(head.method, Method::POST | Method::PUT | Method::PATCH);
    for (name, value) in &head.headers {
        match *name {
            CONTENT_LENGTH => names_length = true,
            HOST | TRANSFER_ENCODING => {}
            _ => encode_field(name, value.as_bytes(), out),
        }
    }
    match length {
        Some(0) if !names_length => {}
        Some(length) => write!(out, "Content-Length: {length}\r\n").expect("a vector grows"),
        None => encode_field(&TRANSFER_ENCODING, b"chunked", out),
    }
    out.extend_from_slice(b"\r\n");
    if let Some(case) = head.extensions.get::<HeaderCase>() {
        case.apply(out);
    }
}

fn encode_chunk(chunk: &[u8]) -> Bytes {
    let mut out = Vec::with_capacity(chunk.len() + 16);
    write!(out, "{:x}\r\n", chunk.len()).expect("a vector grows");
    out.extend_from_slice(chunk);
    out.extend_from_slice(b"\r\n");
    out.into()
}

fn encode_last_chunk(trailers: Option<&HeaderMap>) -> Bytes {
    let mut out = b"0\r\n".to_vec();
    for (name, value) in trailers.into_iter().flatten() {
        encode_field(name, value.as_bytes(), &mut out);
    }
    out.extend_from_slice(b"\r\n");
    out.into()
}
