//! The front server: public requests on one port, engines' links on another.

mod headers;
mod lease;
mod link;
mod link_pool;
mod registrar;
mod relay;

use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use link_pool::LinkPool;
use registrar::Registrar;
use relay::Relay;

use super::Secret;
use crate::ServerTls;
use crate::reactor::Handle;
use crate::server::{Connections, Dispatcher, Http, Limits, Listener, Port, Service};

/// Passes public requests to the engines that have registered with it.
///
/// To stop gracefully, [`close`](Self::close) it, wait, and drop it. Dropping it cuts every link.
pub struct Gateway {
    public: Option<Listener>,
    public_address: SocketAddr,
    clients: Connections,
    registration: Listener,
    link_pool: Arc<LinkPool>,
}

impl Gateway {
    /// Takes links from engines that know `secret`.
    pub fn builder(secret: Secret) -> GatewayBuilder {
        GatewayBuilder {
            secret,
            max_queue: 1024,
            max_queue_wait: Duration::from_secs(30),
            limits: Limits::default(),
            public_tls: None,
            registration_tls: None,
        }
    }

    /// Returns the address for clients.
    pub fn public_address(&self) -> SocketAddr {
        self.public_address
    }

    /// Returns the address for engines.
    pub fn registration_address(&self) -> SocketAddr {
        self.registration.address()
    }

    /// Returns the number of links, busy or idle.
    pub fn links(&self) -> usize {
        self.link_pool.links()
    }

    /// Returns the number of requests that wait for a link.
    pub fn queued(&self) -> usize {
        self.link_pool.queued()
    }

    /// Closes the public port, begins to drain the clients' connections, and returns those.
    ///
    /// Engines can still register, because queued requests need their links.
    pub fn close(&mut self) -> Connections {
        self.public.take().map(Listener::close);
        self.clients.clone()
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        self.registration.connections().abort();
    }
}

impl fmt::Debug for Gateway {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gateway")
            .field("public_address", &self.public_address)
            .field("links", &self.links())
            .finish_non_exhaustive()
    }
}

/// The settings of a [`Gateway`].
#[derive(Clone, Debug)]
#[must_use]
pub struct GatewayBuilder {
    secret: Secret,
    max_queue: usize,
    max_queue_wait: Duration,
    limits: Limits,
    public_tls: Option<ServerTls>,
    registration_tls: Option<ServerTls>,
}

impl GatewayBuilder {
    /// Sets how many requests may wait for a link. Further ones get 503. Default: 1024.
    pub fn max_queue(mut self, requests: usize) -> Self {
        self.max_queue = requests;
        self
    }

    /// Sets how long a request may wait for a link before it gets 503. Default: 30 s.
    pub fn max_queue_wait(mut self, limit: Duration) -> Self {
        self.max_queue_wait = limit;
        self
    }

    /// Sets the limits of the public port.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }

    /// Requires TLS of clients.
    pub fn public_tls(mut self, tls: ServerTls) -> Self {
        self.public_tls = Some(tls);
        self
    }

    /// Requires TLS of engines. Without it, the secret and all requests travel in the clear.
    pub fn registration_tls(mut self, tls: ServerTls) -> Self {
        self.registration_tls = Some(tls);
        self
    }

    /// Begins to accept on both ports.
    pub fn start(self, reactor: &Handle, public: Port, registration: Port) -> Gateway {
        let link_pool = Arc::new(LinkPool::new(self.max_queue, self.max_queue_wait));
        let relay = Relay(Arc::clone(&link_pool));
        let registrar = Registrar { secret: self.secret, link_pool: Arc::clone(&link_pool) };
        let public = public.serve(reactor, service(relay, self.limits, self.public_tls));
        let registration = registration
            .serve(reactor, service(registrar, registrar::limits(), self.registration_tls));
        Gateway {
            public_address: public.address(),
            clients: public.connections().clone(),
            public: Some(public),
            registration,
            link_pool,
        }
    }
}

fn service(dispatcher: impl Dispatcher, limits: Limits, tls: Option<ServerTls>) -> Service {
    let http = Http::new(Arc::new(dispatcher)).preserve_header_case(true);
    let plain = Service::new(http).limits(limits);
    match tls {
        Some(tls) => plain.tls(&tls),
        None => plain,
    }
}
