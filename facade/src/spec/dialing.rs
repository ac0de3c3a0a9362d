//! Checks a connector's settings, and turns them into links.

use std::fs;
use std::net::IpAddr;
use std::path::PathBuf;

use cofferdam_connector::ClientTls;
use cofferdam_connector::server::reverse::{Connector, Secret};

use super::Workers;
use super::listener::Dial;
use crate::runtime::{DialContext, StartDialing};

/// As in a file.
const MAX_CONNECTION_COUNT: usize = 32_767;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Style {
    Webtob,
    Tmax,
}

impl Style {
    pub(super) fn element(self) -> &'static str {
        match self {
            Self::Webtob => "webtob-connector",
            Self::Tmax => "tmax-connector",
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Tls {
    pub(super) roots: Option<PathBuf>,
    pub(super) server_name: Option<String>,
}

/// Its `Debug` shows the secret, and is for the recipe alone.
#[derive(Clone, Debug)]
pub(super) struct Dialing {
    pub(super) style: Style,
    pub(super) gateway: String,
    pub(super) secret: String,
    pub(super) registration_id: String,
    pub(super) connection_count: usize,
    pub(super) use_nio: bool,
    pub(super) tls: Option<Tls>,
    pub(super) allow_plain_text: bool,
}

impl Dialing {
    fn host_and_port(&self) -> Result<(&str, u16), String> {
        let split = || {
            let (host, port) = self.gateway.rsplit_once(':')?;
            let host = match host.strip_prefix('[') {
                Some(bracketed) => bracketed.strip_suffix(']')?,
                None if host.contains([':', '/']) => return None,
                None => host,
            };
            Some((host, port.parse().ok()?)).filter(|(host, port)| !host.is_empty() && *port != 0)
        };
        split().ok_or_else(|| {
            format!("the gateway's address {:?} is not HOST:PORT, as 127.0.0.1:9900", self.gateway)
        })
    }

    /// A blocking connector needs a worker for each of its links.
    fn check_sizes(&self, workers: &Workers) -> Result<(), String> {
        let (count, min, max) = (self.connection_count, *workers.size.start(), *workers.size.end());
        match (self.style, self.use_nio) {
            _ if !(1..=MAX_CONNECTION_COUNT).contains(&count) => {
                Err(format!("connection-count {count} is not from 1 to {MAX_CONNECTION_COUNT}"))
            }
            (Style::Webtob, false) if count != min || count != max => Err(format!(
                "use-nio is false with connection-count {count}, min {min} and max {max}; \
                 make the three equal, or set use-nio to true"
            )),
            (Style::Tmax, true) => Err("it is always blocking, so use-nio cannot be true".into()),
            (Style::Tmax, false) if count > max => Err(format!(
                "connection-count {count} is above max {max}; each connection needs a worker"
            )),
            _ => Ok(()),
        }
    }
}

impl Dial for Dialing {
    fn target(&self) -> String {
        self.gateway.clone()
    }

    fn recipe(&self) -> String {
        let roots = self.tls.as_ref().and_then(|tls| fs::read(tls.roots.as_ref()?).ok());
        format!("{self:?} {:?}", roots.as_deref().map(String::from_utf8_lossy))
    }

    fn check(&self, workers: &Workers) -> Result<(), String> {
        let (host, _) = self.host_and_port()?;
        if self.tls.is_none() && !self.allow_plain_text && !is_loopback(host) {
            return Err("it would send its secret off this machine in plain text; use `tls`, or \
                        `allow_plain_text` on a network that you trust"
                .into());
        }
        Secret::new(&self.secret).map_err(|cause| cause.to_string())?;
        self.check_sizes(workers)
    }

    fn prepare(&self, site: DialContext) -> Result<StartDialing, String> {
        let (host, port) = self.host_and_port()?;
        let secret = Secret::new(&self.secret).map_err(|cause| cause.to_string())?;
        let mut builder = Connector::builder(host, port, secret)
            .registration_id(&self.registration_id)
            .connection_count(self.connection_count)
            .limits(site.limits)
            .budget(site.budget);
        if let Some(tls) = &self.tls {
            let roots = tls.roots.as_ref();
            let roots = roots.map_or_else(ClientTls::system_roots, ClientTls::from_pem_file);
            builder = builder.tls(roots.map_err(|cause| cause.to_string())?);
            builder = tls.server_name.iter().fold(builder, |it, name| it.server_name(name));
        }
        let prepared = builder.prepare(site.dispatcher).map_err(|cause| cause.to_string())?;
        Ok(Box::new(move || {
            let connector = prepared.start(&site.reactor);
            (connector.connections().clone(), Box::new(move || drop(connector)))
        }))
    }
}

fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host.parse().is_ok_and(|ip: IpAddr| ip.to_canonical().is_loopback())
}
