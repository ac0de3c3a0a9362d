//! `cargo xtask optimize`: the binary that is packaged, built with a profile of its own use.
//!
//! A request runs through much code once, so the processor mostly waits for instructions. A profile
//! lets the compiler keep that code together, which saves about a third of its time.

mod training;

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::tools::{cargo, output, progress, target_dir};

/// Returns the binary.
pub(crate) fn build() -> Result<PathBuf> {
    let (host, folder) = (ask_rustc("host-tuple")?, TempDir::new()?);
    let merge = Path::new(&ask_rustc("target-libdir")?).with_file_name("bin").join("llvm-profdata");
    ensure!(merge.exists(), "llvm-profdata is missing; run `rustup component add llvm-tools`");
    let (counts, profile) = (folder.path().join("counts"), folder.path().join("merged.profdata"));

    progress("building a binary that counts what it runs");
    let counting = build_with(&host, &format!("-Cprofile-generate={}", counts.display()))?;
    progress("training it");
    training::run(&counting, folder.path())?;
    output(Command::new(merge).arg("merge").arg(counts).arg("-o").arg(&profile))?;
    progress("building it again with that profile");
    build_with(&host, &format!("-Cprofile-use={}", profile.display()))
}

/// Naming the target keeps the flag from build scripts and macros.
fn build_with(host: &str, flag: &str) -> Result<PathBuf> {
    let given = env::var("RUSTFLAGS").unwrap_or_default();
    let flags = Vec::from_iter(given.split_whitespace().chain([flag])).join("\x1f");
    let mut build = cargo();
    build.args(["build", "--release", "--locked", "--package", "cofferdam-cli", "--target", host]);
    output(build.env("CARGO_ENCODED_RUSTFLAGS", flags))?;
    Ok(target_dir().join(host).join("release/cofferdam"))
}

fn ask_rustc(what: &str) -> Result<String> {
    let answer = output(Command::new("rustc").args(["--print", what]))?;
    answer.lines().next().map(str::to_owned).context("rustc printed nothing")
}
