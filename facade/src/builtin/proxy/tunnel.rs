//! Joins an upgraded connection to its upstream's, on the selector.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use bytes::{Buf, Bytes};
use cofferdam_connector::reactor::{now, sleep};
use cofferdam_connector::server::Connection;
use cofferdam_connector::{Body, BodySender};
use futures_lite::future::try_zip;
use futures_lite::{AsyncRead, AsyncWrite, FutureExt};

const READ_SIZE: usize = 16 * 1024;

struct Tunnel {
    client: RefCell<Connection>,
    last_moved: Cell<Instant>,
}

/// Ends when both sides have, when either fails, after `idle_timeout`, or when the listener drains.
pub(super) async fn run(client: Connection, upstream: (BodySender, Body), idle_timeout: Duration) {
    let tunnel = Tunnel { client: client.into(), last_moved: now().into() };
    let unwanted = poll_fn(|cx| {
        if tunnel.client.borrow().is_draining() {
            return Poll::Ready(());
        }
        sleep(idle_timeout.saturating_sub(now() - tunnel.last_moved.get())).poll(cx)
    });
    let relay = async {
        if let Err(error) = try_zip(tunnel.upward(upstream.0), tunnel.downward(upstream.1)).await {
            tracing::debug!(%error, "a tunnel broke off");
        }
    };
    relay.or(unwanted).await;
}

impl Tunnel {
    async fn upward(&self, mut upstream: BodySender) -> io::Result<()> {
        let mut buffer = vec![0; READ_SIZE];
        while let count @ 1.. = self.io(|client, cx| client.poll_read(cx, &mut buffer)).await? {
            // If the upstream takes no more, what it has sent must still reach the client.
            if upstream.send(Bytes::copy_from_slice(&buffer[..count])).await.is_err() {
                break;
            }
        }
        upstream.finish();
        Ok(())
    }

    async fn downward(&self, mut upstream: Body) -> io::Result<()> {
        while let Some(mut chunk) = upstream.chunk().await? {
            while !chunk.is_empty() {
                chunk.advance(self.io(|client, cx| client.poll_write(cx, &chunk)).await?);
            }
            self.io(AsyncWrite::poll_flush).await?;
        }
        self.io(AsyncWrite::poll_close).await
    }

    async fn io<T>(
        &self,
        mut poll: impl FnMut(Pin<&mut Connection>, &mut Context<'_>) -> Poll<T>,
    ) -> T {
        let done = poll_fn(|cx| poll(Pin::new(&mut self.client.borrow_mut()), cx)).await;
        self.last_moved.set(now());
        done
    }
}
