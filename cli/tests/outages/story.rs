//! Each outage is one incident, with its true cause and the losses that its clients counted.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::Path;
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{fs, os::unix::fs::PermissionsExt};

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
    let head = format!("GET {path} HTTP/1.1\r\nHost: a\r\nConnection: close\r\n{headers}\r\n");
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

#[test]
fn a_hung_route_is_one_incident_from_its_start_to_its_cure() {
    for upstreams in [1, 2] {
        let mut site = Site::start(upstreams, "--workers 8");
        let incident = site.play_hung_route();
        assert_cause(&incident, ["route", "hang"], "The other 4 routes are well.");
        site.apps.iter().for_each(|app| app.change(|it| it.is_sick = false));
        eventually("it ends", || {
            site.send(vec![page(0), "/report".into()]);
            site.process.log().contains("Incident 1 ended")
        });
        assert_eq!(site.process.log().matches("Incident ").count(), 2, "{}", site.process.log());
    }
}

#[test]
fn a_hung_object_is_named() {
    let order = |id| format!("/orders/{id}/change");
    let incident = Site::start(1, "--workers 8")
        .play_hang(|number| vec![page(number), order(100 + number), hanging(&order(7))]);
    assert_cause(&incident, ["url", "hang"], "/orders/7/change");
}

#[test]
fn a_hung_client_is_named() {
    let from = |number, address| format!("{}\nX-Forwarded-For: {address}", page(number));
    let incident = Site::start(1, "--workers 8").play_hang(|number| {
        vec![from(number, "198.51.100.1"), hanging(&from(number, "192.0.2.1"))]
    });
    assert_cause(&incident, ["client", "hang"], "192.0.2.1");
}

#[test]
fn a_hung_dependency_is_one_incident_for_all_its_routes() {
    let paths = ["/report", "/invoice", "/export"];
    let incident = Site::start(1, "--workers 8")
        .play_hang(|number| vec![page(number), hanging(paths[number % 3])]);
    assert!(
        incident["cause"]["symptom"] == "hang" && incident["upstream"].is_null(),
        "{incident:#}"
    );
    let mut values = incident["cause"]["values"].as_array().unwrap().iter();
    assert!(values.all(|it| paths.contains(&&it.as_str().unwrap()[4..])), "{incident:#}");
}

#[test]
fn a_route_that_only_fails_is_named() {
    let mut site = Site::start(1, "--workers 8");
    site.warm_up(|number| vec![page(number), "/report".into()]);
    let incident = site.play(|number| vec![page(number), page(0), "/report\nX-Act: fail".into()]);
    assert_cause(&incident, ["route", "fail"], "`GET /report` fail");
}

#[test]
fn overload_blames_no_route() {
    let mut site = Site::start(1, "--workers 2");
    let slow = |number| format!("{}\nX-Act: sleep 100", page(number));
    site.warm_up(|number| vec![slow(number)]);
    // No client may give up just as it is answered, so the losses are not compared.
    eventually("an incident", || {
        site.send((0..4).map(slow).collect());
        site.process.log().contains("Incident 1 began")
    });
    (0..40).for_each(|_| site.send((0..4).map(slow).collect()));
    eventually("it counts losses", || site.incidents()[0]["lost"] != 0);
    assert_eq!(site.incidents().len(), 1, "{}", site.process.log());
    assert_cause(&site.incidents()[0], ["pool", "overload"], "overloaded");
}

#[test]
fn a_stopped_application_is_down() {
    let mut site = Site::start(1, "--workers 8");
    site.warm_up(|number| vec![page(number)]);
    site.apps[0].stop();
    let incident = site.play(|number| vec![page(number)]);
    assert_cause(&incident, ["upstream", "down"], "is down");
    assert_eq!(site.view("overview")["service"]["incidents"][0]["id"], 1);
}

