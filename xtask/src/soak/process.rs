//! A cofferdam process with a log, which ends with the soak, and the ports that are kept for it.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Mutex;

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process};
use socket2::{Domain, Socket, Type};

use super::wait_until;

/// A loopback port that stays ours while nothing listens on it. A server can bind it all the same,
/// because both set `SO_REUSEADDR`.
pub(crate) struct Port {
    pub(crate) address: SocketAddr,
    _claim: Socket,
}

impl Port {
    pub(crate) fn claim() -> Result<Self> {
        let claim = Socket::new(Domain::IPV4, Type::STREAM, None)?;
        claim.bind(&SocketAddr::from((Ipv4Addr::LOCALHOST, 0)).into())?;
        claim.set_reuse_address(true)?;
        let address = claim.local_addr()?.as_socket().context("the port has no IP address")?;
        Ok(Self { address, _claim: claim })
    }
}

pub(crate) struct Process {
    child: Mutex<Child>,
    pid: Pid,
    log_file: PathBuf,
    unread_log: Mutex<BufReader<File>>,
}

impl Process {
    /// Runs `command`, and waits until it listens on `port`.
    pub(crate) fn start(command: &mut Command, log_file: PathBuf, port: &Port) -> Result<Self> {
        let log = File::create(&log_file)?;
        let unread_log = BufReader::new(File::open(&log_file)?).into();
        command.args(["--log-level", "info"]);
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        let child = command.spawn().with_context(|| format!("cannot run {command:?}"))?;
        let process =
            Self { pid: Pid::from_child(&child), child: child.into(), log_file, unread_log };
        wait_until(&format!("{command:?} listens"), || {
            process.ensure_running()?;
            Ok(TcpStream::connect(port.address).is_ok())
        })?;
        Ok(process)
    }

    pub(super) fn proc_path(&self, name: &str) -> Result<String> {
        self.ensure_running()?;
        Ok(format!("/proc/{}/{name}", self.pid.as_raw_nonzero()))
    }

    /// A number from `/proc/PID/status`, by its label, such as `Threads:`.
    pub(super) fn status_number(&self, label: &str) -> Result<u64> {
        let status = fs::read_to_string(self.proc_path("status")?)?;
        let line = status.lines().find_map(|line| line.strip_prefix(label));
        let number = line.and_then(|line| line.split_whitespace().next()?.parse().ok());
        number.with_context(|| format!("/proc has no {label}"))
    }

    pub(super) fn signal(&self, signal: Signal) -> Result<()> {
        self.ensure_running()?;
        Ok(kill_process(self.pid, signal)?)
    }

    /// Reads on in the log to a line with one of `texts`, and returns that text.
    pub(super) fn await_log<'a>(&self, texts: &[&'a str]) -> Result<&'a str> {
        let (mut log, mut line, mut found) = (self.unread_log.lock().unwrap(), String::new(), None);
        wait_until(&format!("the log says one of {texts:?}"), || {
            while found.is_none() && log.read_line(&mut line)? > 0 && line.ends_with('\n') {
                found = texts.iter().copied().find(|text| line.contains(text));
                line.clear();
            }
            Ok(found.is_some())
        })?;
        found.context("the wait ended without a line")
    }

    /// Requires exit status 0 after SIGTERM, and no panic.
    pub(crate) fn terminate(&self) -> Result<()> {
        self.signal(Signal::TERM)?;
        wait_until("SIGTERM ends the process", || Ok(self.status()?.is_some()))?;
        let (status, log) = (self.child.lock().unwrap().wait()?, self.log_file.display());
        ensure!(status.success(), "SIGTERM gave {status}; see {log}");
        self.ensure_no_panic()
    }

    /// Allows only the panics that the demo was asked for.
    pub(super) fn ensure_no_panic(&self) -> Result<()> {
        let is_stray = |line: &&str| line.contains("panic cause") && !line.contains("asked to");
        match self.log()?.lines().find(is_stray) {
            Some(line) => bail!("{} has a panic: {line}", self.log_file.display()),
            None => Ok(()),
        }
    }

    pub(super) fn ensure_running(&self) -> Result<()> {
        let Some(status) = self.status()? else { return Ok(()) };
        let log = self.log()?;
        let last = log.lines().last().unwrap_or_default();
        bail!("the process of {} has ended ({status}): {last}", self.log_file.display())
    }

    fn status(&self) -> Result<Option<ExitStatus>> {
        Ok(self.child.lock().unwrap().try_wait()?)
    }

    fn log(&self) -> Result<String> {
        Ok(String::from_utf8_lossy(&fs::read(&self.log_file)?).into_owned())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Ok(child) = self.child.get_mut() {
            _ = child.kill();
            _ = child.wait();
        }
    }
}
