//! Builds from this tree, or from the baseline's, which comes from git's history.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;

use super::Peer;
use crate::bench::Options;
use crate::tools::{cargo, output, program, progress, root, target_dir};

/// The commit of the previous release.
pub(super) const BASELINE: &str = "790eb0f";

/// The baseline's `cofferdam`.
pub(super) fn baseline_server(options: &Options) -> Result<PathBuf> {
    build(options, Peer::Baseline, "build --package cofferdam --bin cofferdam")
}

/// The program of `benches/benches/pool.rs`, from the tree of `peer`.
pub(crate) fn pool_benchmark(options: &Options, peer: Peer) -> Result<PathBuf> {
    let given = if peer == Peer::Baseline { &options.pool_baseline } else { &options.pool_binary };
    match given {
        Some(path) => ready_built(path),
        None => build(options, peer, "bench --no-run --package cofferdam-benches --bench pool"),
    }
}

pub(super) fn ready_built(path: &Path) -> Result<PathBuf> {
    path.canonicalize().with_context(|| format!("no binary at {}", path.display()))
}

/// Runs cargo with `arguments`, whose last word names the program that is wanted.
fn build(options: &Options, peer: Peer, arguments: &str) -> Result<PathBuf> {
    progress(format_args!("{peer}: cargo {arguments}"));
    let mut cargo = cargo();
    cargo.args(arguments.split(' ')).args(["--profile", options.profile()]);
    cargo.args(["--quiet", "--message-format=json-render-diagnostics"]);
    if peer == Peer::Baseline {
        cargo.current_dir(baseline_source()?).args(["--locked", "--target-dir", "target"]);
    }
    let name = arguments.rsplit(' ').next();
    let executable = |line| {
        let message: Value = serde_json::from_str(line).ok()?;
        let wanted = message["target"]["name"].as_str() == name;
        message["executable"].as_str().filter(|_| wanted).map(PathBuf::from)
    };
    output(&mut cargo)?.lines().find_map(executable).context("cargo named no program")
}

/// Unpacks it beside what earlier runs built. The files get the commit's time, so that stays fresh.
fn baseline_source() -> Result<PathBuf> {
    let source = target_dir().join("bench").join(BASELINE);
    fs::create_dir_all(&source)?;
    let archive = source.join("source.tar");
    let mut git = program("git", "git")?;
    output(git.current_dir(root()).args(["archive", BASELINE, "-o"]).arg(&archive))?;
    output(program("tar", "tar")?.current_dir(&source).arg("-xf").arg(&archive))?;
    Ok(source)
}
