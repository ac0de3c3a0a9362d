//! A listener.

use std::fmt;
use std::net::IpAddr;

use cofferdam_engine::spec::{ListenerSpec, PortSpec, Protocol, Transport, Workers};

use crate::{Limits, SocketOptions};

/// A port, its protocol, and the pool `connection/NAME` for requests that no other level takes.
#[derive(Clone)]
#[must_use]
pub struct Listener(pub(crate) ListenerSpec);

impl Listener {
    /// Describes an HTTP listener on `address`, such as `0.0.0.0:8080`.
    ///
    /// Port 0 picks a free port, which [`Server::address`](crate::Server::address) tells.
    pub fn http(name: impl Into<String>, address: impl ToString, workers: Workers) -> Self {
        Self::new(name.into(), address.to_string(), workers, Protocol::Http)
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
        self.with_port(|port| port.tls = Some(cofferdam_engine::spec::Certificate::new(chain, key)))
    }

    /// Redirects each request to the same URL with `https` and this port.
    ///
    /// It still serves `/.well-known/acme-challenge/`, and what a trusted proxy received over TLS.
    pub fn redirect_to_https(mut self, port: u16) -> Self {
        self.0.redirect_to_https = Some(port);
        self
    }

    /// Believes the `Forwarded`, `X-Forwarded-*` and `X-Request-Id` headers of peers in this network.
    pub fn trust_proxies(mut self, network: IpAddr, prefix_len: u8) -> Self {
        self.0.trust(network, prefix_len);
        self
    }

    /// Requires the PROXY protocol, version 1 or 2, and takes it from balancers in this network.
    ///
    /// Once one is given, all other connections are closed unread.
    pub fn proxy_protocol_from(self, network: IpAddr, prefix_len: u8) -> Self {
        self.with_port(|port| port.expect_proxy_protocol(network, prefix_len))
    }

    /// Admits peers in this network. Once one is given, all other connections are closed unread.
    pub fn allow_peers(mut self, network: IpAddr, prefix_len: u8) -> Self {
        self.0.rules.allow_peers(network, prefix_len);
        self
    }

    pub(crate) fn new(name: String, address: String, workers: Workers, protocol: Protocol) -> Self {
        Self(ListenerSpec::new(name, workers, Transport::Port(PortSpec::new(address, protocol))))
    }

    fn with_port(mut self, adjust: impl FnOnce(&mut PortSpec)) -> Self {
        match &mut self.0.transport {
            Transport::Port(port) => adjust(port),
            Transport::Dial(_) => unreachable!("a listener is made with a port"),
        }
        self
    }
}

impl fmt::Debug for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Listener")
            .field("name", &self.0.name)
            .field("kind", &self.0.kind())
            .finish_non_exhaustive()
    }
}
