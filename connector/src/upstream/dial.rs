//! Makes a connection to a route: the name, the socket, TLS, and the version of HTTP.

use std::io;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use http::uri::Authority;

use super::fastcgi::FastCgi;
use super::http1::Http1;
use super::{Connection, Error, ErrorKind, Route};
use crate::net::resolver::Resolver;
use crate::net::{BufferedStream, MinRate, Stream};
use crate::reactor::{Socket, SocketOptions, now, sleep, timeout};

const DESCRIPTOR_RETRY: Duration = Duration::from_millis(10);
const LONGEST_DESCRIPTOR_WAIT: Duration = Duration::from_secs(2);

/// Which version of HTTP is spoken to a server.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum HttpVersion {
    /// HTTP/2 if a TLS server agrees to it, and otherwise HTTP/1.1.
    #[default]
    Negotiate,
    /// HTTP/1.1 only.
    Http1,
    /// HTTP/2 only; without TLS, by prior knowledge.
    #[cfg(feature = "http2")]
    Http2,
}

impl HttpVersion {
    pub(crate) fn forces_http2(self) -> bool {
        !matches!(self, Self::Negotiate | Self::Http1)
    }
}

#[derive(Clone, Default)]
pub(crate) struct Dialler {
    pub(crate) resolver: Resolver,
    pub(crate) socket: SocketOptions,
    pub(crate) version: HttpVersion,
    /// Whether it is spoken in place of HTTP.
    pub(crate) fastcgi: bool,
    /// `None` stands for the system's roots.
    #[cfg(feature = "tls")]
    pub(crate) tls: Option<crate::ClientTls>,
}

impl Dialler {
    /// The caller enforces `deadline`. Here it only divides the time among the addresses.
    pub(crate) async fn connect(
        &self,
        route: &Route,
        deadline: Instant,
    ) -> Result<Connection, Error> {
        let addresses = self.resolver.resolve(route.host(), route.port).await.map_err(|cause| {
            Error::new(ErrorKind::Resolve).because(format!("{}: {cause}", route.host()))
        })?;
        let is_plain_http1 = !(route.secure || self.fastcgi || self.version.forces_http2());
        let connected = connect(&addresses, &self.socket, is_plain_http1, deadline).await;
        let socket = connected.inspect_err(|_| self.resolver.forget(route.host(), route.port))?;
        #[cfg(feature = "tls")]
        if route.secure {
            let stream = secure::handshake(socket, route.host(), self).await?;
            return self.start(stream, route.authority.clone()).await;
        }
        self.start(Stream::Plain(socket), route.authority.clone()).await
    }

    /// `authority` stands in for a request's missing `Host`.
    #[cfg_attr(not(feature = "http2"), allow(clippy::unused_async))]
    pub(super) async fn start(
        &self,
        stream: Stream,
        authority: Authority,
    ) -> Result<Connection, Error> {
        if self.version.forces_http2() || stream.negotiated_http2() {
            #[cfg(feature = "http2")]
            return super::http2::Http2::handshake(stream, authority).await;
        }
        // A server that stops reading runs into the caller's timeout.
        let wire = BufferedStream::new(stream, MinRate::new(Duration::MAX, 0));
        Ok(if self.fastcgi {
            FastCgi::connection(wire)
        } else {
            Http1::connection(wire, authority)
        })
    }
}

async fn connect(
    addresses: &[SocketAddr],
    options: &SocketOptions,
    writes_first: bool,
    deadline: Instant,
) -> Result<Socket, Error> {
    let mut failure = Error::new(ErrorKind::Resolve).because("it has no address");
    for (tried, &address) in addresses.iter().enumerate() {
        let share = (deadline - now()) / (addresses.len() - tried) as u32;
        let connecting =
            when_descriptor_is_free(|| Socket::connect_with(address, options, writes_first));
        failure = match timeout(share, connecting).await {
            Some(Ok(socket)) => return Ok(socket),
            Some(Err(cause)) => {
                Error::new(ErrorKind::Connect).because(format!("{address}: {cause}"))
            }
            None => Error::new(ErrorKind::ConnectTimeout),
        };
    }
    Err(failure)
}

/// A flood of connections can take the last descriptors, until it is refused within a second. That
/// is no fault of the server's, and no event tells when one is free.
pub(super) async fn when_descriptor_is_free<F: Future<Output = io::Result<Socket>>>(
    connect: impl Fn() -> F,
) -> io::Result<Socket> {
    let last_try = now() + LONGEST_DESCRIPTOR_WAIT;
    loop {
        match connect().await {
            Err(cause) if cause.raw_os_error() == Some(libc::EMFILE) && now() < last_try => {
                sleep(DESCRIPTOR_RETRY).await;
            }
            outcome => return outcome,
        }
    }
}

#[cfg(feature = "tls")]
mod secure {
    use std::sync::LazyLock;
    use std::{io, thread};

    use rustls::CertificateError::{NotValidForName, NotValidForNameContext};

    use super::{Dialler, Error, ErrorKind, HttpVersion, Socket, Stream};
    use crate::{ClientTls, TlsError};

    pub(super) async fn handshake(
        socket: Socket,
        host: &str,
        dialler: &Dialler,
    ) -> Result<Stream, Error> {
        let roots = match &dialler.tls {
            Some(roots) => roots,
            None => system_roots().await.map_err(classify)?,
        };
        let protocols: &[&[u8]] = match dialler.version {
            version if version.forces_http2() => &[b"h2"],
            HttpVersion::Negotiate if cfg!(feature = "http2") => &[b"h2", b"http/1.1"],
            _ => &[b"http/1.1"],
        };
        roots.offering(protocols).connect(host, socket).await.map_err(classify)
    }

    /// Reads them once, when first needed, and off the selector.
    async fn system_roots() -> io::Result<&'static ClientTls> {
        static ROOTS: LazyLock<Result<ClientTls, TlsError>> =
            LazyLock::new(ClientTls::system_roots);
        if LazyLock::get(&ROOTS).is_none() {
            let (sender, loaded) = oneshot::channel();
            thread::Builder::new().name("tls-roots".into()).spawn(move || {
                LazyLock::force(&ROOTS);
                drop(sender.send(()));
            })?;
            loaded.await.map_err(io::Error::other)?;
        }
        ROOTS.as_ref().map_err(io::Error::other)
    }

    fn classify(error: io::Error) -> Error {
        let kind = match error.get_ref().and_then(|cause| cause.downcast_ref()) {
            Some(rustls::Error::InvalidCertificate(
                NotValidForName | NotValidForNameContext { .. },
            )) => ErrorKind::WrongName,
            Some(rustls::Error::InvalidCertificate(_)) => ErrorKind::BadCertificate,
            _ => ErrorKind::Tls,
        };
        Error::new(kind).because(error)
    }
}
