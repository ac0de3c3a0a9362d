use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use super::{Pool, Secret};

/// A listener or connector in `<web-connections>`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Connection {
    /// Its `<name>`.
    pub name: String,
    /// Its wire, and where it listens or dials.
    pub kind: ConnectionKind,
    /// Its pool, `connection/NAME`.
    pub pool: Pool,
    /// The limits that the file sets.
    pub limits: Limits,
    /// Peers whose `Forwarded`, `X-Forwarded-*` and `X-Request-Id` are believed.
    pub trusted_proxies: Vec<Network>,
    /// The only peers that may connect. Empty if `<server-access-control>` is off.
    pub allowed_servers: Vec<Network>,
    /// The media types that `<compression>` lists, in lower case. `text/*` is one too.
    pub compressed_types: Vec<String>,
}

/// The five types of connection.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ConnectionKind {
    /// `<http-listener>`.
    Http(Listener),
    /// `<ajp13-listener>`.
    Ajp13(Ajp13),
    /// `<tcp-listener>`.
    Tcp(Tcp),
    /// `<webtob-connector>`.
    Webtob(Reverse),
    /// `<tmax-connector>`. Its `use_nio` is always false.
    Tmax(Reverse),
}

/// The `<listener>` that a connection's `<server-listener-ref>` names.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Listener {
    /// Its `<name>`.
    pub name: String,
    /// Where to bind: `0.0.0.0` if the file gives no address. Port 0 asks for any free port.
    pub address: SocketAddr,
    /// How long a connection may idle.
    pub keep_alive_timeout: Option<Duration>,
    /// How many connections the kernel holds before they are accepted.
    pub backlog: Option<u32>,
    /// `<ssl>`.
    pub tls: Option<ServerTls>,
    /// The `<redirect-to-https>` of its `<http-listener>`: the port of the https URLs.
    pub redirect_to_https: Option<u16>,
    /// The `<proxy-protocol-from>` of its connection: the balancers that send a PROXY header.
    pub proxy_protocol_from: Vec<Network>,
}

/// A listener's `<ssl>`. Both files existed when it was loaded.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ServerTls {
    /// The certificate chain, in PEM.
    pub certificate_file: PathBuf,
    /// The private key, in PEM.
    pub key_file: PathBuf,
}

/// The settings of an `<ajp13-listener>`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Ajp13 {
    /// Where it listens.
    pub listener: Listener,
    /// What each request must carry. `None` only if `<secret-required>` is false.
    pub secret: Option<Secret>,
    /// The largest packet, from 8192 to 65536 bytes.
    pub packet_size: Option<usize>,
}

/// The settings of a `<tcp-listener>`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tcp {
    /// Where it listens.
    pub listener: Listener,
    /// How the stream is cut into frames.
    pub framing: Framing,
    /// The path that every frame is sent to, context path included.
    pub dispatch_path: String,
    /// The largest frame, in bytes.
    pub max_frame_size: Option<usize>,
}

/// A built-in way to cut a TCP stream into frames.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Framing {
    /// A frame is a line.
    Line,
    /// A frame follows its length: four bytes, big-endian.
    LengthPrefix,
}

/// The settings of a connector, which dials out to a gateway.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reverse {
    /// The gateway's name or IP address, with no brackets.
    pub host: String,
    /// The port on which the gateway takes registrations.
    pub port: u16,
    /// `<registration-id>`, or else the connector's name.
    pub registration_id: String,
    /// The secret shared with the gateway.
    pub secret: Secret,
    /// How many connections to hold: `<connection-count>`, or else the pool's max.
    pub connection_count: usize,
    /// True: served on the selector, with every level of pool. False: on its own pool only.
    pub use_nio: bool,
    /// `<ssl>`.
    pub tls: Option<ClientTls>,
}

/// A connector's `<ssl>`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ClientTls {
    /// Roots to trust in place of the system's, in PEM.
    pub ca_file: Option<PathBuf>,
    /// The name that the certificate must bear, if it is not the host that is dialled.
    pub server_name: Option<String>,
}

/// The limits of a connection. `None` leaves the server's default.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// Open connections.
    pub max_connections: Option<usize>,
    /// Bytes in a request's head.
    pub max_header_size: Option<usize>,
    /// Headers in a request.
    pub max_header_count: Option<usize>,
    /// Bytes in a request's body. `u64::MAX` stands for the file's -1, no limit.
    pub max_post_size: Option<u64>,
    /// Time to send a head.
    pub head_timeout: Option<Duration>,
    /// Time that a body may make no progress, either way.
    pub stall_timeout: Option<Duration>,
    /// The slowest rate either way, in bytes a second. 0 is off.
    pub min_data_rate: Option<u32>,
    /// Streams of one HTTP/2 connection.
    pub max_concurrent_streams: Option<u32>,
    /// Bytes in a query. `None` is no limit of its own.
    pub max_querystring_size: Option<usize>,
    /// Parameters in a query and a form together. `None` is no limit.
    pub max_parameter_count: Option<usize>,
    /// Time that a request's body may make no progress, in place of `stall_timeout`.
    pub postdata_read_timeout: Option<Duration>,
}

/// A range of IP addresses. A single address has the full prefix length.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Network {
    /// An address in the range, as written.
    pub address: IpAddr,
    /// How many leading bits must match.
    pub prefix_len: u8,
}
