//! The engine's side as its owner sees it: settings, start and close.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use futures_lite::FutureExt;
use rustls::pki_types::ServerName;

use super::dialer::Dialer;
use super::wire::{self, PROTOCOL};
use super::{Error, Secret};
use crate::net::resolver::Resolver;
use crate::reactor::{Handle, SocketOptions};
use crate::server::limits::ConnectionLimits;
use crate::server::{Connections, Dispatcher, Limits};
use crate::{Budget, ClientTls};

/// Keeps links to a gateway open, and serves the requests that come down them.
///
/// Dropping it stops the dialling and drains the links.
#[derive(Debug)]
pub struct Connector {
    connections: Connections,
    registered: Arc<AtomicUsize>,
    _dialling: Vec<oneshot::Sender<()>>,
}

impl Connector {
    /// Dials the gateway whose registration address is `host`, a name or an IP address, and `port`.
    pub fn builder(host: impl Into<String>, port: u16, secret: Secret) -> ConnectorBuilder {
        ConnectorBuilder {
            host: host.into(),
            port,
            secret,
            registration_id: "default".into(),
            connection_count: 1,
            tls: None,
            server_name: None,
            settings: ConnectionLimits::default(),
            socket_options: SocketOptions::default(),
        }
    }

    /// Returns how many links the gateway has accepted and are still open.
    pub fn registered(&self) -> usize {
        self.registered.load(Relaxed)
    }

    /// Returns its links, with those that are still registering.
    pub fn connections(&self) -> &Connections {
        &self.connections
    }

    /// Stops dialling and begins to drain. Every request that the gateway has sent is answered.
    pub fn close(self) -> Connections {
        self.connections.clone()
    }
}

impl Drop for Connector {
    fn drop(&mut self) {
        self.connections.drain();
    }
}

/// The settings of a [`Connector`].
#[derive(Clone, Debug)]
#[must_use]
pub struct ConnectorBuilder {
    host: String,
    port: u16,
    secret: Secret,
    registration_id: String,
    connection_count: usize,
    tls: Option<ClientTls>,
    server_name: Option<String>,
    settings: ConnectionLimits,
    socket_options: SocketOptions,
}

impl ConnectorBuilder {
    /// Sets the name by which the gateway's log knows this engine. Default: `default`.
    pub fn registration_id(mut self, id: impl Into<String>) -> Self {
        self.registration_id = id.into();
        self
    }

    /// Sets the number of links. Each carries one request at a time. Default: 1.
    pub fn connection_count(mut self, count: usize) -> Self {
        self.connection_count = count;
        self
    }

    /// Requires TLS, and verifies the gateway against `roots`.
    pub fn tls(mut self, roots: ClientTls) -> Self {
        self.tls = Some(roots);
        self
    }

    /// Sets the name that the gateway's certificate must bear. Default: the host.
    pub fn server_name(mut self, name: impl Into<String>) -> Self {
        self.server_name = Some(name.into());
        self
    }

    /// Sets the limits on requests. Those on connections and idle time do not apply.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.settings.limits = limits;
        self
    }

    /// Sets the budget for buffered request bodies.
    pub fn budget(mut self, budget: Budget) -> Self {
        self.settings.budget = budget;
        self
    }

    /// Sets the options of the links' sockets. Keep-alive is always on.
    pub fn socket_options(mut self, options: SocketOptions) -> Self {
        self.socket_options = options;
        self
    }

    /// Begins to dial, and returns at once. A gateway that is not there is tried until it is.
    pub fn start(
        self,
        reactor: &Handle,
        dispatcher: Arc<dyn Dispatcher>,
    ) -> Result<Connector, Error> {
        Ok(self.prepare(dispatcher)?.start(reactor))
    }

    /// Does the part of [`start`](Self::start) that can fail, and dials nothing.
    pub fn prepare(self, dispatcher: Arc<dyn Dispatcher>) -> Result<PreparedConnector, Error> {
        match self.connection_count {
            0 => Err(Error::NoConnections),
            count => Ok(PreparedConnector { dialer: self.into_dialer(dispatcher)?.into(), count }),
        }
    }

    fn into_dialer(mut self, dispatcher: Arc<dyn Dispatcher>) -> Result<Dialer, Error> {
        wire::check_sendable("gateway's host", &self.host)?;
        wire::check_sendable("registration-id", &self.registration_id)?;
        let gateway = match self.host.contains(':') {
            true => format!("[{}]:{}", self.host, self.port),
            false => format!("{}:{}", self.host, self.port),
        };
        let registration = format!(
            "GET / HTTP/1.1\r\nHost: {gateway}\r\nConnection: Upgrade\r\nUpgrade: {PROTOCOL}\r\n\
             Registration-Id: {}\r\nAuthorization: {}\r\n\r\n",
            self.registration_id,
            self.secret.authorization(),
        );
        let server_name = self.server_name.unwrap_or_else(|| self.host.clone());
        if self.tls.is_some() && ServerName::try_from(server_name.as_str()).is_err() {
            return Err(Error::ServerName(server_name));
        }
        self.settings.limits.idle_timeout = Duration::MAX;
        Ok(Dialer {
            resolver: Resolver::default(),
            host: self.host,
            port: self.port,
            gateway,
            registration,
            tls: self.tls.map(|roots| (roots, server_name)),
            socket_options: self.socket_options,
            settings: self.settings.into(),
            dispatcher,
            connections: Connections::new(),
            registered: Arc::default(),
            reachable: false.into(),
        })
    }
}

/// A [`Connector`] whose start can no longer fail. Dropping it leaves nothing behind.
#[must_use]
pub struct PreparedConnector {
    dialer: Arc<Dialer>,
    count: usize,
}

impl PreparedConnector {
    /// Begins to dial, and returns at once.
    pub fn start(self, reactor: &Handle) -> Connector {
        let dial = |_| {
            let (dialer, (dialling, stopped)) = (Arc::clone(&self.dialer), oneshot::channel());
            reactor.spawn(|| dialer.keep_link().or(async { stopped.await.unwrap_or_default() }));
            dialling
        };
        Connector {
            _dialling: (0..self.count).map(dial).collect(),
            connections: self.dialer.connections.clone(),
            registered: Arc::clone(&self.dialer.registered),
        }
    }
}

impl fmt::Debug for PreparedConnector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PreparedConnector")
            .field("gateway", &self.dialer.gateway)
            .finish_non_exhaustive()
    }
}
