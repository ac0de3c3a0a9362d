//! A port, before and after it begins to accept.

use std::net::SocketAddr;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::{io, net};

use mio::net::TcpListener;
use parking_lot::Mutex;

use super::acceptor::Acceptor;
use super::{Connections, Service};
use crate::reactor::{Handle, Registered, SocketOptions};

/// A bound port on which nothing is accepted yet.
#[derive(Debug)]
pub struct Port {
    socket: net::TcpListener,
    /// The same socket, for the [`Listener`]. The selector owns the other descriptor.
    copy: OwnedFd,
    address: SocketAddr,
}

impl Port {
    /// Binds `address`. Port 0 picks a free one.
    pub fn bind(address: SocketAddr, options: &SocketOptions) -> io::Result<Self> {
        Self::new(options.listen(address)?)
    }

    /// Takes a socket that is bound already, such as one from systemd.
    pub fn adopt(socket: net::TcpListener, options: &SocketOptions) -> io::Result<Self> {
        Self::new(options.adopt(socket)?)
    }

    fn new(socket: net::TcpListener) -> io::Result<Self> {
        Ok(Self { address: socket.local_addr()?, copy: socket.try_clone()?.into(), socket })
    }

    /// Returns the address that was bound.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Begins to accept.
    pub fn serve(self, reactor: &Handle, service: Service) -> Listener {
        let (stop, stopped) = oneshot::channel();
        let (done, closed) = oneshot::channel::<()>();
        let connections = Connections::new();
        service.share_descriptors(&connections);
        let service = Arc::new(Mutex::new(service));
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
        Listener {
            address: self.address,
            socket: self.copy,
            service,
            connections,
            _stop: stop,
            closed,
        }
    }
}

/// A port that accepts. Dropping it closes the port and drains its connections.
#[derive(Debug)]
pub struct Listener {
    address: SocketAddr,
    /// It closes before `_stop`, so that no connection arrives after the last accept.
    socket: OwnedFd,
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
        service.share_descriptors(&self.connections);
        *self.service.lock() = service;
    }

    /// Accepts what is waiting, closes the port, and begins to drain. Blocks until the port is free.
    pub fn close(self) -> Connections {
        drop((self.socket, self._stop));
        let _sender_dropped = self.closed.recv();
        self.connections
    }
}

/// The listening socket, to pass to another process.
impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}
