//! A child process whose log can be read, and that ends with its test.

use std::fs;
use std::net::SocketAddr;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;

use super::eventually;

/// Keeps a server's state out of the home folder, also when a test is run without cargo.
pub(crate) const STATE_HOME: (&str, &str) =
    ("XDG_STATE_HOME", concat!(env!("CARGO_TARGET_TMPDIR"), "/state"));

/// The real binary.
pub(crate) fn cofferdam() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_cofferdam"));
    command.envs([STATE_HOME]);
    command
}

pub(crate) struct Process {
    child: Child,
    /// Standard output and standard error.
    log: NamedTempFile,
}

impl Process {
    pub(crate) fn spawn(command: &mut Command) -> Self {
        let log = tempfile::Builder::new().append(true).tempfile().unwrap();
        let output = || log.as_file().try_clone().unwrap();
        let child = command.stdin(Stdio::null()).stdout(output()).stderr(output()).spawn();
        Self { child: child.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}")), log }
    }

    pub(crate) fn id(&self) -> u32 {
        self.child.id()
    }

    pub(crate) fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap()).into_owned()
    }

    /// Waits for `text` in the log, and returns the rest of its line.
    #[track_caller]
    pub(crate) fn await_log(&self, text: &str) -> String {
        let find = || Some(self.log().split_once(text)?.1.split_once('\n')?.0.to_owned());
        eventually(&format!("the log says {text:?}"), || find().is_some());
        find().unwrap()
    }

    /// Waits until the listener of this name has started.
    #[track_caller]
    pub(crate) fn address(&self, listener: &str) -> SocketAddr {
        self.await_log(&format!(" {listener} listens on ")).parse().unwrap()
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub(crate) fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// Waits for the exit status.
    #[track_caller]
    pub(crate) fn exit_code(&mut self) -> Option<i32> {
        eventually("the process ends", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap().code()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("the log of process {}:\n{}", self.id(), self.log());
        }
    }
}
