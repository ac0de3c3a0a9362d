//! A PostgreSQL server of its own for the shops, each of which has a schema in it.

use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;
use std::{fs, iter, thread};

use anyhow::{Context, Result, ensure};
use rustix::process::geteuid;
use tempfile::TempDir;

use super::server::free_address;
use super::{Launcher, Peer, Server};
use crate::tools::{installed, output};

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;
const USER: &str = "shop";

pub(crate) struct Postgres {
    server: Server,
    programs: PathBuf,
    password: String,
}

/// The tables of one shop, and how to reach them.
pub(crate) struct Schema {
    psql: PathBuf,
    environment: [(&'static str, String); 6],
}

impl Launcher<'_> {
    pub(crate) fn postgres(&self) -> Result<Postgres> {
        let versions = fs::read_dir(installed("/usr/lib/postgresql", "postgresql")?)?;
        let newest = versions.flatten().map(|it| it.path()).max().unwrap_or_default();
        let programs = newest.join("bin");
        let version =
            output(Command::new(installed(programs.join("postgres"), "postgresql")?).arg("-V"))?;
        self.describe("PostgreSQL", version.split(' ').nth(2).unwrap_or_default(), "`fsync=off`");

        let (folder, address) = (TempDir::new()?, free_address()?);
        let owner = geteuid().is_root().then_some(NOBODY);
        chown(&folder, owner, owner)?;
        let command = |name| {
            let mut command = Command::new(programs.join(name));
            command.current_dir(&folder).args(["-D", "data"]);
            if let Some(id) = owner {
                command.uid(id).gid(id);
            }
            command
        };
        let (mut initdb, mut postgres) = (command("initdb"), command("postgres"));
        let password = String::from_iter(iter::repeat_with(fastrand::alphanumeric).take(24));
        let file = tempfile::NamedTempFile::new_in(&folder)?;
        fs::write(&file, &password)?;
        chown(&file, owner, owner)?;
        initdb.args(["--no-sync", "--no-locale", "--encoding=UTF8", "--auth=scram-sha-256"]);
        output(initdb.args(["--username", USER, "--pwfile"]).arg(file.path()))?;
        postgres.args(["-h", "127.0.0.1", "-p", &address.port().to_string()]);
        postgres.args(["--unix-socket-directories=", "--fsync=off", "--max-connections=300"]);
        let server = Server::start(Peer::Postgres, &mut postgres, folder, address)?;

        // It listens a moment before it lets anyone in.
        let mut is_ready = Command::new(programs.join("pg_isready"));
        is_ready.args(["--quiet", "-h", "127.0.0.1", "-p", &address.port().to_string()]);
        while !is_ready.status()?.success() {
            server.ensure_running()?;
            thread::sleep(Duration::from_millis(50));
        }
        Ok(Postgres { server, programs, password })
    }
}

impl Postgres {
    pub(crate) fn create_shop(&self, number: usize) -> Result<Schema> {
        let environment = [
            ("PGHOST", "127.0.0.1".to_owned()),
            ("PGPORT", self.server.address.port().to_string()),
            ("PGUSER", USER.to_owned()),
            ("PGPASSWORD", self.password.clone()),
            ("PGDATABASE", "postgres".to_owned()),
            ("PGOPTIONS", format!("-c search_path=shop{number}")),
        ];
        let schema = Schema { psql: self.programs.join("psql"), environment };
        let tables = include_str!("../../../../benches/peers/shop.sql");
        schema.execute(&format!("CREATE SCHEMA shop{number};\n{tables}"))?;
        Ok(schema)
    }
}

impl Schema {
    pub(super) fn environment(&self) -> impl Iterator<Item = (&str, &String)> {
        self.environment.iter().map(|(name, value)| (*name, value))
    }

    /// Runs the statements as one transaction.
    pub(crate) fn execute(&self, sql: &str) -> Result<()> {
        let mut psql = Command::new(&self.psql);
        psql.args(["--no-psqlrc", "--command", sql]).envs(self.environment());
        // The error of `output` would show the environment, with the password.
        let result = psql.output().context("cannot run psql")?;
        ensure!(result.status.success(), "{}", String::from_utf8_lossy(&result.stderr));
        Ok(())
    }
}
