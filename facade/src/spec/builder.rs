//! Describes a server, and starts it.

use std::fmt;
use std::time::Duration;

use cofferdam_monitor::Sink;

use super::{App, Explanation, Host, Listener, Plan};
use crate::runtime::SharedSink;
use crate::{Server, ServerError, TestServer};

/// What is fixed for the life of a server.
#[derive(Clone)]
pub(crate) struct Settings {
    /// What the program itself described, which a reload keeps.
    pub(crate) own: Plan,
    #[cfg(feature = "xml")]
    pub(crate) domain: Option<crate::Domain>,
    #[cfg(feature = "admin")]
    pub(crate) admin: Option<crate::Admin>,
    pub(crate) grace: Duration,
    pub(crate) shutdown_delay: Duration,
    pub(crate) sinks: Vec<SharedSink>,
    #[cfg(feature = "admin")]
    pub(crate) access_log: Option<crate::AccessLog>,
}

impl Settings {
    /// Returns the program's plan, joined by that of its files as they are now.
    pub(crate) fn plan(&self) -> Result<Plan, ServerError> {
        #[cfg(feature = "xml")]
        if let Some(domain) = &self.domain {
            return domain.extend(self.own.clone());
        }
        Ok(self.own.clone())
    }
}

/// Describes a [`Server`].
#[derive(Clone)]
#[must_use]
pub struct ServerBuilder(pub(crate) Settings);

impl ServerBuilder {
    pub(crate) fn new() -> Self {
        Self(Settings {
            own: Plan::default(),
            #[cfg(feature = "xml")]
            domain: None,
            grace: Duration::from_secs(25),
            shutdown_delay: Duration::ZERO,
            sinks: Vec::new(),
            #[cfg(feature = "admin")]
            admin: None,
            #[cfg(feature = "admin")]
            access_log: None,
        })
    }

    /// Adds a listener.
    pub fn listener(mut self, listener: Listener) -> Self {
        self.0.own.connections.push(listener.0);
        self
    }

    /// Adds a connector, which dials out to a gateway.
    #[cfg(feature = "reverse")]
    pub fn connector(mut self, connector: super::Connector) -> Self {
        self.0.own.connections.push(connector.into_plan());
        self
    }

    /// Adds a virtual host.
    pub fn host(mut self, host: Host) -> Self {
        self.0.own.hosts.push(host);
        self
    }

    /// Adds an application.
    pub fn app(mut self, app: App) -> Self {
        self.0.own.apps.push(app);
        self
    }

    /// Adds all that a `domain.xml` describes. [`Server::reload`] reads it again.
    #[cfg(feature = "xml")]
    pub fn domain(mut self, domain: crate::Domain) -> Self {
        self.0.domain = Some(domain);
        self
    }

    /// Serves the probes, the metrics, the admin API and the dashboard.
    #[cfg(feature = "admin")]
    pub fn admin(mut self, admin: crate::Admin) -> Self {
        self.0.admin = Some(admin);
        self
    }

    /// Writes a line for each request.
    #[cfg(feature = "admin")]
    pub fn access_log(mut self, log: crate::AccessLog) -> Self {
        self.0.access_log = Some(log);
        self
    }

    /// Sets how long requests in flight get to finish, at a shutdown or a redeploy. Default: 25 s.
    pub fn grace(mut self, grace: Duration) -> Self {
        self.0.grace = grace;
        self
    }

    /// Sets how long a shutdown goes on serving, unready, so that a balancer can notice. Default: 0.
    pub fn shutdown_delay(mut self, delay: Duration) -> Self {
        self.0.shutdown_delay = delay;
        self
    }

    /// Sends the watchdog's alerts to `sink` as well as to the log.
    pub fn alerts(mut self, sink: impl Sink) -> Self {
        self.0.sinks.push(SharedSink::new(sink));
        self
    }

    /// Sets the number of selector threads. Default: one for every two cores.
    pub fn io_threads(mut self, count: usize) -> Self {
        self.0.own.io_threads = Some(count);
        self
    }

    /// Sets the bytes that all buffered bodies may hold together. Default: 64 MiB.
    pub fn buffer_budget(mut self, bytes: usize) -> Self {
        self.0.own.buffer_budget = Some(bytes);
        self
    }

    /// Answers 400 to a path that holds `pattern` as it was sent, in any letter case.
    pub fn block_encoded(mut self, pattern: impl Into<String>) -> Self {
        self.0.own.blocked = self.0.own.blocked.encoded(pattern);
        self
    }

    /// Answers 400 to a path that holds `pattern` once it is decoded.
    pub fn block_decoded(mut self, pattern: impl Into<String>) -> Self {
        self.0.own.blocked = self.0.own.blocked.decoded(pattern);
        self
    }

    /// Answers 400 to a path that ends in a space.
    pub fn block_trailing_space(mut self) -> Self {
        self.0.own.blocked = self.0.own.blocked.deny_last_space(true);
        self
    }

    /// Binds the ports, starts the pools and the handlers, and begins to serve.
    ///
    /// A start that fails undoes itself. It installs no signal handler and no logger.
    pub fn start(self) -> Result<Server, ServerError> {
        Server::start(self.0)
    }

    /// Starts the same pools and handlers, but binds and dials nothing.
    pub fn test(self) -> Result<TestServer, ServerError> {
        TestServer::start(self.0)
    }

    /// Tells which pool would serve `url` over the named connection, and starts nothing.
    ///
    /// With no name, it takes the listener on the URL's port, or else the first connection.
    pub fn explain(&self, url: &str, connection: Option<&str>) -> Result<Explanation, ServerError> {
        self.0.plan()?.explain(url, connection)
    }
}

impl fmt::Debug for ServerBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServerBuilder").field("apps", &self.0.own.apps).finish_non_exhaustive()
    }
}
