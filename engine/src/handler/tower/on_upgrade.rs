//! Makes hyper's `OnUpgrade`, which axum and others look for, for a connection that is ours.
//!
//! Only a hyper connection can make one. So a stand-in connection runs over the tunnel's pipes: it
//! reads a fixed request, and its 101 is discarded. After that its bytes are the client's.

use std::io;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use cofferdam_connector::{BUFFERED_BODY, Body as WireBody, BodySender};
use futures_lite::future::{Boxed, poll_once};
use http::StatusCode;
use http_body_util::Empty;
use hyper::rt::{Read, ReadBufCursor, Write};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::upgrade::OnUpgrade;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::handler::tunnel::Pipes;

const REQUEST: &[u8] = b"GET / HTTP/1.1\r\nConnection: upgrade\r\nUpgrade: any\r\n\r\n";

/// Returns the `OnUpgrade`, and a future that fulfils it. Dropping that future fails it.
pub(super) async fn prepare(pipes: Pipes) -> (OnUpgrade, Boxed<()>) {
    let ((found, on_upgrade), (switch, switched)) = (oneshot::channel(), oneshot::channel());
    let channels = Mutex::new(Some((found, switched)));
    let service = service_fn(move |request| {
        let (found, switched) = channels.lock().take().expect("there is one request");
        _ = found.send(hyper::upgrade::on(request));
        async move {
            let mut response = http::Response::new(Empty::<Bytes>::new());
            *response.status_mut() = StatusCode::SWITCHING_PROTOCOLS;
            switched.await.map(|()| response)
        }
    });
    let io = Io {
        unread: Bytes::from_static(REQUEST),
        incoming: pipes.incoming,
        outgoing: Some(pipes.outgoing),
        discarded_head: Some(Vec::new()),
    };
    let mut connection =
        Box::pin(http1::Builder::new().serve_connection(io, service).with_upgrades());
    // The request is at hand, so one poll reaches the service.
    poll_once(&mut connection).await;
    let fulfil = Box::pin(async move {
        _ = switch.send(());
        // A failure reaches the service through its `OnUpgrade`.
        _ = connection.await;
    });
    (on_upgrade.await.expect("the service was called"), fulfil)
}

struct Io {
    unread: Bytes,
    incoming: WireBody,
    /// `None` after a shutdown.
    outgoing: Option<BodySender>,
    /// The stand-in's 101, until all of it has been written.
    discarded_head: Option<Vec<u8>>,
}

impl Read for Io {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        mut buffer: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        if self.unread.is_empty() {
            let chunk = ready!(pin!(self.incoming.chunk()).poll(cx))?;
            self.unread = chunk.unwrap_or_default();
        }
        let count = buffer.remaining().min(self.unread.len());
        buffer.put_slice(&self.unread.split_to(count));
        Poll::Ready(Ok(()))
    }
}

impl Write for Io {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        if let Some(head) = &mut self.discarded_head {
            head.extend_from_slice(bytes);
            self.discarded_head.take_if(|head| head.ends_with(b"\r\n\r\n"));
            return Poll::Ready(Ok(bytes.len()));
        }
        let sender = self.outgoing.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        ready!(pin!(sender.ready()).poll(cx))?;
        let bytes = &bytes[..bytes.len().min(BUFFERED_BODY)];
        sender.try_send(Bytes::copy_from_slice(bytes), usize::MAX)?;
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.outgoing = None;
        Poll::Ready(Ok(()))
    }
}
