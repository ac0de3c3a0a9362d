//! The commands that change a server. Each serialises as its route, holding its arguments.

use std::path::PathBuf;

use anyhow::Context;
use cofferdam_config::PoolSettings;
use serde::Serialize;
use serde_json::Value;

use super::levers::{Limits, Rule};
use super::settings::{NewListener, absolute};

#[derive(clap::Subcommand, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Change {
    /// Interrupt one running request
    Interrupt {
        /// As `threads`, the logs and the watchdog's reports give it
        request_id: String,
    },
    /// Refuse a route, a URL or a client
    Block(Rule),
    /// Refuse what a route, a URL or a client sends beyond a limit
    Limit {
        #[command(flatten)]
        #[serde(flatten)]
        rule: Rule,
        #[command(flatten)]
        #[serde(flatten)]
        limits: Limits,
    },
    /// Keep fences from holding back a route, a URL or a client
    Exempt(Rule),
    /// Have a route, a URL or a client go first, and be given up last
    Prefer(Rule),
    /// End a rule, or take back a drain, a resize or a switch of observe
    Undo {
        /// As `rules` shows it
        id: u64,
    },
    /// Have fences only report what they would do, or act again
    Observe {
        /// `on` or `off`
        #[arg(value_name = "on|off", action = clap::ArgAction::Set, hide_possible_values = true, value_parser = clap::builder::BoolishValueParser::new())]
        observe: bool,
        /// Its id [default: every pool with fences]
        #[arg(long)]
        pool: Option<String>,
    },
    /// Change a pool's size. What is not given stays as it is
    #[command(group = clap::ArgGroup::new("size").args(["min", "max", "max_queue"]).required(true).multiple(true))]
    Resize {
        /// Its id, such as context/shop/reports
        pool: String,
        /// The workers that it always keeps
        #[arg(long, value_name = "N")]
        min: Option<usize>,
        /// The most workers
        #[arg(long, value_name = "N")]
        max: Option<usize>,
        /// How many requests may wait for a worker. -1 is no limit
        #[arg(long, value_name = "N", allow_negative_numbers = true)]
        max_queue: Option<i64>,
    },
    /// Give an upstream no new clients
    Drain {
        /// Its address, as `upstreams` shows it
        upstream: String,
        /// Give it new clients again
        #[arg(long = "undo", action = clap::ArgAction::SetFalse)]
        draining: bool,
    },
    /// Deploy a folder, or replace the application with this id without a gap
    Deploy(Deploy),
    /// Remove an application. Its requests in flight get the grace period
    Undeploy {
        /// The application's id
        id: String,
    },
    /// Open a listener, or start a connector
    AddListener(Box<NewListener>),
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
        /// The PEM certificate chain for clients that ask for these names, on the server's machine
        #[arg(long = "cert", value_name = "FILE", requires = "key_file", value_parser = absolute)]
        certificate_file: Option<PathBuf>,
        /// The PEM private key of --cert
        #[arg(long = "key", value_name = "FILE", requires = "certificate_file", value_parser = absolute)]
        key_file: Option<PathBuf>,
        #[command(flatten, next_help_heading = "Pool")]
        pool: Option<PoolSettings>,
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
    #[command(flatten, next_help_heading = "Pool")]
    pool: Option<PoolSettings>,
}

impl Change {
    /// Returns its route and its arguments.
    pub(super) fn to_request(&self) -> anyhow::Result<(String, Value)> {
        let request: serde_json::Map<_, _> = serde_json::from_value(serde_json::to_value(self)?)?;
        let (route, mut arguments) = request.into_iter().next().context("no route")?;
        remove_unset(&mut arguments);
        Ok((route, arguments))
    }
}

/// Leaves out the flags that were not given, because an older server refuses keys it does not know.
fn remove_unset(arguments: &mut Value) {
    let Some(arguments) = arguments.as_object_mut() else { return };
    arguments.retain(|key, value| {
        remove_unset(value);
        match value {
            Value::Null => false,
            // These switches are not off by default.
            Value::Bool(on) => *on || ["secret_required", "draining", "observe"].contains(&&**key),
            Value::Array(items) => !items.is_empty(),
            Value::Object(fields) => !fields.is_empty(),
            _ => true,
        }
    });
}
