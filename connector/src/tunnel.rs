//! Copies bytes both ways between two ends, as after `101 Switching Protocols`.

use std::future::poll_fn;
use std::io;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use bytes::{Buf, Bytes};
use futures_lite::{AsyncRead, AsyncWrite};

use crate::reactor::{now, poll_deadline};
use crate::{Body, BodyError, BodySender};

const READ_SIZE: usize = 16 * 1024;
/// How long unwanted input is discarded. Closing over it would reset the connection.
const LINGER: Duration = Duration::from_secs(2);

/// Runs on a selector until both directions have ended, an end fails, or `stop` is ready. That is
/// given `near`, and when bytes last moved.
///
/// If `far` takes no more, only that direction ends: what it has sent must still reach `near`.
pub async fn join<N: End>(
    mut near: N,
    mut far: impl End,
    mut stop: impl FnMut(&N, Instant, &mut Context<'_>) -> Poll<()>,
) {
    let (mut outward, mut inward, mut moved) = (Flow::Receiving, Flow::Receiving, now());
    let copied = poll_fn(|cx| {
        let outward = outward.poll(&mut near, &mut far, &mut moved, cx)?;
        let has_ended = inward.poll(&mut far, &mut near, &mut moved, cx)?.is_ready();
        if matches!(inward, Flow::Discarding(_) | Flow::Refused) {
            return Poll::Ready(Err(io::Error::from(io::ErrorKind::BrokenPipe)));
        }
        if has_ended && outward.is_ready() {
            Poll::Ready(Ok(()))
        } else {
            stop(&near, moved, cx).map(Ok)
        }
    });
    if let Err(error) = copied.await {
        tracing::debug!(%error, "a tunnel broke off");
    }
}

/// One direction.
enum Flow {
    Receiving,
    Sending(Bytes),
    Finishing,
    Ended,
    /// The receiving end takes no more. What comes for it is discarded until then.
    Discarding(Instant),
    Refused,
}

impl Flow {
    fn poll(
        &mut self,
        from: &mut impl End,
        to: &mut impl End,
        moved: &mut Instant,
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<()>> {
        loop {
            *self = match self {
                Self::Receiving if to.has_gone(cx) => Self::Discarding(now() + LINGER),
                Self::Receiving => {
                    ready!(from.poll_receive(cx))?.map_or(Self::Finishing, Self::Sending)
                }
                Self::Sending(bytes) => {
                    let before = bytes.len();
                    let sent = to.poll_send(cx, bytes);
                    if bytes.len() < before {
                        *moved = now();
                    }
                    ready!(sent)
                        .map_or_else(|_| Self::Discarding(now() + LINGER), |()| Self::Receiving)
                }
                Self::Finishing => {
                    ready!(to.poll_finish(cx)).map_or(Self::Refused, |()| Self::Ended)
                }
                Self::Discarding(deadline) => {
                    ready!(from.poll_discard(cx, *deadline));
                    Self::Refused
                }
                Self::Ended | Self::Refused => return Poll::Ready(Ok(())),
            };
        }
    }
}

/// One side of a tunnel: any stream, or [`Pipes`].
pub trait End {
    /// Waits for bytes. `None` is their end.
    fn poll_receive(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Option<Bytes>>>;

    /// Takes what it can off the front of `bytes`. Ready once all of them are out.
    fn poll_send(&mut self, cx: &mut Context<'_>, bytes: &mut Bytes) -> Poll<io::Result<()>>;

    /// Says that no more will be sent.
    fn poll_finish(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>>;

    /// Gets rid of what it would still receive, by `deadline`.
    fn poll_discard(&mut self, cx: &mut Context<'_>, deadline: Instant) -> Poll<()>;

    /// Returns whether it is known to take no more. The task is woken when that becomes true.
    fn has_gone(&mut self, _: &mut Context<'_>) -> bool {
        false
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> End for S {
    /// Reads onto the stack, so that a quiet tunnel holds no buffer.
    fn poll_receive(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Option<Bytes>>> {
        let mut buffer = [0; READ_SIZE];
        let count = ready!(Pin::new(self).poll_read(cx, &mut buffer))?;
        Poll::Ready(Ok((count > 0).then(|| Bytes::copy_from_slice(&buffer[..count]))))
    }

    fn poll_send(&mut self, cx: &mut Context<'_>, bytes: &mut Bytes) -> Poll<io::Result<()>> {
        while !bytes.is_empty() {
            match ready!(Pin::new(&mut *self).poll_write(cx, bytes))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                count => bytes.advance(count),
            }
        }
        Pin::new(self).poll_flush(cx)
    }

    fn poll_finish(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(self).poll_close(cx)
    }

    fn poll_discard(&mut self, cx: &mut Context<'_>, deadline: Instant) -> Poll<()> {
        while poll_deadline(deadline).is_pending()
            && matches!(ready!(self.poll_receive(cx)), Ok(Some(_)))
        {}
        Poll::Ready(())
    }
}

/// The selector's ends of two pipes, whose other ends any thread can use.
#[derive(Debug)]
pub struct Pipes {
    sender: Option<BodySender>,
    body: Body,
    drop_is_end: bool,
}

impl Pipes {
    /// Sends to `sender` and receives from `body`. If the writer of `body` is dropped unfinished, that
    /// fails the tunnel, unless `drop_is_end`.
    pub fn new(sender: BodySender, body: Body, drop_is_end: bool) -> Self {
        Self { sender: Some(sender), body, drop_is_end }
    }
}

impl End for Pipes {
    fn poll_receive(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Option<Bytes>>> {
        let next = ready!(self.body.poll_chunk(cx, usize::MAX));
        Poll::Ready(Ok(next.filter(|next| next.is_ok() || !self.drop_is_end).transpose()?))
    }

    fn poll_send(&mut self, cx: &mut Context<'_>, bytes: &mut Bytes) -> Poll<io::Result<()>> {
        let sender = self.sender.as_mut().ok_or(BodyError::Closed)?;
        ready!(pin!(sender.send(bytes.clone())).poll(cx))?;
        bytes.clear();
        Poll::Ready(Ok(()))
    }

    fn poll_finish(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        if let Some(sender) = self.sender.take() {
            sender.finish();
        }
        Poll::Ready(Ok(()))
    }

    fn poll_discard(&mut self, _: &mut Context<'_>, _: Instant) -> Poll<()> {
        self.body = Body::empty();
        Poll::Ready(())
    }

    fn has_gone(&mut self, cx: &mut Context<'_>) -> bool {
        self.sender.as_mut().is_some_and(|sender| pin!(sender.closed()).poll(cx).is_ready())
    }
}
