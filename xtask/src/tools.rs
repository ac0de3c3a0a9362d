//! Finding and running other programs.

use std::env;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// The root of the workspace.
pub(crate) fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is a folder of the workspace")
}

/// Where cargo puts what it builds.
pub(crate) fn target_dir() -> PathBuf {
    root().join(env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

/// Cargo, run from the root of the workspace.
pub(crate) fn cargo() -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.current_dir(root());
    cargo
}

/// An installed program, or an error that names the Debian package that has it.
pub(crate) fn program(name: &str, package: &str) -> Result<Command> {
    let path = env::var_os("PATH").unwrap_or_default();
    // Debian keeps servers in /usr/sbin, which is not on an ordinary user's path.
    env::split_paths(&path)
        .chain(["/usr/sbin".into()])
        .map(|folder| folder.join(name))
        .find(|file| file.is_file())
        .map(Command::new)
        .with_context(|| missing(name, package))
}

/// An installed file, or an error that names the Debian package that has it.
pub(crate) fn installed(file: impl Into<PathBuf>, package: &str) -> Result<PathBuf> {
    let file = file.into();
    ensure!(file.exists(), missing(file.display(), package));
    Ok(file)
}

fn missing(what: impl Display, package: &str) -> String {
    format!("{what} is missing; on Debian, run `apt-get install {package}`")
}

/// Runs a command to its end and returns its standard output. Its standard error passes through.
pub(crate) fn output(command: &mut Command) -> Result<String> {
    let output = command
        .stderr(Stdio::inherit())
        .output()
        .with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed ({})", output.status);
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Allows this process, and the servers that it starts, as many open files as the system does.
pub(crate) fn raise_open_file_limit() -> Result<()> {
    let limit = getrlimit(Resource::Nofile);
    Ok(setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit })?)
}

/// Tells the user what is going on, on standard error, so that standard output is the report.
pub(crate) fn progress(message: impl Display) {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    let seconds = START.elapsed().as_secs();
    eprintln!("[{}:{:02}] {message}", seconds / 60, seconds % 60);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_missing_names_its_package() {
        let errors = [
            program("no-such-peer", "peer-bin").unwrap_err(),
            installed("/no/such.jar", "peer-bin").unwrap_err(),
        ];
        for error in errors {
            assert!(error.to_string().ends_with("run `apt-get install peer-bin`"), "{error}");
        }
    }
}
