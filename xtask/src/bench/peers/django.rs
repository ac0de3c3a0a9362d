//! Starts the Django applications of `benches/peers`, and installs what they need.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::postgres::Schema;
use super::server::free_address;
use super::{Launcher, Peer, Server};
use crate::tools::{output, program, progress, root, target_dir};

const REQUIREMENTS: &str = include_str!("../../../../benches/peers/requirements.txt");

impl Launcher<'_> {
    /// The application that waits as each request says.
    pub(crate) fn django(&self, workers: u32) -> Result<Server> {
        self.gunicorn(workers, |gunicorn| gunicorn.arg("django_peer"))
    }

    pub(crate) fn shop(&self, workers: u32, schema: &Schema) -> Result<Server> {
        self.describe("Strawberry", pinned_version("strawberry-graphql"), "in Django");
        self.gunicorn(workers, |it| {
            it.args(["--config=python:shop", "shop"]).envs(schema.environment())
        })
    }

    /// gunicorn's default workers, which take one request each.
    fn gunicorn(
        &self,
        workers: u32,
        choose: impl FnOnce(&mut Command) -> &mut Command,
    ) -> Result<Server> {
        let version = ["Django", "gunicorn"].map(pinned_version).join(" on gunicorn ");
        self.describe("Django", &version, &format!("{workers} sync workers"));
        let (mut gunicorn, address) = (Command::new(install()?.join("gunicorn")), free_address()?);
        gunicorn.args([format!("--workers={workers}"), format!("--bind={address}")]);
        // Several run at once, and they would all claim one control socket.
        gunicorn.args(["--preload", "--no-control-socket"]);
        gunicorn
            .env("PYTHONPATH", root().join("benches/peers"))
            .env("PYTHONDONTWRITEBYTECODE", "1");
        Server::start(Peer::Django, choose(&mut gunicorn), TempDir::new()?, address)
    }
}

fn pinned_version(package: &str) -> &'static str {
    let version = |line: &'static str| line.strip_prefix(package)?.strip_prefix("==");
    REQUIREMENTS.lines().find_map(version).unwrap_or_default()
}

/// Returns the folder of the virtual environment's programs.
fn install() -> Result<PathBuf> {
    let venv = target_dir().join("bench/venv");
    // It is written last, so that an install that broke off is done again.
    let installed = venv.join("requirements.txt");
    if fs::read_to_string(&installed).ok().as_deref() != Some(REQUIREMENTS) {
        progress(format_args!("installing Django into {}", venv.display()));
        output(program("python3", "python3-venv")?.args(["-m", "venv", "--clear"]).arg(&venv))
            .context("on Debian, run `apt-get install python3-venv`")?;
        let mut pip = Command::new(venv.join("bin/pip"));
        output(pip.args(["install", "--quiet", "--no-deps"]).args(REQUIREMENTS.lines()))?;
        fs::write(installed, REQUIREMENTS)?;
    }
    Ok(venv.join("bin"))
}
