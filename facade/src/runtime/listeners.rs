//! Opens, keeps and closes the listeners and connectors of a plan.

use std::collections::BTreeMap;
use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use cofferdam_connector::Budget;
use cofferdam_connector::reactor::Handle;
use cofferdam_connector::server::{Connections, Dispatcher, Listener, Port, Service};
use parking_lot::Mutex;
use rustix::process::{Resource, getrlimit};

use super::{Engine, Running};
use crate::bulkhead::Bulkhead;
use crate::request::{ListenerDispatcher, ListenerSettings};
use crate::spec::{ConnectionPlan, Link, Plan, PortPlan};
use crate::{Limits, ServerError, SocketOptions};

/// What a connector that dials out is given.
#[cfg_attr(not(feature = "reverse"), expect(dead_code))]
pub(crate) struct DialContext {
    pub(crate) reactor: Handle,
    pub(crate) dispatcher: Arc<dyn Dispatcher>,
    pub(crate) limits: Limits,
    pub(crate) budget: Budget,
}

/// Begins to dial. Returns the connections, and what stops the dialling and begins their drain.
pub(crate) type StartDialing = Box<dyn FnOnce() -> (Connections, Box<dyn FnOnce() + Send>)>;

enum Source {
    Port(Listener),
    Dialer(Box<dyn FnOnce() + Send>),
}

/// A listener or connector that runs.
pub(crate) struct RunningListener {
    pub(crate) front: Arc<ListenerDispatcher>,
    /// The address that a listener bound.
    pub(crate) address: Option<SocketAddr>,
    /// `None` in a test server.
    pub(crate) connections: Option<Connections>,
    source: Mutex<Option<Source>>,
    /// What a connector was started from.
    recipe: Option<String>,
}

impl RunningListener {
    /// Returns how many connections are open.
    pub(crate) fn count(&self) -> usize {
        self.connections.as_ref().map_or(0, Connections::count)
    }

    /// Takes no more connections, and begins to drain the open ones.
    pub(super) fn close(&self) {
        self.front.closed.store(true, Relaxed);
        let source = self.source.lock().take();
        match source {
            Some(Source::Port(listener)) => drop(listener.close()),
            Some(Source::Dialer(stop)) => stop(),
            None => {}
        }
    }
}

/// A connection of the next plan, with all that can fail behind it.
pub(super) enum PreparedListener {
    /// With the service for its new connections, if that changes.
    Kept(Arc<RunningListener>, Option<Service>),
    Bound(Arc<ListenerDispatcher>, Port, Service),
    /// With its recipe.
    Dialing(Arc<ListenerDispatcher>, StartDialing, String),
    Unconnected(Arc<ListenerDispatcher>),
}

impl PreparedListener {
    pub(super) fn prepare_all(
        engine: &Engine,
        plan: &Plan,
        old: &Running,
        renew: bool,
    ) -> Result<Vec<Self>, ServerError> {
        let mut unclaimed: Vec<_> = old.plan.connections.iter().zip(&old.connections).collect();
        let prepare = |wanted| {
            let position =
                unclaimed.iter().position(|(had, open)| can_keep(had, open, wanted, renew));
            match position.map(|position| unclaimed.swap_remove(position)) {
                Some((had, open)) => Self::keep(engine, had, wanted, open, renew),
                None => Self::new(engine, wanted),
            }
        };
        plan.connections.iter().map(prepare).collect()
    }

    /// Finds what would fail in the plan's certificates and protocol settings, and binds nothing.
    pub(super) fn dry_run(engine: &Engine, plan: &Plan) -> Result<(), ServerError> {
        plan.connections.iter().try_for_each(|wanted| match &wanted.link {
            Link::Port(port) => {
                service(engine, wanted, port, &ListenerDispatcher::new(engine)).map(drop)
            }
            Link::Dial(_) => Ok(()),
        })
    }

    fn keep(
        engine: &Engine,
        had: &ConnectionPlan,
        wanted: &ConnectionPlan,
        open: &Arc<RunningListener>,
        renew: bool,
    ) -> Result<Self, ServerError> {
        let service = match (&had.link, &wanted.link) {
            (Link::Port(before), Link::Port(port)) if renew || !Arc::ptr_eq(before, port) => {
                Some(service(engine, wanted, port, &open.front)?)
            }
            _ => None,
        };
        Ok(Self::Kept(Arc::clone(open), service))
    }

