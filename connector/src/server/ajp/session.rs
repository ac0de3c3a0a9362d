//! A connection from a front server, with the packets that wait to go out on it.

use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::{Buf, BytesMut};
use futures_lite::AsyncWrite;

use super::Ajp;
use crate::server::Connection;

pub(super) struct Session {
    pub(super) ajp: Arc<Ajp>,
    pub(super) connection: Connection,
    /// Packets gather here, so that a short response goes out in one write.
    pub(super) output: BytesMut,
}

impl Session {
    pub(super) fn new(ajp: Arc<Ajp>, connection: Connection) -> Self {
        Self { ajp, connection, output: BytesMut::new() }
    }

    pub(super) async fn send_all(&mut self) -> io::Result<()> {
        poll_fn(|cx| self.poll_send(cx)).await
    }

    /// Ready when all output has left.
    pub(super) fn poll_send(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        while !self.output.is_empty() {
            let count = ready!(Pin::new(&mut self.connection).poll_write(cx, &self.output))?;
            self.output.advance(count);
        }
        Pin::new(&mut self.connection).poll_flush(cx)
    }
}
