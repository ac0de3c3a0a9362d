//! A stream with an input buffer that can be given up, and writes that cannot stall for ever.

use std::cell::RefCell;
use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use bytes::{Buf, BytesMut};
use futures_lite::{AsyncRead, AsyncWrite};

use super::{MinRate, Stream};
use crate::BUFFERED_BODY;
use crate::reactor::Readiness;

const SCRATCH_SIZE: usize = 2 * BUFFERED_BODY;

thread_local! {
    /// Reads land here first, so that a quiet connection needs no buffer of its own.
    static SCRATCH: RefCell<Box<[u8]>> = RefCell::new(vec![0; SCRATCH_SIZE].into());
}

pub(crate) struct BufferedStream {
    pub(crate) stream: Stream,
    /// Read from the stream and not yet consumed.
    pub(crate) input: BytesMut,
    read_size: usize,
    write_rate: MinRate,
}

impl BufferedStream {
    pub(crate) fn new(stream: Stream, write_rate: MinRate) -> Self {
        Self { stream, input: BytesMut::new(), read_size: BUFFERED_BODY, write_rate }
    }

    /// Bounds how far `input` runs ahead of its reader.
    pub(crate) fn with_read_size(self, bytes: usize) -> Self {
        Self { read_size: bytes.min(SCRATCH_SIZE), ..self }
    }

    pub(crate) fn readiness(&self) -> &Rc<Readiness> {
        self.stream.socket().readiness()
    }

    /// Appends to `input` and returns how much. Zero is the end of the stream.
    pub(crate) fn poll_fill(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<usize>> {
        self.poll_fill_up_to(cx, self.read_size)
    }

    /// Like [`poll_fill`](Self::poll_fill), with a read size of its own.
    pub(crate) fn poll_fill_up_to(
        &mut self,
        cx: &mut Context<'_>,
        most: usize,
    ) -> Poll<io::Result<usize>> {
        SCRATCH.with_borrow_mut(|scratch| {
            let scratch = &mut scratch[..most.min(SCRATCH_SIZE)];
            let count = ready!(Pin::new(&mut self.stream).poll_read(cx, scratch))?;
            self.input.extend_from_slice(&scratch[..count]);
            Poll::Ready(Ok(count))
        })
    }

    pub(crate) async fn fill(&mut self) -> io::Result<usize> {
        poll_fn(|cx| self.poll_fill(cx)).await
    }

    /// Reads what has reached the machine, even if its event has not. Returns whether there was any.
    pub(crate) fn fill_now(&mut self, cx: &mut Context<'_>) -> bool {
        self.readiness().assume_ready();
        matches!(self.poll_fill(cx), Poll::Ready(Ok(1..)))
    }

    /// Frees the buffer if it holds nothing.
    pub(crate) fn shed(&mut self) {
        if self.input.is_empty() {
            self.input = BytesMut::new();
        }
    }

    /// Ready when `input` holds something, or the stream has ended.
    pub(crate) fn poll_input(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.input.is_empty() {
            ready!(self.poll_fill(cx))?;
        }
        Poll::Ready(Ok(()))
    }

    fn poll_paced<T>(
        &mut self,
        mut attempt: impl FnMut(Pin<&mut Stream>) -> Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        if let Poll::Ready(result) = attempt(Pin::new(&mut self.stream)) {
            return Poll::Ready(result);
        }
        ready!(self.write_rate.poll_spent());
        // The kernel reports room only once a third of its buffer is free, which takes a steady but
        // slow reader a long time.
        self.readiness().assume_ready();
        match attempt(Pin::new(&mut self.stream)) {
            Poll::Pending => {
                // After an orderly close the kernel would hold its megabytes for as long as they are slowly read.
                self.stream.socket().reset_on_close();
                Poll::Ready(Err(io::Error::new(
                    io::ErrorKind::TimedOut,
                    "the peer reads too slowly",
                )))
            }
            done => done,
        }
    }
}

impl AsyncRead for BufferedStream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        if self.input.is_empty() {
            return Pin::new(&mut self.stream).poll_read(cx, buffer);
        }
        let count = buffer.len().min(self.input.len());
        self.input.copy_to_slice(&mut buffer[..count]);
        Poll::Ready(Ok(count))
    }
}

impl AsyncWrite for BufferedStream {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let count = ready!(self.poll_paced(|stream| stream.poll_write(cx, bytes)))?;
        self.write_rate.moved(count);
        Poll::Ready(Ok(count))
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[io::IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let count = ready!(self.poll_paced(|stream| stream.poll_write_vectored(cx, slices)))?;
        self.write_rate.moved(count);
        Poll::Ready(Ok(count))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_paced(|stream| stream.poll_flush(cx)))?;
        self.write_rate.end_wait();
        Poll::Ready(Ok(()))
    }

    fn poll_close(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_paced(|stream| stream.poll_close(cx))
    }
}
