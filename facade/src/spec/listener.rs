//! Where requests come from.

use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;

use cofferdam_connector::server::{Dispatcher, Http, Service};
use ipnet::IpNet;

use super::Workers;
use crate::runtime::{DialContext, StartDialing};
use crate::{Limits, ServerError, SocketOptions};

/// A listener or a connector.
#[derive(Clone)]
pub(crate) struct ConnectionPlan {
    pub(crate) name: String,
    /// Its element in a file, such as `http-listener`.
    pub(crate) kind: &'static str,
    pub(crate) workers: Workers,
    pub(crate) limits: Limits,
    pub(crate) trusted_proxies: Vec<IpNet>,
    /// Whether its requests stay on its own pool.
    pub(crate) pinned: bool,
    pub(crate) link: Link,
}

#[derive(Clone)]
pub(crate) enum Link {
    Port(Arc<PortPlan>),
    #[cfg_attr(not(feature = "reverse"), expect(dead_code))]
    Dial(Arc<dyn Dial>),
}

type Speak = dyn Fn(Arc<dyn Dispatcher>) -> Result<Service, String> + Send + Sync;

#[derive(Clone)]
pub(crate) struct PortPlan {
    pub(crate) address: String,
    pub(crate) options: SocketOptions,
    /// The certificate chain's file and the key's.
    #[cfg(feature = "tls")]
    pub(crate) tls: Option<(std::path::PathBuf, std::path::PathBuf)>,
    pub(crate) speak: Arc<Speak>,
}

/// The settings of a connector that dials out.
pub(crate) trait Dial: Send + Sync {
    /// Returns where it dials, for people to read.
    fn target(&self) -> String;

    /// Returns all its settings, with its secret and what its files now hold. A connector whose
    /// recipe is unchanged keeps running.
    fn recipe(&self) -> String;

    /// Judges its settings together with those of its pool.
    fn check(&self, workers: &Workers) -> Result<(), String>;

    /// Does all that can fail, and returns the rest.
    fn prepare(&self, site: DialContext) -> Result<StartDialing, String>;
}

impl ConnectionPlan {
    pub(crate) fn new(kind: &'static str, name: String, workers: Workers, link: Link) -> Self {
        Self {
            name,
            kind,
            workers,
            limits: Limits::default(),
            trusted_proxies: Vec::new(),
            pinned: false,
            link,
        }
    }

    pub(crate) fn pool_id(&self) -> String {
        format!("connection/{}", self.name)
    }

    pub(crate) fn error(
        &self,
        cause: impl Into<Box<dyn std::error::Error + Send + Sync>>,
    ) -> ServerError {
        ServerError::part(self.kind, &self.name, cause)
    }

    /// A prefix that is too long for its address stands for that address alone.
    pub(crate) fn trust(&mut self, address: IpAddr, prefix_len: u8) {
        self.trusted_proxies.push(IpNet::new(address, prefix_len).unwrap_or(address.into()));
    }

    pub(super) fn check(&self) -> Result<(), ServerError> {
        match &self.link {
            Link::Port(_) => Ok(()),
            Link::Dial(dial) => dial.check(&self.workers).map_err(|cause| self.error(cause)),
        }
    }
}

/// A port, its protocol, and the pool `connection/NAME` for requests that no other level takes.
#[derive(Clone)]
#[must_use]
pub struct Listener(pub(crate) ConnectionPlan);

impl Listener {
    /// Describes an HTTP listener on `address`, such as `0.0.0.0:8080`.
    ///
    /// Port 0 picks a free port, which [`Server::address`](crate::Server::address) tells.
    pub fn http(name: impl Into<String>, address: impl ToString, workers: Workers) -> Self {
        Self::speaking("http-listener", name.into(), address.to_string(), workers, |to| {
            Ok(Service::new(Http::new(to)))
        })
    }

    /// Changes its limits, as in `.limits(|limits| limits.max_body_size = 1 << 20)`.
    pub fn limits(mut self, adjust: impl FnOnce(&mut Limits)) -> Self {
        adjust(&mut self.0.limits);
        self
    }

    /// Changes the options of its socket. They take effect when the port is bound.
    pub fn socket_options(self, adjust: impl FnOnce(&mut SocketOptions)) -> Self {
        self.with_port(|port| adjust(&mut port.options))
    }

    /// Requires TLS, with a certificate chain and key in PEM files. A reload reads them again.
    #[cfg(feature = "tls")]
    pub fn tls(
        self,
        chain: impl Into<std::path::PathBuf>,
        key: impl Into<std::path::PathBuf>,
    ) -> Self {
        self.with_port(|port| port.tls = Some((chain.into(), key.into())))
    }

    /// Believes the `Forwarded`, `X-Forwarded-*` and `X-Request-Id` headers of peers in this network.
    pub fn trust_proxies(mut self, network: IpAddr, prefix_len: u8) -> Self {
        self.0.trust(network, prefix_len);
        self
    }

    pub(crate) fn speaking(
        kind: &'static str,
        name: String,
        address: String,
        workers: Workers,
        speak: impl Fn(Arc<dyn Dispatcher>) -> Result<Service, String> + Send + Sync + 'static,
    ) -> Self {
        let port = PortPlan {
            address,
            options: SocketOptions::default(),
            #[cfg(feature = "tls")]
            tls: None,
            speak: Arc::new(speak),
        };
        Self(ConnectionPlan::new(kind, name, workers, Link::Port(Arc::new(port))))
    }

    fn with_port(mut self, adjust: impl FnOnce(&mut PortPlan)) -> Self {
        if let Link::Port(port) = &mut self.0.link {
            adjust(Arc::make_mut(port));
        }
        self
    }
}

impl fmt::Debug for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Listener")
            .field("name", &self.0.name)
            .field("kind", &self.0.kind)
            .finish_non_exhaustive()
    }
}
