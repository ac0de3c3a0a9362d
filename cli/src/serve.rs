//! `cofferdam serve`.

use std::env;
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use cofferdam::{AccessLog, Admin, Outcome, Server, ServerBuilder, Signals, Upgrades};

use crate::admin::{DEFAULT_ADDRESS, TOKEN, token};
use crate::state::StateRoot;
use crate::{demo, log, memory, process};

const DEMO_PORT: u16 = 8080;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The file to serve. Without one, the demo runs
    domain_xml: Option<PathBuf>,
    /// Which of the file's servers to run
    #[arg(long, value_name = "NAME", requires = "domain_xml")]
    server: Option<String>,
    /// The demo's port
    #[arg(long, default_value_t = DEMO_PORT, conflicts_with = "domain_xml")]
    port: u16,
    #[command(flatten)]
    options: Options,
}

// The flags that `serve` and `proxy` share. A doc comment here would become their help text.
#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct Options {
    /// How long requests in flight get to finish, at a shutdown or a redeploy
    #[arg(long, default_value = "25s", value_parser = humantime::parse_duration, value_name = "TIME")]
    grace: Duration,
    /// How long to go on serving, unready, before a shutdown closes the listeners
    #[arg(long, default_value = "0s", value_parser = humantime::parse_duration, value_name = "TIME")]
    shutdown_delay: Duration,
    /// How long the new process of an upgrade gets to become ready. SIGUSR2 starts an upgrade
    #[arg(long, default_value = "30s", value_parser = humantime::parse_duration, value_name = "TIME")]
    upgrade_timeout: Duration,
    /// Keep the id of the process that serves in this file. An upgrade changes it
    #[arg(long, value_name = "FILE")]
    pid_file: Option<PathBuf>,
    /// Keep incidents, rules, what was learned and a generated admin token here [default: systemd's STATE_DIRECTORY, or a folder in ~/.local/state/cofferdam]
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,
    /// Append a line for each request to this file. SIGUSR1 reopens it
    #[arg(long, value_name = "FILE")]
    access_log: Option<PathBuf>,
    /// The form of those lines
    #[arg(long, default_value = "combined", value_name = "FORM", requires = "access_log")]
    access_log_format: LogFormat,
    /// Show URLs whole in logs, reports and alerts, with any tokens in them
    #[arg(long)]
    show_query_values: bool,
    /// Take no stack traces of blocked workers
    #[arg(long)]
    no_stack_traces: bool,
    #[command(flatten)]
    log: log::Args,
    #[command(flatten, next_help_heading = "Admin listener")]
    admin: AdminArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LogFormat {
    Combined,
    Json,
}

#[derive(clap::Args)]
#[group(skip)]
struct AdminArgs {
    /// Serve the probes, metrics, API and dashboard here, with the token in COFFERDAM_ADMIN_TOKEN
    /// or a new one
    #[arg(long, value_name = "ADDR")]
    admin: Option<String>,
    /// Require TLS, with this PEM certificate chain
    #[arg(long, value_name = "FILE", requires_all = ["admin", "admin_key"])]
    admin_cert: Option<PathBuf>,
    /// The PEM private key of --admin-cert
    #[arg(long, value_name = "FILE", requires = "admin_cert")]
    admin_key: Option<PathBuf>,
    /// Take the token from other machines without TLS, on a network that you trust
    #[arg(long, requires = "admin", conflicts_with = "admin_cert")]
    admin_allow_plain_text: bool,
    /// Fail /healthz while the watchdog recommends a restart
    #[arg(long, requires = "admin")]
    admin_strict_health: bool,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let options = &args.options;
    if let Some(path) = &args.domain_xml {
        return options
            .serve(|builder| Ok(builder.domain(demo::domain(path, args.server)).start()?));
    }
    // Several demos can then run side by side.
    let default = if args.port == DEMO_PORT { DEFAULT_ADDRESS } else { "127.0.0.1:0" };
    let admin = options.admin.on(options.admin.admin.as_deref().unwrap_or(default));
    options.serve(|builder| demo::start(builder, args.port, admin))
}

