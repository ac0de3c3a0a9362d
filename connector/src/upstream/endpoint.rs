//! Where an upstream listens, and how to connect to it.

use std::future::ready;
use std::path::PathBuf;
use std::time::Duration;
use std::{fmt, io};

use http::Uri;
use http::uri::Authority;

use super::dial::when_descriptor_is_free;
use super::{Connection, Dialler, Error, ErrorKind, HttpVersion, Route};
use crate::net::Stream;
use crate::reactor::{Socket, after, now, sleep, timeout};

/// How soon a unix socket whose backlog is full is tried again. It raises no event.
const BACKLOG_RETRY: Duration = Duration::from_millis(10);

/// Where an upstream listens.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Address {
    /// `http://host[:port]` or `https://host[:port]`.
    Url(Uri),
    /// The path of a unix socket.
    Unix(PathBuf),
}

#[derive(Debug)]
enum Target {
    Tcp(Route),
    Unix(PathBuf),
}

/// Makes connections to one upstream.
pub struct Endpoint {
    target: Target,
    dialler: Dialler,
}

impl Endpoint {
    /// Speaks HTTP/1.1 to `address`.
    pub fn new(address: &Address) -> Result<Self, Error> {
        let target = match address {
            Address::Url(url) => Target::Tcp(Route::of(url)?),
            Address::Unix(path) => Target::Unix(path.clone()),
        };
        let dialler = Dialler { version: HttpVersion::Http1, ..Dialler::default() };
        Ok(Self { target, dialler })
    }

    /// Speaks HTTP/2: by ALPN over TLS, and otherwise by prior knowledge.
    #[cfg(feature = "http2")]
    #[must_use]
    pub fn http2(mut self) -> Self {
        self.dialler.version = HttpVersion::Http2;
        self
    }

    /// Speaks FastCGI. Each request needs [`Variables`](super::fastcgi::Variables).
    #[must_use]
    pub fn fastcgi(mut self) -> Self {
        self.dialler.fastcgi = true;
        self
    }

    /// Verifies the upstream against `roots`, in place of the system's.
    #[cfg(feature = "tls")]
    #[must_use]
    pub fn tls(mut self, roots: &crate::ClientTls) -> Self {
        self.dialler.tls = Some(roots.clone());
        self
    }

    /// Resolves the name, connects and shakes hands, all within `limit`.
    pub async fn connect(&self, limit: Duration) -> Result<Connection, Error> {
        // Boxed, so that a request does not keep the room that a handshake needs.
        let connecting = Box::pin(timeout(limit, self.open(limit)));
        connecting.await.unwrap_or_else(|| Err(Error::new(ErrorKind::ConnectTimeout)))
    }

    async fn open(&self, limit: Duration) -> Result<Connection, Error> {
        match &self.target {
            Target::Tcp(route) => self.dialler.connect(route, after(now(), limit)).await,
            Target::Unix(path) => {
                let stream = Stream::Plain(connect_unix(path).await?);
                self.dialler.start(stream, Authority::from_static("localhost")).await
            }
        }
    }
}

async fn connect_unix(path: &std::path::Path) -> Result<Socket, Error> {
    loop {
        match when_descriptor_is_free(|| ready(Socket::connect_unix(path))).await {
            Ok(socket) => return Ok(socket),
            Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => sleep(BACKLOG_RETRY).await,
            Err(cause) => return Err(Error::new(ErrorKind::Connect).because(cause)),
        }
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Endpoint").field(&self.target).finish()
    }
}
