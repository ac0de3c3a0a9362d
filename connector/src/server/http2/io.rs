//! A connection, behind the I/O traits that h2 takes.

use std::cell::Cell;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Buf;
use futures_lite::AsyncWrite;
use tokio::io::ReadBuf;

use crate::net::BufferedStream;

pub(super) struct Io<'a> {
    pub(super) wire: &'a mut BufferedStream,
    pub(super) is_write_blocked: &'a Cell<bool>,
}

impl Io<'_> {
    fn poll_output<T>(
        &mut self,
        step: impl FnOnce(Pin<&mut BufferedStream>) -> Poll<T>,
    ) -> Poll<T> {
        let outcome = step(Pin::new(self.wire));
        self.is_write_blocked.set(outcome.is_pending());
        outcome
    }
}

impl tokio::io::AsyncRead for Io<'_> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.wire.poll_input(cx)?.is_pending() {
            self.wire.shed();
            return Poll::Pending;
        }
        let count = buffer.remaining().min(self.wire.input.len());
        buffer.put_slice(&self.wire.input[..count]);
        self.wire.input.advance(count);
        Poll::Ready(Ok(()))
    }
}

impl tokio::io::AsyncWrite for Io<'_> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_output(|wire| wire.poll_write(cx, bytes))
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.poll_output(|wire| wire.poll_write_vectored(cx, slices))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_output(|wire| wire.poll_flush(cx))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_output(|wire| wire.poll_close(cx))
    }
}
