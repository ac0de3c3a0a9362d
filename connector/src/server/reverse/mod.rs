//! Engines that dial out to a front server, and that front server.
//!
//! An engine's [`Connector`] opens *links* to a [`Gateway`] and registers each with an HTTP upgrade.
//! Then the ends swap roles: the gateway sends its public requests down the links as HTTP/1.1.
//!
//! ```
//! use std::io::Write;
//! use std::sync::Arc;
//!
//! use cofferdam_connector::reactor::{Reactor, SocketOptions};
//! use cofferdam_connector::server::reverse::{Connector, Gateway, Secret};
//! use cofferdam_connector::server::{Answer, Inbound, Port};
//!
//! async fn greet(request: Inbound) -> Answer {
//!     http::Response::new(format!("Hello, {}", request.peer.remote.ip()).into()).into()
//! }
//!
//! let (reactor, secret) = (Reactor::builder().start()?, Secret::new("open sesame")?);
//! let port = || Port::bind(([127, 0, 0, 1], 0).into(), &SocketOptions::default());
//! let gateway = Gateway::builder(secret.clone()).start(reactor.handle(), port()?, port()?);
//!
//! let _connector = Connector::builder("127.0.0.1", gateway.registration_address().port(), secret)
//!     .registration_id("shop")
//!     .start(reactor.handle(), Arc::new(greet))?;
//! # while gateway.links() == 0 { std::thread::yield_now() }
//!
//! let mut client = std::net::TcpStream::connect(gateway.public_address())?;
//! client.write_all(b"GET / HTTP/1.0\r\n\r\n")?;
//! assert!(std::io::read_to_string(client)?.ends_with("Hello, 127.0.0.1"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The wire is our own. Neither end can talk to TmaxSoft's WebtoB or Tmax.

mod connector;
mod dialer;
mod gateway;
mod resolver;
mod wire;

pub use connector::{Connector, ConnectorBuilder, PreparedConnector};
pub use gateway::{Gateway, GatewayBuilder};
pub use wire::Secret;

/// Why a connector or a secret could not be made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The named setting cannot travel in a header.
    #[error(
        "the {0} must be 1 to 1024 bytes long, with no control character and no space at either end"
    )]
    Unsendable(&'static str),
    /// The connection count is zero.
    #[error("a connector needs a connection-count of at least 1")]
    NoConnections,
    /// The name by which TLS is to know the gateway is neither a DNS name nor an IP address.
    #[error("no certificate can bear the name {0:?}; give a DNS name or an IP address")]
    ServerName(String),
    /// The thread that looks up the gateway's name did not start.
    #[error("cannot start a thread to look up the gateway's name: {0}")]
    Resolver(std::io::Error),
}
