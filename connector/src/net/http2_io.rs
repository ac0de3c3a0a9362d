//! A connection, behind the I/O traits that h2 takes.

use std::borrow::{Borrow, BorrowMut};
use std::cell::Cell;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Buf;
use futures_lite::AsyncWrite;
use tokio::io::ReadBuf;

use crate::net::BufferedStream;

/// Each field may be owned or borrowed.
pub(crate) struct Http2Io<W, B> {
    pub(crate) wire: W,
    pub(crate) is_write_blocked: B,
}

impl<W: BorrowMut<BufferedStream>, B: Borrow<Cell<bool>>> Http2Io<W, B> {
    fn poll_output<T>(
        &mut self,
        step: impl FnOnce(Pin<&mut BufferedStream>) -> Poll<T>,
    ) -> Poll<T> {
        let outcome = step(Pin::new(self.wire.borrow_mut()));
        self.is_write_blocked.borrow().set(outcome.is_pending());
        outcome
    }
}

impl<W: BorrowMut<BufferedStream> + Unpin, B: Unpin> tokio::io::AsyncRead for Http2Io<W, B> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let wire = self.wire.borrow_mut();
        if wire.poll_input(cx)?.is_pending() {
            wire.shed();
            return Poll::Pending;
        }
        let count = buffer.remaining().min(wire.input.len());
        buffer.put_slice(&wire.input[..count]);
        wire.input.advance(count);
        Poll::Ready(Ok(()))
    }
}

impl<W, B> tokio::io::AsyncWrite for Http2Io<W, B>
where
    W: BorrowMut<BufferedStream> + Unpin,
    B: Borrow<Cell<bool>> + Unpin,
{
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
