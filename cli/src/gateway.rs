//! `cofferdam gateway`.

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};
use std::{env, io};

use anyhow::{Context, bail, ensure};
use cofferdam::{Limits, SocketOptions};
use cofferdam_connector::ServerTls;
use cofferdam_connector::reactor::Reactor;
use cofferdam_connector::server::Port;
use cofferdam_connector::server::reverse::{Gateway, GatewayBuilder, Secret};
use rustix::process::{Resource, getrlimit};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::{log, process};

const SECRET: &str = "COFFERDAM_GATEWAY_SECRET";
/// How often a drain looks for a second signal.
const SLICE: Duration = Duration::from_millis(20);

#[derive(clap::Args)]
#[command(after_help = format!(
    "Engines must show the secret in {SECRET}. The wire is not TmaxSoft's: JEUS cannot register here."
))]
pub(crate) struct Args {
    /// Where clients connect, such as 0.0.0.0:8080
    #[arg(long, value_parser = address, value_name = "ADDR")]
    listen: SocketAddr,
    /// Where engines register, such as 127.0.0.1:9900
    #[arg(long, value_parser = address, value_name = "ADDR")]
    register: SocketAddr,
    /// Require TLS of clients, with this PEM certificate chain
    #[arg(long, value_name = "FILE", requires = "listen_key")]
    listen_cert: Option<PathBuf>,
    /// The PEM private key of --listen-cert
    #[arg(long, value_name = "FILE", requires = "listen_cert")]
    listen_key: Option<PathBuf>,
    /// Require TLS of engines, with this PEM certificate chain
    #[arg(long, value_name = "FILE", requires = "register_key")]
    register_cert: Option<PathBuf>,
    /// The PEM private key of --register-cert
    #[arg(long, value_name = "FILE", requires = "register_cert")]
    register_key: Option<PathBuf>,
    /// Let engines register off loopback without TLS, on a network that you trust
    #[arg(long, conflicts_with = "register_cert")]
    allow_plain_text: bool,
    /// How many requests may wait for a link. Further ones get 503
    #[arg(long, default_value_t = 1024, value_name = "N")]
    max_queue: usize,
    /// How long a request may wait for a link before it gets 503
    #[arg(long, default_value = "30s", value_parser = humantime::parse_duration, value_name = "TIME")]
    max_queue_wait: Duration,
    /// How long requests in flight get to finish at a shutdown
    #[arg(long, default_value = "25s", value_parser = humantime::parse_duration, value_name = "TIME")]
    grace: Duration,
    #[command(flatten)]
    log: log::Args,
}

fn address(text: &str) -> io::Result<SocketAddr> {
    text.to_socket_addrs()?.next().ok_or_else(|| io::Error::other("the name has no address"))
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let _log = args.log.start();
    let builder = describe(&args)?;
    let mut signals = Signals::new([SIGTERM, SIGINT, SIGHUP]).context("cannot catch signals")?;
    let (public, registration) =
        (bind("--listen", args.listen)?, bind("--register", args.register)?);
    let reactor = Reactor::builder().start().context("cannot start the selectors")?;
    let gateway = builder.start(reactor.handle(), public, registration);
    tracing::info!("gateway listens on {}", gateway.public_address());
    tracing::info!("gateway registers engines on {}", gateway.registration_address());
    process::announce_readiness();
    for _ in signals.forever().take_while(|signal| *signal == SIGHUP) {
        tracing::warn!("a gateway does not reload; restart it to change its settings");
    }
    Ok(shut_down(gateway, args.grace, &mut signals))
}

fn describe(args: &Args) -> anyhow::Result<GatewayBuilder> {
    let secret = match env::var(SECRET) {
        Ok(secret) => Secret::new(&secret).context(SECRET)?,
        Err(env::VarError::NotPresent) => {
            bail!("{SECRET} is not set; set it to the <secret> of the engines' connectors")
        }
        Err(env::VarError::NotUnicode(_)) => bail!("{SECRET} is not UTF-8"),
    };
    let stays_here = args.register.ip().to_canonical().is_loopback();
    ensure!(
        stays_here || args.register_cert.is_some() || args.allow_plain_text,
        "--register {} is off loopback, so the secret would cross the network in plain text; add \
         --register-cert and --register-key, or --allow-plain-text on a network that you trust",
        args.register
    );
    let mut builder = Gateway::builder(secret)
        .max_queue(args.max_queue)
        .max_queue_wait(args.max_queue_wait)
        .limits(within_descriptors());
    if let (Some(chain), Some(key)) = (&args.listen_cert, &args.listen_key) {
        let tls = ServerTls::from_pem_files(chain, key);
        builder = builder.public_tls(tls.context("--listen-cert and --listen-key")?);
    }
    if let (Some(chain), Some(key)) = (&args.register_cert, &args.register_key) {
        let tls = ServerTls::from_pem_files(chain, key);
        builder = builder.registration_tls(tls.context("--register-cert and --register-key")?);
    }
    Ok(builder)
}

/// Raises the limit on open files, and keeps half of it from clients, so that each can have a link.
fn within_descriptors() -> Limits {
    process::allow_all_descriptors();
    let half = getrlimit(Resource::Nofile).current.and_then(|all| usize::try_from(all / 2).ok());
    let mut limits = Limits::default();
    limits.max_connections = limits.max_connections.min(half.unwrap_or(usize::MAX));
    limits
}

fn bind(flag: &str, address: SocketAddr) -> anyhow::Result<Port> {
    Port::bind(address, &SocketOptions::default())
        .with_context(|| format!("cannot listen on {flag} {address}"))
}

/// Waits for the clients to be answered, until `grace` ends or a second signal comes.
fn shut_down(mut gateway: Gateway, grace: Duration, signals: &mut Signals) -> ExitCode {
    let (clients, began) = (gateway.close(), Instant::now());
    tracing::info!(queued = gateway.queued(), "shutting down");
    while !clients.wait_closed(SLICE) {
        if began.elapsed() >= grace || signals.pending().any(|signal| signal != SIGHUP) {
            tracing::warn!("stopped: RequestsActive, {} connections cut off", clients.count());
            clients.abort();
            return process::REQUESTS_CUT_OFF.into();
        }
    }
    tracing::info!("stopped: Idle");
    ExitCode::SUCCESS
}
