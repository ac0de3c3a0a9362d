//! Runs a [`ServerSpec`]: the pools, the routing table and the connections, and the changes to them.
//!
//! Every change, the start included, goes through `apply`.

mod alerts;
mod apply;
mod certificates;
mod changes;
mod deployment;
mod dry_run;
mod handlers;
mod listeners;
mod pools;
mod protocols;
mod registered;
mod retirement;
mod settings;
mod shutdown;
mod sockets;
mod threads;
mod upgrade;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::num::NonZero;
use std::sync::Arc;
use std::thread;

use alerts::Alerts;
pub(crate) use alerts::SharedSink;
#[cfg(feature = "admin")]
pub(crate) use alerts::host_name;
use apply::Renew;
use arc_swap::ArcSwap;
use cofferdam_connector::reactor::Reactor;
use cofferdam_pool::{Handle, Pool};
pub(crate) use deployment::Deployment;
pub(crate) use dry_run::dry_run;
use handlers::HandlerRegistry;
pub(crate) use listeners::RunningListener;
use parking_lot::Mutex;
pub(crate) use pools::Bulkheads;
pub(crate) use registered::{Part, Registered, Registration};
use retirement::Retirement;
#[cfg(feature = "xml")]
pub(crate) use settings::SpecSource;
pub(crate) use settings::{AdminHooks, Settings};
pub use shutdown::Outcome;
use shutdown::Shutdown;
pub(crate) use sockets::InheritedSockets;
#[cfg(feature = "metrics")]
pub(crate) use threads::threads_of;
pub use threads::{RunningRequest, ThreadInfo};
pub(crate) use upgrade::UpgradeHooks;

use crate::ServerError;
use crate::bulkhead::Bulkhead;
use crate::request::Shared;
use crate::spec::ServerSpec;

/// A spec, and the parts that carry it out.
#[derive(Clone, Default)]
pub(crate) struct Running {
    pub(crate) spec: ServerSpec,
    /// In the order of the spec, as are `deployments`.
    pub(crate) connections: Vec<Arc<RunningListener>>,
    pub(crate) deployments: Vec<Arc<Deployment>>,
    pub(crate) bulkheads: BTreeMap<String, Arc<Bulkhead>>,
}

impl Running {
    /// Returns the address that the listener of this name has bound.
    pub(crate) fn address(&self, listener: &str) -> Option<SocketAddr> {
        self.connections[self.spec.connections.iter().position(|it| it.name == listener)?].address
    }
}

pub(crate) struct Engine {
    pub(crate) settings: Settings,
    pub(crate) shared: Arc<Shared>,
    pub(crate) running: ArcSwap<Running>,
    /// The program's own pools and layers.
    pub(crate) registered: Vec<Registered>,
    pub(crate) retirement: Retirement,
    pub(crate) shutdown: Shutdown,
    admin: Option<Arc<dyn AdminHooks>>,
    /// What was changed since the files were last read.
    pub(crate) changes: Mutex<Vec<String>>,
    /// Held throughout a change. Readers need not take it.
    changing: Mutex<()>,
    #[cfg(feature = "xml")]
    pub(crate) access_logs: Arc<crate::telemetry::ConfiguredLogs>,
    handlers: HandlerRegistry,
    alerts: Alerts,
    reactor: Mutex<Option<Reactor>>,
    /// False in a test server.
    uses_sockets: bool,
}

impl Engine {
    pub(crate) fn start(
        settings: Settings,
        spec: ServerSpec,
        admin: Option<Arc<dyn AdminHooks>>,
        uses_sockets: bool,
    ) -> Result<Arc<Self>, ServerError> {
        // The workers need the other half: on two busy cores, a second selector only gets in the way.
        let half_the_cores = thread::available_parallelism().map_or(1, NonZero::get) / 2;
        let mut reactor = Reactor::builder().io_threads(spec.io_threads.unwrap_or(half_the_cores));
        if let Some(spin) = spec.spin {
            reactor = reactor.spin(spin);
        }
        let reactor = reactor.start().map_err(ServerError::server)?;
        let observer = admin.as_ref().and_then(|admin| admin.observer());
        #[cfg(feature = "xml")]
        let access_logs = Arc::new(crate::telemetry::ConfiguredLogs::new(
            observer.as_ref().is_some_and(|it| it.logs_requests()),
        ));
        let mut shared = Shared::new(reactor.handle().clone(), observer);
        #[cfg(feature = "xml")]
        shared.configured_logs.replace(Arc::clone(&access_logs) as _);
        shared.shows_query_values = settings.shows_query_values;
        shared.error_hook = settings.error_hook.clone();
        shared.traces_requests = settings.traces_requests;
        let alerts = Alerts::start(&settings)?;
        let engine = Arc::new(Self {
            registered: Registered::start_all(&settings, &alerts.watchdog, reactor.handle())?,
            shared: Arc::new(shared),
            admin,
            running: ArcSwap::from_pointee(Running {
                spec: ServerSpec {
                    io_threads: spec.io_threads,
                    spin: spec.spin,
                    ..ServerSpec::default()
                },
                ..Running::default()
            }),
            retirement: Retirement::new(settings.grace),
            shutdown: Shutdown::default(),
            changes: Mutex::default(),
            changing: Mutex::default(),
            #[cfg(feature = "xml")]
            access_logs,
            handlers: HandlerRegistry::default(),
            alerts,
            reactor: Mutex::new(Some(reactor)),
            uses_sockets,
            settings,
        });
        engine.apply(spec, Renew::Nothing)?;
        Ok(engine)
    }
}

/// Runs the user's code on a thread of its own, where it may hang. If the system refuses the
/// thread, it runs here.
fn run_in_background(task: impl FnOnce() + Send + 'static) -> Option<Handle<()>> {
    let pool = Pool::builder("background").workers(0..=1).build().expect("the sizes are valid");
    pool.submit(task).map_err(|rejected| rejected.into_task()()).ok()
}
