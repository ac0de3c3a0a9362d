//! The commands that change a server. Each serialises as its route, holding its arguments.

use std::io;
use std::path::{self, PathBuf};

use anyhow::Context;
use serde::Serialize;
use serde_json::Value;

#[derive(clap::Subcommand, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Change {
    /// Interrupt one running request
    Interrupt {
        /// As `threads`, the logs and the watchdog's reports give it
        request_id: String,
    },
    /// Change a pool's size
    Resize {
        /// Its id, such as context/shop/reports
        pool: String,
        /// The workers that it always keeps
        #[arg(long, value_name = "N")]
        min: usize,
        /// The most workers
        #[arg(long, value_name = "N")]
        max: usize,
        /// How many requests may wait for a worker. By default, as many as now
        #[arg(long, value_name = "N")]
        max_queue: Option<usize>,
    },
    /// Deploy a folder, or replace the application with this id without a gap
    Deploy(Deploy),
    /// Remove an application. Its requests in flight get the grace period
    Undeploy {
        /// The application's id
        id: String,
    },
    /// Open a listener, or start a connector
    AddListener(AddListener),
    /// Close a listener or a connector. Its requests in flight get the grace period
    RemoveListener {
        /// Its name
        name: String,
    },
    /// Add a virtual host, with a pool if it is given a size
    AddHost {
        /// The name that applications are deployed to
        name: String,
        /// The host names that it answers to
        #[arg(required = true, value_name = "HOST_NAME")]
        host_names: Vec<String>,
        #[command(flatten)]
        pool: Option<Size>,
    },
    /// Remove a virtual host that has no application
    RemoveHost {
        /// Its name
        name: String,
    },
    /// Apply the files and certificates as they are now, which undoes the other changes
    Reload {
        /// Show the difference, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
}

#[derive(clap::Args, Serialize)]
pub(super) struct Size {
    /// The workers that the pool always keeps
    #[arg(long, value_name = "N", required = false, requires = "max")]
    min: usize,
    /// The most workers
    #[arg(long, value_name = "N", required = false, requires = "min")]
    max: usize,
    /// How many requests may wait for a worker
    #[arg(long, value_name = "N", requires = "max")]
    max_queue: Option<usize>,
}

#[derive(clap::Args, Serialize)]
pub(super) struct Deploy {
    /// The application's id
    id: String,
    /// Its folder, on the server's machine
    #[arg(value_parser = absolute)]
    path: PathBuf,
    /// By default the deployed version's, else the descriptor's, else /ID
    #[arg(long, value_name = "PATH")]
    context_path: Option<String>,
    /// The virtual host. By default the deployed version's
    #[arg(long, value_name = "NAME")]
    host: Option<String>,
    /// Bring one more pool: a service group with --uri, and else the base
    #[arg(long = "pool", value_name = "NAME", requires = "max")]
    pool_name: Option<String>,
    /// What that service group serves
    #[arg(long = "uri", value_name = "URI", value_delimiter = ',', requires = "pool_name")]
    uris: Vec<String>,
    #[command(flatten)]
    pool: Option<Size>,
}

#[derive(clap::Args, Serialize)]
pub(super) struct AddListener {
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
    #[command(flatten)]
    pool: Option<Size>,
    /// For AJP13 and the connectors
    #[arg(long, env = "COFFERDAM_LISTENER_SECRET", hide_env_values = true)]
    secret: Option<String>,
    /// Where a TCP listener sends its frames
    #[arg(long, value_name = "PATH")]
    dispatch_path: Option<String>,
    /// Require TLS on a listener, with this PEM certificate chain
    #[arg(long = "cert", value_name = "FILE", value_parser = absolute, requires = "key_file")]
    certificate_file: Option<PathBuf>,
    /// The PEM private key of --cert
    #[arg(long = "key", value_name = "FILE", value_parser = absolute, requires = "certificate_file")]
    key_file: Option<PathBuf>,
    /// Require TLS on a connector, and trust the certificates in this PEM file
    #[arg(long, value_name = "FILE", value_parser = absolute)]
    ca_file: Option<PathBuf>,
    /// Let a connector dial another machine without TLS
    #[arg(long)]
    allow_plain_text: bool,
}

/// The server has a working directory of its own.
fn absolute(path: &str) -> io::Result<PathBuf> {
    path::absolute(path)
}

impl Change {
    /// Returns its route and its arguments.
    pub(super) fn to_request(&self) -> anyhow::Result<(String, Value)> {
        let request: serde_json::Map<_, _> = serde_json::from_value(serde_json::to_value(self)?)?;
        request.into_iter().next().context("the command has no route")
    }
}
