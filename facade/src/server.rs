//! A running server: asking it, changing it, stopping it.

use std::net::SocketAddr;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::{fmt, thread};

use cofferdam_engine::lifecycle::Engine;
use cofferdam_engine::request_head;

use crate::{App, Explanation, Host, Listener, Outcome, ServerBuilder, ServerError, ThreadInfo};

/// A running server. Dropping it is a [`shutdown`](Self::shutdown).
///
/// Any thread may change it, and each change applies whole or not at all.
pub struct Server {
    pub(crate) engine: Arc<Engine>,
    #[cfg(feature = "telemetry")]
    pub(crate) telemetry: Arc<cofferdam_telemetry::Telemetry>,
    #[cfg(feature = "admin")]
    pub(crate) admin: Option<Arc<cofferdam_admin::AdminService>>,
}

impl Server {
    /// Starts to describe a server.
    pub fn builder() -> ServerBuilder {
        ServerBuilder::new()
    }

    pub(crate) fn start(builder: ServerBuilder) -> Result<Self, ServerError> {
        #[cfg(feature = "upgrade")]
        let server = match builder.upgrades.clone() {
            Some(upgrades) => upgrades.start(builder)?,
            None => Self::launch(builder, true)?,
        };
        #[cfg(not(feature = "upgrade"))]
        let server = Self::launch(builder, true)?;
        let running = server.engine.running.load();
        for (spec, listener) in running.spec.connections.iter().zip(&running.connections) {
            match listener.address {
                Some(address) => {
                    tracing::info!("{} {} listens on {address}", spec.kind(), spec.name)
                }
                None => tracing::info!("{} {} dials {}", spec.kind(), spec.name, spec.address()),
            }
        }
        Ok(server)
    }

    /// Without sockets, nothing is bound or dialled.
    #[cfg(not(feature = "telemetry"))]
    pub(crate) fn launch(builder: ServerBuilder, uses_sockets: bool) -> Result<Self, ServerError> {
        let spec = builder.settings.read_spec()?;
        Ok(Self { engine: Engine::start(builder.settings, spec, uses_sockets)? })
    }

    /// Returns the address that the listener of this name has bound.
    pub fn address(&self, listener: &str) -> Option<SocketAddr> {
        self.engine.running.load().address(listener)
    }

    /// Returns the address that each listener has bound, in the order of their description.
    pub fn addresses(&self) -> Vec<SocketAddr> {
        self.engine.running.load().connections.iter().filter_map(|it| it.address).collect()
    }

    /// Returns false once a shutdown has begun.
    pub fn is_ready(&self) -> bool {
        !self.engine.shutdown.has_begun()
    }

    /// Returns how many requests are uploading, queued, running, suspended or being answered.
    pub fn in_flight(&self) -> usize {
        self.engine.shared.in_flight.load(Relaxed)
    }

    /// Like [`in_flight`](Self::in_flight), for the current version of one application, or for only
    /// its handler that is mounted at `uri`.
    pub fn in_flight_in(&self, app: &str, uri: Option<&str>) -> Option<usize> {
        let running = self.engine.running.load();
        let deployment = running.deployments.iter().find(|it| it.spec.id == app)?;
        let Some(uri) = uri else { return Some(deployment.in_flight()) };
        let position = deployment
            .spec
            .mounts
            .iter()
            .position(|mount| mount.uris.iter().any(|it| it == uri))?;
        Some(deployment.mounts[position].in_flight.load(Relaxed))
    }

    /// Like [`ServerBuilder::explain`], for the server as it is now.
    pub fn explain(&self, url: &str, connection: Option<&str>) -> Result<Explanation, ServerError> {
        let head = request_head("GET", url, [])?;
        Explanation::on_running_server(&self.engine.running.load(), &head, connection)
    }

    /// Opens one more listener.
    pub fn add_listener(&self, listener: Listener) -> Result<(), ServerError> {
        self.engine.add_connection(listener.0)
    }

    /// Starts one more connector. It returns before the gateway has answered.
    #[cfg(feature = "reverse")]
    pub fn add_connector(&self, connector: crate::Connector) -> Result<(), ServerError> {
        self.engine.add_connection(connector.0)
    }

    /// Closes a listener or a connector. Its requests in flight get the grace period.
    pub fn remove_listener(&self, name: &str) -> Result<(), ServerError> {
        self.engine.remove_connection(name)
    }

    /// Adds a virtual host.
    pub fn add_host(&self, host: Host) -> Result<(), ServerError> {
        self.engine.add_host(host.0)
    }

    /// Removes a virtual host that has no application.
    pub fn remove_host(&self, name: &str) -> Result<(), ServerError> {
        self.engine.remove_host(name)
    }

    /// Adds an application, or replaces the one with its id without a gap: new requests go to the new
    /// version and its new pools, while the old one drains within the grace period.
    pub fn deploy(&self, app: App) -> Result<(), ServerError> {
        self.engine.deploy(app.0)
    }

    /// Removes an application. Its requests in flight get the grace period.
    pub fn undeploy(&self, id: &str) -> Result<(), ServerError> {
        self.engine.undeploy(id)
    }

    /// Sets the `min..=max` of the pool with this id.
    pub fn resize(&self, pool: &str, size: RangeInclusive<usize>) -> Result<(), ServerError> {
        self.engine.resize(pool, size, None)
    }

    /// Goes back to what the builder described, with its files and certificates as they are now.
    /// Pools and ports that are still wanted keep running.
    pub fn reload(&self) -> Result<(), ServerError> {
        self.engine.reload().map(drop)
    }

    /// Returns what a [`reload`](Self::reload) would change, a line for each difference. It reads the
    /// files and the certificates, but binds no port and starts no handler.
    pub fn reload_dry_run(&self) -> Result<Vec<String>, ServerError> {
        self.engine.reload_dry_run()
    }

    /// Returns every worker: the blocked ones first, and then by the age of their requests.
    pub fn threads(&self) -> Vec<ThreadInfo> {
        self.engine.threads()
    }

    /// [Interrupts](crate::task) the running request with this id, and does not wait for it.
    pub fn interrupt(&self, request_id: &str) -> Result<(), ServerError> {
        self.engine.interrupt(request_id)
    }

    /// Stops gracefully, and blocks until it has. Every request that has reached the machine is
    /// answered, unless the grace period ends first.
    ///
    /// A handler would wait for itself here: it should call [`shutdown_then`](Self::shutdown_then).
    pub fn shutdown(&self) -> Outcome {
        if self.engine.shutdown.begin() {
            self.engine.shut_down();
        }
        self.wait()
    }

    /// Begins a [`shutdown`](Self::shutdown) and returns. `report` runs on another thread, at its end.
    ///
    /// # Panics
    /// If the system refuses that thread.
    pub fn shutdown_then(&self, report: impl FnOnce(Outcome) + Send + 'static) {
        self.engine.shutdown_then(report);
    }

    /// Makes a shutdown, under way or yet to come, wait for nothing.
    pub fn abort(&self) {
        self.engine.shutdown.abort();
    }

    /// Blocks until something else has shut the server down.
    pub fn wait(&self) -> Outcome {
        self.engine.shutdown.wait()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if thread::panicking() {
            self.abort();
        }
        self.shutdown();
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("in_flight", &self.in_flight()).finish_non_exhaustive()
    }
}
