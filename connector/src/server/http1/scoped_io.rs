//! hyper's view of the connection: the bytes of the current request, and none beyond.

use std::io;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use hyper::rt::{Read, ReadBufCursor, Write};

use super::Session;

/// How much more hyper may read.
#[derive(Clone, Copy, Debug)]
pub(super) enum ReadLimit {
    Bytes(u64),
    /// A chunked body, whose end only hyper can tell.
    Chunks,
}

impl Default for ReadLimit {
    fn default() -> Self {
        Self::Bytes(0)
    }
}

/// Returns the length of `input` up to the first place where a chunked body could end.
///
/// Such a body ends in an empty line, of which an earlier read may have taken the beginning.
fn next_possible_end(input: &[u8]) -> usize {
    let mut line_ends = memchr::memchr_iter(b'\n', input);
    line_ends.find(|&at| at < 2 || input[at - 2..at] == *b"\n\r").map_or(input.len(), |at| at + 1)
}

pub(super) struct RequestScopedIo(pub(super) Rc<Session>);

impl Read for RequestScopedIo {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        mut cursor: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        let mut exchange = self.0.exchange.borrow_mut();
        // No waker is needed: the loop polls hyper again when the next head is whole.
        if matches!(exchange.read_limit, ReadLimit::Bytes(0)) || exchange.is_delivered() {
            return Poll::Pending;
        }
        let wire = &mut self.0.connection.borrow_mut().wire;
        ready!(wire.poll_input(cx))?;
        match &mut exchange.read_limit {
            ReadLimit::Bytes(left) => {
                *left -= wire.feed(&mut cursor, usize::try_from(*left).unwrap_or(usize::MAX)) as u64
            }
            ReadLimit::Chunks => drop(wire.feed(&mut cursor, next_possible_end(&wire.input))),
        }
        Poll::Ready(Ok(()))
    }
}

impl Write for RequestScopedIo {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0.connection.borrow_mut().wire).poll_write(cx, bytes)
    }

    /// hyper calls it only once it has written all that it holds.
    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(Pin::new(&mut self.0.connection.borrow_mut().wire).poll_flush(cx))?;
        self.0.exchange.borrow_mut().flushed();
        Poll::Ready(Ok(()))
    }

    /// The loop closes the connection itself.
    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
