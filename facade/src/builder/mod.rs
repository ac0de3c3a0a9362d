//! The public builders. They only fill in a spec, which is validated when it is applied.

#[cfg(feature = "ajp")]
mod ajp;
mod app;
#[cfg(feature = "reverse")]
mod connector;
mod host;
mod listener;
mod registered;
mod rules;

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

#[cfg(feature = "ajp")]
pub use ajp::Ajp13;
pub use app::{App, Mount};
use cofferdam_monitor::Sink;
#[cfg(feature = "reverse")]
pub use connector::Connector;
pub use host::Host;
pub use listener::Listener;

use crate::{ErrorInfo, Explanation, Server, ServerError, TestServer};
use cofferdam_engine::lifecycle::{Settings, SharedSink};
use cofferdam_engine::request_head;

/// Describes a [`Server`].
#[derive(Clone)]
#[must_use]
pub struct ServerBuilder {
    pub(crate) settings: Settings,
    #[cfg(feature = "admin")]
    pub(crate) admin: Option<crate::Admin>,
    #[cfg(feature = "telemetry")]
    pub(crate) telemetry: crate::extensions::TelemetrySettings,
    #[cfg(feature = "upgrade")]
    pub(crate) upgrades: Option<std::sync::Arc<crate::Upgrades>>,
}

impl ServerBuilder {
    pub(crate) fn new() -> Self {
        let settings = Settings {
            grace: Duration::from_secs(25),
            // A proxy may be deployed after the listeners have started.
            preserves_header_case: cfg!(feature = "proxy"),
            ..Settings::default()
        };
        Self {
            settings,
            #[cfg(feature = "admin")]
            admin: None,
            #[cfg(feature = "telemetry")]
            telemetry: Default::default(),
            #[cfg(feature = "upgrade")]
            upgrades: None,
        }
    }

    /// Adds a listener.
    pub fn listener(mut self, listener: Listener) -> Self {
        self.settings.own.connections.push(listener.0);
        self
    }

    /// Adds a connector, which dials out to a gateway.
    #[cfg(feature = "reverse")]
    pub fn connector(mut self, connector: Connector) -> Self {
        self.settings.own.connections.push(connector.0);
        self
    }

    /// Adds a virtual host.
    pub fn host(mut self, host: Host) -> Self {
        self.settings.own.hosts.push(host.0);
        self
    }

    /// Adds an application.
    pub fn app(mut self, app: App) -> Self {
        self.settings.own.apps.push(app.0);
        self
    }

    /// Sets how long requests in flight get to finish, at a shutdown or a redeploy. Default: 25 s.
    pub fn grace(mut self, grace: Duration) -> Self {
        self.settings.grace = grace;
        self
    }

    /// Sets how long a shutdown goes on serving, unready, so that a balancer can notice. Default: 0.
    pub fn shutdown_delay(mut self, delay: Duration) -> Self {
        self.settings.shutdown_delay = delay;
        self
    }

    /// Sends the watchdog's alerts to `sink` as well as to the log.
    pub fn alerts(mut self, sink: impl Sink) -> Self {
        self.settings.sinks.push(SharedSink::new(sink));
        self
    }

    /// Has `respond` write every error response that would be plain text: the engine's own, such as
    /// a full pool's 503, and those for a handler's [`Error`](crate::Error) or panic.
    ///
    /// The status stays the error's, and headers such as `Retry-After` are kept. `respond` runs on a
    /// selector thread, so it must not block, and its body must be in memory. If it fails, the plain
    /// text is sent.
    ///
    /// ```
    /// use cofferdam::{Server, reply};
    ///
    /// let server = Server::builder()
    ///     .error_responses(|error| Ok(reply::text(format!("Sorry ({})", error.status().as_u16()))))
    ///     .test()?;
    /// assert_eq!(server.get("/nowhere")?.body(), "Sorry (404)");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn error_responses(
        mut self,
        respond: impl Fn(&ErrorInfo<'_>) -> crate::Result + Send + Sync + 'static,
    ) -> Self {
        self.settings.error_hook = Some(cofferdam_engine::error_hook(respond));
        self
    }

    /// Whether each handler runs in a `tracing` span named `request`, at the level `INFO`. Its fields
    /// are `id`, `method`, `path`, `pool`, `route` and `status`. Default: no.
    pub fn trace_requests(mut self, is_on: bool) -> Self {
        self.settings.traces_requests = is_on;
        self
    }

