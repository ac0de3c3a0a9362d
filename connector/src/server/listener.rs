//! Binds a port, accepts connections, and spreads them over the selectors.

use std::future::poll_fn;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io, net};

use futures_lite::FutureExt;
use mio::net::{TcpListener, TcpStream};
use parking_lot::Mutex;

use super::registry::ConnectionSlot;
use super::{Connection, Connections, Limits, Peer, Protocol};
use crate::Budget;
use crate::net::Stream;
use crate::reactor::{Handle, Registered, Socket, SocketOptions, sleep};
use crate::throttle::warn_throttled;

/// How long accepting pauses when there is no room for a connection.
const PAUSE: Duration = Duration::from_millis(10);

/// What the connections of one listener are held to.
#[derive(Clone, Debug, Default)]
pub(crate) struct ConnectionLimits {
    pub(crate) limits: Limits,
    pub(crate) budget: Budget,
}

/// What a listener does with each connection.
#[derive(Clone)]
#[must_use]
pub struct Service {
    pub(crate) protocol: Arc<dyn Protocol>,
    pub(crate) terms: Arc<ConnectionLimits>,
    #[cfg(feature = "tls")]
    tls: Option<crate::ServerTls>,
}

impl Service {
    /// Speaks `protocol` in plain text, with the default limits.
    pub fn new(protocol: impl Protocol) -> Self {
        Self {
            protocol: Arc::new(protocol),
            terms: Arc::default(),
            #[cfg(feature = "tls")]
            tls: None,
        }
    }

    /// Sets the limits.
    pub fn limits(mut self, limits: Limits) -> Self {
        Arc::make_mut(&mut self.terms).limits = limits;
        self
    }

    /// Sets the budget for buffered request bodies, which several listeners can share.
    pub fn budget(mut self, budget: Budget) -> Self {
        Arc::make_mut(&mut self.terms).budget = budget;
        self
    }

    /// Requires TLS.
    #[cfg(feature = "tls")]
    pub fn tls(mut self, tls: &crate::ServerTls) -> Self {
        self.tls = Some(tls.offering(self.protocol.alpn()));
        self
    }

    /// The opening is boxed, so that an idle connection does not keep the room that it took.
    fn serve(
        self,
        stream: TcpStream,
        remote: SocketAddr,
        slot: ConnectionSlot,
    ) -> impl Future<Output = ()> {
        let opening = Box::pin(async move {
            let opened = self.open(stream, remote, slot).await.inspect_err(|error| {
                // Health checks connect and hang up.
                if error.kind() != io::ErrorKind::UnexpectedEof {
                    warn_throttled!(client = %remote, %error, "closed a connection before its first request")
                }
            });
            opened.ok().map(|connection| self.protocol.serve(connection))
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
        let remote = SocketAddr::new(remote.ip().to_canonical(), remote.port());
        let peer = Peer::new(remote, stream.local_addr()?);
        let socket = Socket::accepted(stream)?;
        #[cfg(feature = "tls")]
        if let Some(tls) = &self.tls {
            let handshake = slot.run_handshake(self.terms.limits.head_timeout, tls.accept(socket));
            let stream = handshake.await.ok_or(io::ErrorKind::UnexpectedEof)??;
            return Ok(Connection::new(stream, peer, slot, Arc::clone(&self.terms)));
        }
        Ok(Connection::new(Stream::Plain(socket), peer, slot, Arc::clone(&self.terms)))
    }
}

impl fmt::Debug for Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Service").field("limits", &self.terms.limits).finish_non_exhaustive()
    }
}

/// A bound port on which nothing is accepted yet.
#[derive(Debug)]
pub struct Port {
    socket: net::TcpListener,
    address: SocketAddr,
}

impl Port {
    /// Binds `address`. Port 0 picks a free one.
    pub fn bind(address: SocketAddr, options: &SocketOptions) -> io::Result<Self> {
        let socket = options.listen(address)?;
        Ok(Self { address: socket.local_addr()?, socket })
    }

