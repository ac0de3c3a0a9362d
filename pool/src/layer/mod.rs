//! A tower layer that keeps one hung route of an axum or tonic server from stalling the others.
//!
//! ```
//! use axum::{Router, extract::MatchedPath, routing::get};
//! use cofferdam_pool::layer::BulkheadLayer;
//!
//! // As many places as the database pool has connections.
//! let bulkhead =
//!     BulkheadLayer::new(16, |head| Some(head.extensions.get::<MatchedPath>()?.as_str().into()));
//! let app: Router = Router::new()
//!     .route("/orders/{id}", get(async || "an order"))
//!     .route("/reports/{year}", get(async || "a report"))
//!     .layer(bulkhead);
//! ```
//!
//! A request needs a place to reach the inner service, and [`admission`](crate::admission) decides
//! who gets one. A request that is refused is answered with 503, or with `UNAVAILABLE` if it is a
//! gRPC call. That response has the [`Refusal`](crate::admission::Refusal) among its extensions.
//!
//! The layer starts no thread and no task. A request that waits uses tokio's timer.

mod body;
mod future;
mod monitor;
mod outcome;
mod permit;
mod records;
mod response;
mod service;
mod shared;
mod tracker;

use std::borrow::Cow;
use std::fmt::{self, Debug};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

pub use body::ResponseBody;
pub use cofferdam_router::ClientBy;
pub use future::ResponseFuture;
use http::request::Parts;
#[doc(hidden)]
pub use monitor::{Monitor, Totals};
#[doc(hidden)]
pub use records::{LossTotals, RecentLosses, RequestLine, RunningRequest};
pub use service::BulkheadService;
use service::Config;
use shared::Shared;
use tower_layer::Layer;

use crate::admission::Stats;

/// Limits how many requests run at once, and fences off what the hung ones have in common: a
/// route, a URL, a parameter or a client.
///
/// Its clones and all the services that they make share one set of places and one queue.
#[derive(Clone)]
#[must_use]
pub struct BulkheadLayer(Arc<Config>);

impl BulkheadLayer {
    /// Lets `places` requests run at once.
    ///
    /// Requests with the same method and the same `route` are taken to behave alike. So give it a
    /// template such as `/users/{id}`, and not a path with an id in it. All the requests for
    /// which it returns `None` are one route.
    ///
    /// # Panics
    /// If `places` is 0.
    pub fn new(
        places: usize,
        route: impl Fn(&Parts) -> Option<Cow<'_, str>> + Send + Sync + 'static,
    ) -> Self {
        assert!(places > 0, "a bulkhead needs at least one place");
        Self(Arc::new(Config {
            shared: Arc::new(Shared::new(places)),
            route: Arc::new(route),
            exempt: None,
            address: None,
            client_by: None,
            holds_streams: true,
        }))
    }

    /// Lets this many requests wait for a place. Default: 1,024.
    pub fn queue(self, requests: usize) -> Self {
        self.0.shared.configure(|limits| limits.queue = Some(requests));
        self
    }

    /// Refuses a request that has waited this long. Default: 30 s.
    pub fn max_wait(self, max_wait: Duration) -> Self {
        self.0.shared.configure(|limits| limits.max_wait = max_wait);
        self
    }

    /// Lets the requests that pass `test` through without a place. Use it for health probes, long
    /// polls and gRPC streams that stay open.
    pub fn exempt(mut self, test: impl Fn(&Parts) -> bool + Send + Sync + 'static) -> Self {
        Arc::make_mut(&mut self.0).exempt = Some(Arc::new(test));
        self
    }

    /// Says where a request comes from, so that clients with no credential are told apart too. In
    /// axum, read `ConnectInfo` from the extensions.
    pub fn client_address(
        mut self,
        address: impl Fn(&Parts) -> Option<IpAddr> + Send + Sync + 'static,
    ) -> Self {
        Arc::make_mut(&mut self.0).address = Some(Arc::new(address));
        self
    }

    /// Tells clients apart by this header or cookie. Default: `Authorization`, or a session cookie.
    pub fn client_by(mut self, client_by: ClientBy) -> Self {
        Arc::make_mut(&mut self.0).client_by = Some(client_by);
        self
    }

    /// Whether a response of unknown length keeps its place until its body ends. Default: yes,
    /// because such a body may be reading from the database. Server-sent events never keep it.
    pub fn hold_streams(mut self, holds_streams: bool) -> Self {
        Arc::make_mut(&mut self.0).holds_streams = holds_streams;
        self
    }

    /// The counts now.
    pub fn stats(&self) -> Stats {
        self.0.shared.admission.stats()
    }

    /// Makes the layer count and list its requests, for as long as the monitor lives.
    #[doc(hidden)]
    pub fn monitor(&self) -> Monitor {
        Monitor::new(Arc::clone(&self.0.shared))
    }
}

impl<S> Layer<S> for BulkheadLayer {
    type Service = BulkheadService<S>;

    fn layer(&self, inner: S) -> Self::Service {
        BulkheadService::new(inner, Arc::clone(&self.0))
    }
}

impl Debug for BulkheadLayer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("BulkheadLayer").field(&self.stats()).finish()
    }
}
