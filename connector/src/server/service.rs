//! What a listener does with each connection: its handshake, limits and protocol.

use std::io::ErrorKind::{ConnectionReset, UnexpectedEof};
use std::net::IpAddr;
use std::net::SocketAddr;
use std::sync::Arc;
use std::{fmt, io};

use mio::net::TcpStream;

use super::limits::ConnectionLimits;
use super::proxy_protocol::{self, canonical};
use super::registry::ConnectionSlot;
use super::{Connection, Connections, Descriptors, Limits, Peer, Protocol};
use crate::Budget;
use crate::net::Stream;
use crate::reactor::Socket;
use crate::throttle::warn_throttled;

type PeerFilter = Arc<dyn Fn(IpAddr) -> bool + Send + Sync>;

/// What a listener does with each connection.
#[derive(Clone)]
#[must_use]
pub struct Service {
    pub(crate) protocol: Arc<dyn Protocol>,
    pub(crate) settings: Arc<ConnectionLimits>,
    pub(super) descriptors: Option<Descriptors>,
    peer_filter: Option<PeerFilter>,
    /// The peers that may send a PROXY header, if one is required.
    balancers: Option<PeerFilter>,
    #[cfg(feature = "tls")]
    tls: Option<crate::ServerTls>,
}

impl Service {
    /// Speaks `protocol` in plain text, with the default limits.
    pub fn new(protocol: impl Protocol) -> Self {
        Self {
            protocol: Arc::new(protocol),
            settings: Arc::default(),
            descriptors: None,
            peer_filter: None,
            balancers: None,
            #[cfg(feature = "tls")]
            tls: None,
        }
    }

    /// Sets the limits.
    pub fn limits(mut self, limits: Limits) -> Self {
        Arc::make_mut(&mut self.settings).limits = limits;
        self
    }

    /// Sets the budget for buffered request bodies, which several listeners can share.
    pub fn budget(mut self, budget: Budget) -> Self {
        Arc::make_mut(&mut self.settings).budget = budget;
        self
    }

    /// Counts its connections in `descriptors`, which several listeners can share.
    pub fn descriptors(mut self, descriptors: Descriptors) -> Self {
        self.descriptors = Some(descriptors);
        self
    }

    /// Closes a connection as soon as it is accepted, unless `is_allowed` holds for its peer.
    pub fn peer_filter(
        mut self,
        is_allowed: impl Fn(IpAddr) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.peer_filter = Some(Arc::new(is_allowed));
        self
    }

    /// Requires the PROXY protocol, whose header then gives each connection its [`Peer`].
    ///
    /// Closes a connection as soon as it is accepted, unless `is_balancer` holds for its other end.
    pub fn proxy_protocol(
        mut self,
        is_balancer: impl Fn(IpAddr) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.balancers = Some(Arc::new(is_balancer));
        self
    }

    /// Returns why `peer` may not connect, as the end of a sentence.
    pub(super) fn objection_to(&self, peer: IpAddr) -> Option<&'static str> {
        let fails = |filter: &Option<PeerFilter>| {
            filter.as_ref().is_some_and(|passes| !passes(peer.to_canonical()))
        };
        if fails(&self.peer_filter) {
            return Some("is not an allowed-server");
        }
        fails(&self.balancers).then_some("is not trusted to send a PROXY header")
    }

    /// Requires TLS.
    #[cfg(feature = "tls")]
    pub fn tls(mut self, tls: &crate::ServerTls) -> Self {
        self.tls = Some(tls.offering(self.protocol.alpn()));
        self
    }

    pub(super) fn share_descriptors(&self, connections: &Connections) {
        if let Some(descriptors) = &self.descriptors {
            descriptors.add_listener(connections);
        }
    }

    /// The handshake is boxed, so that an idle connection does not keep its memory.
    pub(super) fn serve(
        self: Arc<Self>,
        stream: TcpStream,
        remote: SocketAddr,
        slot: ConnectionSlot,
    ) -> impl Future<Output = ()> {
        let opening = Box::pin(async move {
            let opened = self.open(stream, remote, slot).await.inspect_err(|error| {
                // Health checks connect, and then close or reset.
                if !matches!(error.kind(), UnexpectedEof | ConnectionReset) {
                    warn_throttled!(client = %remote, %error, "closed a connection before its first request")
                }
            });
            opened.ok().map(|connection| Arc::clone(&self.protocol).serve(connection))
        });
        async move {
            let Some(serving) = opening.await else { return };
            serving.await;
        }
    }

    async fn open(
        &self,
        stream: TcpStream,
        remote: SocketAddr,
        slot: ConnectionSlot,
    ) -> io::Result<Connection> {
        let mut peer = Peer::new(canonical(remote), stream.local_addr()?);
        let (mut socket, socket_peer) = (Socket::accepted(stream)?, peer.remote.ip());
        let limit = self.settings.limits.head_timeout;
        if self.balancers.is_some() {
            let header = slot.run_handshake(limit, proxy_protocol::read(&mut socket));
            peer = header.await.ok_or(UnexpectedEof)??.unwrap_or(peer);
        }
        let settings = Arc::clone(&self.settings);
        #[cfg(feature = "tls")]
        if let Some(tls) = &self.tls {
            let stream =
                slot.run_handshake(limit, tls.accept(socket)).await.ok_or(UnexpectedEof)??;
            return Ok(Connection::new(stream, peer, socket_peer, slot, settings));
        }
        Ok(Connection::new(Stream::Plain(socket), peer, socket_peer, slot, settings))
    }
}

impl fmt::Debug for Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Service").field("limits", &self.settings.limits).finish_non_exhaustive()
    }
}
