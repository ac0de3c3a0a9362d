//! Where requests come from: a listener on a port, or a connector that dials out.

use std::net::IpAddr;

use cofferdam_connector::reactor::SocketOptions;
use cofferdam_connector::server::Limits;
use cofferdam_connector::server::tcp::Framing;
use cofferdam_router::CanonicalPath;
use http::Uri;
use ipnet::IpNet;

use super::rules::peer_network;
use super::{ByAddress, ListenerRules, Workers};
use crate::error::{Cause, ServerError};

/// A listener or a connector.
#[derive(Clone, Debug, PartialEq)]
pub struct ListenerSpec {
    pub name: String,
    pub workers: Workers,
    pub limits: Limits,
    pub trusted_proxies: Vec<IpNet>,
    /// The port of the https URLs to which requests in plain text are redirected.
    pub redirect_to_https: Option<u16>,
    pub rules: ListenerRules,
    pub transport: Transport,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Transport {
    Port(PortSpec),
    Dial(super::ConnectorSpec),
}

#[derive(Clone, Debug, PartialEq)]
pub struct PortSpec {
    pub address: String,
    pub options: SocketOptions,
    pub tls: Option<Certificate>,
    /// The balancers that begin each connection with a PROXY header. Empty if none is expected.
    pub proxy_protocol_from: Vec<IpNet>,
    pub protocol: Protocol,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Certificate {
    pub chain: super::PemFile,
    pub key: super::PemFile,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Protocol {
    Http,
    Ajp(AjpSpec),
    Tcp {
        framing: FramingSpec,
        /// Where every frame goes. `None` if a user's framing decides for each frame.
        dispatch_path: Option<String>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct AjpSpec {
    pub secret: Option<super::Secret>,
    pub packet_size: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub enum FramingSpec {
    Line { max_frame_size: Option<usize> },
    LengthPrefix { max_frame_size: Option<usize> },
    Custom(ByAddress<dyn Framing>),
}

impl ListenerSpec {
    pub fn new(name: String, workers: Workers, transport: Transport) -> Self {
        Self {
            name,
            workers,
            limits: Limits::default(),
            trusted_proxies: Vec::new(),
            redirect_to_https: None,
            rules: ListenerRules::default(),
            transport,
        }
    }

    /// Returns the name of its element in a file, such as `http-listener`.
    pub fn kind(&self) -> &'static str {
        match &self.transport {
            Transport::Port(port) => match port.protocol {
                Protocol::Http => "http-listener",
                Protocol::Ajp(_) => "ajp13-listener",
                Protocol::Tcp { .. } => "tcp-listener",
            },
            Transport::Dial(connector) => connector.kind.element(),
        }
    }

    /// Returns the address that it binds or dials, as configured.
    pub fn address(&self) -> &str {
        match &self.transport {
            Transport::Port(port) => &port.address,
            Transport::Dial(connector) => &connector.gateway,
        }
    }

    /// Returns `None` for a connector.
    pub fn port(&self) -> Option<&PortSpec> {
        match &self.transport {
            Transport::Port(port) => Some(port),
            Transport::Dial(_) => None,
        }
    }

    /// Whether all its requests run on its own pool.
    pub fn is_pinned(&self) -> bool {
        match &self.transport {
            Transport::Port(_) => false,
            Transport::Dial(connector) => !connector.use_nio,
        }
    }

    /// Whether its requests are frames, whose answers have no head.
    pub(crate) fn is_tcp(&self) -> bool {
        self.port().is_some_and(|port| matches!(port.protocol, Protocol::Tcp { .. }))
    }

    pub(crate) fn is_ajp(&self) -> bool {
        self.port().is_some_and(|port| matches!(port.protocol, Protocol::Ajp(_)))
    }

    /// Whether it is an HTTP listener with TLS.
    pub(crate) fn is_https(&self) -> bool {
        self.port().is_some_and(|port| port.protocol == Protocol::Http && port.tls.is_some())
    }

    /// Whether it redirects every request but a certificate authority's.
    pub(crate) fn only_redirects(&self) -> bool {
        self.redirect_to_https.is_some() && self.trusted_proxies.is_empty()
    }

    /// Returns a connector's `connection-count`.
    pub(crate) fn link_count(&self) -> Option<usize> {
        match &self.transport {
            Transport::Port(_) => None,
            Transport::Dial(connector) => Some(connector.connection_count),
        }
    }

    pub fn pool_id(&self) -> String {
        format!("connection/{}", self.name)
    }

    pub fn error(&self, cause: impl Into<Cause>) -> ServerError {
        ServerError::part(self.kind(), &self.name, cause)
    }

    /// A prefix that is too long for its address stands for that address alone.
    pub fn trust(&mut self, address: IpAddr, prefix_len: u8) {
        self.trusted_proxies.push(IpNet::new(address, prefix_len).unwrap_or(address.into()));
    }

    pub(super) fn validate(&self) -> Result<(), String> {
        self.rules.validate()?;
        if let Some(port) = self.redirect_to_https {
            self.validate_redirect(port)?;
        }
        match &self.transport {
            Transport::Port(port) => port.protocol.validate(),
            Transport::Dial(connector) => connector.validate(&self.workers),
        }
    }

    fn validate_redirect(&self, port: u16) -> Result<(), &'static str> {
        if self.is_https() {
            return Err("it has TLS, so it would redirect nothing; \
                        put redirect-to-https on the listener that speaks plain text");
        }
        if self.port().is_none_or(|port| port.protocol != Protocol::Http) {
            return Err("only an HTTP listener can have redirect-to-https");
        }
        if port == 0 { Err("the port of redirect-to-https cannot be 0") } else { Ok(()) }
    }

    pub(super) fn digest_files(&mut self) {
        match &mut self.transport {
            Transport::Port(port) => {
                if let Some(certificate) = &mut port.tls {
                    certificate.digest_files();
                }
            }
            Transport::Dial(connector) => {
                if let Some(roots) = connector.tls.as_mut().and_then(|tls| tls.roots.as_mut()) {
                    roots.digest();
                }
            }
        }
    }
}

impl PortSpec {
    pub fn new(address: String, protocol: Protocol) -> Self {
        let options = SocketOptions::default();
        Self { address, options, tls: None, proxy_protocol_from: Vec::new(), protocol }
    }

    pub fn expect_proxy_protocol(&mut self, address: IpAddr, prefix_len: u8) {
        self.proxy_protocol_from.push(peer_network(address, prefix_len));
    }
}

impl Certificate {
    pub fn new(chain: impl Into<std::path::PathBuf>, key: impl Into<std::path::PathBuf>) -> Self {
        Self { chain: super::PemFile::new(chain), key: super::PemFile::new(key) }
    }

    pub(super) fn digest_files(&mut self) {
        self.chain.digest();
        self.key.digest();
    }

    #[cfg(feature = "tls")]
    pub fn load(&self) -> Result<cofferdam_connector::ServerTls, cofferdam_connector::TlsError> {
        cofferdam_connector::ServerTls::from_pem_files(&self.chain.path, &self.key.path)
    }
}

impl Protocol {
    fn validate(&self) -> Result<(), String> {
        match self {
            Self::Ajp(ajp) => ajp.validate(),
            Self::Tcp { dispatch_path: Some(path), .. } => validate_dispatch_path(path),
            Self::Http | Self::Tcp { .. } => Ok(()),
        }
    }
}

impl AjpSpec {
    pub const DEFAULT_PACKET_SIZE: usize = 8192;

    fn validate(&self) -> Result<(), String> {
        if !(8192..=65_536).contains(&self.packet_size) {
            return Err(format!("the packet size {} is not from 8192 to 65536", self.packet_size));
        }
        if self.secret.as_ref().is_some_and(|secret| secret.expose().is_empty()) {
            return Err("the secret is empty; give one, or use `Ajp13::without_secret`".into());
        }
        Ok(())
    }
}

fn validate_dispatch_path(path: &str) -> Result<(), String> {
    let uri = Uri::try_from(path)
        .map_err(|_| "the dispatch-path has a character that a URL must escape with `%`")?;
    match CanonicalPath::parse(uri.path()) {
        Ok(_) => Ok(()),
        Err(cause) => Err(format!("it needs a dispatch path, such as /app/frames: {cause}")),
    }
}
