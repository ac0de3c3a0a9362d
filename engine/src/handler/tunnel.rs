//! Joins an upgraded connection, which stays on its selector, to two pipes that any thread can use.

use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use cofferdam_connector::reactor::sleep;
use cofferdam_connector::server::{Answer, Connection, ConnectionScope};
use cofferdam_connector::{Body as WireBody, BodySender, hop_by_hop, tunnel};
use futures_lite::FutureExt;
use http::header::UPGRADE;
use http::{HeaderMap, StatusCode, Version};

use crate::request::{RequestState, changes};

/// How long a handler has to say goodbye, once a drain has begun.
pub(super) const DRAIN_NOTICE: Duration = Duration::from_secs(2);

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
        // A handler that drops its end has closed it, as with a socket.
        let handler = tunnel::Pipes::new(self.incoming, self.outgoing, true);
        let relay = tunnel::join(connection, handler, |_, _, _| Poll::Pending);
        let drained = async {
            changes::until(|| self.state.is_draining()).await;
            sleep(DRAIN_NOTICE).await;
        };
        relay.or(drained).await;
    }
}
