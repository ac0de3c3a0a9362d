//! Gives each listener its socket: one that this process has inherited, or else a new one.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, ToSocketAddrs};

use cofferdam_connector::reactor::SocketOptions;
use cofferdam_connector::server::Port;
use parking_lot::Mutex;

use crate::ServerError;

/// The sockets from systemd or from the old process that no listener has taken yet.
#[derive(Default)]
pub struct InheritedSockets(Mutex<Vec<InheritedSocket>>);

struct InheritedSocket {
    socket: TcpListener,
    bound: SocketAddr,
    /// The name and the configured address of its listener in the old process.
    listener: Option<(String, String)>,
}

impl InheritedSocket {
    /// Whether the old process had it for the same address. Port 0 needs the same name too.
    fn had_address(&self, name: &str, address: &str) -> bool {
        self.listener.as_ref().is_some_and(|(old_name, old_address)| {
            old_address == address && (old_name == name || !address.ends_with(":0"))
        })
    }

    /// systemd binds a bare port to `[::]`, for IPv4 as well. A file's default is `0.0.0.0`.
    fn is_bare_port_for(&self, wanted: SocketAddr) -> bool {
        self.listener.is_none()
            && wanted.ip() == Ipv4Addr::UNSPECIFIED
            && self.bound == (Ipv6Addr::UNSPECIFIED, wanted.port()).into()
    }
}

impl InheritedSockets {
    pub fn add(&self, socket: TcpListener, listener: Option<(String, String)>) -> io::Result<()> {
        self.0.lock().push(InheritedSocket { bound: socket.local_addr()?, socket, listener });
        Ok(())
    }

    pub fn take_or_bind(
        &self,
        name: &str,
        address: &str,
        options: &SocketOptions,
    ) -> Result<Port, ServerError> {
        let port = address.to_socket_addrs().and_then(|mut found| {
            let wanted = found.next().ok_or(io::ErrorKind::AddrNotAvailable)?;
            let mut sockets = self.0.lock();
            let exact =
                sockets.iter().position(|it| it.bound == wanted || it.had_address(name, address));
            match exact.or_else(|| sockets.iter().position(|it| it.is_bare_port_for(wanted))) {
                Some(index) => Port::adopt(sockets.remove(index).socket, options),
                None => Port::bind(wanted, options),
            }
        });
        port.map_err(|cause| ServerError::Bind {
            listener: name.into(),
            address: address.into(),
            cause,
        })
    }

    pub fn close_unused(&self) {
        for InheritedSocket { bound, listener, .. } in self.0.lock().drain(..) {
            match listener {
                Some((name, _)) => tracing::info!("upgrade: {name} no longer listens on {bound}"),
                None => tracing::warn!(
                    "systemd passed a socket on {bound}, and no listener has that address"
                ),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_systemds_bare_port_stands_for_every_ipv4_address() {
        let old_listener = Some(("web".to_owned(), "[::]:80".to_owned()));
        for (bound, listener, wanted, expected) in [
            ("[::]:80", None, "0.0.0.0:80", true),
            ("[::]:80", None, "0.0.0.0:81", false),
            ("[::]:80", None, "127.0.0.1:80", false),
            ("[::1]:80", None, "0.0.0.0:80", false),
            ("[::]:80", old_listener, "0.0.0.0:80", false),
        ] {
            let socket = TcpListener::bind("127.0.0.1:0").unwrap();
            let inherited = InheritedSocket { socket, bound: bound.parse().unwrap(), listener };
            assert_eq!(
                inherited.is_bare_port_for(wanted.parse().unwrap()),
                expected,
                "{bound} {wanted}"
            );
        }
    }
}
