//! Operating the real binary: its admin API and command, dashboard, metrics, access log and advice.

mod access_log;
mod advice;
mod browser;
mod changes;
mod dashboard;
mod guard;
mod health;
mod incident;
mod levers;
mod metrics;
mod registered;
mod secrets;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod stacks;
#[path = "../support/mod.rs"]
mod support;
mod traffic;
mod webhook;

use std::ffi::OsStr;
use std::net::SocketAddr;
use std::process::Output;

use serde_json::Value;
use support::{Client, Process, Reply, Site, cofferdam, eventually, get};

const TOKEN: &str = "t0ken";
const DEMO: &str = "<handler><uri>/</uri><name>demo</name></handler>";

/// A server with an admin listener.
struct Operated {
    process: Process,
    web: SocketAddr,
    admin: SocketAddr,
}

impl Operated {
    fn serve(site: &Site, options: &[&str]) -> Self {
        let domain = site.path("domain.xml");
        Self::start(&[&[domain.to_str().unwrap(), "--admin", "127.0.0.1:0"], options].concat())
    }

    fn start(options: &[&str]) -> Self {
        let process = Process::spawn(
            cofferdam().arg("serve").args(options).env("COFFERDAM_ADMIN_TOKEN", TOKEN),
        );
        Self { web: process.address("http1"), admin: process.address("admin"), process }
    }

    fn call(&self, method: &str, path: &str, body: &str) -> Reply {
        let head = format!("{method} {path} HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {TOKEN}");
        let request = format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len());
        Client::connect(self.admin).send(request).reply()
    }

    fn view(&self, name: &str) -> Value {
        self.call("GET", &format!("/api/{name}"), "").json()
    }

    fn pool(&self, id: &str) -> Value {
        let pools = self.view("pools");
        pools["pools"]
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["id"] == id)
            .cloned()
            .unwrap_or_default()
    }

    #[track_caller]
    fn await_pool(&self, id: &str, key: &str, count: u64) {
        eventually(&format!("{id} has {count} {key}"), || self.pool(id)[key] == count);
    }

    #[track_caller]
    fn await_health(&self, id: &str, health: &str) {
        eventually(&format!("{id} is {health}"), || self.pool(id)["health"] == health);
    }

    /// Returns the value of the sample that begins with `series`.
    fn metric(&self, series: &str) -> Option<f64> {
        let page = get(self.admin, "/metrics").body;
        page.lines().find_map(|line| line.strip_prefix(series)?.trim().parse().ok())
    }

    /// Runs `cofferdam admin`.
    fn run(&self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Output {
        let mut command = cofferdam();
        command.args(["admin", "--admin", &self.admin.to_string()]).args(arguments);
        command.env("COFFERDAM_ADMIN_TOKEN", TOKEN).output().unwrap()
    }

    /// Returns what a command that succeeds prints.
    #[track_caller]
    fn command(&self, line: &str) -> String {
        let output = self.run(line.split(' '));
        assert!(output.status.success(), "{line}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// Returns why a command is refused.
    #[track_caller]
    fn refusal(&self, line: &str) -> String {
        let output = self.run(line.split(' '));
        assert_eq!(output.status.code(), Some(1), "{line}: {output:?}");
        String::from_utf8(output.stderr).unwrap()
    }
}