    fn new(engine: &Engine, wanted: &ConnectionPlan) -> Result<Self, ServerError> {
        let (shared, front) = (&engine.shared, ListenerDispatcher::new(engine));
        match &wanted.link {
            _ if !engine.uses_sockets => Ok(Self::Unconnected(front)),
            Link::Port(port) => {
                let service = service(engine, wanted, port, &front)?;
                Ok(Self::Bound(front, bind(&wanted.name, &port.address, &port.options)?, service))
            }
            Link::Dial(dial) => {
                let site = DialContext {
                    reactor: shared.reactor.clone(),
                    dispatcher: Arc::clone(&front) as _,
                    limits: wanted.limits.clone(),
                    budget: shared.budget.clone(),
                };
                // First, so that a file that changes in between is read again at the next reload.
                let recipe = dial.recipe();
                let start = dial.prepare(site).map_err(|cause| wanted.error(cause))?;
                Ok(Self::Dialing(front, start, recipe))
            }
        }
    }

    pub(super) fn commit(
        self,
        engine: &Engine,
        wanted: &ConnectionPlan,
        bulkheads: &BTreeMap<String, Arc<Bulkhead>>,
    ) -> Arc<RunningListener> {
        let front = Arc::clone(match &self {
            Self::Kept(open, _) => &open.front,
            Self::Bound(front, ..) | Self::Dialing(front, ..) | Self::Unconnected(front) => front,
        });
        front.terms.store(Some(Arc::new(ListenerSettings {
            bulkhead: Arc::clone(&bulkheads[&wanted.pool_id()]),
            pinned: wanted.pinned,
            trusted_proxies: wanted.trusted_proxies.clone(),
            share: within_descriptors(&wanted.limits).max_connections / 4,
        })));
        let (address, connections, source, recipe) = match self {
            Self::Kept(open, service) => {
                if let (Some(Source::Port(listener)), Some(service)) =
                    (&*open.source.lock(), service)
                {
                    listener.replace_service(service);
                }
                return open;
            }
            Self::Bound(_, port, service) => {
                let listener = port.serve(&engine.shared.reactor, service);
                (
                    Some(listener.address()),
                    Some(listener.connections().clone()),
                    Some(Source::Port(listener)),
                    None,
                )
            }
            Self::Dialing(_, start, recipe) => {
                let (connections, stop) = start();
                (None, Some(connections), Some(Source::Dialer(stop)), Some(recipe))
            }
            Self::Unconnected(_) => (None, None, None, None),
        };
        Arc::new(RunningListener { front, address, connections, source: source.into(), recipe })
    }
}

/// A port stays bound whatever else changes, because it cannot be bound twice.
fn can_keep(
    had: &ConnectionPlan,
    open: &RunningListener,
    wanted: &ConnectionPlan,
    renew: bool,
) -> bool {
    match (&had.link, &wanted.link) {
        (Link::Port(old), Link::Port(new)) => {
            old.address == new.address && (had.name == wanted.name || !new.address.ends_with(":0"))
        }
        (Link::Dial(old), Link::Dial(new)) => {
            (&had.name, &had.limits) == (&wanted.name, &wanted.limits)
                && ((!renew && Arc::ptr_eq(old, new)) || open.recipe == Some(new.recipe()))
        }
        _ => false,
    }
}

pub(crate) fn bind(
    listener: &str,
    address: &str,
    options: &SocketOptions,
) -> Result<Port, ServerError> {
    let bound = address.to_socket_addrs().and_then(|mut found| {
        Port::bind(found.next().ok_or(io::ErrorKind::AddrNotAvailable)?, options)
    });
    bound.map_err(|cause| ServerError::Bind {
        listener: listener.into(),
        address: address.into(),
        cause,
    })
}

fn service(
    engine: &Engine,
    wanted: &ConnectionPlan,
    port: &PortPlan,
    front: &Arc<ListenerDispatcher>,
) -> Result<Service, ServerError> {
    let service = (port.speak)(Arc::clone(front) as _).map_err(|cause| wanted.error(cause))?;
    let service =
        service.limits(within_descriptors(&wanted.limits)).budget(engine.shared.budget.clone());
    #[cfg(feature = "tls")]
    if let Some((chain, key)) = &port.tls {
        let tls = cofferdam_connector::ServerTls::from_pem_files(chain, key);
        return Ok(service.tls(&tls.map_err(|cause| wanted.error(cause))?));
    }
    Ok(service)
}

/// Leaves a quarter of the process's descriptors for files, upstreams and the admin listener.
fn within_descriptors(limits: &Limits) -> Limits {
    let descriptors = getrlimit(Resource::Nofile).current.and_then(|it| usize::try_from(it).ok());
    let mut limits = limits.clone();
    limits.max_connections =
        limits.max_connections.min(descriptors.map_or(usize::MAX, |it| it - it / 4));
    limits
}
