//! Moves requests and responses over sockets, inbound and outbound, on a few selector threads.
//!
//! A [`Reactor`](reactor::Reactor) runs the selectors. A [`Port`](server::Port) speaks a protocol on
//! them and hands each request to a [`Dispatcher`](server::Dispatcher):
//!
//! ```
//! use std::io::{Read, Write};
//! use std::sync::Arc;
//!
//! use cofferdam_connector::reactor::{Reactor, SocketOptions};
//! use cofferdam_connector::server::{Answer, Http, Inbound, Port, Service};
//!
//! async fn greet(request: Inbound) -> Answer {
//!     http::Response::new(format!("You asked for {}", request.head.uri).into()).into()
//! }
//!
//! let reactor = Reactor::builder().start()?;
//! let port = Port::bind("127.0.0.1:0".parse()?, &SocketOptions::default())?;
//! let listener = port.serve(reactor.handle(), Service::new(Http::new(Arc::new(greet))));
//!
//! let mut client = std::net::TcpStream::connect(listener.address())?;
//! client.write_all(b"GET /tea HTTP/1.0\r\n\r\n")?;
//! assert!(std::io::read_to_string(client)?.ends_with("You asked for /tea"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! It knows nothing of routing or configuration files, and starts no async runtime but its own.
//! It runs on Unix.
//!
//! | Feature | Adds |
//! |---|---|
//! | `tls` | TLS by rustls, for listeners and the client |
//! | `http2` | HTTP/2, for listeners and the client |
//! | `client` | The HTTP client |
//! | `ajp` | The AJP 1.3 protocol |
//! | `reverse` | Connections that dial out to a gateway, and that gateway |

pub mod blocking;
mod body;
#[cfg(feature = "client")]
pub mod client;
mod header_case;
pub mod hop_by_hop;
mod http1;
mod net;
pub mod reactor;
pub mod server;
mod throttle;
#[cfg(feature = "tls")]
mod tls;
pub mod tunnel;
pub mod upstream;

pub use body::{Account, BUFFERED_BODY, Body, BodyError, BodySender, Budget, Charge};
pub use throttle::LogThrottle;
#[cfg(feature = "tls")]
pub use tls::{ClientTls, ServerTls, TlsError};
