//! The `cofferdam` command.

mod admin;
mod check;
mod completions;
mod demo;
mod explain;
mod gateway;
mod init;
mod log;
mod man;
#[cfg(test)]
mod manual;
mod memory;
mod process;
mod proxy;
mod serve;
mod state;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// A web engine in which one stuck endpoint cannot sink the rest.
#[derive(Parser)]
#[command(name = "cofferdam", version, after_help = EXIT_STATUS)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXIT_STATUS: &str = "Exit status: 0 fine, 1 bad configuration or a failed operation, 2 bad usage, 3 requests were cut off.";

#[derive(Subcommand)]
enum Command {
    /// Serve a domain.xml, or the built-in demo
    Serve(serve::Args),
    /// Stand in front of an HTTP application, with no file
    Proxy(Box<proxy::Args>),
    /// Report every mistake in configuration files
    Check(check::Args),
    /// Show which pool serves a URL, and why
    Explain(explain::Args),
    /// Write the demo's files into a folder, to edit
    Init(init::Args),
    /// Ask or change a running server
    Admin(admin::Args),
    /// Run the front server that WebtoB- and Tmax-style connectors dial
    Gateway(gateway::Args),
    /// Print a script that completes this command in a shell
    Completions(completions::Args),
    /// Write the manual pages of this command into a folder
    Man(man::Args),
}

fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Serve(args) => serve::run(args),
        Command::Proxy(args) => proxy::run(*args),
        Command::Check(args) => check::run(args),
        Command::Explain(args) => explain::run(args),
        Command::Init(args) => init::run(args),
        Command::Admin(args) => admin::run(args),
        Command::Gateway(args) => gateway::run(args),
        Command::Completions(args) => completions::run(args),
        Command::Man(args) => man::run(args),
    };
    outcome.unwrap_or_else(|error| {
        format!("{error:#}").lines().for_each(|line| eprintln!("error: {line}"));
        ExitCode::FAILURE
    })
}
