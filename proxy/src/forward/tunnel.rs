//! Joins an upgraded connection to its upstream's, on the selector.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use cofferdam_connector::reactor::{now, sleep};
use cofferdam_connector::server::Connection;
use cofferdam_connector::upstream::Upgraded;
use futures_lite::future::try_zip;
use futures_lite::{AsyncRead, AsyncWrite, FutureExt};

const READ_SIZE: usize = 16 * 1024;

/// Ends when both sides have, when either fails, after `idle_timeout`, or when the listener drains.
pub(crate) async fn run(client: Connection, upstream: Box<dyn Upgraded>, idle_timeout: Duration) {
    let last_moved = &Cell::new(now());
    let client = End { stream: client.into(), last_moved };
    let upstream = End { stream: upstream.into(), last_moved };
    let unwanted = poll_fn(|cx| {
        if client.stream.borrow().is_draining() {
            return Poll::Ready(());
        }
        sleep(idle_timeout.saturating_sub(now() - last_moved.get())).poll(cx)
    });
    let relay = async {
        if let Err(error) = try_zip(upward(&client, &upstream), downward(&upstream, &client)).await
        {
            tracing::debug!(%error, "a tunnel broke off");
        }
    };
    relay.or(unwanted).await;
}

async fn upward(client: &End<'_, Connection>, upstream: &UpstreamEnd<'_>) -> io::Result<()> {
    while let Some(bytes) = client.read().await? {
        // If the upstream takes no more, what it has sent must still reach the client.
        if upstream.write(&bytes).await.is_err() {
            return Ok(());
        }
    }
    let _already_closed = upstream.io(AsyncWrite::poll_close).await;
    Ok(())
}

async fn downward(upstream: &UpstreamEnd<'_>, client: &End<'_, Connection>) -> io::Result<()> {
    while let Some(bytes) = upstream.read().await? {
        client.write(&bytes).await?;
    }
    client.io(AsyncWrite::poll_close).await
}

/// One side of a tunnel, which both directions use.
struct End<'a, S> {
    stream: RefCell<S>,
    last_moved: &'a Cell<Instant>,
}

type UpstreamEnd<'a> = End<'a, Box<dyn Upgraded>>;

impl<S: AsyncRead + AsyncWrite + Unpin> End<'_, S> {
    /// Reads onto the stack, so that a quiet tunnel holds no buffer.
    async fn read(&self) -> io::Result<Option<Vec<u8>>> {
        self.io(|stream, cx| {
            let mut buffer = [0; READ_SIZE];
            let count = ready!(stream.poll_read(cx, &mut buffer))?;
            Poll::Ready(Ok((count > 0).then(|| buffer[..count].to_vec())))
        })
        .await
    }

    async fn write(&self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            match self.io(|stream, cx| stream.poll_write(cx, bytes)).await? {
                0 => return Err(io::ErrorKind::WriteZero.into()),
                count => bytes = &bytes[count..],
            }
        }
        self.io(AsyncWrite::poll_flush).await
    }

    async fn io<T>(&self, mut poll: impl FnMut(Pin<&mut S>, &mut Context<'_>) -> Poll<T>) -> T {
        let done = poll_fn(|cx| poll(Pin::new(&mut self.stream.borrow_mut()), cx)).await;
        self.last_moved.set(now());
        done
    }
}
