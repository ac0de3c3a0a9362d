//! The listener or connector that `add-listener` describes.

use std::net::IpAddr;
use std::num::{NonZeroU16, NonZeroU32, NonZeroUsize};
use std::path::PathBuf;

use cofferdam_config::PoolSettings;
use cofferdam_engine::spec::{
    AjpSpec, Certificate, ConnectorKind, ConnectorSpec, ConnectorTls, FramingSpec, ListenerSpec,
    PemFile, PortSpec, Protocol, Secret, Transport, Workers,
};
use cofferdam_engine::{Cause, ServerError};
use ipnet::IpNet;
use serde::Deserialize;

use super::values::Millis;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct NewConnection {
    name: String,
    #[serde(default, rename = "type")]
    kind: Kind,
    /// Where a listener binds, or what a connector dials.
    address: String,
    pool: Option<PoolSettings>,
    #[serde(default)]
    limits: NewLimits,
    /// Addresses and CIDR ranges.
    #[serde(default)]
    trusted_proxies: Vec<String>,
    // Only some kinds use each of the rest.
    secret: Option<String>,
    secret_required: Option<bool>,
    packet_size: Option<usize>,
    dispatch_path: Option<String>,
    max_frame_size: Option<NonZeroUsize>,
    backlog: Option<NonZeroU16>,
    certificate_file: Option<PathBuf>,
    key_file: Option<PathBuf>,
    registration_id: Option<String>,
    connection_count: Option<usize>,
    /// TLS for a connector, with the system's roots.
    #[serde(default)]
    tls: bool,
    ca_file: Option<PathBuf>,
    server_name: Option<String>,
    #[serde(default)]
    allow_plain_text: bool,
}

#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case")]
enum Kind {
    #[default]
    Http,
    Ajp13,
    TcpLine,
    TcpLengthPrefix,
    Webtob,
    WebtobBlocking,
    Tmax,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct NewLimits {
    max_connections: Option<NonZeroUsize>,
    max_concurrent_streams: Option<NonZeroU32>,
    max_header_size: Option<NonZeroUsize>,
    max_header_count: Option<NonZeroU16>,
    /// -1 is no limit.
    max_post_size: Option<i64>,
    min_data_rate: Option<u32>,
    head_timeout: Option<Millis>,
    stall_timeout: Option<Millis>,
    keep_alive_timeout: Option<Millis>,
}

impl NewConnection {
    pub(crate) fn spec(mut self) -> Result<ListenerSpec, ServerError> {
        let spec = self.take_spec();
        let spec = spec.map_err(|cause| ServerError::part("connection", &self.name, cause))?;
        // A setting may protect something, so it is honoured or refused, never skipped.
        let unused = [
            ("secret", self.secret.is_some()),
            ("secret_required", self.secret_required.is_some()),
            ("packet_size", self.packet_size.is_some()),
            ("dispatch_path", self.dispatch_path.is_some()),
            ("max_frame_size", self.max_frame_size.is_some()),
            ("backlog", self.backlog.is_some()),
            ("certificate_file", self.certificate_file.is_some()),
            ("key_file", self.key_file.is_some()),
            ("registration_id", self.registration_id.is_some()),
            ("connection_count", self.connection_count.is_some()),
            ("tls", self.tls),
            ("ca_file", self.ca_file.is_some()),
            ("server_name", self.server_name.is_some()),
        ];
        match unused.into_iter().find(|(_, is_left)| *is_left) {
            Some((setting, _)) => Err(spec.error(format!("it has no use for `{setting}`"))),
            None => Ok(spec),
        }
    }

    /// Takes out each setting that it uses.
    fn take_spec(&mut self) -> Result<ListenerSpec, Cause> {
        let pool = self.pool.take().ok_or("it needs a pool; give a min and a max")?;
        let workers = Workers::try_from(&pool)?;
        let transport = match self.take_protocol()? {
            Some(protocol) => Transport::Port(self.take_port(protocol)?),
            None => Transport::Dial(self.take_connector(&workers)?),
        };
        let mut spec = ListenerSpec::new(self.name.clone(), workers, transport);
        self.limits.apply(&mut spec.limits)?;
        for text in &self.trusted_proxies {
            let network = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
            let refusal = |_| format!("the trusted proxy {text:?} is no IP address or CIDR range");
            spec.trusted_proxies.push(network.map_err(refusal)?);
        }
        Ok(spec)
    }

