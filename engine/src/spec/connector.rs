//! A connector, which dials out to a gateway.

use std::net::IpAddr;

#[cfg(feature = "tls")]
use cofferdam_connector::{ClientTls, TlsError, server::reverse};

use super::{PemFile, Secret, Workers};

const MAX_CONNECTION_COUNT: usize = 32_767;

#[derive(Clone, Debug, PartialEq)]
pub struct ConnectorSpec {
    pub kind: ConnectorKind,
    /// `HOST:PORT`.
    pub gateway: String,
    pub secret: Secret,
    pub registration_id: String,
    pub connection_count: usize,
    pub use_nio: bool,
    pub tls: Option<ConnectorTls>,
    pub allow_plain_text: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConnectorKind {
    Webtob,
    Tmax,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ConnectorTls {
    /// `None` for the system's roots.
    pub roots: Option<PemFile>,
    pub server_name: Option<String>,
}

impl ConnectorKind {
    pub(super) fn element(self) -> &'static str {
        match self {
            Self::Webtob => "webtob-connector",
            Self::Tmax => "tmax-connector",
        }
    }
}

#[cfg(feature = "tls")]
impl ConnectorTls {
    pub fn load_roots(&self) -> Result<ClientTls, TlsError> {
        match &self.roots {
            Some(file) => ClientTls::from_pem_file(&file.path),
            None => ClientTls::system_roots(),
        }
    }
}

impl ConnectorSpec {
    pub(crate) fn host_and_port(&self) -> Result<(&str, u16), String> {
        split_address(&self.gateway).ok_or_else(|| {
            format!("the gateway's address {:?} is not HOST:PORT, as 127.0.0.1:9900", self.gateway)
        })
    }

    #[cfg(feature = "tls")]
    pub(crate) fn wire_secret(&self) -> Result<reverse::Secret, String> {
        reverse::Secret::new(self.secret.expose()).map_err(|cause| cause.to_string())
    }

    pub(super) fn validate(&self, workers: &Workers) -> Result<(), String> {
        let (host, _) = self.host_and_port()?;
        if self.tls.is_none() && !self.allow_plain_text && !is_loopback(host) {
            return Err("it would send its secret off this machine in plain text; use `tls`, or \
                        `allow_plain_text` on a network that you trust"
                .into());
        }
        #[cfg(feature = "tls")]
        self.wire_secret()?;
        self.validate_sizes(workers)
    }

    /// A blocking connector needs a worker for each of its links.
    fn validate_sizes(&self, workers: &Workers) -> Result<(), String> {
        let (count, min, max) = (self.connection_count, *workers.size.start(), *workers.size.end());
        match (self.kind, self.use_nio) {
            _ if !(1..=MAX_CONNECTION_COUNT).contains(&count) => {
                Err(format!("connection-count {count} is not from 1 to {MAX_CONNECTION_COUNT}"))
            }
            (ConnectorKind::Webtob, false) if count != min || count != max => Err(format!(
                "use-nio is false with connection-count {count}, min {min} and max {max}; \
                 make the three equal, or set use-nio to true"
            )),
            (ConnectorKind::Tmax, true) => {
                Err("it is always blocking, so use-nio cannot be true".into())
            }
            (ConnectorKind::Tmax, false) if count > max => Err(format!(
                "connection-count {count} is above max {max}; each connection needs a worker"
            )),
            _ => Ok(()),
        }
    }
}

fn split_address(address: &str) -> Option<(&str, u16)> {
    let (host, port) = address.rsplit_once(':')?;
    let host = match host.strip_prefix('[') {
        Some(bracketed) => bracketed.strip_suffix(']')?,
        None if host.contains([':', '/']) => return None,
        None => host,
    };
    let port = port.parse().ok()?;
    (!host.is_empty() && port != 0).then_some((host, port))
}

fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host.parse().is_ok_and(|ip: IpAddr| ip.to_canonical().is_loopback())
}
