//! The proxy handler. A proxied request is a future on its selector, and needs no thread.
//!
//! | Step | File |
//! |---|---|
//! | Prepare the head and the body | `headers`, `forwarded`, `sticky`, `request_body`, `spool` |
//! | Take a place in the pool, and a worker of an upstream | `forward`, `balance`, `slot` |
//! | Send it, over a connection of the pool's or the client's | `forward`, `login`, `transfer` |
//! | Pass the response on | `relay`, `spool`, `tunnel` |
//! | Or keep the places of a request that was given up | `hold` |
//!
//! | State | Shared by | File |
//! |---|---|---|
//! | The upstreams and their `workers` | A server | `registry`, `upstream` |
//! | Addresses and health checks | A handler | `forwarder`, `backend`, `health` |
//! | Connections and recent failures | A handler's requests in one pool | `pool` |

mod backend;
mod balance;
mod builder;
mod failure;
mod forward;
mod forwarded;
mod forwarder;
mod headers;
mod health;
mod hold;
#[cfg(feature = "upgrade")]
mod inherited_slot;
mod login;
mod pool;
mod registry;
mod relay;
mod request_body;
mod slot;
mod spool;
mod sticky;
mod transfer;
mod tunnel;
mod upstream;
#[cfg(feature = "metrics")]
mod view;
mod wrapped;

use std::fmt;
use std::sync::Arc;

pub(crate) use forwarder::Forwarder;
#[cfg(feature = "upgrade")]
pub(crate) use inherited_slot::InheritedSlot;
use parking_lot::Mutex;
#[cfg(feature = "metrics")]
pub(crate) use pool::ProxyUsage;
pub(crate) use registry::Proxies;
#[cfg(feature = "metrics")]
pub(crate) use view::UpstreamView;

use crate::handler::{Error, Handler, Request, Responder, Result};
use crate::request::Shared;
use crate::spec::ProxySpec;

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
        backend::endpoints(&self.spec).map(drop).map_err(Error::internal)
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
