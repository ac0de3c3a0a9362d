//! Runs a [`ServerSpec`]: the pools, the routing table and the connections, and the changes to them.
//!
//! A request goes `front` → `dispatch` → `hand_off` → `bulkhead` → handler, and its answer comes back through
//! the `rendezvous` of its `visit`. Every change, the start included, goes through `apply`.

mod alerts;
mod apply;
mod changes;
mod deployment;
mod handlers;
mod listeners;
mod protocols;
mod retirement;
mod settings;
mod shutdown;
mod threads;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::num::NonZero;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread;
use std::time::Duration;

use alerts::Alerts;
pub(crate) use alerts::SharedSink;
use apply::Renew;
use arc_swap::ArcSwap;
use cofferdam_connector::Budget;
use cofferdam_connector::reactor::{Handle, Reactor};
use cofferdam_pool::{Growth, Pool, Queue};
use cofferdam_router::{BlockedPatterns, Router};
pub(crate) use deployment::{Deployment, Mounted};
use handlers::HandlerRegistry;
pub(crate) use listeners::RunningListener;
#[cfg(feature = "admin")]
pub(crate) use listeners::bind;
use parking_lot::Mutex;
use retirement::Retirement;
pub(crate) use settings::Settings;
#[cfg(feature = "xml")]
pub(crate) use settings::SpecSource;
use shutdown::Shutdown;
pub use shutdown::{CutOff, Outcome};
#[cfg(feature = "admin")]
pub(crate) use threads::with_request;
pub use threads::{RunningRequest, ThreadInfo};

use crate::ServerError;
use crate::bulkhead::Bulkhead;
use crate::request::Observer;
use crate::spec::ServerSpec;

/// What requests need of the engine. It refers to no connection, so that they can refer to it.
pub(crate) struct Shared {
    pub(crate) table: ArcSwap<Table>,
    pub(crate) reactor: Handle,
    pub(crate) budget: Budget,
    /// Runs what a selector must not: the closers of an interrupt are the user's code.
    pub(crate) background: Pool,
    pub(crate) observer: Option<Arc<dyn Observer>>,
    pub(crate) in_flight: AtomicUsize,
    pub(crate) draining: AtomicBool,
    /// `Some` while a shutdown closes connections by force.
    pub(crate) cut_off: Mutex<Option<Vec<CutOff>>>,
}

/// A context's data is the handler for what no other takes.
pub(crate) struct Table {
    pub(crate) router: Router<Arc<Bulkhead>, Option<Arc<Mounted>>, Arc<Mounted>>,
    pub(crate) blocked: BlockedPatterns,
}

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
    pub(crate) retirement: Retirement,
    pub(crate) shutdown: Shutdown,
    #[cfg(feature = "admin")]
    pub(crate) admin: crate::admin::AdminService,
    /// What was changed since the files were last read.
    pub(crate) changes: Mutex<Vec<String>>,
    /// Held throughout a change. Readers need not take it.
    changing: Mutex<()>,
    handlers: HandlerRegistry,
    alerts: Alerts,
    reactor: Mutex<Option<Reactor>>,
    /// False in a test server.
    uses_sockets: bool,
}

impl Engine {
    pub(crate) fn start(settings: Settings, uses_sockets: bool) -> Result<Arc<Self>, ServerError> {
        let spec = settings.read_spec()?;
        // The workers need the other half: on two busy cores, a second selector only gets in the way.
        let half_the_cores = thread::available_parallelism().map_or(1, NonZero::get) / 2;
        let reactor = Reactor::builder().io_threads(spec.io_threads.unwrap_or(half_the_cores));
        let reactor = reactor.start().map_err(ServerError::server)?;
        #[cfg(feature = "admin")]
        let admin = crate::admin::AdminService::prepare(&settings, uses_sockets)?;
        let shared = Shared {
            #[cfg(feature = "admin")]
            observer: admin.observer(),
            ..Shared::new(reactor.handle())?
        };
        let engine = Arc::new(Self {
            shared: Arc::new(shared),
            #[cfg(feature = "admin")]
            admin,
            running: ArcSwap::from_pointee(Running {
                spec: ServerSpec { io_threads: spec.io_threads, ..ServerSpec::default() },
                ..Running::default()
            }),
            retirement: Retirement::new(settings.grace),
            shutdown: Shutdown::default(),
            changes: Mutex::default(),
            changing: Mutex::default(),
            handlers: HandlerRegistry::default(),
            alerts: Alerts::start(&settings)?,
            reactor: Mutex::new(Some(reactor)),
            uses_sockets,
            settings,
        });
        engine.apply(spec, Renew::Nothing)?;
        #[cfg(feature = "admin")]
        engine.admin.open(&engine);
        Ok(engine)
    }
}

impl Shared {
    /// Runs the user's code on a thread where it may hang, or here if the system refuses one.
    fn run_in_background(
        &self,
        chore: impl FnOnce() + Send + 'static,
    ) -> Option<cofferdam_pool::Handle<()>> {
        self.background.submit(chore).map_err(|rejected| rejected.into_task()()).ok()
    }

    fn new(reactor: &Handle) -> Result<Self, ServerError> {
        let table = Table {
            router: Router::builder().build().map_err(ServerError::server)?,
            blocked: BlockedPatterns::new(),
        };
        let background = Pool::builder("background")
            .workers(0..=16)
            .queue(Queue::Unbounded)
            .growth(Growth::ThreadsFirst);
        Ok(Self {
            table: ArcSwap::from_pointee(table),
            reactor: reactor.clone(),
            budget: Budget::default(),
            background: background
                .keep_alive(Duration::from_secs(1))
                .build()
                .map_err(ServerError::server)?,
            observer: None,
            in_flight: AtomicUsize::new(0),
            draining: AtomicBool::new(false),
            cut_off: Mutex::new(None),
        })
    }
}
