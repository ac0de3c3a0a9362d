//! A port, before and after it begins to accept.

use std::net::SocketAddr;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::{io, iter, net};

use arc_swap::ArcSwap;
use mio::net::TcpListener;

use super::acceptor::Acceptor;
use super::{Connections, Service};
use crate::reactor::{Handle, SocketOptions};

/// A bound port on which nothing is accepted yet.
#[derive(Debug)]
pub struct Port {
    socket: net::TcpListener,
    /// The same socket, for the [`Listener`]. The selectors own the other descriptor.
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
        let (done, closed) = oneshot::channel::<()>();
        let connections = Connections::new();
        service.share_descriptors(&connections);
        let service = Arc::new(ArcSwap::from_pointee(service));
        let acceptor = Acceptor {
            reactor: reactor.clone(),
            service: Arc::clone(&service),
            connections: connections.clone(),
        };
        let shared = (acceptor, Arc::new(TcpListener::from_std(self.socket)), Arc::new(done));
        let start = |(selector, (acceptor, port, done)): (_, (Acceptor, _, _))| {
            let (stop, stopped) = oneshot::channel();
            reactor.spawn_on(selector, move || async move {
                acceptor.run(port, stopped).await;
                drop(done);
            });
            stop
        };
        let stop = iter::repeat_n(shared, reactor.io_threads()).enumerate().map(start).collect();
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
    service: Arc<ArcSwap<Service>>,
    connections: Connections,
    _stop: Vec<oneshot::Sender<()>>,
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
        self.service.store(Arc::new(service));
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
