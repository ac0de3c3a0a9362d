//! FastCGI 1.0, as the web server of a responder such as php-fpm.
//!
//! A connection carries one request. A kept one would tie a worker of php-fpm to itself while it
//! idles, and requests on other connections would wait for that worker.

// `records`, `variables` and `response` are the codec, and touch no socket.
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
pub(super) mod records;
mod response;
#[cfg(test)]
mod tests;
mod variables;

use std::any::Any;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http::{HeaderValue, Method, request};
use response::Decoder;
pub use variables::Variables;

use super::connection::Protocol;
use super::request_body::RequestBody;
use super::writer::{Framing, RequestWriter};
use super::{Connection, Error, ErrorKind};
use crate::net::BufferedStream;
use crate::throttle::warn_throttled;

pub(crate) struct FastCgi {
    wire: BufferedStream,
    guard: Option<Box<dyn Any>>,
}

impl FastCgi {
    pub(super) fn connection(wire: BufferedStream) -> Connection {
        Connection::new(Protocol::FastCgi(Box::new(Self { wire, guard: None })))
    }

    pub(super) fn attach(&mut self, guard: Box<dyn Any>) {
        self.guard = Some(guard);
    }

    pub(super) fn poll_closed(&self, cx: &Context<'_>) -> Poll<()> {
        self.wire.readiness().poll_hangup(cx)
    }

    pub(super) fn send(
        self: Box<Self>,
        head: &request::Parts,
        body: &mut RequestBody,
    ) -> Box<FastCgiCall> {
        let none = Variables::default();
        let variables = head.extensions.get().unwrap_or(&none);
        let output = variables.encode(body.content_length(head));
        Box::new(FastCgiCall {
            connection: self,
            writer: RequestWriter::new(output, Framing::Records, body),
            decoder: Decoder::new(head.method == Method::HEAD),
            request_id: head.headers.get("x-request-id").cloned(),
        })
    }
}

pub(super) struct FastCgiCall {
    connection: Box<FastCgi>,
    writer: RequestWriter,
    decoder: Decoder,
    request_id: Option<HeaderValue>,
}

impl FastCgiCall {
    pub(super) fn send_more(&mut self, body: &mut RequestBody, cx: &mut Context<'_>) {
        self.writer.advance(&mut self.connection.wire, body, cx);
    }

    /// The half-close says all that `FCGI_ABORT_REQUEST` would, and php-fpm acts on neither.
    pub(super) fn abandon(&mut self) {
        self.writer.is_abandoned = true;
        _ = self.connection.wire.stream.socket().probe_when_quiet();
    }

    pub(super) fn poll_head(
        &mut self,
        cx: &mut Context<'_>,
    ) -> Poll<Result<http::response::Parts, Error>> {
        self.poll_next_head(cx).map_err(|error| error.sent(self.writer.has_begun))
    }

    fn poll_next_head(
        &mut self,
        cx: &mut Context<'_>,
    ) -> Poll<Result<http::response::Parts, Error>> {
        loop {
            if let Some(head) = self.decoder.head()? {
                return Poll::Ready(Ok(head));
            }
            ready!(self.poll_more(cx, ErrorKind::ConnectionLost))?;
        }
    }

    pub(super) fn poll_chunk(
        &mut self,
        cx: &mut Context<'_>,
    ) -> Poll<Result<Option<Bytes>, Error>> {
        loop {
            let chunk = self.decoder.chunk()?;
            if chunk.is_some() || self.decoder.has_ended() {
                return Poll::Ready(Ok(chunk));
            }
            ready!(self.poll_more(cx, ErrorKind::Truncated))?;
        }
    }

    /// Reads once. Only a record ends a response, so the end of the stream is the error `lost`.
    fn poll_more(&mut self, cx: &mut Context<'_>, lost: ErrorKind) -> Poll<Result<(), Error>> {
        let wire = &mut self.connection.wire;
        if ready!(wire.poll_fill(cx)).map_err(|cause| Error::new(lost).because(cause))? == 0 {
            return Poll::Ready(Err(Error::new(lost)));
        }
        let request = self.request_id.as_ref().and_then(|id| id.to_str().ok());
        Poll::Ready(self.decoder.feed(&mut wire.input, |text| {
            let text = String::from_utf8_lossy(text.trim_ascii());
            warn_throttled!(request, ?text, "a script wrote to its error stream");
        }))
    }

    pub(super) fn remaining(&self) -> Option<u64> {
        self.decoder.remaining()
    }

    pub(super) fn has_ended(&self) -> bool {
        self.decoder.has_ended()
    }
}

impl Drop for FastCgiCall {
    fn drop(&mut self) {
        if !self.writer.is_whole {
            self.connection.wire.stream.socket().reset_on_close();
        }
    }
}

fn invalid(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
    Error::new(ErrorKind::Protocol).because(cause)
}
