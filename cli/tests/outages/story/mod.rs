//! Each outage is one incident, with its true cause and the losses that its clients counted.

mod causes;
mod state;

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::Path;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use serde_json::Value;
use tempfile::TempDir;

use crate::application::Application;
use crate::support::{Client, Process, cofferdam, eventually, free_port};

const PAGES: [&str; 4] = ["/", "/cart", "/search", "/settings"];
const PACE: Duration = Duration::from_millis(50);
const GIVE_UP_AFTER: Duration = Duration::from_secs(3);

struct Site {
    apps: Vec<Application>,
    flags: &'static str,
    state: TempDir,
    process: Process,
    web: SocketAddr,
    admin: SocketAddr,
    /// Each says whether its request was served.
    clients: Vec<JoinHandle<bool>>,
}

fn start_proxy(apps: &[Application], flags: &str, state: &Path) -> (Process, [SocketAddr; 2]) {
    let (mut command, admin) = (cofferdam(), format!("127.0.0.1:{}", free_port()));
    command.arg("proxy").args(apps.iter().map(|app| app.address.to_string()));
    command.args(["--listen", "127.0.0.1:0", "--admin", &admin, "--state-dir"]).arg(state);
    command.args(["--trusted-proxies", "127.0.0.1"]).args(flags.split_whitespace());
    let process = Process::spawn(command.env("COFFERDAM_ADMIN_TOKEN", "t0ken"));
    process.await_log("The dashboard is at");
    let addresses = [process.address("http1"), admin.parse().unwrap()];
    (process, addresses)
}

/// `request` is the path, and then any headers.
fn is_served(web: SocketAddr, request: &str) -> bool {
    let (path, headers) = request.split_once('\n').unwrap_or((request, ""));
    let headers: String = headers.lines().map(|line| format!("{line}\r\n")).collect();
    let mut stream = TcpStream::connect(web).unwrap();
    stream.set_read_timeout(Some(GIVE_UP_AFTER)).unwrap();
    let host = if headers.contains("Host:") { "" } else { "Host: a\r\n" };
    let head = format!("GET {path} HTTP/1.1\r\n{host}Connection: close\r\n{headers}\r\n");
    stream.write_all(head.as_bytes()).unwrap();
    let mut answer = Vec::new();
    stream.read_to_end(&mut answer).is_ok() && answer.starts_with(b"HTTP/1.1 200")
}

fn page(number: usize) -> String {
    PAGES[number % PAGES.len()].into()
}

fn hanging(request: &str) -> String {
    format!("{request}\nX-Act: hang")
}

impl Site {
    fn start(upstreams: usize, flags: &'static str) -> Self {
        let apps: Vec<_> = (0..upstreams).map(|_| Application::start(8)).collect();
        let state = TempDir::new().unwrap();
        let (process, [web, admin]) = start_proxy(&apps, flags, state.path());
        Self { apps, flags, state, process, web, admin, clients: Vec::new() }
    }

    fn kill_and_restart(&mut self) {
        self.process.signal(rustix::process::Signal::KILL);
        (self.process, [self.web, self.admin]) =
            start_proxy(&self.apps, self.flags, self.state.path());
    }

    fn view(&self, name: &str) -> Value {
        let head =
            format!("GET /api/{name} HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer t0ken\r\n\r\n");
        Client::connect(self.admin).send(head).reply().json()
    }

    fn incidents(&self) -> Vec<Value> {
        self.view("incidents")["incidents"].as_array().unwrap().clone()
    }

    fn warm_up(&self, requests: impl Fn(usize) -> Vec<String>) {
        assert!((0..40).flat_map(requests).all(|request| is_served(self.web, &request)));
    }

    fn send(&mut self, requests: Vec<String>) {
        let web = self.web;
        self.clients
            .extend(requests.into_iter().map(|it| thread::spawn(move || is_served(web, &it))));
        thread::sleep(PACE);
    }

    /// Sends requests until there is an incident, and for two seconds more. Returns that one
    /// incident, once it has counted all that the clients have lost.
    #[track_caller]
    fn play(&mut self, requests: impl Fn(usize) -> Vec<String>) -> Value {
        let mut round = 0;
        eventually("an incident", || {
            round += 1;
            self.send(requests(round));
            self.process.log().contains("Incident 1 began")
        });
        (round..round + 40).for_each(|round| self.send(requests(round + 1)));
        let lost = self.clients.drain(..).map(|it| it.join().unwrap()).filter(|it| !it).count();
        for _ in 0..100 {
            if self.incidents()[0]["lost"] == lost {
                break;
            }
            thread::sleep(2 * PACE);
        }
        let incidents = self.incidents();
        let log = || self.process.log();
        assert!(
            incidents.len() == 1 && incidents[0]["lost"] == lost,
            "{lost} {incidents:#?}{}",
            log()
        );
        incidents[0].clone()
    }

    fn play_hang(&mut self, requests: impl Fn(usize) -> Vec<String> + Copy) -> Value {
        self.warm_up(requests);
        self.apps.iter().for_each(|app| app.change(|it| it.is_sick = true));
        self.play(requests)
    }

    fn play_hung_route(&mut self) -> Value {
        let incident = self.play_hang(|number| vec![page(number), hanging("/report")]);
        assert_cause(&incident, ["route", "hang"], "`GET /report`");
        incident
    }
}

#[track_caller]
fn assert_cause(incident: &Value, kind_and_symptom: [&str; 2], words: &str) {
    assert_eq!(
        ["kind", "symptom"].map(|key| &incident["cause"][key]),
        kind_and_symptom,
        "{incident:#}"
    );
    assert!(incident["sentence"].as_str().unwrap().contains(words), "{incident:#}");
}
