//! The flags that describe a new pool or listener. Each is named after its element in a file.

use std::io;
use std::path::{self, PathBuf};

use serde::Serialize;

#[derive(clap::Args, Serialize)]
pub(super) struct Pool {
    /// The workers that the pool always keeps
    #[arg(long, value_name = "N", required = false, requires = "max")]
    min: usize,
    /// The most workers
    #[arg(long, value_name = "N", required = false, requires = "min")]
    max: usize,
    /// How many requests may wait for a worker. -1 is no limit
    #[arg(long, value_name = "N", requires = "max", allow_negative_numbers = true)]
    max_queue: Option<i64>,
    /// How long a request may wait before it gets 503
    #[arg(long, value_name = "TIME", requires = "max", value_parser = millis)]
    max_queue_wait: Option<u64>,
    /// How long a worker above the min may idle
    #[arg(long, value_name = "TIME", requires = "max", value_parser = millis)]
    max_idle_time: Option<u64>,
    /// How many requests of one client may run or wait
    #[arg(long, value_name = "N", requires = "max")]
    max_per_client: Option<usize>,
    /// Learn the pool's routes, and fence off one that hangs
    #[arg(long, requires = "max")]
    auto_fence: bool,
    /// Make this header's value part of the route
    #[arg(long, value_name = "NAME", requires = "auto_fence")]
    fence_by_header: Option<String>,
    /// Make this query parameter's value part of the route
    #[arg(long, value_name = "NAME", requires = "auto_fence", conflicts_with = "fence_by_header")]
    fence_by_query: Option<String>,
}

const WATCHED: &str = "max_thread_active_time";

#[derive(clap::Args, Serialize)]
pub(super) struct Watchdog {
    /// Watch the pool: a worker is blocked once its handler has run this long
    #[arg(long, value_name = "TIME", requires = "max", value_parser = millis)]
    max_thread_active_time: Option<u64>,
    /// Interrupt a blocked worker's task
    #[arg(long, requires = WATCHED)]
    interrupt_thread: bool,
    /// Mail about each timeout
    #[arg(long, requires = WATCHED)]
    active_timeout_notification: bool,
    /// Mail when the share of blocked workers exceeds this
    #[arg(long, value_name = "RATIO", requires = WATCHED)]
    notify_threshold_ratio: Option<f64>,
    /// The subject of that mail
    #[arg(long, value_name = "TEXT", requires = "notify_threshold_ratio")]
    notify_subject: Option<String>,
    /// Recommend a restart when the share of blocked workers exceeds this
    #[arg(long, value_name = "RATIO", requires = WATCHED)]
    restart_threshold_ratio: Option<f64>,
    /// The subject of that mail
    #[arg(long, value_name = "TEXT", requires = "restart_threshold_ratio")]
    restart_subject: Option<String>,
    /// How many workers may start above the max, in place of blocked ones
    #[arg(long, value_name = "N", requires = WATCHED)]
    max_replacements: Option<u16>,
}

#[derive(clap::Args, Serialize)]
pub(super) struct NewPool {
    #[command(flatten, next_help_heading = "Pool")]
    #[serde(flatten)]
    pool: Option<Pool>,
    #[command(flatten, next_help_heading = "Watchdog")]
    thread_state_notify: Watchdog,
}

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
    #[command(flatten)]
    pool: NewPool,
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
    #[arg(long, value_name = "TIME", value_parser = millis)]
    head_timeout: Option<u64>,
    /// Time that a body may make no progress
    #[arg(long, value_name = "TIME", value_parser = millis)]
    stall_timeout: Option<u64>,
    /// Time that a connection may idle
    #[arg(long, value_name = "TIME", value_parser = millis)]
    keep_alive_timeout: Option<u64>,
}

/// The server has a working directory of its own.
pub(super) fn absolute(path: &str) -> io::Result<PathBuf> {
    path::absolute(path)
}

/// Takes milliseconds, as a file does, or a time with a unit, such as `5s`.
fn millis(text: &str) -> anyhow::Result<u64> {
    match text.parse() {
        Ok(millis) => Ok(millis),
        Err(_) => Ok(humantime::parse_duration(text)?.as_millis().try_into()?),
    }
}
