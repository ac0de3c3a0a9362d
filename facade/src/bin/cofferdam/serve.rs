//! `cofferdam serve`.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use cofferdam::{Outcome, Server, Signals};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::{demo, log};

const REQUESTS_CUT_OFF: u8 = 3;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The file to serve. Without one, the demo runs
    domain_xml: Option<PathBuf>,
    /// Which of the file's servers to run
    #[arg(long, value_name = "NAME", requires = "domain_xml")]
    server: Option<String>,
    /// The demo's port
    #[arg(long, default_value_t = 8080, conflicts_with = "domain_xml")]
    port: u16,
    /// How long requests in flight get to finish, at a shutdown or a redeploy
    #[arg(long, default_value = "25s", value_parser = humantime::parse_duration, value_name = "TIME")]
    grace: Duration,
    /// How long to go on serving, unready, before a shutdown closes the listeners
    #[arg(long, default_value = "0s", value_parser = humantime::parse_duration, value_name = "TIME")]
    shutdown_delay: Duration,
    #[command(flatten)]
    log: log::Args,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let _log = args.log.start();
    allow_all_descriptors();
    let signals = Signals::install()?;
    let builder = Server::builder().grace(args.grace).shutdown_delay(args.shutdown_delay);
    let server = match &args.domain_xml {
        Some(path) => builder.domain(demo::domain(path, args.server)).start()?,
        None => demo::describe(builder, args.port).start()?,
    };
    if args.domain_xml.is_none() {
        demo::introduce(&server)?;
    }
    if let Err(error) = sd_notify::notify(false, &[sd_notify::NotifyState::Ready]) {
        tracing::warn!(%error, "cannot tell systemd that the server is ready");
    }
    Ok(match signals.run(&server) {
        Outcome::Idle => ExitCode::SUCCESS,
        _ => REQUESTS_CUT_OFF.into(),
    })
}

/// The usual soft limit of 1,024 exists for programs that use `select`.
fn allow_all_descriptors() {
    let limit = getrlimit(Resource::Nofile);
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }) {
        tracing::warn!(%error, "cannot raise the limit on open files");
    }
}
