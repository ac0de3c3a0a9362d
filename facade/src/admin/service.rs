//! Starts and stops the admin listener.

use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use async_lock::OnceCell;
use cofferdam_connector::ServerTls;
use cofferdam_connector::reactor::Reactor;
use cofferdam_connector::server::{Http, Listener, Port, Service};
use cofferdam_pool::{Pool, Queue};
use parking_lot::Mutex;

use super::Admin;
use super::guard::Guard;
use super::routes::Api;
use crate::monitoring::Sampler;
use crate::runtime::{Engine, InheritedSockets};
use crate::{Limits, Metrics, Outcome, ServerError, SocketOptions};

const MAX_CONNECTIONS: usize = 128;
const MAX_BODY_SIZE: u64 = 16 * 1024;
const WAITING_CHANGES: usize = 16;
const WAITING_SCRAPES: usize = 16;
/// How long a close waits for the last answers to be sent.
const LAST_ANSWERS_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct AdminService {
    admin: Option<AdminListener>,
}

struct AdminListener {
    api: Arc<Api>,
    address: SocketAddr,
    state: Mutex<State>,
}

enum State {
    Bound(Reactor, Port, Service),
    Serving(Reactor, Listener),
    /// A new process accepts. This one answers what it has accepted.
    #[cfg(feature = "upgrade")]
    Draining(Reactor, cofferdam_connector::server::Connections),
    Closed,
}

impl AdminService {
    /// Does all that can fail.
    pub(crate) fn bind(
        settings: &Admin,
        metrics: Metrics,
        sampler: Arc<Sampler>,
        sockets: &InheritedSockets,
    ) -> Result<Self, ServerError> {
        Ok(Self { admin: Some(AdminListener::bind(settings, metrics, sampler, sockets)?) })
    }

    pub(crate) fn open(&self, engine: &Arc<Engine>) {
        let Some(admin) = &self.admin else { return };
        admin.api.engine.get_or_init(|| Arc::downgrade(engine));
        let mut state = admin.state.lock();
        if let State::Bound(reactor, port, service) = std::mem::replace(&mut *state, State::Closed)
        {
            let listener = port.serve(reactor.handle(), service);
            *state = State::Serving(reactor, listener);
            tracing::info!("the admin listens on {}", admin.address);
        }
    }

    pub(super) fn address(&self) -> Option<SocketAddr> {
        self.admin.as_ref().map(|admin| admin.address)
    }

    pub(crate) fn token(&self) -> Option<&str> {
        self.admin.as_ref().map(|admin| admin.api.guard.token())
    }
}

#[cfg(feature = "upgrade")]
impl AdminService {
    /// Returns the listener's address as configured, and a copy of its socket.
    pub(crate) fn socket(&self) -> Option<(&str, std::io::Result<std::os::fd::OwnedFd>)> {
        let admin = self.admin.as_ref()?;
        let State::Serving(_, listener) = &*admin.state.lock() else { return None };
        let socket = std::os::fd::AsFd::as_fd(listener).try_clone_to_owned();
        Some((&admin.api.settings.address, socket))
    }

    pub(crate) fn stop_accepting(&self) {
        let Some(mut state) = self.admin.as_ref().map(|admin| admin.state.lock()) else { return };
        if let State::Serving(reactor, listener) = std::mem::replace(&mut *state, State::Closed) {
            listener.connections().keep_idle_until(Instant::now() + LAST_ANSWERS_TIMEOUT);
            *state = State::Draining(reactor, listener.close());
        }
    }
}

impl AdminService {
    /// Reads the certificate again, and returns what puts it to use.
    pub(crate) fn prepare_renewal(&self) -> Result<Box<dyn FnOnce() + '_>, ServerError> {
        let service = self.admin.as_ref().map(|admin| service(&admin.api)).transpose()?;
        Ok(Box::new(move || {
            if let Some((admin, service)) = self.admin.as_ref().zip(service)
                && let State::Serving(_, listener) = &*admin.state.lock()
            {
                listener.replace_service(service);
            }
        }))
    }

    /// Tells the outcome to whoever asked for the shutdown, and stops.
    pub(crate) fn close(&self, outcome: &Outcome) {
        let Some(admin) = &self.admin else { return };
        let _already_set = admin.api.shutdown_outcome.set_blocking(outcome.clone());
        let state = std::mem::replace(&mut *admin.state.lock(), State::Closed);
        match state {
            State::Serving(_reactor, listener) => {
                _ = listener.close().wait_closed(LAST_ANSWERS_TIMEOUT)
            }
            #[cfg(feature = "upgrade")]
            State::Draining(_reactor, connections) => {
                _ = connections.wait_closed(LAST_ANSWERS_TIMEOUT)
            }
            _ => {}
        }
        admin.api.changes.shutdown();
        admin.api.traces.shutdown();
    }
}

impl AdminListener {
    fn bind(
        settings: &Admin,
        metrics: Metrics,
        sampler: Arc<Sampler>,
        sockets: &InheritedSockets,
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
            changes: one_thread("admin-change", WAITING_CHANGES)?,
            traces: one_thread("admin-trace", MAX_CONNECTIONS)?,
            engine: OnceLock::new(),
            shutdown_outcome: OnceCell::new(),
            started: Instant::now(),
        });
        let service = service(&api)?;
        let port = sockets.take_or_bind("admin", &settings.address, &SocketOptions::default())?;
        let reactor = Reactor::builder().name("admin").io_threads(1).spin(Duration::ZERO).start();
        let reactor = reactor.map_err(|cause| failure(settings, cause))?;
        Ok(Self {
            api,
            address: port.address(),
            state: State::Bound(reactor, port, service).into(),
        })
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
