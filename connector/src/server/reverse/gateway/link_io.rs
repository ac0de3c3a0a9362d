//! A link's stream, which hyper uses for requests, and the gateway for its confirmations.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use hyper::rt::{Read, ReadBufCursor, Write};

use crate::net::BufferedStream;
use crate::server::http1::CONFIRMED_BODY;

pub(super) struct LinkIo<'a> {
    stream: RefCell<&'a mut BufferedStream>,
    /// Bytes that have been read since the last response ended.
    received: Cell<u64>,
}

impl<'a> LinkIo<'a> {
    pub(super) fn new(stream: &'a mut BufferedStream) -> Self {
        Self { stream: stream.into(), received: 0.into() }
    }

    /// Called between two exchanges. After a long response, it sends an empty line.
    pub(super) async fn confirm(&self) -> io::Result<()> {
        if self.received.take() <= CONFIRMED_BODY {
            return Ok(());
        }
        let (mut io, mut rest) = (self, &b"\r\n"[..]);
        while !rest.is_empty() {
            rest = &rest[poll_fn(|cx| Pin::new(&mut io).poll_write(cx, rest)).await?..];
        }
        poll_fn(|cx| Pin::new(&mut io).poll_flush(cx)).await
    }
}

impl Read for &LinkIo<'_> {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        mut cursor: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        let mut stream = self.stream.borrow_mut();
        ready!(stream.poll_input(cx))?;
        self.received.set(self.received.get() + stream.feed(&mut cursor, usize::MAX) as u64);
        Poll::Ready(Ok(()))
    }
}

impl Write for &LinkIo<'_> {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut **self.stream.borrow_mut()).poll_write(cx, bytes)
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut **self.stream.borrow_mut()).poll_flush(cx)
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut **self.stream.borrow_mut()).poll_shutdown(cx)
    }
}