    /// Sets what alerts and the dashboard call this server. Default: its name in `domain.xml`.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.settings.own.name = Some(name.into());
        self
    }

    /// Whether logs, reports, alerts and the admin API show a request's URL whole. Default: no,
    /// because its query and its path often hold tokens.
    pub fn show_query_values(mut self, is_on: bool) -> Self {
        self.settings.shows_query_values = is_on;
        self
    }

    /// Whether reports and the admin API show the stacks of blocked workers. Default: no.
    ///
    /// To trace a worker that is running, and not asleep, it installs a handler for `SIGURG`.
    #[cfg(feature = "stack-traces")]
    pub fn stack_traces(mut self, is_on: bool) -> Self {
        self.settings.stack_traces = is_on;
        self
    }

    /// Sets the number of selector threads. Default: one for every two cores.
    pub fn io_threads(mut self, count: usize) -> Self {
        self.settings.own.io_threads = Some(count);
        self
    }

    /// Sets how long an idle selector or worker looks for work before it sleeps. Zero saves
    /// processor time under a CPU quota, and costs latency. Default: 50 µs.
    pub fn spin(mut self, spin: Duration) -> Self {
        self.settings.own.spin = Some(spin);
        self
    }

    /// Sets the bytes that all buffered bodies may hold together. Default: 64 MiB.
    pub fn buffer_budget(mut self, bytes: usize) -> Self {
        self.settings.own.buffer_budget = Some(bytes);
        self
    }

    /// Sets the folder for the temporary files in which the proxy keeps what a slow client has not
    /// read yet. Default: the system's temporary folder.
    pub fn spool_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.settings.own.spool_dir = Some(folder.into());
        self
    }

    /// Sets the bytes that those files may hold together. 0 turns them off. Default: 2 GiB.
    pub fn spool_limit(mut self, bytes: u64) -> Self {
        self.settings.own.spool_limit = Some(bytes);
        self
    }

    /// Serves the files in `folder/.well-known` at `/.well-known/` of every host, ahead of the
    /// applications. It is the folder for certbot's `--webroot-path`.
    pub fn well_known_root(mut self, folder: impl Into<PathBuf>) -> Self {
        self.settings.own.well_known_root = Some(folder.into());
        self
    }

    /// Names a file or folder that the program keeps for itself. No static handler serves it, under
    /// any name or link. The configuration, keys and logs that the server knows of need no call.
    pub fn private_path(mut self, path: impl Into<PathBuf>) -> Self {
        self.settings.own_paths.push(path.into());
        self
    }

    /// Adds a header to each response that has none of that name.
    pub fn response_header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.settings.own.responses.headers.push((name.into(), value.into()));
        self
    }

    /// Sets an HTML page as the body of the errors that the engine would answer in plain text.
    pub fn default_error_page(mut self, html: impl Into<bytes::Bytes>) -> Self {
        self.settings.own.responses.error_page = Some(html.into());
        self
    }

    /// Like [`default_error_page`](Self::default_error_page), for one status.
    pub fn status_error_page(
        mut self,
        status: http::StatusCode,
        html: impl Into<bytes::Bytes>,
    ) -> Self {
        self.settings.own.responses.status_error_pages.insert(status.as_u16(), html.into());
        self
    }

    /// Answers 400 to a path that holds `pattern` as it was sent, in any letter case.
    pub fn block_encoded(mut self, pattern: impl Into<String>) -> Self {
        self.settings.own.blocked = self.settings.own.blocked.encoded(pattern);
        self
    }

    /// Answers 400 to a path that holds `pattern` once it is decoded.
    pub fn block_decoded(mut self, pattern: impl Into<String>) -> Self {
        self.settings.own.blocked = self.settings.own.blocked.decoded(pattern);
        self
    }

    /// Answers 400 to a path that ends in a space.
    pub fn block_trailing_space(mut self) -> Self {
        self.settings.own.blocked = self.settings.own.blocked.deny_last_space(true);
        self
    }

    /// Binds the ports, starts the pools and the handlers, and begins to serve.
    ///
    /// A start that fails undoes itself. It installs no signal handler and no logger.
    pub fn start(self) -> Result<Server, ServerError> {
        Server::start(self)
    }

    /// Starts the same pools and handlers, but binds and dials nothing.
    pub fn test(self) -> Result<TestServer, ServerError> {
        TestServer::start(self)
    }

    /// Returns the server as data that can be compared, or the first mistake in it. It starts nothing.
    pub fn spec(&self) -> Result<cofferdam_engine::spec::ServerSpec, ServerError> {
        let spec = self.settings.read_spec()?;
        spec.validate().first()?;
        Ok(spec)
    }

    /// Tells which pool would serve `url` over the named connection, and starts nothing.
    ///
    /// With no name, it takes the listener on the URL's port, or else the first connection.
    pub fn explain(&self, url: &str, connection: Option<&str>) -> Result<Explanation, ServerError> {
        self.explain_request("GET", url, &[], connection)
    }

    /// Like [`explain`](Self::explain), for any method. Each of `headers` is `Name: value`.
    pub fn explain_request(
        &self,
        method: &str,
        url: &str,
        headers: &[&str],
        connection: Option<&str>,
    ) -> Result<Explanation, ServerError> {
        let spec = self.settings.read_spec()?;
        Explanation::of_request(
            &spec,
            &request_head(method, url, headers.iter().copied())?,
            connection,
        )
    }
}

impl fmt::Debug for ServerBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServerBuilder")
            .field("apps", &self.settings.own.apps)
            .finish_non_exhaustive()
    }
}
