//! hyper's view of the connection: the bytes of the current request, and none beyond.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use bytes::Buf;
use futures_lite::AsyncWrite;
use hyper::rt::{Read, ReadBufCursor, Write};

use super::chunks::ChunkScanner;
use super::codec::{INITIAL_BUFFER, Permit};
use super::state::{ReadLimit, Session, Stage};
use crate::server::connection::READ_SIZE;

pub(super) struct RequestScopedIo(pub(super) Rc<Session>);

impl Read for RequestScopedIo {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        mut cursor: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        let exchange = &mut *self.0.exchange.borrow_mut();
        let wire = &mut self.0.connection.borrow_mut().wire;
        // hyper doubles its buffer whenever a read fills it.
        if exchange.large_reads.is_none() && wire.input.len() >= INITIAL_BUFFER / 2 {
            exchange.large_reads = Permit::to_grow();
        }
        let most = if exchange.large_reads.is_some() { READ_SIZE } else { INITIAL_BUFFER - 1 };
        let room = cursor.remaining().min(most);
        let count = match &mut exchange.read_limit {
            ReadLimit::Head { length, fed } if *fed < *length => {
                let count = room.min(*length - *fed);
                cursor.put_slice(&wire.input[*fed..][..count]);
                *fed += count;
                count
            }
            ReadLimit::Bytes(left @ 1..) => {
                ready!(wire.poll_input(cx))?;
                let count = wire.feed(&mut cursor, (*left).min(room as u64) as usize);
                *left -= count as u64;
                count
            }
            ReadLimit::Chunks(scanner) if *scanner != ChunkScanner::End => {
                ready!(wire.poll_input(cx))?;
                let count = scanner.advance(&wire.input[..room.min(wire.input.len())]);
                wire.feed(&mut cursor, count)
            }
            // No waker is needed: the loop polls hyper again when the next head is whole.
            _ => return Poll::Pending,
        };
        exchange.largest_read = exchange.largest_read.max(count);
        Poll::Ready(Ok(()))
    }
}

impl Write for RequestScopedIo {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let mut exchange = self.0.exchange.borrow_mut();
        // hyper's answer to a bad head gives no cause. The loop sends its own in its place.
        if exchange.stage == Stage::Parsing {
            return Poll::Ready(Ok(slices.iter().map(|slice| slice.len()).sum()));
        }
        let wire = &mut self.0.connection.borrow_mut().wire;
        ready!(exchange.poll_interim(wire, cx))?;
        exchange.is_writing = true;
        // hyper's first slice is the whole head.
        if let Some(case) = exchange.header_case.take() {
            let mut head = slices[0].to_vec();
            case.apply(&mut head);
            exchange.respelled_head = head.into();
        }
        let head = &mut exchange.respelled_head;
        if head.is_empty() {
            return AsyncWrite::poll_write_vectored(Pin::new(wire), cx, slices);
        }
        let mut slices = slices.to_vec();
        slices[0] = IoSlice::new(head);
        let count = ready!(AsyncWrite::poll_write_vectored(Pin::new(wire), cx, &slices))?;
        head.advance(count.min(head.len()));
        Poll::Ready(Ok(count))
    }

    /// hyper calls it only once it has written all that it holds.
    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(AsyncWrite::poll_flush(Pin::new(&mut self.0.connection.borrow_mut().wire), cx))?;
        self.0.exchange.borrow_mut().flushed(cx);
        Poll::Ready(Ok(()))
    }

    /// The loop closes the connection itself.
    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
