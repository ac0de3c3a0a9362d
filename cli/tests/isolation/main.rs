//! Sick pools of the real binary try to take a resource that a healthy pool needs.

mod connections;
mod fence_reports;
mod fences;
mod holders;
#[path = "../../../connector/tests/ajp/httpd.rs"]
mod httpd;
mod logs;
mod memory;
#[path = "../proxy/mock.rs"]
#[allow(dead_code, reason = "the proxy's tests use the rest")]
mod mock;
mod places;
#[path = "../support/mod.rs"]
mod support;

use std::fs;
use std::net::SocketAddr;
use std::process::Command;

use support::{Client, Process, Site, cofferdam, eventually, get};

/// Ends each sick pool's URI. It keeps its worker for longer than any test runs.
const STUCK: &str = "stuck?ms=600000";
const SICK_POOLS: usize = 4;

/// The demo handler at `/app`. `/app/sick0` to `/app/sick3` have a pool of two each, with the
/// default queue, and the rest runs on the healthy base pool.
/// Static files are at `/files`, and `/files/large.bin` has a pool of its own.
fn site(server: &str) -> Site {
    let site = Site::empty();
    site.write_domain(server, &["app", "files"]);
    let sick = (0..SICK_POOLS).map(|index| {
        format!(
            "<service-group><name>sick{index}</name><uri>/sick{index}</uri><min>1</min><max>2</max>
             </service-group>"
        )
    });
    let uris: String = (0..SICK_POOLS).map(|index| format!(",/sick{index}")).collect();
    site.write_app(
        "app",
        &format!(
            "<thread-pool><base><name>healthy</name><min>2</min><max>4</max></base>{}</thread-pool>
             <handler><uri>/{uris}</uri><name>demo</name></handler>",
            sick.collect::<String>()
        ),
    );
    site.write_app(
        "files",
        "<thread-pool><service-group><name>large</name><uri>/large.bin</uri><min>1</min><max>4</max>
         <max-queue>1000</max-queue></service-group></thread-pool>",
    );
    site.write("files/small.txt", "small");
    for name in ["files/large.bin", "files/other.bin"] {
        fs::File::create(site.path(name)).unwrap().set_len(64 << 20).unwrap();
    }
    site
}

/// One listener `http1`, with `limits` among its elements.
fn http_server(limits: &str) -> String {
    Site::http_server("<min>1</min><max>2</max>")
        .replace("</http-listener>", &format!("{limits}</http-listener>"))
}

/// The binary under a limit in the form of `prlimit`'s flags, such as `--nofile=1024`.
fn limited(limit: &str) -> Command {
    let mut command = Command::new("prlimit");
    command.arg(limit).arg(cofferdam().get_program());
    command
}

struct Subject {
    process: Process,
    admin: SocketAddr,
    /// `None` if the log tells it.
    web: Option<SocketAddr>,
    site: Site,
}

impl Subject {
    fn start(site: Site) -> Self {
        Self::run(cofferdam(), site, &[])
    }

    fn run(mut command: Command, site: Site, options: &[&str]) -> Self {
        command.arg("serve").arg(site.path("domain.xml")).args(["--admin", "127.0.0.1:0"]);
        let process = Process::spawn(command.args(options));
        Self { admin: process.address("admin"), web: None, process, site }
    }

    fn web(&self) -> SocketAddr {
        self.web.unwrap_or_else(|| self.process.address("http1"))
    }

    /// Returns the sum of the samples whose line holds each of `parts`.
    fn metric(&self, parts: &[&str]) -> usize {
        let page = get(self.admin, "/metrics").body;
        let samples = page.lines().filter(|line| !line.starts_with('#'));
        let chosen = samples.filter(|line| parts.iter().all(|part| line.contains(part)));
        chosen.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap() as usize).sum()
    }

    fn refusals(&self, cause: &str) -> usize {
        self.metric(&["cofferdam_pool_rejections_total", &format!("cause=\"{cause}\"")])
    }

    /// Waits until `count` requests have all been refused, queued, or given a worker.
    #[track_caller]
    fn await_settled(&self, count: usize) {
        eventually("the flood has been dealt with", || {
            let waiting = self.metric(&["cofferdam_pool_queue_depth"]);
            let running = self.metric(&["cofferdam_pool_workers", "busy"]);
            waiting + running + self.metric(&["cofferdam_pool_rejections_total"]) >= count
        });
    }

    fn resident_bytes(&self) -> usize {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.id())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
        line.split_whitespace().next().unwrap().parse::<usize>().unwrap() * 1024
    }
}

fn flood(address: SocketAddr, target: &str, count: usize) -> Vec<Client> {
    (0..count).map(|_| Client::asking(address, target)).collect()
}

#[track_caller]
fn assert_healthy_pool_answers(address: SocketAddr) {
    for _ in 0..5 {
        assert_eq!(get(address, "/app/hello").status, 200);
    }
}

/// Reads a view of the admin API, whose token must be `t0ken`.
fn view(server: &cofferdam::Server, name: &str) -> serde_json::Value {
    let request =
        format!("GET /api/{name} HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer t0ken\r\n\r\n");
    Client::connect(server.admin_address().unwrap()).send(request).reply().json()
}
