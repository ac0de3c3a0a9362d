//! `cofferdam check`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use cofferdam_config::Report;

use crate::demo;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A domain.xml, a fragment of one, or a jeus-web-dd.xml
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Check only this server
    #[arg(long, value_name = "NAME")]
    server: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut report = Report::default();
    for file in &args.files {
        report.merge(demo::domain(file, args.server.clone()).check());
    }
    let mut out = io::BufWriter::new(io::stdout());
    if args.json {
        writeln!(out, "{}", serde_json::to_string_pretty(&report)?)?;
    } else {
        print(&report, &mut out)?;
    }
    out.flush()?;
    Ok(if report.ok { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn print(report: &Report, out: &mut impl Write) -> io::Result<()> {
    let width = report.pools.iter().map(|pool| pool.id.chars().count()).max().unwrap_or(0);
    for pool in &report.pools {
        let queue = pool.max_queue.map_or("unbounded".into(), |places| places.to_string());
        let watched = if pool.watched { "watched" } else { "not watched" };
        let server = pool.server.as_ref().map(|name| format!("  on {name}")).unwrap_or_default();
        writeln!(
            out,
            "{:width$}  min {:<4} max {:<4} queue {queue:<9}  {watched:11}{server}",
            pool.id, pool.min, pool.max
        )?;
    }
    for (kind, list) in
        [("note", &report.notes), ("warning", &report.warnings), ("error", &report.errors)]
    {
        list.iter().try_for_each(|diagnostic| writeln!(out, "{kind}: {diagnostic}"))?;
    }
    let verdict = if report.ok { "ok" } else { "failed" };
    writeln!(out, "{verdict}: errors {}, warnings {}", report.errors.len(), report.warnings.len())
}