    /// Returns `None` for a connector.
    fn take_protocol(&mut self) -> Result<Option<Protocol>, Cause> {
        Ok(Some(match self.kind {
            Kind::Http => Protocol::Http,
            Kind::Ajp13 => {
                if self.secret_required.take() != Some(false) && self.secret.is_none() {
                    return Err("it needs a secret".into());
                }
                Protocol::Ajp(AjpSpec {
                    secret: self.secret.take().map(Secret::new),
                    packet_size: self.packet_size.take().unwrap_or(AjpSpec::DEFAULT_PACKET_SIZE),
                })
            }
            Kind::TcpLine | Kind::TcpLengthPrefix => {
                let path = self.dispatch_path.take();
                let path = path.ok_or("it needs a dispatch path, such as /app/frames")?;
                let max_frame_size = self.max_frame_size.take().map(NonZeroUsize::get);
                let framing = match self.kind {
                    Kind::TcpLine => FramingSpec::Line { max_frame_size },
                    _ => FramingSpec::LengthPrefix { max_frame_size },
                };
                Protocol::Tcp { framing, dispatch_path: Some(path) }
            }
            Kind::Webtob | Kind::WebtobBlocking | Kind::Tmax => return Ok(None),
        }))
    }

    fn take_port(&mut self, protocol: Protocol) -> Result<PortSpec, Cause> {
        let mut port = PortSpec::new(self.address.clone(), protocol);
        set(&mut port.options.backlog, self.backlog.take().map(NonZeroU16::get));
        port.tls = match (self.certificate_file.take(), self.key_file.take()) {
            (Some(chain), Some(key)) => Some(Certificate::new(chain, key)),
            (None, None) => None,
            _ => return Err("TLS needs both a certificate file and a key file".into()),
        };
        Ok(port)
    }

    fn take_connector(&mut self, workers: &Workers) -> Result<ConnectorSpec, Cause> {
        let tls = ConnectorTls {
            roots: self.ca_file.take().map(PemFile::new),
            server_name: self.server_name.take(),
        };
        let wants_tls = std::mem::take(&mut self.tls) || tls != ConnectorTls::default();
        Ok(ConnectorSpec {
            kind: if self.kind == Kind::Tmax { ConnectorKind::Tmax } else { ConnectorKind::Webtob },
            gateway: self.address.clone(),
            secret: Secret::new(self.secret.take().ok_or("it needs a secret")?),
            registration_id: self.registration_id.take().unwrap_or_else(|| self.name.clone()),
            connection_count: self.connection_count.take().unwrap_or(*workers.size.end()),
            use_nio: self.kind == Kind::Webtob,
            tls: wants_tls.then_some(tls),
            allow_plain_text: self.allow_plain_text,
        })
    }
}

impl NewLimits {
    fn apply(&self, limits: &mut cofferdam_connector::server::Limits) -> Result<(), Cause> {
        set(&mut limits.max_connections, self.max_connections);
        set(&mut limits.max_concurrent_streams, self.max_concurrent_streams);
        set(&mut limits.max_header_size, self.max_header_size);
        set(&mut limits.max_header_count, self.max_header_count.map(NonZeroU16::get));
        set(&mut limits.min_data_rate, self.min_data_rate);
        set(&mut limits.head_timeout, self.head_timeout);
        set(&mut limits.stall_timeout, self.stall_timeout);
        set(&mut limits.idle_timeout, self.keep_alive_timeout);
        limits.max_body_size = match self.max_post_size {
            None => limits.max_body_size,
            Some(-1) => u64::MAX,
            Some(bytes) => bytes.try_into().map_err(|_| "max_post_size is 0 or more, or -1")?,
        };
        Ok(())
    }
}

fn set<T>(setting: &mut T, given: Option<impl Into<T>>) {
    if let Some(given) = given {
        *setting = given.into();
    }
}
