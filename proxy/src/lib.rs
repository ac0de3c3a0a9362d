//! The proxy handler. A proxied request is a future on its selector, and needs no thread.
//!
//! Programs use it through the `cofferdam` crate, with the feature `proxy`.
//!
//! | Step | Module |
//! |---|---|
//! | Run the user's hook on a worker, if there is one | `hook` |
//! | Find the script or the file that a path names, for a FastCGI upstream | `php` |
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
mod hook;
mod php;
mod pool;
mod readiness;
mod registry;
mod spec;
mod spool;
mod view;

pub use balance::inherited_slot::InheritedSlot;
use cofferdam_engine::spec::{HandlerSpec, IntoHandler};
pub use hook::Forward;
pub use pool::ProxyUsage;
pub use registry::{Proxies, ProxyExtension};
pub use spec::{HealthCheck, HoldStreams, ProxySpec, Stickiness, Upstream};
pub use view::UpstreamView;

/// A handler that passes requests on to other HTTP or FastCGI servers.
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
///
/// It is no [`Handler`](cofferdam_engine::Handler), so middleware goes in its [`hook`](Self::hook):
///
/// ```compile_fail,E0277
/// fn middleware(inner: impl cofferdam::Handler) {}
/// middleware(cofferdam::Proxy::new(["http://127.0.0.1:8081"]));
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Proxy(ProxySpec);

impl IntoHandler for Proxy {
    fn into_spec(self) -> HandlerSpec {
        HandlerSpec::on_selector(self.0)
    }
}
