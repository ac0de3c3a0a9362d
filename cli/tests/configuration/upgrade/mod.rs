//! The upgrade, with the real binary.

mod failures;
mod format;
mod handover;
mod load;
mod places;
mod systemd;

use std::fs;
use std::net::SocketAddr;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::process::{Command, Output};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde_json::Value;

use crate::support::{Process, STATE_HOME, Site, cofferdam, eventually};

const BINARY: &str = env!("CARGO_BIN_EXE_cofferdam");
const POOL: &str = "<min>1</min><max>8</max>";
const HELLO: &str = "/demo/hello";
/// Where a site has its binary.
const PROGRAM: &str = "cofferdam";

/// A server, with every process that its upgrades start. They all end with the test.
struct Service {
    /// The first process. The log has the lines of all.
    first: Process,
    site: Site,
    admin: SocketAddr,
    token: String,
}

impl Service {
    fn serve(site: Site, options: &[&str]) -> Self {
        Self::start(site, &[], &[&["serve", "domain.xml"], options].concat())
    }

    /// Runs the site's binary with `arguments`, through the command `launcher` if there is one.
    fn start(site: Site, launcher: &[&str], arguments: &[&str]) -> Self {
        if !site.path(PROGRAM).exists() {
            install_binary(&site);
        }
        let line =
            [launcher, &["./cofferdam"], arguments, &["--admin=127.0.0.1:0", "--pid-file=pid"]]
                .concat();
        let mut command = Command::new(line[0]);
        command.args(&line[1..]).current_dir(site.path("")).process_group(0).envs([STATE_HOME]);
        let first =
            Process::spawn(command.env_remove("COFFERDAM_ADMIN_TOKEN").env_remove("NOTIFY_SOCKET"));
        let mut service =
            Self { first, site, admin: ([0, 0, 0, 0], 0).into(), token: String::new() };
        service.token =
            std::fs::read_to_string(service.first.await_log("Its token is in ")).unwrap();
        service.admin = service.first.address("admin");
        service
    }

    fn run_admin(&self, arguments: &[&str]) -> Output {
        let mut command = cofferdam();
        command.args(["admin", "--json", "--admin", &self.admin.to_string()]).args(arguments);
        command.env("COFFERDAM_ADMIN_TOKEN", &self.token).output().unwrap()
    }

    #[track_caller]
    fn admin(&self, arguments: &[&str]) -> Value {
        let output = self.run_admin(arguments);
        assert!(output.status.success(), "{output:?}");
        serde_json::from_slice(&output.stdout).unwrap()
    }

    /// Returns the id of the new process.
    #[track_caller]
    fn upgrade(&self) -> u32 {
        self.admin(&["upgrade"])["pid"].as_u64().unwrap() as u32
    }

    /// Returns why the upgrade failed, after checking that the same process still serves.
    #[track_caller]
    fn fail_to_upgrade(&self) -> String {
        let (pid, output) = (self.pid(), self.run_admin(&["upgrade"]));
        assert_eq!(output.status.code(), Some(1), "{output:?}");
        let status = self.admin(&["status"]);
        assert_eq!(
            (&status["pid"], &status["ready"], self.pid()),
            (&pid.into(), &true.into(), pid)
        );
        String::from_utf8(output.stderr).unwrap()
    }

    /// Reads the pid file.
    fn pid(&self) -> u32 {
        fs::read_to_string(self.site.path("pid")).unwrap().trim().parse().unwrap()
    }

    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_raw(self.pid().cast_signed()).unwrap(), signal).unwrap();
    }

    fn count_in_log(&self, text: &str) -> usize {
        self.first.log().matches(text).count()
    }

    /// Waits until so many processes have ended with no request cut off.
    #[track_caller]
    fn await_stopped(&self, count: usize) {
        eventually("the processes have stopped", || self.count_in_log("stopped: Idle") >= count);
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        _ = kill_process_group(Pid::from_raw(self.first.id().cast_signed()).unwrap(), Signal::KILL);
    }
}

fn install_binary(site: &Site) {
    symlink(BINARY, site.path("next")).unwrap();
    fs::rename(site.path("next"), site.path(PROGRAM)).unwrap();
}

/// Puts an executable file with this content in the binary's place.
fn install(site: &Site, content: &str) {
    let next = site.write("next", content);
    fs::set_permissions(&next, fs::Permissions::from_mode(0o755)).unwrap();
    fs::rename(next, site.path(PROGRAM)).unwrap();
}

/// Installs a version that starts only once the site has a file `go`.
fn install_slow_starter(site: &Site) {
    let wait = "echo \"waiting as $$\"; until [ -e go ]; do sleep 0.02; done";
    install(site, &format!("#!/bin/sh\n{wait}\nexec '{BINARY}' \"$@\"\n"));
}

fn edit(site: &Site, file: &str, from: &str, to: &str) {
    let text = fs::read_to_string(site.path(file)).unwrap();
    assert!(text.contains(from), "{from} is not in {text}");
    site.write(file, text.replacen(from, to, 1));
}
