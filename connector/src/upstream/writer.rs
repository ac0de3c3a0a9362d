//! Writes a request to a connection of its own, as fast as its body arrives and the upstream reads.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes};
use futures_lite::AsyncWrite;
use http::HeaderMap;

use super::fastcgi::records;
use super::http1::request::{encode_chunk, encode_last_chunk};
use super::request_body::{Part, RequestBody};
use crate::net::BufferedStream;
use crate::reactor::now;
use crate::{Body, http1};

/// A whole body up to this size is copied behind its head, to save a system call.
const COPIED_BODY: usize = 16 * 1024;

/// Returns the body if it goes out with the head.
fn short_body(body: &RequestBody) -> Option<&Bytes> {
    body.source.as_bytes().filter(|bytes| body.left.is_some() && bytes.len() <= COPIED_BODY)
}

/// How the upstream finds the end of the body.
#[derive(Clone, Copy)]
pub(super) enum Framing {
    Length,
    Chunks,
    /// Those of FastCGI.
    Records,
}

impl Framing {
    fn part(self, bytes: Bytes) -> Bytes {
        match self {
            Self::Length => bytes,
            Self::Chunks => encode_chunk(&bytes),
            Self::Records => encoded(&bytes, records::put_input),
        }
    }

    fn last(self, bytes: Bytes, trailers: Option<&HeaderMap>) -> Bytes {
        match self {
            Self::Length => bytes,
            Self::Chunks => encode_last_chunk(trailers),
            Self::Records => encoded(&bytes, records::put_last_input),
        }
    }
}

fn encoded(bytes: &[u8], put: fn(&[u8], &mut Vec<u8>)) -> Bytes {
    let mut out = Vec::with_capacity(bytes.len() + 32);
    put(bytes, &mut out);
    out.into()
}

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
    framing: Framing,
    /// The head, with any short body. It goes out before `output`.
    beginning: Vec<u8>,
    output: Bytes,
    pub(super) has_begun: bool,
    /// Whether all of the request has been written.
    pub(super) is_whole: bool,
    pub(super) is_abandoned: bool,
    /// A write has taken the error of a reset, so a read sees only the end of the stream.
    pub(super) was_reset: bool,
}

impl RequestWriter {
    pub(super) fn new(mut head: Vec<u8>, framing: Framing, body: &mut RequestBody) -> Self {
        let mut state = State::Sending;
        if let Some(bytes) = short_body(body) {
            match framing {
                Framing::Records => records::put_last_input(bytes, &mut head),
                _ => head.extend_from_slice(bytes),
            }
            (state, body.source) = (State::Finishing, Body::empty());
        }
        Self {
            state,
            framing,
            beginning: head,
            output: Bytes::new(),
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
            (self.state, self.beginning, self.output) = (State::Closed, Vec::new(), Bytes::new());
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
                    (self.state, self.output) = match ready!(body.poll_part(cx)) {
                        Part::More(bytes) => (State::Sending, self.framing.part(bytes)),
                        Part::Last(bytes, trailers) => {
                            (State::Finishing, self.framing.last(bytes, trailers.as_ref()))
                        }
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
        while let Some(bytes) = [&self.beginning, &self.output[..]].iter().find(|it| !it.is_empty())
        {
            match ready!(Pin::new(&mut *wire).poll_write(cx, bytes))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                count if self.beginning.is_empty() => self.output.advance(count),
                count => drop(self.beginning.drain(..count)),
            }
            (self.has_begun, body.waiting_since) = (true, Some(now()));
        }
        http1::recycle_buffer(std::mem::take(&mut self.beginning));
        // An empty slice would still hold its buffer.
        self.output = Bytes::new();
        Pin::new(wire).poll_flush(cx)
    }
}
