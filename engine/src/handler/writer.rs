//! Writes a streamed response.

use std::io::{self, Write};
use std::mem;
use std::sync::Weak;

use cofferdam_connector::{BUFFERED_BODY, BodyError, BodySender};
use cofferdam_pool::task;

use crate::request::RequestState;

/// Smaller writes are gathered, so that `write!` does not send a chunk for each piece.
const GATHER: usize = 8 * 1024;

/// The body of a streamed response, from [`Responder::stream`](crate::Responder::stream).
///
/// Small writes go out on [`flush`](Write::flush). A write waits while the client is 64 KiB behind,
/// and fails once the client has gone or the task is interrupted. Dropping it before
/// [`finish`](Self::finish) aborts the response, so that it never looks complete.
#[derive(Debug)]
#[must_use = "dropping it aborts the response"]
pub struct BodyWriter {
    sender: BodySender,
    request: Weak<RequestState>,
    gathered: Vec<u8>,
    /// What remains of an announced length.
    remaining: Option<u64>,
    /// Once bytes were lost, the body can never be whole.
    failure: Option<BodyError>,
}

impl BodyWriter {
    pub(super) fn new(
        sender: BodySender,
        length: Option<u64>,
        request: Weak<RequestState>,
    ) -> Self {
        Self { sender, request, gathered: Vec::new(), remaining: length, failure: None }
    }

    /// Sends what is left, and ends the response.
    pub fn finish(mut self) -> io::Result<()> {
        self.flush()?;
        if self.remaining > Some(0) {
            return Err(io::Error::other("the body is shorter than its Content-Length"));
        }
        self.sender.finish();
        Ok(())
    }
}

impl Write for BodyWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let bytes = &bytes[..bytes.len().min(BUFFERED_BODY)];
        if let Some(remaining) = &mut self.remaining {
            let left = remaining.checked_sub(bytes.len() as u64);
            *remaining =
                left.ok_or_else(|| io::Error::other("the body is longer than its Content-Length"))?;
        }
        self.gathered.extend_from_slice(bytes);
        if self.gathered.len() >= GATHER {
            self.flush()?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        let chunk = mem::take(&mut self.gathered);
        if self.failure.is_none() && !chunk.is_empty() {
            self.failure = match task::is_interrupted() {
                true => Some(BodyError::Interrupted),
                false => self.sender.send_blocking(chunk.into()).err(),
            };
            if let Some(request) = self.request.upgrade() {
                request.note_progress();
            }
        }
        self.failure.clone().map_or(Ok(()), |failure| Err(failure.into()))
    }
}
