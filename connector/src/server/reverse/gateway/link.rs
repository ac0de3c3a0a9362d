//! The gateway's end of a link, where it is the HTTP client.

use std::sync::Arc;

use futures_lite::FutureExt;
use hyper::client::conn::http1::{Builder, SendRequest};

use super::lease::LinkLease;
use super::link_io::LinkIo;
use super::link_pool::LinkPool;
use crate::server::Connection;
use crate::{BUFFERED_BODY, Body};

/// The most headers in an engine's answer.
const MAX_HEADERS: usize = 256;

/// Carries requests until either end is done with the link.
///
/// A goodbye needs no code here: hyper ends an idle connection on which anything arrives, and skips
/// an interim response on a busy one.
pub(super) async fn carry(mut connection: Connection, link_pool: Arc<LinkPool>) {
    let socket = connection.wire.stream.socket();
    // A reset tells the engine that nobody waits for an answer, which a plain close does not.
    socket.reset_on_close();
    if socket.probe_when_quiet().is_err() {
        return;
    }
    let mut builder = Builder::new();
    builder
        .title_case_headers(true)
        .preserve_header_case(true)
        .writev(false)
        .max_headers(MAX_HEADERS);
    builder.max_buf_size(2 * BUFFERED_BODY);
    let io = LinkIo::new(&mut connection.wire);
    let Ok((sender, mut driver)) = builder.handshake(&io).await else { return };
    let driven = std::future::poll_fn(|cx| driver.poll_without_shutdown(cx).map(drop));
    driven.or(send_requests(sender, &io, &link_pool)).await;
}

async fn send_requests(mut sender: SendRequest<Body>, io: &LinkIo<'_>, link_pool: &LinkPool) {
    let mut registration = link_pool.join();
    while sender.ready().await.is_ok() && io.confirm().await.is_ok() {
        let (lease, request) = oneshot::channel();
        registration.offer(LinkLease(lease));
        if let Ok(request) = request.await {
            request.begin(&mut sender);
        }
    }
    // The last answer may still be streaming, so it is the driver that ends the link.
    std::future::pending().await
}
