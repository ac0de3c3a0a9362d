//! The server under test, and what the kernel says of it.

use std::net::SocketAddr;
use std::process::Command;
use std::time::Duration;
use std::{fs, panic, thread};

use crate::support::{Process, Site, cofferdam, eventually, get};

pub(crate) const WORKERS: usize = 4;
/// Far more than a socket's buffers hold.
pub(crate) const LARGE_FILE: &str = "/files/large.bin";
pub(crate) const LARGE_FILE_SIZE: u64 = 64 << 20;

/// One small pool, the demo handler at `/demo`, and static files at `/files`.
pub(crate) struct Server {
    pub(crate) process: Process,
    pub(crate) address: SocketAddr,
    /// Open while it has no connection.
    pub(crate) idle_descriptors: usize,
    _site: Site,
}

impl Server {
    /// `limits` are elements of its `<http-listener>`.
    pub(crate) fn start(limits: &str) -> Self {
        Self::start_with(&mut cofferdam(), limits)
    }

    pub(crate) fn start_with(command: &mut Command, limits: &str) -> Self {
        let site = Site::empty();
        let pool = format!("<min>1</min><max>{WORKERS}</max><max-queue>1000</max-queue>");
        let server = Site::http_server(&pool)
            .replace("</http-listener>", &format!("{limits}</http-listener>"));
        site.write_domain(&server, &["demo", "files"]);
        site.write_app("demo", "<handler><uri>/</uri><name>demo</name></handler>");
        site.write("files/small.txt", "x".repeat(4096));
        let large = fs::File::create(site.path(&LARGE_FILE[1..])).unwrap();
        large.set_len(LARGE_FILE_SIZE).unwrap();
        let process = Process::spawn(command.arg("serve").arg(site.path("domain.xml")));
        let address = process.address("http1");
        let mut server = Self { process, address, idle_descriptors: 0, _site: site };
        server.idle_descriptors = server.descriptors();
        server
    }

    #[track_caller]
    pub(crate) fn assert_serves(&self) {
        let reply = get(self.address, "/demo/hello");
        assert_eq!((reply.status, reply.body.as_str()), (200, "Hello, World!"));
    }

    /// Runs `abuse` while a well-behaved client has every one of its requests served.
    pub(crate) fn serves_during<T: Send>(&self, abuse: impl FnOnce() -> T + Send) -> T {
        thread::scope(|scope| {
            let abuse = scope.spawn(abuse);
            while !abuse.is_finished() {
                self.assert_serves();
                thread::sleep(Duration::from_millis(10));
            }
            self.assert_serves();
            abuse.join().unwrap_or_else(|cause| panic::resume_unwind(cause))
        })
    }

    pub(crate) fn descriptors(&self) -> usize {
        fs::read_dir(format!("/proc/{}/fd", self.process.id())).unwrap().count()
    }

    #[track_caller]
    pub(crate) fn await_no_connections(&self) {
        eventually("every connection is closed", || self.descriptors() <= self.idle_descriptors);
    }

    /// A number of `/proc/PID/status`. Sizes are in KiB.
    pub(crate) fn status(&self, name: &str) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.id())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
        line.unwrap().split_whitespace().next().unwrap().parse().unwrap()
    }

    /// A thread that spins gets more than a tenth of a core even on a crowded machine.
    #[track_caller]
    pub(crate) fn assert_rests(&self) {
        eventually("a second passes with next to no CPU time", || {
            let before = self.cpu_ticks();
            thread::sleep(Duration::from_secs(1));
            self.cpu_ticks() - before < 10
        });
    }

    /// User and system time, in hundredths of a second.
    fn cpu_ticks(&self) -> u64 {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.process.id())).unwrap();
        let fields = stat.rsplit_once(") ").unwrap().1.split(' ');
        fields.skip(11).take(2).map(|ticks| ticks.parse::<u64>().unwrap()).sum()
    }
}
