//! Opens, keeps and closes the listeners and connectors of a spec.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

#[cfg(feature = "tls")]
use cofferdam_connector::server::reverse::{Connector, PreparedConnector};
use cofferdam_connector::server::{Connections, Listener, Port, Service};
use parking_lot::Mutex;

use super::certificates::HostCertificates;
use super::pools::Bulkheads;
use super::{Engine, Running, protocols};
use crate::ServerError;
use crate::request::ListenerDispatcher;
use crate::spec::{ListenerSpec, PortSpec, Protocol, ServerSpec, Transport};

/// A listener or connector that runs.
pub struct RunningListener {
    pub dispatcher: Arc<ListenerDispatcher>,
    /// The address that a listener bound.
    pub address: Option<SocketAddr>,
    /// `None` in a test server.
    pub connections: Option<Connections>,
    source: Mutex<Option<Source>>,
}

/// What brings in new connections.
enum Source {
    Port(Listener),
    #[cfg(feature = "tls")]
    Connector(Connector),
}

impl RunningListener {
    fn new(dispatcher: Arc<ListenerDispatcher>, source: Option<Source>) -> Arc<Self> {
        let (address, connections) = match &source {
            Some(Source::Port(it)) => (Some(it.address()), Some(it.connections().clone())),
            #[cfg(feature = "tls")]
            Some(Source::Connector(it)) => (None, Some(it.connections().clone())),
            None => (None, None),
        };
        Arc::new(Self { dispatcher, address, connections, source: Mutex::new(source) })
    }

    /// Returns how many connections are open.
    pub fn count(&self) -> usize {
        self.connections.as_ref().map_or(0, Connections::count)
    }

    /// Returns a copy of a listener's socket.
    pub fn socket(&self) -> Option<std::io::Result<std::os::fd::OwnedFd>> {
        let Some(Source::Port(listener)) = &*self.source.lock() else { return None };
        Some(std::os::fd::AsFd::as_fd(listener).try_clone_to_owned())
    }

    /// Returns how many links of a connector its gateway has accepted.
    pub fn links(&self) -> Option<usize> {
        match &*self.source.lock() {
            #[cfg(feature = "tls")]
            Some(Source::Connector(connector)) => Some(connector.registered()),
            _ => None,
        }
    }

    /// Takes no more connections, and begins to drain the open ones.
    pub(super) fn close(&self) {
        self.dispatcher.closed.store(true, Relaxed);
        let source = self.source.lock().take();
        match source {
            Some(Source::Port(listener)) => drop(listener.close()),
            #[cfg(feature = "tls")]
            Some(Source::Connector(connector)) => drop(connector),
            None => {}
        }
    }
}

/// A listener or connector of the next spec. Every step that can fail is done.
pub(super) struct PreparedListener {
    dispatcher: Arc<ListenerDispatcher>,
    action: Action,
}

/// What is left to do when the change is committed.
enum Action {
    /// With the service for its new connections, if that changes.
    Keep(Arc<RunningListener>, Option<Service>),
    Accept(Port, Service),
    #[cfg(feature = "tls")]
    Dial(PreparedConnector),
    /// A test server has no sockets.
    Nothing,
}

impl PreparedListener {
    pub(super) fn prepare_all(
        engine: &Engine,
        spec: &ServerSpec,
        old: &Running,
    ) -> Result<Vec<Self>, ServerError> {
        let mut unclaimed: Vec<_> = old.spec.connections.iter().zip(&old.connections).collect();
        let certificates = HostCertificates::new(spec, &old.spec);
        let prepare = |wanted| match unclaimed.iter().position(|(had, _)| can_keep(had, wanted)) {
            Some(index) => {
                let (had, running) = unclaimed.swap_remove(index);
                Self::keep(engine, had, wanted, running, &certificates)
            }
            None => Self::new(engine, wanted, &certificates),
        };
        spec.connections.iter().map(prepare).collect()
    }

    fn keep(
        engine: &Engine,
        had: &ListenerSpec,
        wanted: &ListenerSpec,
        running: &Arc<RunningListener>,
        certificates: &HostCertificates<'_>,
    ) -> Result<Self, ServerError> {
        let dispatcher = Arc::clone(&running.dispatcher);
        let service = match wanted.port() {
            Some(port)
                if !serves_connections_alike(had, wanted)
                    || certificates.have_changed_for(wanted) =>
            {
                Some(service(engine, wanted, port, &dispatcher, certificates)?)
            }
            _ => None,
        };
        Ok(Self { dispatcher, action: Action::Keep(Arc::clone(running), service) })
    }

