//! A non-blocking HTTP client with a pool of connections. It needs no server and no other runtime.
//!
//! A call completes through a blocking wait, a future or a callback:
//!
//! ```
//! # use cofferdam_connector::{reactor::Reactor, server::{Answer, Http, Inbound, Port, Service}};
//! # async fn greet(_: Inbound) -> Answer { http::Response::new("Hello".into()).into() }
//! # let reactor = Reactor::builder().start()?;
//! # let service = Service::new(Http::new(std::sync::Arc::new(greet)));
//! # let listener = Port::bind("127.0.0.1:0".parse()?, &Default::default())?.serve(reactor.handle(), service);
//! # let url = format!("http://{}/", listener.address());
//! use std::time::Duration;
//!
//! use cofferdam_connector::client::{Client, Outcome};
//!
//! let client = Client::builder().max_connections_per_route(20).build()?;
//!
//! let response = client.get(&url).wait()?;
//! assert_eq!(std::io::read_to_string(response.into_body())?, "Hello");
//!
//! client.send_with(http::Request::post(&url).body("tea")?, |outcome| match outcome {
//!     Outcome::Completed(response) => println!("{}", response.status()),
//!     Outcome::Failed(error) => println!("{error}"),
//!     Outcome::Cancelled => println!("cancelled"),
//! });
//! assert!(client.close(Duration::from_secs(5)));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! It keeps no cookies, caches nothing and does not go through forward proxies.

// Each connection is a task on one selector, and a call travels to its connection as a `Job`:
//
//   Client -> dispatch -> connection_pool -> connection -> exchange -> download
//                ^                                            |
//                +------------ retry (or redirect) -----------+
//
// Imports do not follow that loop: `dispatch` starts a connection through a function pointer.

mod builder;
mod call;
mod connection;
mod connection_pool;
mod decode;
mod dispatch;
mod download;
mod exchange;
mod flag;
mod job;
#[cfg(feature = "json")]
mod json;
mod lease;
mod redirect;
mod request;
mod retry;
mod send;
mod settings;
pub mod strategy;
mod tasks;
mod tunnel;

pub use builder::ClientBuilder;
pub use call::{Call, CallHandle, Outcome};
pub use connection_pool::PoolStats;
pub use request::RequestBuilder;
pub use send::Client;
// The loom model compiles `connection_pool` and `flag` over a mutex of its own.
use parking_lot::Mutex;
pub use tunnel::into_tunnel;

#[cfg(feature = "tls")]
#[doc(no_inline)]
pub use crate::ClientTls;
pub use crate::upstream::{Error, ErrorKind, HttpVersion};
#[doc(no_inline)]
pub use crate::{Body, BodyError, BodySender};
