//! `cofferdam admin`.

mod changes;
mod incidents;
mod levers;
mod remote;
mod settings;
mod tables;
pub(crate) mod token;

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use std::thread;
use std::time::Duration;

use changes::Change;
use remote::Remote;
use serde_json::{Value, json};

use crate::process::REQUESTS_CUT_OFF;

pub(crate) const DEFAULT_ADDRESS: &str = "127.0.0.1:9990";
pub(crate) const TOKEN: &str = "COFFERDAM_ADMIN_TOKEN";
const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

#[derive(clap::Args)]
#[command(after_help = format!("The token comes from {TOKEN}, or else from the server's state folder."))]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    remote: remote::Args,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Show the connections, the applications, and what has changed since the last reload
    Status,
    /// Show each pool's workers, queue and counts
    Pools {
        /// Show them again each second
        #[arg(long)]
        watch: bool,
    },
    /// Show what each worker is doing, the blocked ones first, and the stacks of the slow ones
    Threads,
    /// Show the last 1,000 incidents, newest first, or one of them in full
    Incidents {
        /// The number of the one to show
        id: Option<u64>,
    },
    /// Show the routes that pools have learned, the fenced ones first
    Routes,
    /// Show the clients that use the most
    Clients,
    /// Show the rules in force, and the latest changes
    Rules,
    /// Show the proxy's upstreams, and what each is working on
    Upstreams,
    /// Suggest sizes and service groups from the recent traffic
    Advice,
    #[command(flatten)]
    Change(Box<Change>),
    /// Hand the sockets to the binary that is now at the same path, and wait until it serves
    Upgrade,
    /// Stop the server gracefully, and wait for the outcome
    Shutdown,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let remote = Remote::new(&args.remote)?;
    let show = |answer: &Value, as_text: fn(&Value) -> String| {
        let text = if args.json { format!("{answer}\n") } else { as_text(answer) };
        io::stdout().write_all(text.as_bytes())
    };
    match &args.command {
        Command::Status => show(&remote.get("status")?, tables::status)?,
        Command::Pools { watch: false } => show(&remote.get("pools")?, tables::pools)?,
        Command::Pools { watch: true } => loop {
            let pools = remote.get("pools")?;
            if !args.json && io::stdout().is_terminal() {
                write!(io::stdout(), "{CLEAR_SCREEN}")?;
            }
            show(&pools, tables::pools)?;
            thread::sleep(Duration::from_secs(1));
        },
        Command::Threads => show(&remote.get("threads")?, tables::threads)?,
        Command::Incidents { id: None } => show(&remote.get("incidents")?, incidents::list)?,
        Command::Incidents { id: Some(id) } => {
            let answer = remote.get(&format!("incidents?id={id}"))?;
            anyhow::ensure!(!answer["incidents"][0].is_null(), "there is no incident {id}");
            show(&answer, incidents::in_full)?;
        }
        Command::Routes => show(&remote.get("routes")?, tables::routes)?,
        Command::Clients => show(&remote.get("clients")?, tables::clients)?,
        Command::Rules => show(&remote.get("rules")?, levers::rules)?,
        Command::Upstreams => show(&remote.get("upstreams")?, tables::upstreams)?,
        Command::Advice => show(&remote.get("advice")?, tables::advice)?,
        Command::Change(change) => {
            if let Change::Drain { upstream, draining: true } = &**change {
                levers::confirm_drain(upstream, &remote)?;
            }
            let (route, arguments) = change.to_request()?;
            show(&remote.post(&route, &arguments)?, tables::change)?;
        }
        Command::Upgrade => show(&remote.post("upgrade", &json!({}))?, tables::upgrade)?,
        Command::Shutdown => {
            let answer = remote.post("shutdown", &json!({}))?;
            show(&answer, tables::outcome)?;
            if answer["outcome"] != "Idle" {
                return Ok(REQUESTS_CUT_OFF.into());
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}
