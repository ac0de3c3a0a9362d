//! A server's process: started in a folder of its own, watched through /proc, and stopped on drop.

use std::cell::{Cell, RefCell};
use std::fs::{self, File};
use std::io::Write;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

use super::Peer;
use crate::bench::load::{Load, ask, get};

const LONGEST_START: Duration = Duration::from_secs(60);
const LOG: &str = "output.log";

/// A loopback address that nothing listens on.
pub(super) fn free_address() -> Result<SocketAddr> {
    Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?)
}

/// A temporary folder's name is random, and so serves as the admin token of the server in it.
fn token_of(folder: &Path) -> String {
    format!("benchmark-token{}", folder.file_name().unwrap_or_default().display())
}

pub(crate) struct Server {
    pub(crate) peer: Peer,
    /// Where to send HTTP requests for this server.
    pub(crate) address: SocketAddr,
    pub(crate) admin: Option<SocketAddr>,
    started: Instant,
    child: RefCell<Child>,
    releases: Cell<u32>,
    front: Option<Box<Server>>,
    folder: TempDir,
}

impl Server {
    /// Runs `command` in `folder`, and waits until it listens on `address`.
    pub(super) fn start(
        peer: Peer,
        command: &mut Command,
        folder: TempDir,
        address: SocketAddr,
    ) -> Result<Self> {
        let log = File::create(folder.path().join(LOG))?;
        command.current_dir(&folder).stdin(Stdio::piped()).stdout(log.try_clone()?).stderr(log);
        let started = Instant::now();
        let child = command.spawn().with_context(|| format!("cannot run {command:?}"))?.into();
        let server = Self {
            peer,
            address,
            admin: None,
            started,
            child,
            releases: Cell::new(0),
            front: None,
            folder,
        };
        while TcpStream::connect(address).is_err() {
            server.ensure_running()?;
            ensure!(started.elapsed() < LONGEST_START, "{peer} does not listen:\n{}", server.log());
            thread::sleep(Duration::from_millis(1));
        }
        Ok(server)
    }

    /// Like [`Self::start`], for a cofferdam with its admin listener on.
    pub(super) fn start_with_admin(
        peer: Peer,
        command: &mut Command,
        folder: TempDir,
        address: SocketAddr,
    ) -> Result<Self> {
        let admin = free_address()?;
        command.arg(format!("--admin={admin}"));
        command.env("COFFERDAM_ADMIN_TOKEN", token_of(folder.path()));
        let mut server = Self::start(peer, command, folder, address)?;
        server.admin = Some(admin);
        Ok(server)
    }

    /// From now on requests go through `front`, which stops with this server and is not measured.
    pub(super) fn behind(mut self, front: Self) -> Self {
        self.address = front.address;
        self.front = Some(Box::new(front));
        self
    }

    /// Checks that the server says hello, and returns the time since it was started.
    pub(crate) fn first_answer(&self) -> Result<Duration> {
        let failed = || format!("{} does not say hello:\n{}", self.peer, self.log());
        let body = get(self.address, Load::HELLO.path).with_context(failed)?;
        ensure!(body == "Hello, World!", "{} answered {body:?}", self.peer);
        Ok(self.started.elapsed())
    }

    /// Returns the body of a 200 answer from its admin listener.
    pub(crate) fn ask_admin(&self, method: &str, path: &str) -> Result<String> {
        let credentials = format!("Authorization: Bearer {}\r\n", token_of(self.folder()));
        ask(self.admin.context("it has no admin listener")?, method, path, &credentials)
    }

    /// The templates of the routes that it has learned.
    pub(crate) fn learned_routes(&self) -> Result<Vec<String>> {
        let answer: Value = serde_json::from_str(&self.ask_admin("GET", "/api/routes")?)?;
        let routes = answer["routes"].as_array().context("/api/routes has no list of routes")?;
        Ok(routes.iter().filter_map(|route| Some(route["route"].as_str()?.to_owned())).collect())
    }

    pub(crate) fn ensure_running(&self) -> Result<()> {
        match self.child.borrow_mut().try_wait()? {
            Some(status) => bail!("{} has ended ({status}):\n{}", self.peer, self.log()),
            None => self.front.as_deref().map_or(Ok(()), Self::ensure_running),
        }
    }

    /// A path that blocks a worker for ten minutes or, on a Java server, until `release`.
    pub(crate) fn stuck_path(&self) -> String {
        format!("/demo/stuck?ms=600000&round={}", self.releases.get())
    }

    /// Lets a Java server's stuck requests finish. Other servers do not read their input.
    pub(crate) fn release(&self) -> Result<()> {
        self.releases.set(self.releases.get() + 1);
        writeln!(self.child.borrow_mut().stdin.as_mut().context("no input pipe")?)?;
        // It takes a moment to work off the queue, which must not fall into the next run.
        thread::sleep(Duration::from_millis(300));
        self.first_answer().map(drop)
    }

