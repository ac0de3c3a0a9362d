//! `cofferdam proxy` in front of real applications. `.ci/applications` installs them.

#[path = "../support/mod.rs"]
mod support;

mod command;
mod differential;
mod django;
mod forgery;
mod getting_started;
mod grpc;
mod grpc_health;
mod haproxy;
mod keep_alive;
mod message;
mod proxy_protocol;
mod recipes;
mod reports;
mod restart;
mod spool;
mod statics;
mod upstreams;
mod verdaccio;
mod webdav;

use std::net::{SocketAddr, TcpStream};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};
use support::{Process, cofferdam, free_port};

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/applications");
/// For what takes seconds even on a quiet machine.
const LONG_PATIENCE: Duration = Duration::from_secs(300);

/// A running `cofferdam proxy`.
struct Proxy {
    process: Process,
    address: SocketAddr,
}

impl Proxy {
    fn start(arguments: &[&str]) -> Self {
        Self::run(cofferdam().args(["proxy", "--listen", "127.0.0.1:0"]).args(arguments))
    }

    /// One upstream with four workers.
    fn before(upstream: SocketAddr, arguments: &[&str]) -> Self {
        Self::start(&[&[&upstream.to_string(), "--workers", "4"], arguments].concat())
    }

    fn run(command: &mut Command) -> Self {
        let process = Process::spawn(command);
        Self { address: process.address("http1"), process }
    }
}

/// A server that ends with its test, and so do the workers that it forked.
struct Application(Process);

impl Application {
    fn start(command: &mut Command, is_ready: impl Fn(&Process) -> bool) -> Self {
        let (mut application, began) =
            (Self(Process::spawn(command.process_group(0))), Instant::now());
        while !is_ready(&application.0) {
            assert!(application.0.is_running(), "{command:?} has ended");
            assert!(began.elapsed() < LONG_PATIENCE, "{command:?} did not start");
            thread::sleep(Duration::from_millis(20));
        }
        application
    }

    fn listening_on(address: SocketAddr, command: &mut Command) -> Self {
        Self::start(command, |_| TcpStream::connect(address).is_ok())
    }

    /// Also returns the address that it logs after `text`.
    fn announcing(text: &str, command: &mut Command) -> (Self, String) {
        let application = Self::start(command, |process| process.log().contains(text));
        let address = application.0.await_log(text).split(' ').next().unwrap().into();
        (application, address)
    }
}

impl Drop for Application {
    fn drop(&mut self) {
        _ = kill_process_group(Pid::from_raw(self.0.id().cast_signed()).unwrap(), Signal::KILL);
    }
}

fn free_address() -> SocketAddr {
    ([127, 0, 0, 1], free_port()).into()
}

/// A program that `.ci/applications` installed.
fn installed(program: &str) -> Command {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("../applications").join(program);
    assert!(path.exists(), "{} is missing; run .ci/applications", path.display());
    let mut command = Command::new(path);
    command.env("PYTHONDONTWRITEBYTECODE", "1").env("PYTHONUNBUFFERED", "1");
    command
}

/// Returns the standard output of a command that must succeed.
#[track_caller]
fn output_of(command: &mut Command) -> String {
    let output = command.env("no_proxy", "*").output().unwrap();
    assert!(output.status.success(), "{command:?}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
fn curl(arguments: &[&str]) -> String {
    output_of(Command::new("curl").args(["-sS", "--max-time", "60"]).args(arguments))
}

fn random_bytes(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(length as u64).fill(&mut bytes);
    bytes
}