    /// Returns the address that was bound.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Begins to accept.
    pub fn serve(self, reactor: &Handle, service: Service) -> Listener {
        let (stop, stopped) = oneshot::channel();
        let (done, closed) = oneshot::channel::<()>();
        let service = Arc::new(Mutex::new(service));
        let connections = Connections::new();
        let acceptor = Acceptor {
            reactor: reactor.clone(),
            service: Arc::clone(&service),
            connections: connections.clone(),
        };
        reactor.spawn_on(0, move || async move {
            match Registered::new(TcpListener::from_std(self.socket)) {
                Ok(port) => acceptor.run(port, stopped).await,
                Err(error) => {
                    tracing::error!(address = %self.address, %error, "cannot accept connections")
                }
            }
            drop(done);
        });
        Listener { address: self.address, service, connections, _stop: stop, closed }
    }
}

/// A port that accepts. Dropping it closes the port and drains its connections.
#[derive(Debug)]
pub struct Listener {
    address: SocketAddr,
    service: Arc<Mutex<Service>>,
    connections: Connections,
    _stop: oneshot::Sender<()>,
    closed: oneshot::Receiver<()>,
}

impl Listener {
    /// Returns the address that was bound.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Returns its connections.
    pub fn connections(&self) -> &Connections {
        &self.connections
    }

    /// Serves new connections with `service`. Open ones go on as they were.
    pub fn replace_service(&self, service: Service) {
        *self.service.lock() = service;
    }

    /// Accepts what is waiting, closes the port, and begins to drain. Blocks until the port is free.
    pub fn close(self) -> Connections {
        drop(self._stop);
        let _sender_dropped = self.closed.recv();
        self.connections
    }
}

struct Acceptor {
    reactor: Handle,
    service: Arc<Mutex<Service>>,
    connections: Connections,
}

impl Acceptor {
    async fn run(self, port: Registered<TcpListener>, stopped: oneshot::Receiver<()>) {
        async { stopped.await.unwrap_or_default() }.or(self.accept(&port)).await;
        self.connections.drain();
        // Closing the port resets the connections that wait in it, whose requests have reached us.
        for _ in 0..u16::MAX {
            match port.source.accept() {
                Ok((stream, remote)) => self.start(stream, remote),
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                Err(_) => break,
            }
        }
    }

    async fn accept(&self, port: &Registered<TcpListener>) {
        loop {
            match poll_fn(|cx| port.readiness.read.poll(cx, || port.source.accept())).await {
                Ok((stream, remote)) => self.admit(stream, remote).await,
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                Err(error) => {
                    warn_throttled!(%error, "cannot accept a connection; closing the longest idle one");
                    let pause =
                        if self.connections.evict() { Duration::from_micros(1) } else { PAUSE };
                    sleep(pause).await;
                }
            }
        }
    }

    /// While every connection is busy at the limit, this one and those behind it wait.
    async fn admit(&self, stream: TcpStream, remote: SocketAddr) {
        let _waiting = Waiting { acceptor: self, connection: Some((stream, remote)) };
        let is_full =
            || self.connections.count() >= self.service.lock().terms.limits.max_connections;
        while is_full() && !self.connections.evict() {
            warn_throttled!("max-connections are open and busy; new connections wait");
            sleep(PAUSE).await;
        }
    }

    fn start(&self, stream: TcpStream, remote: SocketAddr) {
        let (service, slot) = (self.service.lock().clone(), self.connections.admit());
        self.reactor.spawn(move || slot.guard(move |slot| service.serve(stream, remote, slot)));
    }
}

/// Starts its connection when dropped, so that one still waiting when the port closes is served too.
struct Waiting<'a> {
    acceptor: &'a Acceptor,
    connection: Option<(TcpStream, SocketAddr)>,
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        if let Some((stream, remote)) = self.connection.take() {
            self.acceptor.start(stream, remote);
        }
    }
}
