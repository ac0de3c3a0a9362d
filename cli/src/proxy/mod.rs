//! `cofferdam proxy`.
//!
//! The flags become the two files that `--write` saves. Without it they are served from memory, so
//! both ways run the same server.

mod addresses;
mod edge;
mod files;
mod paths;
mod xml_text;

use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use addresses::Upstream;
use anyhow::{Context, bail};
use cofferdam::Server;
use cofferdam_config::Loader;
use paths::{folder, readable_file};

use crate::{demo, init, serve};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The application: host:port, an http or https URL, or unix:PATH
    #[arg(required = true, value_name = "UPSTREAM", value_delimiter = ',')]
    upstreams: Vec<Upstream>,
    /// How many requests each upstream can work on at once
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=32767))]
    workers: u16,
    /// Where to listen. 0.0.0.0:PORT is every interface
    #[arg(long, default_value = "127.0.0.1:8080", value_name = "ADDR", value_parser = addresses::listen)]
    listen: SocketAddr,
    /// Believe the Forwarded and X-Forwarded-* headers of these addresses or CIDR ranges
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    trusted_proxies: Vec<String>,
    /// How long to wait for a free worker, and then for the head of the response
    #[arg(long, default_value = "60s", value_name = "TIME", value_parser = timeout)]
    response_timeout: Duration,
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
    #[command(flatten, next_help_heading = "Facing the internet")]
    edge: edge::Args,
    #[command(flatten, next_help_heading = "As for serve")]
    options: serve::Options,
}

impl Args {
    fn spools(&self) -> bool {
        self.spool_limit != Some(0)
    }
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let own = [("--listen", Some(args.listen)), ("--redirect-from", args.edge.redirect_from)];
    for (flag, address) in own {
        let is_there = |upstream: &&Upstream| address.is_some_and(|it| upstream.is_at(it));
        if let Some(upstream) = args.upstreams.iter().find(is_there) {
            bail!("the upstream {upstream} is where the proxy would listen; choose another {flag}");
        }
    }
    let files = files::generate(&args)?;
    let loader = Loader::new().in_memory(in_memory(&args, &files));
    if let Err(mistakes) = loader.load(files::DOMAIN, None) {
        // The lines are of files that the user has never seen.
        let lines = mistakes.errors.iter().map(|error| format!("{}; {}", error.cause, error.fix));
        bail!("{}", lines.collect::<Vec<_>>().join("\n"));
    }
    if let Some(dir) = &args.write {
        init::write_files(dir, &files)?;
        writeln!(
            io::stdout(),
            "The flags of `serve`, such as --admin, are not saved in the files."
        )?;
        return Ok(ExitCode::SUCCESS);
    }
    args.options.serve(|builder| {
        let domain = demo::domain(files::DOMAIN.as_ref(), None).in_memory(in_memory(&args, &files));
        let server = builder.domain(domain).start()?;
        // After an upgrade the terminal may be gone, which is no reason to stop serving.
        _ = introduce(&args, &server);
        Ok(server)
    })
}

/// Adds an empty stand-in for each path that the files name, since the loader asks whether it
/// exists. The flags' parsers have checked that, and the server uses the real ones.
fn in_memory(args: &Args, files: &[(&str, String)]) -> Vec<(PathBuf, String)> {
    let pem_files = args.edge.pem_files().chain(args.ca_file.clone());
    let folders = [&args.spool_dir, &args.edge.well_known_root].into_iter().flatten();
    let stand_ins = pem_files.chain(folders.map(|dir| dir.join("file")));
    let generated = files.iter().map(|(name, text)| (name.into(), text.clone()));
    generated.chain(stand_ins.map(|path| (path, String::new()))).collect()
}

fn introduce(args: &Args, server: &Server) -> anyhow::Result<()> {
    let address = server.address(files::LISTENER).context("the proxy has no listener")?;
    let scheme = if args.edge.cert.is_some() { "https" } else { "http" };
    let mut out = io::stdout();
    writeln!(out, "Listening on {scheme}://{address}, in front of:")?;
    for upstream in &args.upstreams {
        writeln!(out, "  {upstream} (workers: {})", args.workers)?;
    }
    if let Some(address) = server.address(edge::REDIRECT_LISTENER) {
        writeln!(out, "http://{address} redirects to it.")?;
    }
    writeln!(out, "Requests wait here until a worker is free.")?;
    writeln!(out, "A route that hangs is kept from taking every worker, and is logged.")?;
    if args.spools() {
        writeln!(out, "Uploads are received whole first, and slow downloads are spooled to disk.")?;
    }
    Ok(writeln!(out, "Add `--write DIR` to save this server as files. Ctrl-C stops it.\n")?)
}

fn timeout(text: &str) -> anyhow::Result<Duration> {
    let time = humantime::parse_duration(text)?;
    let allowed = Duration::from_millis(2)..=Duration::from_secs(365 * 24 * 60 * 60);
    anyhow::ensure!(allowed.contains(&time), "it must be from 2ms to 365days");
    Ok(time)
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
