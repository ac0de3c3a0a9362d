//! Joins an upgraded connection, which stays on its selector, to two pipes that any thread can use.

use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use cofferdam_connector::reactor::{sleep, timeout};
use cofferdam_connector::server::{Answer, Connection, ConnectionScope};
use cofferdam_connector::{Body as WireBody, BodySender, hop_by_hop};
use futures_lite::future::try_zip;
use futures_lite::io::{ReadHalf, WriteHalf, copy, sink, split};
use futures_lite::{AsyncRead, AsyncWriteExt, FutureExt};
use http::header::UPGRADE;
use http::{HeaderMap, StatusCode, Version};

use crate::request::{RequestState, changes};

const READ_SIZE: usize = 16 * 1024;
/// How long a handler has to say goodbye, once a drain has begun.
const DRAIN_NOTICE: Duration = Duration::from_secs(2);
/// How long unwanted input is discarded. Closing over it would reset the connection.
const LINGER: Duration = Duration::from_secs(2);

/// RFC 9110, section 7.8.
pub(super) fn asks_for_upgrade(version: Version, headers: &HeaderMap) -> bool {
    version == Version::HTTP_11
        && headers.contains_key(UPGRADE)
        && hop_by_hop::has_option(headers, "upgrade")
}

/// The handler's ends of the pipes.
#[derive(Debug)]
pub(super) struct Pipes {
    pub(super) incoming: WireBody,
    pub(super) outgoing: BodySender,
}

/// The selector's ends. Dropping it fails the handler's reads and writes.
pub(super) struct Tunnel {
    incoming: BodySender,
    outgoing: WireBody,
    state: Arc<RequestState>,
}

impl Tunnel {
    pub(super) fn new(state: &Arc<RequestState>) -> (Self, Pipes) {
        let [(from_client, incoming), (outgoing, to_client)] = [(); 2].map(|()| {
            let (mut sender, body) = WireBody::pipe(None);
            sender.charge_to(&state.memory());
            (sender, body)
        });
        let tunnel = Self { incoming: from_client, outgoing: to_client, state: Arc::clone(state) };
        (tunnel, Pipes { incoming, outgoing })
    }

    /// Answers with `head`, which is a 101, and then runs on the connection.
    pub(super) fn open(self, head: http::Response<WireBody>, over: &ConnectionScope) -> Answer {
        if !over.is_direct_http1() {
            let cause = "only a direct HTTP/1.1 connection can be upgraded";
            return Answer::error(StatusCode::NOT_IMPLEMENTED, cause);
        }
        let lease = self.state.take_connection_lease();
        Answer::from(head).on_upgrade(move |connection| async move {
            let _kept_until_the_end = lease;
            self.run(connection).await;
        })
    }

    async fn run(self, connection: Connection) {
        let (reader, writer) = split(connection);
        let relay = async {
            let both = try_zip(receive(reader, self.incoming), send(self.outgoing, writer));
            if let Err(error) = both.await {
                tracing::debug!(%error, "an upgraded connection broke off");
            }
        };
        let drained = async {
            changes::until(|| self.state.is_draining()).await;
            sleep(DRAIN_NOTICE).await;
        };
        relay.or(drained).await;
    }
}

async fn receive(mut client: ReadHalf<Connection>, mut handler: BodySender) -> io::Result<()> {
    loop {
        let unwanted = async {
            handler.closed().await;
            None
        };
        let Some(bytes) = unwanted.or(async { Some(read(&mut client).await) }).await else {
            timeout(LINGER, copy(client, sink())).await;
            return Ok(());
        };
        match bytes? {
            bytes if bytes.is_empty() => break,
            bytes => _ = handler.send(bytes).await,
        }
    }
    handler.finish();
    Ok(())
}

/// Reads onto the stack, so that a quiet connection holds no buffer.
fn read(client: &mut ReadHalf<Connection>) -> impl Future<Output = io::Result<Bytes>> {
    poll_fn(|cx| {
        let mut buffer = [0; READ_SIZE];
        let count = ready!(Pin::new(&mut *client).poll_read(cx, &mut buffer))?;
        Poll::Ready(Ok(Bytes::copy_from_slice(&buffer[..count])))
    })
}

async fn send(mut handler: WireBody, mut client: WriteHalf<Connection>) -> io::Result<()> {
    // A handler that drops its end has closed it, as with a socket.
    while let Ok(Some(bytes)) = handler.chunk().await {
        client.write_all(&bytes).await?;
        client.flush().await?;
    }
    client.close().await
}
