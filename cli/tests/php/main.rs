//! `cofferdam proxy` in front of php-fpm.

#[path = "../support/mod.rs"]
mod support;

mod differential;
mod mediawiki;
mod messages;
mod places;
mod safety;

use std::fs;
use std::net::SocketAddr;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::process::{Pid, Signal, kill_process_group};
use support::{Process, Site, cofferdam, eventually};

/// A script that answers with its variables.
const VARIABLES: &str = "<?php echo json_encode($_SERVER, JSON_INVALID_UTF8_SUBSTITUTE);";

/// A php-fpm that ends with its test, and so do its workers.
struct Fpm {
    process: Process,
    upstream: String,
}

impl Fpm {
    fn start(site: &Site, workers: usize) -> Self {
        Self::with(site, "fpm", &format!("pm = static\npm.max_children = {workers}"))
    }

    /// It would run a file of any name, so that only the proxy stands in the way.
    fn with(site: &Site, name: &str, settings: &str) -> Self {
        let socket = site.path(format!("{name}.sock"));
        let pool =
            format!("listen = {}\nsecurity.limit_extensions =\n{settings}", socket.display());
        let log = site.path(format!("{name}.log"));
        let config = format!("error_log = {}\n[www]\n{pool}\n", log.display());
        let version = output_of(
            Command::new("php").args(["-r", "echo PHP_MAJOR_VERSION, '.', PHP_MINOR_VERSION;"]),
        );
        let mut fpm = Command::new(format!("/usr/sbin/php-fpm{version}"));
        fpm.args(["--nodaemonize", "--allow-to-run-as-root", "--fpm-config"]);
        let process =
            Process::spawn(fpm.arg(site.write(format!("{name}.conf"), config)).process_group(0));
        eventually("php-fpm listens", || UnixStream::connect(&socket).is_ok());
        Self { process, upstream: format!("fcgi+unix:{}", socket.display()) }
    }
}

impl Drop for Fpm {
    fn drop(&mut self) {
        _ = kill_process_group(
            Pid::from_raw(self.process.id().cast_signed()).unwrap(),
            Signal::KILL,
        );
    }
}

/// Serves the site's folder `www`.
fn proxy(site: &Site, arguments: &[&str]) -> (Process, SocketAddr) {
    fs::create_dir_all(site.path("www")).unwrap();
    let mut command = cofferdam();
    command.args(["proxy", "--listen", "127.0.0.1:0", "--root"]).arg(site.path("www"));
    let process = Process::spawn(command.args(arguments));
    let address = process.address("http1");
    (process, address)
}

/// Returns the standard output of a command that must succeed.
#[track_caller]
fn output_of(command: &mut Command) -> String {
    let output = command.env("no_proxy", "*").output().unwrap();
    assert!(output.status.success(), "{command:?}: {output:?}");
    String::from_utf8_lossy(&output.stdout).into_owned()
}

#[track_caller]
fn curl(arguments: &[&str]) -> String {
    output_of(Command::new("curl").args(["-sS", "--max-time", "60"]).args(arguments))
}