    pub(crate) fn pid(&self) -> Pid {
        Pid::from_child(&self.child.borrow())
    }

    /// User and system time of all its threads and its child processes so far.
    pub(crate) fn cpu_seconds(&self) -> Result<f64> {
        let children = self.proc_file(&format!("task/{}/children", self.child.borrow().id()))?;
        let of_child = |id| cpu_ticks(&fs::read_to_string(format!("/proc/{id}/stat")).ok()?);
        let own = cpu_ticks(&self.proc_file("stat")?).context("no CPU time in /proc")?;
        let ticks = own + children.split_whitespace().filter_map(of_child).sum::<u64>();
        Ok(ticks as f64 / rustix::param::clock_ticks_per_second() as f64)
    }

    pub(crate) fn resident_bytes(&self) -> Result<f64> {
        Ok(self.status_number("VmRSS:")? * 1024.0)
    }

    pub(crate) fn threads(&self) -> Result<f64> {
        self.status_number("Threads:")
    }

    fn status_number(&self, label: &str) -> Result<f64> {
        let status = self.proc_file("status")?;
        let value = status.lines().find_map(|line| line.strip_prefix(label));
        let value = value.with_context(|| format!("/proc has no {label}"))?;
        Ok(value.trim_end_matches("kB").trim().parse()?)
    }

    /// How many of its connections hold input that it has not read.
    pub(crate) fn unread_connections(&self) -> Result<usize> {
        // A JVM listens on an IPv6 socket, even for an IPv4 address.
        let sockets = self.proc_file("net/tcp")? + &self.proc_file("net/tcp6").unwrap_or_default();
        Ok(sockets.lines().filter(|line| has_unread_input(line, self.address.port())).count())
    }

    pub(crate) fn folder(&self) -> &Path {
        self.folder.path()
    }

    fn proc_file(&self, name: &str) -> Result<String> {
        self.ensure_running()?;
        Ok(fs::read_to_string(format!("/proc/{}/{name}", self.child.borrow().id()))?)
    }

    /// All that it has printed.
    pub(crate) fn output(&self) -> String {
        fs::read_to_string(self.folder().join(LOG)).unwrap_or_default()
    }

    /// The end of what it has printed.
    fn log(&self) -> String {
        let log = self.output();
        let lines: Vec<_> = log.lines().collect();
        lines[lines.len().saturating_sub(20)..].join("\n")
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let child = self.child.get_mut();
        if matches!(
            self.peer,
            Peer::Nginx | Peer::PlainNginx | Peer::Django | Peer::Postgres | Peer::Php
        ) && matches!(child.try_wait(), Ok(None))
        {
            // They must get the chance to stop their workers.
            let _ = kill_process(Pid::from_child(child), Signal::INT);
        } else {
            let _ = child.kill();
        }
        let _ = child.wait();
    }
}

/// Fields 14 and 15 of `/proc/PID/stat`. Field 2 is a name in brackets, which may hold anything.
fn cpu_ticks(stat: &str) -> Option<u64> {
    let (_, from_field_3) = stat.rsplit_once(") ")?;
    from_field_3.split(' ').skip(11).take(2).map(|ticks| ticks.parse::<u64>().ok()).sum()
}

/// Whether a line of `/proc/net/tcp` is an established connection to `port` with input waiting.
fn has_unread_input(line: &str, port: u16) -> bool {
    let [_, local, _, "01", queues, ..] = line.split_whitespace().collect::<Vec<_>>()[..] else {
        return false;
    };
    local.ends_with(&format!(":{port:04X}")) && !queues.ends_with(":00000000")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cpu_time_is_user_plus_system_whatever_the_name() {
        let stat = "7 (a) b) S 1 7 7 0 -1 4194304 90 0 3 0 120 45 1000 2000 20 0 65 0";
        assert_eq!(cpu_ticks(stat), Some(165));
    }

    #[test]
    fn only_established_connections_of_the_port_count_as_unread() {
        let line = |state, input| {
            format!("  3: 0100007F:1F90 0100007F:C001 {state} 00000000:{input} 00:00000000")
        };
        assert!(has_unread_input(&line("01", "0000002A"), 8080));
        assert!(!has_unread_input(&line("01", "0000002A"), 0xC001));
        assert!(!has_unread_input(&line("01", "00000000"), 8080));
        assert!(!has_unread_input(&line("08", "0000002A"), 8080));
    }

    #[test]
    fn a_server_that_fails_to_start_shows_what_it_printed() {
        let mut command = Command::new("sh");
        command.args(["-c", "echo no such file >&2; exit 1"]);
        let server = Server::start(
            Peer::Nginx,
            &mut command,
            TempDir::new().unwrap(),
            free_address().unwrap(),
        );
        assert_eq!(
            server.err().unwrap().to_string(),
            "nginx has ended (exit status: 1):\nno such file"
        );
    }
}
