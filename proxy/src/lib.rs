//! The proxy handler. A proxied request is a future on its selector, and needs no thread.
//!
//! Programs use it through the `cofferdam` crate, with the feature `proxy`.
//!
//! | Step | Module |
//! |---|---|
//! | Prepare the head and the body, send them, and pass the response on | `forward` |
//! | Choose an upstream, and take one of its workers | `balance` |
//! | Keep on disk what one side sends faster than the other reads | `spool` |
//!
//! | State | Shared by | Module |
//! |---|---|---|
//! | The upstreams and their `workers` | A server | `registry` |
//! | Addresses and health checks | A handler | `forwarder` |
//! | Connections and recent failures | A handler's requests in one pool | `pool` |

mod balance;
mod builder;
mod forward;
mod forwarder;
mod pool;
mod readiness;
mod registry;
mod spec;
mod spool;
mod view;
mod wrapped;

use std::fmt;
use std::sync::Arc;

pub use balance::inherited_slot::InheritedSlot;
use cofferdam_engine::request::Shared;
use cofferdam_engine::{Error, Handler, Request, Responder, Result};
use forwarder::Forwarder;
use parking_lot::Mutex;
pub use pool::ProxyUsage;
pub use registry::{Proxies, ProxyExtension};
pub use spec::{HealthCheck, HoldStreams, ProxySpec, Stickiness, Upstream};
pub use view::UpstreamView;

/// A handler that passes requests on to other HTTP servers.
///
/// The pool that a request is routed to bounds how many such requests the upstreams work on:
///
/// ```
/// use cofferdam::{App, Proxy, Server, Workers};
///
/// let tomcats = Proxy::new(["http://127.0.0.1:8081", "http://127.0.0.1:8082"]).workers(200);
/// let shop = App::new("shop", "/shop")
///     .handler("/", tomcats)
///     .group("reports", ["/reports"], Workers::new(1..=8).queue(16));
/// # Server::builder().app(shop).test()?;
/// # Ok::<(), cofferdam::ServerError>(())
/// ```
#[must_use]
pub struct Proxy {
    pub(crate) spec: ProxySpec,
    /// What it runs as inside middleware: one for each server that has called it.
    forwarders: Mutex<Vec<Arc<Forwarder>>>,
}

impl Proxy {
    pub(crate) fn from_spec(spec: ProxySpec) -> Self {
        Self { spec, forwarders: Mutex::default() }
    }

    /// Returns its settings.
    pub fn spec(&self) -> &ProxySpec {
        &self.spec
    }

    fn forwarder(&self, server: &Shared) -> Result<Arc<Forwarder>> {
        let mut forwarders = self.forwarders.lock();
        let known = forwarders.iter().find(|it| Arc::ptr_eq(&it.proxies, Proxies::of(server)));
        if let Some(known) = known {
            return Ok(Arc::clone(known));
        }
        let started =
            Arc::new(Forwarder::start(&self.spec, server, true).map_err(Error::internal)?);
        forwarders.push(Arc::clone(&started));
        Ok(started)
    }
}

impl Handler for Proxy {
    fn handle(&self, request: Request, responder: Responder) {
        match self.forwarder(responder.state().shared()) {
            Ok(forwarder) => wrapped::serve(forwarder, request, responder),
            Err(error) => responder.fail(error),
        }
    }

    fn start(&self) -> Result<()> {
        balance::backend::endpoints(&self.spec).map(drop).map_err(Error::internal)
    }

    fn stop(&self) {
        self.forwarders.lock().clear();
    }
}

impl fmt::Debug for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Proxy").field("upstreams", &self.spec.upstreams).finish_non_exhaustive()
    }
}
