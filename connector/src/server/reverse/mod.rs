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
mod error;
mod gateway;
mod wire;

pub use connector::{Connector, ConnectorBuilder, PreparedConnector};
pub use error::Error;
pub use gateway::{Gateway, GatewayBuilder};
pub use wire::Secret;
