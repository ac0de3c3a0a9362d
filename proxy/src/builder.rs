//! The proxy's settings, as methods.

use std::sync::Arc;
use std::time::Duration;

use cofferdam_engine::Handler;
use cofferdam_engine::spec::ByAddress;

use crate::Proxy;
use crate::spec::ProxySpec;
use crate::spec::{HealthCheck, HoldStreams, Stickiness, Upstream};

impl Proxy {
    /// Balances over `upstreams`, each a URL as for [`Upstream::new`].
    /// A mistake in any setting fails the start or the deployment.
    pub fn new(upstreams: impl IntoIterator<Item: Into<String>>) -> Self {
        Self::from_upstreams(upstreams.into_iter().map(Upstream::new))
    }

    /// Like [`new`](Self::new), for upstreams that have settings of their own.
    ///
    /// ```
    /// use cofferdam::{Proxy, Upstream};
    ///
    /// let main = Upstream::new("unix:/run/shop.sock").workers(8);
    /// let spare = Upstream::new("http://127.0.0.1:8082").workers(2).backup();
    /// let proxy = Proxy::from_upstreams([main, spare]);
    /// ```
    pub fn from_upstreams(upstreams: impl IntoIterator<Item = Upstream>) -> Self {
        Self(ProxySpec::new(upstreams.into_iter().collect()))
    }

    /// Sets [`Upstream::workers`] for each upstream.
    pub fn workers(mut self, workers: usize) -> Self {
        for upstream in &mut self.0.upstreams {
            upstream.workers = Some(workers);
        }
        self
    }

    /// Names the folder of a PHP site, which FastCGI upstreams need. A `.php` file in it runs, other
    /// files are served with no place in the pool, and any other path goes to `index.php`.
    ///
    /// ```
    /// let blog = cofferdam::Proxy::new(["fcgi+unix:/run/php/php-fpm.sock"]).root("/var/www/blog");
    /// ```
    pub fn root(self, folder: impl Into<std::path::PathBuf>) -> Self {
        Self(ProxySpec { root: Some(folder.into()), ..self.0 })
    }

    /// Gives each request first to `hook`, on a worker of its pool, where it may block. The hook
    /// answers the request itself, or passes it to [`Forward`](crate::Forward), changed or not.
    ///
    /// ```
    /// use cofferdam::{Error, Forward, Handler, Proxy, Request, Responder, http::StatusCode};
    ///
    /// fn authorize(request: Request, responder: Responder) {
    ///     match request.headers().contains_key("x-key") {
    ///         true => Forward::new().handle(request, responder),
    ///         false => responder.fail(Error::new(StatusCode::FORBIDDEN, "no key")),
    ///     }
    /// }
    ///
    /// let proxy = Proxy::new(["http://127.0.0.1:8081"]).hook(authorize);
    /// # let app = cofferdam::App::new("app", "/").handler("/", proxy);
    /// # assert_eq!(cofferdam::Server::builder().app(app).test()?.get("/")?.status(), 403);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn hook(self, hook: impl Handler) -> Self {
        Self(ProxySpec { hook: Some(ByAddress(Arc::new(hook))), ..self.0 })
    }

    /// Lets the hook send a request to `proxy` instead, with [`Forward::to`](crate::Forward::to).
    pub fn alternative(mut self, name: impl Into<String>, proxy: Self) -> Self {
        self.0.alternatives.insert(name.into(), proxy.0);
        self
    }

    /// Sets which streamed responses keep their place in the pool. Default:
    /// [`ExceptEvents`](HoldStreams::ExceptEvents).
    pub fn hold_streams(self, hold_streams: HoldStreams) -> Self {
        Self(ProxySpec { hold_streams, ..self.0 })
    }

    /// Sets whether a request's body is received whole, on disk if it is large, before the request
    /// takes a place. It is then sent with its length. gRPC calls always stream. Default: on.
    pub fn buffer_uploads(self, buffer_uploads: bool) -> Self {
        Self(ProxySpec { buffer_uploads, ..self.0 })
    }

    /// Sets whether it also takes `%2F`, `%5C`, escapes that are not UTF-8, and raw bytes in the
    /// query. Default: off.
    pub fn lenient_urls(self, lenient_urls: bool) -> Self {
        Self(ProxySpec { lenient_urls, ..self.0 })
    }

    /// Passes on a request header that is dropped by default, such as one with `_` in its name.
    /// Any client can then set it.
    pub fn pass_header(mut self, name: impl Into<String>) -> Self {
        self.0.passed_headers.push(name.into());
        self
    }

    /// Takes out an upstream that fails `check`. Default: no checks.
    pub fn health_check(self, check: HealthCheck) -> Self {
        Self(ProxySpec { health_check: Some(check), ..self.0 })
    }

    /// Sets whether a cookie of the proxy's keeps each client on one upstream.
    /// Default: if there are several.
    pub fn sticky(self, sticky: bool) -> Self {
        let stickiness = if sticky { Stickiness::Cookie } else { Stickiness::None };
        Self(ProxySpec { stickiness, ..self.0 })
    }

    /// Keeps each client on the upstream whose `jvmRoute` ends its session id, in place of a cookie
    /// of the proxy's. `routes` are in the order of the upstreams.
    pub fn jvm_routes(self, routes: impl IntoIterator<Item: Into<String>>) -> Self {
        let stickiness = Stickiness::JvmRoute(routes.into_iter().map(Into::into).collect());
        Self(ProxySpec { stickiness, ..self.0 })
    }

    /// Limits resolving the name, connecting and the TLS handshake together. Default: 3 s.
    pub fn connect_timeout(self, connect_timeout: Duration) -> Self {
        Self(ProxySpec { connect_timeout, ..self.0 })
    }

    /// While no upstream takes connections, has requests wait for one, for this long from when the
    /// last went away. Default: 0.
    pub fn wait_for_upstream(self, wait_for_upstream: Duration) -> Self {
        Self(ProxySpec { wait_for_upstream, ..self.0 })
    }

    /// Limits the wait for the response's head. Default: 60 s.
    pub fn response_timeout(self, response_timeout: Duration) -> Self {
        Self(ProxySpec { response_timeout, ..self.0 })
    }

    /// Limits the wait between packets of the response's body. Default: 60 s.
    pub fn read_timeout(self, read_timeout: Duration) -> Self {
        Self(ProxySpec { read_timeout, ..self.0 })
    }

    /// Sets how long a request that timed out before its response keeps its place, if it had to be
    /// reset, as over HTTP/2. The upstream may work on unseen. Default: 5 minutes.
    pub fn abandon_hold(self, abandon_hold: Duration) -> Self {
        Self(ProxySpec { abandon_hold, ..self.0 })
    }

    /// Closes a connection to an upstream that has had no request for this long, or sooner if the
    /// upstream's `Keep-Alive` says so. Zero keeps no connection. Default: 15 s.
    pub fn idle_timeout(self, idle_timeout: Duration) -> Self {
        Self(ProxySpec { idle_timeout, ..self.0 })
    }

    /// Closes an upgraded connection, such as a WebSocket, that has idled this long.
    /// Default: 5 minutes.
    pub fn tunnel_idle_timeout(self, tunnel_idle_timeout: Duration) -> Self {
        Self(ProxySpec { tunnel_idle_timeout, ..self.0 })
    }

    /// Verifies https upstreams against the PEM roots in this file, in place of the system's.
    #[cfg(feature = "tls")]
    pub fn ca_file(self, path: impl Into<std::path::PathBuf>) -> Self {
        Self(ProxySpec { ca_file: Some(cofferdam_engine::spec::PemFile::new(path)), ..self.0 })
    }
}