#[test]
fn a_frozen_application_is_marked_and_no_route_is_blamed() {
    for upstreams in [1, 2] {
        let mut site = Site::start(upstreams, "--workers 8");
        site.warm_up(|number| vec![page(number)]);
        site.apps[0].change(|it| it.is_paused = true);
        let incident = site.play(|number| vec![page(number)]);
        let words = format!("{}` does not answer", site.apps[0].address);
        assert_cause(&incident, ["upstream", "hang"], &words);
        assert_eq!(site.view("upstreams").to_string().matches("stalled").count(), 1);

        site.apps[0].change(|it| it.is_paused = false);
        eventually("it ends", || {
            site.send((0..4).map(page).collect());
            site.process.log().contains("Incident 1 ended")
        });
        assert_eq!(site.incidents().len(), 1);
    }
}

#[test]
fn under_observe_the_incident_says_what_a_fence_would_have_done() {
    let incident = Site::start(1, "--workers 8 --observe").play_hung_route();
    assert_cause(&incident, ["route", "hang"], "would have held these requests back");
    assert!(
        incident["losses"]["refused"] == 0 && incident["losses"]["bystanders"] != 0,
        "{incident:#}"
    );
}

#[test]
fn healthy_traffic_is_no_incident() {
    let mut site = Site::start(1, "--workers 8");
    for number in 0..120 {
        let mut requests = vec![page(number)];
        requests.extend((number % 30 == 5).then(|| "/report\nX-Act: sleep 2000".into()));
        requests.extend((number % 30 == 20).then(|| "/cart\nX-Act: fail".into()));
        site.send(requests);
    }
    assert_eq!(site.incidents(), [] as [Value; 0]);
    assert_eq!(site.view("overview")["service"]["state"], "well");
}

#[test]
fn after_a_kill_the_incident_goes_on_and_the_hung_route_takes_no_more_threads() {
    let mut site = Site::start(1, "--workers 8");
    let before = site.play_hung_route();
    let hung = site.apps[0].state().hanging;
    let saved = |name| fs::read_to_string(site.state.path().join(name)).unwrap_or_default();
    eventually("it is saved", || {
        saved("pools.json").contains(&format!(r#""count":{hung}"#))
            && saved("open-incidents.json")
                .contains(&format!(r#""given_up":{}"#, before["losses"]["given_up"]))
    });
    site.kill_and_restart();
    (0..40).for_each(|number| site.send(vec![hanging("/report"), page(number)]));
    assert_eq!(site.apps[0].state().hanging, hung);
    assert!(is_served(site.web, "/cart"));

    site.apps[0].change(|it| it.is_sick = false);
    eventually("the route is served again", || {
        site.send(vec![page(0), "/report".into()]);
        site.process.log().contains("Incident 1 ended")
    });
    let [after] = &site.incidents()[..] else { panic!("{}", site.process.log()) };
    assert!(after["began"] == before["began"] && after["lost"].as_u64() >= before["lost"].as_u64());
    for file in fs::read_dir(site.state.path()).unwrap().flatten() {
        assert!(file.metadata().ok().is_none_or(|it| it.permissions().mode() & 0o077 == 0));
    }
}

#[test]
fn a_damaged_or_unwritable_state_folder_stops_nothing() {
    let (apps, folder) = ([Application::start(1)], TempDir::new().unwrap());
    let file = |name| folder.path().join(name);
    fs::write(file("key.json"), "{\"format\":1,\"cont").unwrap();
    fs::write(file("pools.json"), [0xff; 100]).unwrap();
    fs::write(file("incidents.json"), r#"{"format":99,"content":[]}"#).unwrap();
    for (state, warning) in [(file(""), "a later version"), (file("key.bad/below"), "cannot write")]
    {
        let (process, [web, _]) = start_proxy(&apps, "", &state);
        process.await_log(warning);
        assert!(is_served(web, "/"));
    }
    assert!(file("incidents.bad").exists());
}
