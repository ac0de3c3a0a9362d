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
//   Client -> dispatch -> connection_pool -> connection -> http1 or http2 -> exchange -> download
//                ^                                                              |
//                +--------------------- retry (or redirect) --------------------+

mod builder;
mod call;
mod connection;
mod connection_pool;
mod decode;
mod dial;
mod dispatch;
mod download;
mod error;
mod exchange;
mod flag;
mod http1;
#[cfg(feature = "http2")]
pub(crate) mod http2;
mod job;
mod redirect;
mod retry;
mod route;
pub mod strategy;
mod tasks;
mod tunnel;
mod upload;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

pub use builder::{ClientBuilder, HttpVersion};
pub use call::{Call, CallHandle, Outcome};
pub use connection_pool::PoolStats;
pub(crate) use dial::Dialler;
use dispatch::Shared;
pub use error::{Error, ErrorKind};
use http::{Request, Uri};
use job::Job;
// The loom model compiles `connection_pool` and `flag` over a mutex of its own.
use parking_lot::Mutex;
pub(crate) use route::Route;
pub use tunnel::into_tunnel;
#[cfg(feature = "http2")]
pub(crate) use {
    exchange::Sent,
    upload::{Upload, UploadWatch},
};

#[cfg(feature = "tls")]
#[doc(no_inline)]
pub use crate::ClientTls;
#[doc(no_inline)]
pub use crate::{Body, BodyError, BodySender};

/// Sends requests over its own pool of connections. Clones share the pool.
///
/// When the last clone is dropped, calls in flight still finish.
#[derive(Clone)]
pub struct Client(Arc<Owner>);

struct Owner(Arc<Shared>);

impl Drop for Owner {
    fn drop(&mut self) {
        self.0.begin_close();
    }
}

impl Client {
    /// Starts from the defaults.
    pub fn builder() -> ClientBuilder {
        ClientBuilder::default()
    }

    /// Starts a `GET` of `url`.
    pub fn get(&self, url: impl AsRef<str>) -> Call {
        match url.as_ref().parse::<Uri>() {
            Ok(url) => {
                let mut request = Request::new(Body::empty());
                *request.uri_mut() = url;
                self.send(request)
            }
            Err(cause) => Call::failed(Error::new(ErrorKind::InvalidRequest).because(cause)),
        }
    }

    /// Starts `request`, whose URI must be absolute. It never blocks.
    pub fn send(&self, request: Request<impl Into<Body>>) -> Call {
        Call::start(|reply| self.send_with(request, reply))
    }

    /// Starts `request`, and calls `callback` exactly once with how it ended.
    ///
    /// The callback runs on a selector, so it must not block. A panic in it is logged.
    pub fn send_with(
        &self,
        request: Request<impl Into<Body>>,
        callback: impl FnOnce(Outcome) + Send + 'static,
    ) -> CallHandle {
        let shared = &self.0.0;
        let job = Job::new(request.map(Into::into), Box::new(callback), &shared.settings);
        let handle = job.handle();
        shared.accept(job);
        handle
    }

    /// Returns the state of the pool.
    pub fn stats(&self) -> PoolStats {
        self.0.0.pool.stats()
    }

    /// Refuses new calls, and blocks until those in flight have ended and every connection is closed.
    ///
    /// What is left after `grace` fails with [`ErrorKind::Closed`]. Returns whether nothing was.
    /// Never call it on a selector.
    pub fn close(&self, grace: Duration) -> bool {
        self.0.0.begin_close();
        self.0.0.tasks.end_within(grace)
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Client").field(&self.stats()).finish()
    }
}
