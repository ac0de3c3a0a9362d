//! `cofferdam proxy`.
//!
//! The flags describe a server. `--write` saves the same server as files, in place of running it.

mod addresses;
mod edge;
mod files;
mod paths;
mod reports;
mod server;
mod statics;
#[cfg(test)]
mod tests;
mod xml_text;

use std::io::{self, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use addresses::Upstream;
use anyhow::{Context, ensure};
use cofferdam::{ClientBy, FenceBy, RequestPattern, Server};
use ipnet::IpNet;
use paths::{folder, readable_file};

use crate::{demo, init, serve};

/// Without `--workers`, no more requests than this are sent at once, whatever the upstreams prove.
const CEILING: usize = 4096;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The application: host:port, an http or https URL, or unix:PATH. For php-fpm: fcgi://host:port or fcgi+unix:PATH
    #[arg(required = true, value_name = "UPSTREAM", value_delimiter = ',')]
    upstreams: Vec<Upstream>,
    /// How many requests each upstream can work on at once [default: found from its answers]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=32767))]
    workers: Option<u16>,
    /// The folder of a PHP site. Its scripts run on the FastCGI upstreams, and its other files are served
    #[arg(long, value_name = "DIR", value_parser = folder)]
    root: Option<PathBuf>,
    /// The header or cookie that tells clients apart, or `address` [default: Authorization, a session cookie, or else the address]
    #[arg(long, value_name = "NAME")]
    client_by: Option<ClientBy>,
    /// The header or query parameter whose value is part of the route, as in query:action
    #[arg(long, value_name = "NAME")]
    fence_by: Option<FenceBy>,
    /// Only report what fences would refuse or delay
    #[arg(long)]
    observe: bool,
    /// Have these requests, such as /health or 'POST /checkout', go first and be given up last. It may repeat
    #[arg(long, value_name = "PATTERN")]
    important: Vec<RequestPattern>,
    /// Where to listen. 0.0.0.0:PORT is every interface
    #[arg(long, default_value = "127.0.0.1:8080", value_name = "ADDR", value_parser = addresses::listen)]
    listen: SocketAddr,
    /// Believe the Forwarded and X-Forwarded-* headers of these addresses or CIDR ranges
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = addresses::network)]
    trusted_proxies: Vec<IpNet>,
    /// Require the PROXY protocol, from --trusted-proxies or else from this machine, and close other connections
    #[arg(long)]
    proxy_protocol: bool,
    /// How long to wait for a free worker, and then for the head of the response
    #[arg(long, default_value = "60s", value_name = "TIME", value_parser = timeout)]
    response_timeout: Duration,
    /// How long requests wait for an application that restarts, from when it went away
    #[arg(long, default_value = "10s", value_name = "TIME", value_parser = time)]
    wait_for_upstream: Duration,
    /// How long a response's body, an event stream or a WebSocket may be silent
    #[arg(long, default_value = "1h", value_name = "TIME", value_parser = timeout)]
    stream_timeout: Duration,
    /// Which streamed responses count against --workers until they end
    #[arg(long, default_value = "except-events", value_name = "WHICH", value_parser = ["except-events", "all", "none"])]
    hold_streams: String,
    /// Speak HTTP/2 to the upstreams, as gRPC needs
    #[arg(long)]
    http2: bool,
    /// Do not set a cookie that keeps each client on one of several upstreams
    #[arg(long)]
    no_sticky: bool,
    /// Ask each upstream for this path, and use only those that answer it well
    #[arg(long, value_name = "PATH")]
    health_check: Option<String>,
    /// Pass on these request headers, which are dropped by default, such as api_key
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pass_header: Vec<http::HeaderName>,
    /// Verify https upstreams against these PEM roots, in place of the system's
    #[arg(long, value_name = "FILE", value_parser = readable_file)]
    ca_file: Option<PathBuf>,
    /// Where uploads and slow downloads are kept [default: the system's temporary folder]
    #[arg(long, value_name = "DIR", value_parser = folder)]
    spool_dir: Option<PathBuf>,
    /// The most that they may take there, and so the largest upload. 0 streams both [default: 2GiB]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    spool_limit: Option<u64>,
    /// Save this server in DIR as files to edit, and do not run it
    #[arg(long, value_name = "DIR")]
    write: Option<PathBuf>,
    #[command(flatten, next_help_heading = "Static files")]
    statics: statics::Args,
    #[command(flatten, next_help_heading = "In an outage")]
    reports: reports::Args,
    #[command(flatten, next_help_heading = "Facing the internet")]
    edge: edge::Args,
    #[command(flatten, next_help_heading = "As for serve")]
    options: serve::Options,
}

impl Args {
    fn spools(&self) -> bool {
        self.spool_limit != Some(0)
    }