    fn new(
        engine: &Engine,
        wanted: &ListenerSpec,
        certificates: &HostCertificates<'_>,
    ) -> Result<Self, ServerError> {
        let dispatcher = ListenerDispatcher::new(&engine.shared);
        let action = match &wanted.transport {
            _ if !engine.uses_sockets => Action::Nothing,
            Transport::Port(port) => {
                let service = service(engine, wanted, port, &dispatcher, certificates)?;
                let sockets = &engine.settings.sockets;
                Action::Accept(
                    sockets.take_or_bind(&wanted.name, &port.address, &port.options)?,
                    service,
                )
            }
            #[cfg(feature = "tls")]
            Transport::Dial(connector) => {
                let prepared = protocols::connector(connector)
                    .map_err(|cause| wanted.error(cause))?
                    .limits(wanted.limits.clone())
                    .prepare(Arc::clone(&dispatcher) as _);
                Action::Dial(prepared.map_err(|cause| wanted.error(cause))?)
            }
            #[cfg(not(feature = "tls"))]
            Transport::Dial(_) => return Err(wanted.error("it needs the feature `tls`")),
        };
        Ok(Self { dispatcher, action })
    }

    pub(super) fn commit(self, engine: &Engine) -> Arc<RunningListener> {
        let reactor = &engine.shared.reactor;
        let source = match self.action {
            Action::Keep(running, service) => {
                if let Some(service) = service
                    && let Some(Source::Port(listener)) = &*running.source.lock()
                {
                    listener.replace_service(service);
                }
                return running;
            }
            Action::Accept(port, service) => Some(Source::Port(port.serve(reactor, service))),
            #[cfg(feature = "tls")]
            Action::Dial(connector) => Some(Source::Connector(connector.start(reactor))),
            Action::Nothing => None,
        };
        RunningListener::new(self.dispatcher, source)
    }
}

impl Engine {
    /// Tells each listener its pool, and the pools that share its connections.
    pub(super) fn configure_dispatchers(
        &self,
        spec: &ServerSpec,
        listeners: &[PreparedListener],
        bulkheads: &Bulkheads,
    ) {
        let limits = self.divide_connections(spec);
        for ((listener, wanted), limit) in listeners.iter().zip(&spec.connections).zip(limits) {
            let own_pool = &bulkheads[&wanted.pool_id()];
            let reachable = spec.pools_behind(wanted).into_iter().map(|id| &bulkheads[&id]);
            listener.dispatcher.configure(wanted, &spec.responses, own_pool, reachable, limit);
        }
    }
}

/// A port stays bound whatever else changes, because it cannot be bound twice. A connector is
/// replaced by any change to its links.
fn can_keep(had: &ListenerSpec, wanted: &ListenerSpec) -> bool {
    match (had.port(), wanted.port()) {
        (Some(old), Some(new)) => {
            old.address == new.address && (had.name == wanted.name || !new.address.ends_with(":0"))
        }
        _ => had.name == wanted.name && serves_connections_alike(had, wanted),
    }
}

/// Whether a connection would be served alike under both. The pool does not matter for that.
fn serves_connections_alike(had: &ListenerSpec, wanted: &ListenerSpec) -> bool {
    had.transport == wanted.transport && had.limits == wanted.limits
}

fn service(
    engine: &Engine,
    wanted: &ListenerSpec,
    port: &PortSpec,
    dispatcher: &Arc<ListenerDispatcher>,
    certificates: &HostCertificates<'_>,
) -> Result<Service, ServerError> {
    let mut limits = wanted.limits.clone();
    limits.max_connections = engine.connection_limit(wanted);
    let filter = Arc::clone(dispatcher);
    let mut service =
        protocols::service(&port.protocol, Arc::clone(dispatcher) as _, &engine.settings)
            .limits(limits)
            .peer_filter(move |peer| filter.allows_peer(peer))
            .descriptors(engine.shared.shares.all_descriptors.clone());
    if !port.proxy_protocol_from.is_empty() {
        let from = port.proxy_protocol_from.clone();
        service = service.proxy_protocol(move |peer| from.iter().any(|it| it.contains(&peer)));
    }
    // A frame is buffered before it has a pool, so the listener has a share of its own.
    if let Protocol::Tcp { .. } = port.protocol {
        service = service.budget(engine.shared.shares.join_memory());
    }
    certificates.add_tls(service, wanted)
}