impl Options {
    /// Runs the server that `start` makes from these flags, until a signal or the admin stops it.
    pub(crate) fn serve(
        &self,
        start: impl FnOnce(ServerBuilder) -> anyhow::Result<Server>,
    ) -> anyhow::Result<ExitCode> {
        let upgrades = Upgrades::from_env()?.timeout(self.upgrade_timeout);
        let upgrades = self.pid_file.iter().fold(upgrades, Upgrades::pid_file);
        let _log = self.log.start();
        process::allow_all_descriptors();
        let signals = Signals::install()?;
        let state = StateRoot::new(self.state_dir.clone());
        let own_paths =
            state.iter().flat_map(|it| [it.path().clone(), it.path().join(token::FILE)]);
        let builder = own_paths.fold(self.builder(), ServerBuilder::private_path);
        let builder = state.iter().fold(builder, |builder, root| root.give_to(builder));
        let server = start(builder.upgrades(upgrades))?;
        // After an upgrade the terminal may be gone, which is no reason to stop serving.
        _ = self.admin.introduce(&server, state.as_ref());
        Ok(match memory::trimming_after_backlogs(&server, || signals.run(&server)) {
            Outcome::Idle => ExitCode::SUCCESS,
            _ => process::REQUESTS_CUT_OFF.into(),
        })
    }

    fn builder(&self) -> ServerBuilder {
        let mut builder = Server::builder()
            .grace(self.grace)
            .shutdown_delay(self.shutdown_delay)
            .show_query_values(self.show_query_values)
            .stack_traces(!self.no_stack_traces);
        if let Some(path) = &self.access_log {
            builder = builder.access_log(match self.access_log_format {
                LogFormat::Combined => AccessLog::combined(path),
                LogFormat::Json => AccessLog::json(path),
            });
        }
        if let Some(address) = &self.admin.admin {
            builder = builder.admin(self.admin.on(address));
        }
        builder
    }
}

impl AdminArgs {
    fn on(&self, address: &str) -> Admin {
        let mut admin = Admin::new(address)
            .allow_plain_text(self.admin_allow_plain_text)
            .strict_health(self.admin_strict_health);
        if let Some(token) = env::var_os(TOKEN) {
            admin = admin.token(token.to_string_lossy());
        }
        if let (Some(chain), Some(key)) = (&self.admin_cert, &self.admin_key) {
            admin = admin.tls(chain, key);
        }
        admin
    }

    /// Says where the dashboard is. A token that the server made is shown only on a terminal,
    /// because a file or the journal has more readers than should have it.
    fn introduce(&self, server: &Server, state: Option<&StateRoot>) -> io::Result<()> {
        let Some((address, token)) = server.admin_address().zip(server.admin_token()) else {
            return Ok(());
        };
        let url = format!("http{}://{address}", if self.admin_cert.is_some() { "s" } else { "" });
        let first_address = server.addresses().first().copied().unwrap_or(address);
        let folder = state.map(|state| state.folder(first_address));
        let text = if env::var_os(TOKEN).is_some() {
            folder.iter().for_each(token::forget);
            format!("The dashboard is at {url}/\n")
        } else {
            let file = folder.and_then(|folder| token::save(&folder, address, token));
            let link =
                if io::stderr().is_terminal() { format!("#token={token}") } else { String::new() };
            let hint = match file {
                Some(file) => format!("Its token is in {}", file.display()),
                None => format!("Its token could not be saved; set {TOKEN}, or --state-dir"),
            };
            let chosen = match state {
                Some(StateRoot::Chosen(folder)) => format!(" --state-dir {}", folder.display()),
                _ => String::new(),
            };
            format!(
                "The dashboard is at {url}/{link}\n{hint}\n\
                 In a terminal: cofferdam admin --admin {url}{chosen} pools --watch\n"
            )
        };
        // It goes past the log, whose level could hide it.
        io::stderr().write_all(text.as_bytes())
    }
}
