//! Connectors that dial out to a gateway.

use std::fmt;
use std::net::IpAddr;
use std::path::PathBuf;

use cofferdam_engine::spec::{
    ConnectorKind, ConnectorSpec, ListenerSpec, PemFile, Secret, Transport, Workers,
};

use crate::Limits;

/// Links to a `cofferdam gateway`, and the pool `connection/NAME` for the requests on them.
///
/// It keeps the connection model of JEUS on an open wire, and cannot talk to TmaxSoft's products.
/// A gateway that is not there fails no start: it is tried until it is.
///
/// ```
/// use cofferdam::{Connector, Server, Workers};
///
/// let connector = Connector::webtob("front", "127.0.0.1:9900", Workers::new(4..=32), "s3cret")
///     .connection_count(128);
/// let builder = Server::builder().connector(connector);
/// ```
#[derive(Clone)]
#[must_use]
pub struct Connector(pub(crate) ListenerSpec);

impl Connector {
    /// Describes a WebtoB-style connector, whose requests use every level of pool.
    ///
    /// `gateway` is the address of its `--register`, such as `gateway.example:9900`.
    pub fn webtob(
        name: impl Into<String>,
        gateway: impl ToString,
        workers: Workers,
        secret: impl Into<String>,
    ) -> Self {
        Self::new(ConnectorKind::Webtob, name.into(), gateway.to_string(), workers, secret.into())
    }

    /// Describes a Tmax-style connector, whose requests all run on its own pool.
    ///
    /// The pool's max must be at least the connection count.
    pub fn tmax(
        name: impl Into<String>,
        gateway: impl ToString,
        workers: Workers,
        secret: impl Into<String>,
    ) -> Self {
        Self::new(ConnectorKind::Tmax, name.into(), gateway.to_string(), workers, secret.into())
    }

    /// Sets the number of links. Each carries one request at a time. Default: the pool's max.
    pub fn connection_count(mut self, count: usize) -> Self {
        self.dialing().connection_count = count;
        self
    }

    /// With false, all requests run on the connector's own pool, whose min and max must both be the
    /// connection count. Default: true for WebtoB. For Tmax, true fails the start.
    pub fn use_nio(mut self, use_nio: bool) -> Self {
        self.dialing().use_nio = use_nio;
        self
    }

    /// Sets the name by which the gateway's log knows this engine. Default: the connector's name.
    pub fn registration_id(mut self, id: impl Into<String>) -> Self {
        self.dialing().registration_id = id.into();
        self
    }

    /// Requires TLS, and verifies the gateway against the system's roots.
    pub fn tls(mut self) -> Self {
        self.dialing().tls.get_or_insert_default();
        self
    }

    /// Requires TLS, and trusts only the certificates in this PEM file. A reload reads it again.
    pub fn tls_roots(mut self, file: impl Into<PathBuf>) -> Self {
        self.dialing().tls.get_or_insert_default().roots = Some(PemFile::new(file));
        self
    }

    /// Requires TLS, and this name in the gateway's certificate in place of the host that is dialled.
    pub fn tls_server_name(mut self, name: impl Into<String>) -> Self {
        self.dialing().tls.get_or_insert_default().server_name = Some(name.into());
        self
    }

    /// Lets the secret and the requests leave this machine without TLS, which else fails the start.
    pub fn allow_plain_text(mut self) -> Self {
        self.dialing().allow_plain_text = true;
        self
    }

    /// Changes its limits on requests, as [`Listener::limits`](crate::Listener::limits) does.
    pub fn limits(mut self, adjust: impl FnOnce(&mut Limits)) -> Self {
        adjust(&mut self.0.limits);
        self
    }

    /// Believes the `Forwarded`, `X-Forwarded-*` and `X-Request-Id` headers of the gateway's clients
    /// in this network.
    pub fn trust_proxies(mut self, network: IpAddr, prefix_len: u8) -> Self {
        self.0.trust(network, prefix_len);
        self
    }

    fn new(
        kind: ConnectorKind,
        name: String,
        gateway: String,
        workers: Workers,
        secret: String,
    ) -> Self {
        let connector = ConnectorSpec {
            kind,
            gateway,
            secret: Secret::new(secret),
            registration_id: name.clone(),
            connection_count: *workers.size.end(),
            use_nio: kind == ConnectorKind::Webtob,
            tls: None,
            allow_plain_text: false,
        };
        Self(ListenerSpec::new(name, workers, Transport::Dial(connector)))
    }

    fn dialing(&mut self) -> &mut ConnectorSpec {
        match &mut self.0.transport {
            Transport::Dial(connector) => connector,
            Transport::Port(_) => unreachable!("a connector is made with a gateway"),
        }
    }
}

impl fmt::Debug for Connector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connector")
            .field("name", &self.0.name)
            .field("kind", &self.0.kind())
            .finish_non_exhaustive()
    }
}