    /// The peers that every listener takes a PROXY header from.
    fn balancers(&self) -> Vec<IpNet> {
        match &self.trusted_proxies[..] {
            _ if !self.proxy_protocol => Vec::new(),
            [] => vec![
                IpAddr::from(Ipv4Addr::LOCALHOST).into(),
                IpAddr::from(Ipv6Addr::LOCALHOST).into(),
            ],
            trusted => trusted.to_vec(),
        }
    }

    /// The size of the one pool.
    fn places(&self) -> usize {
        self.workers.map_or(CEILING, |workers| usize::from(workers) * self.upstreams.len())
    }

    /// When the watchdog reports a request.
    fn blocked_after(&self) -> Duration {
        Duration::from_millis((self.response_timeout.as_millis() / 2) as u64)
    }

    /// Refuses flags that contradict each other.
    fn check(&self) -> anyhow::Result<()> {
        let own = [("--listen", Some(self.listen)), ("--redirect-from", self.edge.redirect_from)];
        for (index, upstream) in self.upstreams.iter().enumerate() {
            ensure!(
                !self.upstreams[..index].contains(upstream),
                "the upstream {upstream} is given twice; list it once"
            );
            for (flag, address) in own {
                ensure!(
                    !address.is_some_and(|it| upstream.is_at(it)),
                    "the upstream {upstream} is where the proxy would listen; choose another {flag}"
                );
            }
        }
        ensure!(
            self.ca_file.is_none() || self.upstreams.iter().any(Upstream::is_https),
            "--ca-file is given, but no upstream is https"
        );
        ensure!(
            self.edge.redirect_from.is_none() || self.listen.port() != 0,
            "--redirect-from needs a --listen whose port is not 0"
        );
        Ok(())
    }
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    args.check()?;
    if let Some(dir) = &args.write {
        server::describe(&args, Server::builder()).spec()?;
        // A webhook's URL is often its password.
        let mode = if args.reports.alert_webhook.is_some() { 0o600 } else { init::READABLE };
        init::write_files(dir, &files::generate(&args)?, mode)?;
        writeln!(
            io::stdout(),
            "The flags of `serve`, such as --admin, are not saved in the files."
        )?;
        return Ok(ExitCode::SUCCESS);
    }
    args.options.serve(|builder| {
        let server = server::describe(&args, builder).domain(demo::for_deploys()).start()?;
        // After an upgrade the terminal may be gone, which is no reason to stop serving.
        _ = introduce(&args, &server);
        Ok(server)
    })
}

fn introduce(args: &Args, server: &Server) -> anyhow::Result<()> {
    let address = server.address(server::LISTENER).context("the proxy has no listener")?;
    let scheme = if args.edge.cert.is_some() { "https" } else { "http" };
    let mut out = io::stdout();
    writeln!(out, "Listening on {scheme}://{address}, in front of:")?;
    for upstream in &args.upstreams {
        let workers = args.workers.map_or("found from its answers".into(), |it| it.to_string());
        writeln!(out, "  {upstream} (workers: {workers})")?;
    }
    if let Some(address) = server.address(edge::REDIRECT_LISTENER) {
        writeln!(out, "http://{address} redirects to it.")?;
    }
    writeln!(out, "Requests wait here until a worker is free.")?;
    writeln!(
        out,
        "Requests that hang are kept from taking every worker, and their cause is logged."
    )?;
    if args.spools() {
        writeln!(out, "Uploads are received whole first, and slow downloads are spooled to disk.")?;
    }
    Ok(writeln!(out, "Add `--write DIR` to save this server as files. Ctrl-C stops it.\n")?)
}

fn timeout(text: &str) -> anyhow::Result<Duration> {
    let time = time(text)?;
    ensure!(time >= Duration::from_millis(2), "it must be at least 2ms");
    Ok(time)
}

fn time(text: &str) -> anyhow::Result<Duration> {
    let time = humantime::parse_duration(text)?;
    ensure!(time <= Duration::from_secs(365 * 24 * 60 * 60), "it must be at most 365days");
    // Files have whole milliseconds.
    Ok(Duration::from_millis(time.as_millis().try_into()?))
}

/// Reads bytes, or a number of K, M, G or T, each 1,024 times the one before.
fn size(text: &str) -> Result<u64, &'static str> {
    const HINT: &str = "write a size such as 500MiB or 10GiB";
    let (digits, unit) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    let shift = match unit {
        "" => 0,
        "K" | "KiB" => 10,
        "M" | "MiB" => 20,
        "G" | "GiB" => 30,
        "T" | "TiB" => 40,
        _ => return Err(HINT),
    };
    digits.parse::<u64>().ok().and_then(|count| count.checked_mul(1 << shift)).ok_or(HINT)
}
