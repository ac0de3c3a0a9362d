//! Looks up the gateway's name, away from the selectors.

use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::sync::mpsc;
use std::{io, iter, thread};

type Asker = oneshot::Sender<Result<Vec<SocketAddr>, String>>;

pub(super) enum Resolver {
    Literal(SocketAddr),
    /// The way to a thread, which ends when this is dropped.
    Name(mpsc::Sender<Asker>),
}

impl Resolver {
    pub(super) fn new(host: &str, port: u16) -> io::Result<Self> {
        if let Ok(ip) = host.parse::<IpAddr>() {
            return Ok(Self::Literal((ip, port).into()));
        }
        let (host, (ask, askers)) = (host.to_owned(), mpsc::channel::<Asker>());
        thread::Builder::new().name("gateway-resolver".into()).spawn(move || {
            while let Ok(first) = askers.recv() {
                let found = (host.as_str(), port).to_socket_addrs();
                let found = found.map(Vec::from_iter).map_err(|error| error.to_string());
                // One look-up serves all the links that asked while it ran.
                for asker in iter::once(first).chain(askers.try_iter()) {
                    let _stopped_dialling = asker.send(found.clone());
                }
            }
        })?;
        Ok(Self::Name(ask))
    }

    pub(super) async fn resolve(&self) -> io::Result<Vec<SocketAddr>> {
        match self {
            Self::Literal(address) => Ok(vec![*address]),
            Self::Name(ask) => {
                let (asker, found) = oneshot::channel();
                ask.send(asker).map_err(io::Error::other)?;
                found.await.map_err(io::Error::other)?.map_err(io::Error::other)
            }
        }
    }
}
