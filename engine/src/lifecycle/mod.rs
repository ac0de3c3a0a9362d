//! Runs a [`ServerSpec`]: the pools, the routing table and the connections, and the changes to them.
//!
//! Every change, the start included, goes through `apply`.

mod alerts;
mod apply;
mod certificates;
mod changes;
mod deployment;
mod dry_run;
mod evidence;
mod extension;
mod handlers;
mod listeners;
mod pools;
mod protocols;
mod registered;
mod retirement;
mod sampler;
mod settings;
mod shutdown;
mod snapshot;
mod sockets;
mod threads;
mod upgrade;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::num::NonZero;
use std::sync::Arc;
use std::thread;

pub use alerts::SharedSink;
pub use alerts::host_name;
use apply::Renew;
use arc_swap::ArcSwap;
use cofferdam_connector::reactor::Reactor;
use cofferdam_monitor::Watchdog;
use cofferdam_pool::{Handle, Pool};
pub(crate) use deployment::Deployment;
pub use dry_run::dry_run;
pub use extension::{Change, Commit, Extension};
use handlers::HandlerRegistry;
pub(crate) use listeners::RunningListener;
use parking_lot::Mutex;
pub use pools::Bulkheads;
pub use registered::{Part, Registered, Registration};
use retirement::Retirement;
pub use sampler::Sampler;
pub use settings::Settings;
pub use settings::SpecSource;
pub use shutdown::Outcome;
use shutdown::Shutdown;
pub use snapshot::PoolSnapshot;
pub use sockets::InheritedSockets;
pub use threads::threads_of;
pub use threads::{RunningRequest, ThreadInfo};
pub use upgrade::UpgradeHooks;

use crate::ServerError;
use crate::bulkhead::{Bulkhead, Fences};
use crate::request::Shared;
use crate::spec::ServerSpec;

/// A spec, and the parts that carry it out.
#[derive(Clone, Default)]
pub struct Running {
    pub spec: ServerSpec,
    /// In the order of the spec, as are `deployments`.
    pub connections: Vec<Arc<RunningListener>>,
    pub deployments: Vec<Arc<Deployment>>,
    pub bulkheads: BTreeMap<String, Arc<Bulkhead>>,
}

impl Running {
    /// Returns the address that the listener of this name has bound.
    pub fn address(&self, listener: &str) -> Option<SocketAddr> {
        self.connections[self.spec.connections.iter().position(|it| it.name == listener)?].address
    }
}

pub struct Engine {
    pub settings: Settings,
    pub shared: Arc<Shared>,
    pub running: ArcSwap<Running>,
    /// The program's own pools and layers.
    pub registered: Vec<Registered>,
    pub retirement: Retirement,
    pub shutdown: Shutdown,
    /// What was changed since the files were last read.
    pub changes: Mutex<Vec<String>>,
    /// Held throughout a change. Readers need not take it.
    changing: Mutex<()>,
    handlers: HandlerRegistry,
    pub watchdog: Watchdog,
    pub fences: Arc<Fences>,
    pub sampler: Arc<Sampler>,
    reactor: Mutex<Option<Reactor>>,
    /// False in a test server.
    uses_sockets: bool,
}

impl Engine {
    pub fn start(
        settings: Settings,
        spec: ServerSpec,
        uses_sockets: bool,
    ) -> Result<Arc<Self>, ServerError> {
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        let mut reactor = Reactor::builder().io_threads(spec.selectors(cores));
        if let Some(spin) = spec.spin {
            reactor = reactor.spin(spin);
        }
        let reactor = reactor.start().map_err(ServerError::server)?;
        let mut shared = Shared::new(reactor.handle().clone(), settings.observer.clone());
        shared.shows_query_values = settings.shows_query_values;
        shared.operator_rules = Arc::clone(&settings.operator_rules);
        shared.error_hook = settings.error_hook.clone();
        shared.traces_requests = settings.traces_requests;
        let watchdog = alerts::start_watchdog(&settings)?;
        let fences = Fences::new(reactor.handle().clone());
        let engine = Arc::new(Self {
            registered: Registered::start_all(&settings, &watchdog, &fences)?,
            shared: Arc::new(shared),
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
            handlers: HandlerRegistry::default(),
            watchdog,
            fences,
            sampler: settings.sampler.clone().unwrap_or_default(),
            reactor: Mutex::new(Some(reactor)),
            uses_sockets,
            settings,
        });
        engine.sampler.start(&engine).map_err(ServerError::server)?;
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
