//! The proxy, and the requests that are sent to it.

use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;
use std::time::Duration;
use std::{fs, thread};

use crate::application::Application;
use crate::support::{Client, Process, Reply, cofferdam, eventually};

/// More than a client needs to stop being a newcomer, and a route to have a usual time.
const WARM_UP: usize = 40;
const PACE: Duration = Duration::from_millis(20);

pub(crate) struct Request {
    line: String,
    headers: String,
    body: String,
}

/// `line` is the method and the target.
pub(crate) fn request(line: impl Into<String>) -> Request {
    Request { line: line.into(), headers: String::new(), body: String::new() }
}

impl Request {
    pub(crate) fn header(mut self, name: &str, value: impl AsRef<str>) -> Self {
        self.headers += &format!("{name}: {}\r\n", value.as_ref());
        self
    }

    pub(crate) fn act(self, act: impl AsRef<str>) -> Self {
        self.header("X-Act", act)
    }

    /// The proxy trusts its peer to name the client.
    pub(crate) fn sent_by(self, address: &str) -> Self {
        self.header("X-Forwarded-For", address)
    }

    pub(crate) fn json(self, body: String) -> Self {
        Self { body, ..self.header("Content-Type", "application/json") }
    }
}

pub(crate) struct Front {
    pub(crate) app: Application,
    pub(crate) process: Process,
    pub(crate) address: SocketAddr,
}

fn proxy(app: &Application, flags: &str) -> Command {
    let mut command = cofferdam();
    command.args(["proxy", &app.address.to_string(), "--listen", "127.0.0.1:0"]);
    command.args(["--trusted-proxies", "127.0.0.1"]).args(flags.split_whitespace());
    command
}

impl Front {
    /// The application has `threads`, and the proxy is given `flags`.
    pub(crate) fn start(threads: usize, flags: &str) -> Self {
        let app = Application::start(threads);
        let process = Process::spawn(&mut proxy(&app, flags));
        Self { address: process.address("http1"), app, process }
    }

    /// Serves the files that the flags are saved as in `folder`, with `setting` added to the handler.
    pub(crate) fn start_from_files(
        threads: usize,
        flags: &str,
        folder: &Path,
        setting: &str,
    ) -> Self {
        let app = Application::start(threads);
        assert!(proxy(&app, flags).arg("--write").arg(folder).output().unwrap().status.success());
        let descriptor = folder.join("app/WEB-INF/jeus-web-dd.xml");
        let text = fs::read_to_string(&descriptor).unwrap();
        fs::write(descriptor, text.replace("</handler>", &format!("{setting}</handler>"))).unwrap();
        let process = Process::spawn(cofferdam().arg("serve").arg(folder.join("domain.xml")));
        Self { address: process.address("http1"), app, process }
    }

    pub(crate) fn send(&self, Request { line, headers, body }: Request) -> Client {
        let (mut client, length) = (Client::connect(self.address), body.len());
        let headers = format!("Host: localhost\r\n{headers}Content-Length: {length}\r\n");
        client.send(format!("{line} HTTP/1.1\r\n{headers}\r\n{body}"));
        client
    }

    #[track_caller]
    pub(crate) fn assert_serves(&self, request: Request) {
        let line = request.line.clone();
        let reply = self.send(request).try_reply();
        assert!(matches!(reply, Ok(Reply { status: 200, .. })), "{line}: {reply:?}");
    }

    /// Plays an outage in which the culprits hang, until the log says `blamed`. Every bystander must
    /// be served. Returns the culprits' connections.
    #[track_caller]
    pub(crate) fn assert_blames(
        &self,
        blamed: &str,
        bystander: impl Fn(usize) -> Request,
        culprit: impl Fn(usize) -> Request,
    ) -> Vec<Client> {
        for number in 0..WARM_UP {
            self.assert_serves(bystander(number));
            self.assert_serves(culprit(number));
        }
        self.app.change(|it| it.is_sick = true);
        let mut culprits = Vec::new();
        eventually(&format!("the log blames {blamed}"), || {
            let number = WARM_UP + culprits.len();
            culprits.push(self.send(culprit(number).act("hang")));
            thread::sleep(PACE);
            self.assert_serves(bystander(number));
            self.fences().iter().any(|line| line.contains(blamed))
        });
        for number in 0..WARM_UP {
            culprits.push(self.send(culprit(number).act("hang")));
            self.assert_serves(bystander(number));
        }
        culprits
    }

    /// The lines of the log that tell of a fence that went up.
    pub(crate) fn fences(&self) -> Vec<String> {
        let log = self.process.log();
        log.lines().filter(|line| line.contains("It is fenced")).map(str::to_owned).collect()
    }
}
