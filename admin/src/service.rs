//! Starts and stops the admin listener.

use std::net::SocketAddr;
use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use std::{io, mem};

use async_lock::OnceCell;
use cofferdam_connector::ServerTls;
use cofferdam_connector::reactor::Reactor;
use cofferdam_connector::reactor::SocketOptions;
use cofferdam_connector::server::Limits;
use cofferdam_connector::server::{Http, Listener, Port, Service};
use cofferdam_engine::lifecycle::{Change, Commit, Engine, Extension, Settings};
use cofferdam_engine::spec::ServerSpec;
use cofferdam_engine::{Outcome, ServerError};
use cofferdam_pool::{Pool, Queue};
use cofferdam_telemetry::{Metrics, Sampler, Telemetry};
use parking_lot::Mutex;

use super::Admin;
use super::guard::Guard;
use super::levers::Levers;
use super::routes::Api;

const MAX_CONNECTIONS: usize = 128;
const MAX_BODY_SIZE: u64 = 16 * 1024;
const WAITING_CHANGES: usize = 16;
const WAITING_SCRAPES: usize = 16;
/// How long a close waits for the last answers to be sent.
const LAST_ANSWERS_TIMEOUT: Duration = Duration::from_secs(1);

/// An admin listener, from its bind to its close.
pub struct AdminService {
    api: Arc<Api>,
    address: SocketAddr,
    state: Mutex<State>,
}

enum State {
    Bound(Reactor, Port, Service),
    Serving(Reactor, Listener),
    /// A new process accepts. This one answers what it has accepted.
    Draining(Reactor, cofferdam_connector::server::Connections),
    Closed,
}

impl AdminService {
    /// Does all that can fail.
    pub fn bind(
        settings: &Admin,
        metrics: Metrics,
        telemetry: Arc<Telemetry>,
        sampler: Arc<Sampler>,
        engine: &Settings,
    ) -> Result<Self, ServerError> {
        // The threads are there from the start, because an incident may leave none to be had.
        let one_thread = |name, waiting| {
            let pool = Pool::builder(name).workers(1..=1).prestart(true);
            pool.queue(Queue::Bounded(waiting)).build().map_err(|cause| failure(settings, cause))
        };
        let api = Arc::new(Api {
            guard: Guard::new(settings).map_err(|cause| failure(settings, cause))?,
            settings: settings.clone(),
            own_metrics: metrics
                .has_sources()
                .then(|| one_thread("admin-metrics", WAITING_SCRAPES))
                .transpose()?,
            metrics,
            sampler,
            levers: Arc::new(Levers::new(
                Arc::clone(&engine.operator_rules),
                telemetry.state_folder(),
            )),
            telemetry,
            changes: one_thread("admin-change", WAITING_CHANGES)?,
            traces: one_thread("admin-trace", MAX_CONNECTIONS)?,
            engine: OnceLock::new(),
            shutdown_outcome: OnceCell::new(),
            started: Instant::now(),
        });
        let service = service(&api)?;
        let port =
            engine.sockets.take_or_bind("admin", &settings.address, &SocketOptions::default())?;
        let reactor = Reactor::builder().name("admin").io_threads(1).spin(Duration::ZERO).start();
        let reactor = reactor.map_err(|cause| failure(settings, cause))?;
        Ok(Self {
            api,
            address: port.address(),
            state: State::Bound(reactor, port, service).into(),
        })
    }

    /// Begins to serve, once the engine has started.
    pub fn open(&self, engine: &Arc<Engine>) {
        self.api.engine.get_or_init(|| Arc::downgrade(engine));
        let mut state = self.state.lock();
        if let State::Bound(reactor, port, service) = mem::replace(&mut *state, State::Closed) {
            let listener = port.serve(reactor.handle(), service);
            *state = State::Serving(reactor, listener);
            tracing::info!("the admin listens on {}", self.address);
        }
    }

    /// Returns the address that it has bound.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Returns the token, whether given or made.
    pub fn token(&self) -> &str {
        self.api.guard.token()
    }

    /// Returns its address as configured, and a copy of its socket for a new process.
    pub fn socket(&self) -> Option<(&str, io::Result<OwnedFd>)> {
        let State::Serving(_, listener) = &*self.state.lock() else { return None };
        Some((&self.api.settings.address, listener.as_fd().try_clone_to_owned()))
    }

    /// Leaves new connections to the new process.
    pub fn stop_accepting(&self) {
        let mut state = self.state.lock();
        if let State::Serving(reactor, listener) = mem::replace(&mut *state, State::Closed) {
            listener.connections().keep_idle_until(Instant::now() + LAST_ANSWERS_TIMEOUT);
            *state = State::Draining(reactor, listener.close());
        }
    }
}

impl Extension for AdminService {
    fn own_paths(&self, _: &ServerSpec) -> Vec<PathBuf> {
        self.api.settings.tls.iter().flat_map(|(chain, key)| [chain, key]).cloned().collect()
    }

    /// A reload reads the certificate again.
    fn prepare<'a>(&'a self, change: Change<'a>) -> Result<Commit<'a>, ServerError> {
        let service = change.is_reload.then(|| service(&self.api)).transpose()?;
        Ok(Box::new(move || {
            if let (Some(service), State::Serving(_, listener)) = (service, &*self.state.lock()) {
                listener.replace_service(service);
            }
        }))
    }

    /// Tells the outcome to whoever asked for the shutdown, and stops.
    fn close(&self, outcome: &Outcome) {
        let _already_set = self.api.shutdown_outcome.set_blocking(outcome.clone());
        let state = mem::replace(&mut *self.state.lock(), State::Closed);
        match state {
            State::Serving(_reactor, listener) => {
                _ = listener.close().wait_closed(LAST_ANSWERS_TIMEOUT)
            }
            State::Draining(_reactor, connections) => {
                _ = connections.wait_closed(LAST_ANSWERS_TIMEOUT)
            }
            _ => {}
        }
        self.api.changes.shutdown();
        self.api.traces.shutdown();
    }
}

fn service(api: &Arc<Api>) -> Result<Service, ServerError> {
    let mut limits = Limits::default();
    (limits.max_connections, limits.max_body_size) = (MAX_CONNECTIONS, MAX_BODY_SIZE);
    let service = Service::new(Http::new(Arc::clone(api) as _)).limits(limits);
    let Some((chain, key)) = &api.settings.tls else { return Ok(service) };
    let tls = ServerTls::from_pem_files(chain, key);
    Ok(service.tls(&tls.map_err(|cause| failure(&api.settings, cause))?))
}

fn failure(
    admin: &Admin,
    cause: impl Into<Box<dyn std::error::Error + Send + Sync>>,
) -> ServerError {
    ServerError::part("admin listener", &admin.address, cause)
}
