//! Writes a response, as fast as its body arrives and the client reads.

use std::io::{self, IoSlice};
use std::mem;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes};
use futures_lite::AsyncWrite;
use http::header::{self, HeaderName};
use http::{Response, StatusCode};

use super::request::RequestKind;
use super::response_head::{self, Framing};
use super::session::Session;
use crate::http1::{encode_chunk_size, encode_last_chunk, recycle, recycle_buffer, spare_buffer};
use crate::net::BufferedStream;
use crate::server::Answer;
use crate::{BUFFERED_BODY, Body};

/// Chunks up to this size are copied together, so that many short ones need one write.
const COPIED_CHUNK: usize = 2 * 1024;
/// No further chunk is taken while this much is unwritten.
const WRITE_BATCH: usize = 14 * 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Open,
    Ended,
    /// The client gets the head and what came before the failure, and no end.
    Failed,
}

pub(super) struct ResponseWriter {
    body: Body,
    /// Its length counts down.
    framing: Framing,
    stage: Stage,
    /// These three go out in this order.
    buffer: Vec<u8>,
    long_chunk: Bytes,
    chunk_end: &'static [u8],
    pub(super) keeps_alive: bool,
    pub(super) body_bytes: u64,
}

impl ResponseWriter {
    /// `interim` is what is unwritten of the responses before it.
    pub(super) fn new(mut response: Response<Body>, request: RequestKind, interim: &[u8]) -> Self {
        let status = response.status();
        if status.is_informational() && status != StatusCode::SWITCHING_PROTOCOLS {
            let cause = format_args!("an answer cannot end with a {status}");
            response = Answer::error(StatusCode::INTERNAL_SERVER_ERROR, cause).response;
        }
        let ((mut head, body), mut buffer) = (response.into_parts(), spare_buffer());
        buffer.extend_from_slice(interim);
        let (framing, keeps_alive) = response_head::encode(&mut head, &body, request, &mut buffer);
        recycle(head.headers);
        Self {
            body,
            framing,
            stage: Stage::Open,
            buffer,
            long_chunk: Bytes::new(),
            chunk_end: &[],
            keeps_alive,
            body_bytes: 0,
        }
    }

    pub(super) fn ends_at_close(&self) -> bool {
        self.framing == Framing::UntilClose
    }

    pub(super) fn poll(&mut self, session: &Session, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        loop {
            // The connection is not borrowed yet, since the body may be the request's own.
            let gathered = self.poll_gather(cx);
            ready!(self.poll_write(&mut session.connection.borrow_mut().wire, cx))?;
            ready!(gathered);
            match self.stage {
                Stage::Open => {}
                Stage::Ended => return Poll::Ready(Ok(())),
                Stage::Failed => return Poll::Ready(Err(io::ErrorKind::UnexpectedEof.into())),
            }
        }
    }

    /// Takes chunks until there is enough to write. Pending if the body has no more for now.
    fn poll_gather(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        while self.stage == Stage::Open {
            if self.framing == Framing::Length(0) {
                self.end(Stage::Ended);
            } else if self.buffer.len() >= WRITE_BATCH || self.has_long_chunk() {
                break;
            } else {
                match ready!(self.body.poll_chunk(cx, 2 * BUFFERED_BODY)) {
                    Some(Ok(chunk)) => self.push(chunk),
                    None if !matches!(self.framing, Framing::Length(_)) => self.end(Stage::Ended),
                    None | Some(Err(_)) => self.end(Stage::Failed),
                }
            }
        }
        Poll::Ready(())
    }

    fn has_long_chunk(&self) -> bool {
        !self.long_chunk.is_empty() || !self.chunk_end.is_empty()
    }

    fn push(&mut self, mut chunk: Bytes) {
        self.claim_buffer();
        let mut end: &[u8] = &[];
        match &mut self.framing {
            Framing::Length(left) => {
                chunk.truncate(usize::try_from(*left).unwrap_or(usize::MAX));
                *left -= chunk.len() as u64;
            }
            Framing::Chunked { .. } => {
                encode_chunk_size(chunk.len(), &mut self.buffer);
                end = b"\r\n";
            }
            Framing::UntilClose => {}
        }
        self.body_bytes += chunk.len() as u64;
        if chunk.len() <= COPIED_CHUNK {
            self.buffer.extend_from_slice(&chunk);
            self.buffer.extend_from_slice(end);
        } else {
            (self.long_chunk, self.chunk_end) = (chunk, end);
        }
    }

    fn end(&mut self, stage: Stage) {
        let body = mem::take(&mut self.body);
        self.stage = stage;
        if let (Stage::Ended, Framing::Chunked { has_trailers }) = (stage, self.framing) {
            let trailers = body.trailers().filter(|_| has_trailers).into_iter().flatten();
            self.claim_buffer();
            encode_last_chunk(trailers.filter(|(name, _)| may_trail(name)), &mut self.buffer);
        }
    }

    fn claim_buffer(&mut self) {
        if self.buffer.capacity() == 0 {
            self.buffer = spare_buffer();
        }
    }

    fn poll_write(
        &mut self,
        wire: &mut BufferedStream,
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<()>> {
        while !self.buffer.is_empty() || self.has_long_chunk() {
            let parts = [&self.buffer, &self.long_chunk[..], self.chunk_end].map(IoSlice::new);
            let parts = if self.has_long_chunk() { &parts[..] } else { &parts[..1] };
            let Poll::Ready(count) = Pin::new(&mut *wire).poll_write_vectored(cx, parts)? else {
                self.buffer.shrink_to_fit();
                return Poll::Pending;
            };
            if count == 0 {
                return Poll::Ready(Err(io::ErrorKind::WriteZero.into()));
            }
            self.advance(count);
        }
        recycle_buffer(mem::take(&mut self.buffer));
        Pin::new(wire).poll_flush(cx)
    }

    fn advance(&mut self, mut count: usize) {
        let mut part_of = |length: usize| {
            let part = count.min(length);
            count -= part;
            part
        };
        self.buffer.drain(..part_of(self.buffer.len()));
        self.long_chunk.advance(part_of(self.long_chunk.len()));
        self.chunk_end.advance(part_of(self.chunk_end.len()));
        if self.long_chunk.is_empty() {
            // An empty slice would still hold its buffer.
            self.long_chunk = Bytes::new();
        }
    }
}

/// RFC 9110, section 6.5.1: what a recipient needs before the content cannot come after it.
fn may_trail(name: &HeaderName) -> bool {
    !matches!(
        *name,
        header::AUTHORIZATION
            | header::CACHE_CONTROL
            | header::CONTENT_ENCODING
            | header::CONTENT_LENGTH
            | header::CONTENT_RANGE
            | header::CONTENT_TYPE
            | header::HOST
            | header::MAX_FORWARDS
            | header::SET_COOKIE
            | header::TE
            | header::TRAILER
            | header::TRANSFER_ENCODING
    )
}
