//! An upstream whose every connection the test works by hand.

use std::io::{BufRead, BufReader};
use std::net::{SocketAddr, TcpListener};

use rustix::fd::OwnedFd;
use rustix::net::{AddressFamily, SocketType, bind, getsockname, socket};

use crate::support::{Client, PATIENCE, eventually};

pub(crate) const FINE: &str = "HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nfine";

pub(crate) struct Upstream(TcpListener);

impl Upstream {
    pub(crate) fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        Self(listener)
    }

    pub(crate) fn url(&self) -> String {
        format!("http://{}", self.0.local_addr().unwrap())
    }

    pub(crate) fn try_accept(&self) -> Option<Client> {
        let (stream, _) = self.0.accept().ok()?;
        stream.set_nonblocking(false).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        Some(Client(BufReader::new(stream)))
    }

    /// Returns the next connection, and the head of its first request.
    #[track_caller]
    pub(crate) fn accept(&self) -> (Client, String) {
        let mut accepted = None;
        eventually("the upstream is called", || {
            accepted = self.try_accept();
            accepted.is_some()
        });
        let mut connection = accepted.unwrap();
        let head = next_head(&mut connection);
        (connection, head)
    }
}

pub(crate) fn next_head(connection: &mut Client) -> String {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        assert_ne!(connection.0.read_line(&mut head).unwrap(), 0, "closed after {head:?}");
    }
    head
}

/// The URL of a port that refuses connections for as long as the socket is held.
pub(crate) fn refusing() -> (OwnedFd, String) {
    let socket = socket(AddressFamily::INET, SocketType::STREAM, None).unwrap();
    bind(&socket, &SocketAddr::from(([127, 0, 0, 1], 0))).unwrap();
    let address = SocketAddr::try_from(getsockname(&socket).unwrap()).unwrap();
    (socket, format!("http://{address}"))
}
