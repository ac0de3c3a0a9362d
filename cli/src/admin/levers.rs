//! The flags of the operator's rules, and their tables.

use std::io::{self, BufRead, IsTerminal, Write};
use std::num::NonZeroU32;

use anyhow::{Context, ensure};
use serde::Serialize;
use serde_json::{Value, json};

use super::remote::Remote;
use super::tables::{cell, items, table};

/// How much of the record `rules` prints. `--json` has all of it.
const LATEST_CHANGES: usize = 20;

#[derive(clap::Args, Serialize)]
pub(super) struct Rule {
    /// A route, URL or client: `GET /users/{id}/export`, `/reports/*`, `10.0.0.0/24`, or a row of `routes` or `clients`
    target: String,
    /// How long it lasts, such as 30m [default: until it is undone]
    #[arg(long = "for", value_name = "TIME", value_parser = seconds)]
    seconds: Option<NonZeroU32>,
}

#[derive(clap::Args, Serialize)]
#[group(required = true, multiple = true)]
pub(super) struct Limits {
    /// How many of these requests may run or wait at once
    #[arg(long, value_name = "N")]
    at_once: Option<NonZeroU32>,
    /// How many may arrive in a second
    #[arg(long, value_name = "N")]
    per_second: Option<NonZeroU32>,
}

fn seconds(text: &str) -> anyhow::Result<NonZeroU32> {
    let seconds = u32::try_from(humantime::parse_duration(text)?.as_secs()).ok();
    seconds.and_then(NonZeroU32::new).context("it must be from 1s to 100years")
}

/// At a terminal, asks before the last upstream is drained. A script only gets the warning.
pub(super) fn confirm_drain(upstream: &str, remote: &Remote) -> anyhow::Result<()> {
    if !io::stdin().is_terminal() {
        return Ok(());
    }
    let dry_run = json!({ "upstream": upstream, "draining": true, "dry_run": true });
    let answer = remote.post("drain", &dry_run)?;
    if answer["warning"].is_string() {
        write!(io::stderr(), "{} Drain it? [y/N] ", cell(&answer["warning"]))?;
        let reply = io::stdin().lock().lines().next().transpose()?.unwrap_or_default();
        ensure!(reply.trim_start().starts_with(['y', 'Y']), "nothing was drained");
    }
    Ok(())
}

pub(super) fn rules(answer: &Value) -> String {
    let columns =
        ["id", "action", "target", "at_once", "per_second", "until", "matched", "refused"];
    let mut sections = vec![match items(&answer["rules"]) {
        [] => "no rules\n".into(),
        rules => table(rules, &columns),
    }];
    if answer["observe"] == true {
        sections.push("Fences only observe.\n".into());
    }
    let record = items(&answer["record"]);
    if !record.is_empty() {
        let latest = &record[..record.len().min(LATEST_CHANGES)];
        let table = table(latest, &["id", "at", "can_undo", "description"]);
        sections.push(format!("The latest changes:\n{table}"));
    }
    sections.join("\n")
}
