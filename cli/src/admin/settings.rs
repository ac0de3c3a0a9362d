//! The flags that describe a new listener. Each is named after its element in a file.

use std::io;
use std::path::{self, PathBuf};

use cofferdam_config::{PoolSettings, parse_millis};
use serde::Serialize;

#[derive(clap::Args, Serialize)]
pub(super) struct NewListener {
    /// Its pool will be connection/NAME
    name: String,
    /// Where a listener binds, or what a connector dials
    address: String,
    /// What it speaks
    #[arg(long = "type", default_value = "http", value_name = "TYPE", value_parser = [
        "http", "ajp13", "tcp-line", "tcp-length-prefix", "webtob", "webtob-blocking", "tmax",
    ])]
    #[serde(rename = "type")]
    kind: String,
    /// Believe the forwarding headers of these addresses and CIDR ranges
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    trusted_proxies: Vec<String>,
    /// For AJP13 and the connectors
    #[arg(long, env = "COFFERDAM_LISTENER_SECRET", hide_env_values = true)]
    secret: Option<String>,
    /// False lets an AJP13 listener have no secret
    #[arg(long, value_name = "BOOL")]
    secret_required: Option<bool>,
    /// The largest packet of an AJP13 listener
    #[arg(long, value_name = "BYTES")]
    packet_size: Option<usize>,
    /// Where a TCP listener sends its frames
    #[arg(long, value_name = "PATH")]
    dispatch_path: Option<String>,
    /// The largest frame of a TCP listener
    #[arg(long, value_name = "BYTES")]
    max_frame_size: Option<usize>,
    /// How many connections the kernel holds until a listener accepts them
    #[arg(long, value_name = "N")]
    backlog: Option<u16>,
    /// Require TLS on a listener, with this PEM certificate chain
    #[arg(long = "cert", value_name = "FILE", value_parser = absolute, requires = "key_file")]
    certificate_file: Option<PathBuf>,
    /// The PEM private key of --cert
    #[arg(long = "key", value_name = "FILE", value_parser = absolute, requires = "certificate_file")]
    key_file: Option<PathBuf>,
    /// The name that a connector registers under. By default its own
    #[arg(long, value_name = "NAME")]
    registration_id: Option<String>,
    /// How many links a connector holds. By default its pool's max
    #[arg(long, value_name = "N")]
    connection_count: Option<usize>,
    /// Require TLS on a connector, and trust the system's roots
    #[arg(long)]
    tls: bool,
    /// Require TLS on a connector, and trust the certificates in this PEM file
    #[arg(long, value_name = "FILE", value_parser = absolute)]
    ca_file: Option<PathBuf>,
    /// Require TLS on a connector, and this name in the gateway's certificate
    #[arg(long, value_name = "NAME")]
    server_name: Option<String>,
    /// Let a connector dial another machine without TLS
    #[arg(long)]
    allow_plain_text: bool,
    #[command(flatten, next_help_heading = "Pool")]
    pool: Option<PoolSettings>,
    #[command(flatten, next_help_heading = "Limits")]
    limits: Limits,
}

#[derive(clap::Args, Serialize)]
struct Limits {
    /// Open connections
    #[arg(long, value_name = "N")]
    max_connections: Option<usize>,
    /// Streams of one HTTP/2 connection
    #[arg(long, value_name = "N")]
    max_concurrent_streams: Option<u32>,
    /// The head of a request
    #[arg(long, value_name = "BYTES")]
    max_header_size: Option<usize>,
    /// Headers in a request
    #[arg(long, value_name = "N")]
    max_header_count: Option<u16>,
    /// The body of a request. -1 is no limit
    #[arg(long, value_name = "BYTES", allow_negative_numbers = true)]
    max_post_size: Option<i64>,
    /// The slowest rate either way, each second. 0 is off
    #[arg(long, value_name = "BYTES")]
    min_data_rate: Option<u32>,
    /// Time to send the head
    #[arg(long, value_name = "TIME", value_parser = parse_millis)]
    head_timeout: Option<u64>,
    /// Time that a body may make no progress
    #[arg(long, value_name = "TIME", value_parser = parse_millis)]
    stall_timeout: Option<u64>,
    /// Time that a connection may idle
    #[arg(long, value_name = "TIME", value_parser = parse_millis)]
    keep_alive_timeout: Option<u64>,
}

/// The server has a working directory of its own.
pub(super) fn absolute(path: &str) -> io::Result<PathBuf> {
    path::absolute(path)
}
