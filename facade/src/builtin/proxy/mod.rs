//! The proxy handler.
//!
//! A worker stands for one request that an upstream is working on, so it waits for the response's
//! head and no longer. Bodies and tunnels move on the selectors.

mod balance;
mod builder;
mod forward;
mod headers;
mod hold;
mod lanes;
#[allow(dead_code, unused_imports, reason = "the proxy does not use it yet")]
mod spool;
mod sticky;
mod tap;
mod tunnel;

use std::fmt;
use std::sync::OnceLock;
use std::time::Duration;

use balance::Upstream;
use cofferdam_connector::client::{Client, ClientBuilder, HttpVersion};
use lanes::Lanes;
pub(crate) use lanes::Upstreams;

use crate::spec::proxy::ProxySpec;
use crate::{Error, Handler, Request, Responder, Result};

/// Below the 20 s after which Tomcat, as it ships, closes an idle connection.
const UPSTREAM_IDLE_TIMEOUT: Duration = Duration::from_secs(15);

/// A handler that passes requests on to other HTTP servers.
///
/// The pool that a request is routed to bounds how many such requests the upstreams work on:
///
/// ```
/// use cofferdam::{App, Proxy, Server, Workers};
///
/// let tomcats = Proxy::new(["http://127.0.0.1:8081", "http://127.0.0.1:8082"]);
/// let shop = App::new("shop", "/shop")
///     .handler("/", tomcats)
///     .group("reports", ["/reports"], Workers::new(1..=8).queue(16));
/// # Server::builder().app(shop).test()?;
/// # Ok::<(), cofferdam::ServerError>(())
/// ```
#[must_use]
pub struct Proxy {
    pub(crate) spec: ProxySpec,
    checked: OnceLock<Result<Checked, String>>,
}

/// What a proxy makes of its settings when it starts.
struct Checked {
    upstreams: Vec<Upstream>,
    lanes: Lanes,
}

impl Proxy {
    pub(crate) fn from_spec(spec: ProxySpec) -> Self {
        Self { spec, checked: OnceLock::new() }
    }

    fn checked(&self) -> Result<&Checked> {
        self.checked
            .get_or_init(|| self.check())
            .as_ref()
            .map_err(|cause| Error::internal(cause.clone()))
    }

    fn check(&self) -> Result<Checked, String> {
        self.spec.validate()?;
        let upstreams = self
            .spec
            .upstreams
            .iter()
            .map(|it| Upstream::parse(&it.url))
            .collect::<Result<_, _>>()?;
        Ok(Checked { upstreams, lanes: Lanes::new(self.client()?, self.spec.upstreams.len()) })
    }

    fn client(&self) -> Result<ClientBuilder, String> {
        // The pool bounds the requests, and the listener the downloads. A bound here would only let
        // slow downloads keep workers waiting.
        let client = (Client::builder().max_connections(usize::MAX))
            .max_connections_per_route(usize::MAX)
            .max_body_size(u64::MAX)
            .version(HttpVersion::Http1)
            .no_retry()
            .idle_timeout(UPSTREAM_IDLE_TIMEOUT)
            .connect_timeout(self.spec.connect_timeout)
            .response_timeout(self.spec.response_timeout)
            .read_timeout(self.spec.read_timeout)
            .abandon_hold(self.spec.abandon_hold);
        #[cfg(feature = "tls")]
        if let Some(roots) = self.spec.load_roots()? {
            return Ok(client.tls(&roots));
        }
        Ok(client)
    }
}

impl Handler for Proxy {
    fn handle(&self, request: Request, responder: Responder) {
        match self.checked() {
            Ok(checked) => forward::serve(self, checked, request, responder),
            Err(error) => responder.fail(error),
        }
    }

    fn start(&self) -> Result<()> {
        self.checked().map(drop)
    }

    fn stop(&self) {
        self.checked.get().into_iter().flatten().for_each(|checked| checked.lanes.clear());
    }
}

impl fmt::Debug for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Proxy").field("upstreams", &self.spec.upstreams).finish_non_exhaustive()
    }
}
