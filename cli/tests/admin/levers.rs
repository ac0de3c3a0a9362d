//! The operator's rules, their record, and undoing a change.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::json;

use super::*;

const POOL: &str = "connection/http1";

/// `cofferdam proxy`, before an application that answers a path with `hold` only when told to.
pub(super) struct Proxied {
    pub(super) server: Operated,
    upstream: SocketAddr,
    pub(super) site: Site,
    /// The target of each request that has reached the application.
    seen: Arc<Mutex<Vec<String>>>,
    held: Arc<Mutex<Vec<TcpStream>>>,
}

fn answer(mut stream: TcpStream, status: u16) {
    _ = write!(stream, "HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: 0\r\n\r\n");
}

impl Proxied {
    pub(super) fn start(flags: &[&str]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (upstream, site) = (listener.local_addr().unwrap(), Site::empty());
        let server = Self::spawn(upstream, &site, flags);
        let proxied = Self { server, upstream, site, seen: Arc::default(), held: Arc::default() };
        let (seen, held) = (Arc::clone(&proxied.seen), Arc::clone(&proxied.held));
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let Some(target) = head.first().and_then(|it| it.split(' ').nth(1)) else {
                    continue;
                };
                seen.lock().unwrap().push(target.to_owned());
                match target {
                    _ if target.contains("hold") => held.lock().unwrap().push(stream),
                    _ if target.contains("fail") => answer(stream, 500),
                    _ => answer(stream, 200),
                }
            }
        });
        proxied
    }

    fn spawn(upstream: SocketAddr, site: &Site, flags: &[&str]) -> Operated {
        let mut command = cofferdam();
        command.args(["proxy", &upstream.to_string(), "--listen", "127.0.0.1:0"]).args(flags);
        command.args(["--admin", "127.0.0.1:0", "--trusted-proxies", "127.0.0.1"]);
        command.arg("--state-dir").arg(site.path("state")).env("COFFERDAM_ADMIN_TOKEN", TOKEN);
        let process = Process::spawn(&mut command);
        Operated { web: process.address("http1"), admin: process.address("admin"), process }
    }

    fn kill_and_restart(&mut self) {
        self.server.process.signal(rustix::process::Signal::KILL);
        self.server = Self::spawn(self.upstream, &self.site, &[]);
    }

    pub(super) fn ask(&self, target: &str, headers: &str) -> Reply {
        let request = format!("GET {target} HTTP/1.1\r\nHost: a\r\n{headers}\r\n");
        Client::connect(self.server.web).send(request).reply()
    }

    pub(super) fn status(&self, target: &str) -> u16 {
        self.ask(target, "").status
    }

    #[track_caller]
    pub(super) fn post(&self, name: &str, arguments: Value) -> Value {
        let reply = self.server.call("POST", &format!("/api/{name}"), &arguments.to_string());
        assert_eq!(reply.status, 200, "{reply:?}");
        reply.json()
    }

    #[track_caller]
    pub(super) fn await_held(&self, count: usize) {
        eventually(&format!("{count} are held"), || self.held.lock().unwrap().len() == count);
    }

    fn release(&self) {
        self.held.lock().unwrap().drain(..).for_each(|stream| answer(stream, 200));
    }
}

#[test]
fn a_block_holds_for_every_spelling_and_through_a_reload_until_it_is_undone() {
    let proxied = Proxied::start(&[]);
    let server = &proxied.server;
    for id in [1, 2] {
        let said = server.command("block /orders/{id}/export");
        assert!(said.contains(&format!("admin undo {id}")), "{said}");
    }
    server.command("reload");
    let spellings = [
        "/orders/7/export",
        "//orders/./8/%65xport/?a",
        "/ORDERS/7;a/export.csv",
        "/orders%2F7%2fexport",
    ];
    assert_eq!(spellings.map(|it| proxied.status(it)), [503; 4]);
    assert_eq!(proxied.status("/orders/7"), 200);
    assert_eq!(*proxied.seen.lock().unwrap(), ["/orders/7"]);
    let rules = server.view("rules")["rules"].take();
    assert_eq!((rules.as_array().unwrap().len(), &rules[0]["refused"]), (1, &json!(4)));

    assert!(server.refusal("undo 1").contains("no rule or change 1"));
    server.command("undo 2");
    assert_eq!(proxied.status("/orders/7/export"), 200);
    assert!(server.command("rules").contains("undo 2: block /orders/{id}/export"));
    assert!(server.refusal("block export").contains("write a path"));
}

#[test]
fn a_rule_ends_by_itself_and_is_no_incident() {
    let proxied = Proxied::start(&[]);
    proxied.server.command("block 10.0.0.0/24 --for 3s");
    let from = |address| proxied.ask("/", &format!("X-Forwarded-For: {address}\r\n")).status;
    assert_eq!([from("10.0.0.7"), from("10.0.1.7")], [403, 200]);
    eventually("the block ends", || from("10.0.0.7") == 200);
    let rules = proxied.server.view("rules");
    assert_eq!((&rules["rules"], &rules["record"][0]["can_undo"]), (&json!([]), &json!(false)));
    assert_eq!(proxied.server.view("incidents")["incidents"], json!([]));
}

#[test]
fn rules_and_their_record_survive_a_kill_as_soon_as_they_are_confirmed() {
    let mut proxied = Proxied::start(&[]);
    let key = "Authorization: Bearer s3cret\r\n";
    assert_eq!(proxied.ask("/", key).status, 200);
    eventually("the client is listed", || proxied.server.view("clients")["clients"][0].is_object());
    let client = proxied.server.view("clients")["clients"][0]["target"].take();
    proxied.post("block", json!({ "target": client }));
    for command in ["limit /a --at-once 2 --for 1h", "block /b", "block /c", "undo 4"] {
        proxied.server.command(command);
    }
    let before = proxied.server.view("rules");
    proxied.kill_and_restart();

    let after = proxied.server.view("rules");
    assert_eq!((&after["record"], &after["rules"][1]["at_once"]), (&before["record"], &json!(2)));
    assert_eq!(after["rules"][1]["until"], before["rules"][1]["until"]);
    let statuses = [proxied.ask("/", key).status, proxied.status("/b"), proxied.status("/c")];
    assert_eq!(statuses, [403, 503, 200]);
    assert_eq!(proxied.post("undo", json!({ "id": 3 }))["id"], 6);
    proxied.kill_and_restart();
    assert_eq!(proxied.status("/b"), 200);
}

#[test]
fn a_rule_that_cannot_be_saved_says_so_and_still_outlasts_an_upgrade() {
    let proxied = Proxied::start(&[]);
    std::fs::create_dir_all(proxied.site.path("state/rules.json/in-the-way")).unwrap();
    assert!(proxied.server.command("block /a").contains("a restart forgets"));
    std::fs::remove_dir_all(proxied.site.path("state/rules.json")).unwrap();
    let pid = proxied.post("upgrade", json!({}))["pid"].take();
    eventually("the new process answers", || proxied.server.view("status")["pid"] == pid);
    let status = proxied.status("/a");
    proxied.server.command("shutdown");
    assert_eq!(status, 503);
}

#[test]
fn what_is_done_during_an_incident_is_part_of_its_record() {
    let proxied = Proxied::start(&["--workers", "4"]);
    proxied.server.command("prefer /before");
    let _hung = hang_exports(&proxied, 4);
    let incident = || proxied.server.view("incidents")["incidents"][0].clone();
    eventually("an incident", || proxied.status("/") == 200 && incident().is_object());
    proxied.server.command("block /export");
    proxied.server.command("undo 2");
    let actions = incident()["actions"].take();
    let done = Vec::from_iter(actions.as_array().unwrap().iter().map(|it| &it["description"]));
    assert_eq!(done, ["block /export", "undo 2: block /export"]);

    // A group for the route would queue its healthy requests behind the hung ones.
    let advice = proxied.server.view("advice")["advice"][0].take();
    assert!(advice["crowding"].is_null() && advice["suggested"].is_null(), "{advice}");
}

#[test]
fn a_limit_refuses_only_what_is_beyond_it() {
    let proxied = Proxied::start(&["--workers", "8"]);
    proxied.server.command("limit /reports/* --at-once 2");
    let mut held = [1, 2].map(|_| Client::asking(proxied.server.web, "/reports/hold"));
    proxied.await_held(2);
    assert_eq!([proxied.status("/reports/a"), proxied.status("/other")], [429, 200]);
    proxied.release();
    assert_eq!(held.each_mut().map(|it| it.reply().status), [200; 2]);
    eventually("the limit has room", || proxied.status("/reports/a") == 200);

    proxied.server.command("limit /search --per-second 1");
    assert_eq!(proxied.status("/search"), 200);
    eventually("the rate is used up", || proxied.status("/search") == 429);
    eventually("it has come back", || proxied.status("/search") == 200);
}

#[test]
fn what_is_important_or_preferred_goes_first() {
    let proxied = Proxied::start(&["--workers", "1", "--important", "/checkout"]);
    proxied.server.command("prefer /vip");
    let _running = Client::asking(proxied.server.web, "/hold");
    proxied.await_held(1);
    let mut queued = Vec::new();
    // The ones that go first are neither the oldest nor the newest.
    for target in ["/a", "/checkout/pay", "/vip", "/CHECKOUT"] {
        queued.push(Client::asking(proxied.server.web, target));
        proxied.server.await_pool(POOL, "queued", queued.len() as u64);
    }
    proxied.release();
    queued.iter_mut().for_each(|client| assert_eq!(client.reply().status, 200));
    let mut first = proxied.seen.lock().unwrap()[1..3].to_vec();
    first.sort();
    assert_eq!(first, ["/checkout/pay", "/vip"]);
}

/// Teaches it that `/export` and `/` are quick, and has `count` exports hang.
fn hang_exports(proxied: &Proxied, count: usize) -> Vec<Client> {
    for _ in 0..40 {
        assert_eq!([proxied.status("/export?a"), proxied.status("/")], [200; 2]);
    }
    (0..count).map(|_| Client::asking(proxied.server.web, "/export?hold")).collect()
}

#[test]
fn an_exempt_route_may_take_every_worker() {
    let proxied = Proxied::start(&["--workers", "4"]);
    proxied.server.command("exempt /export");
    let _hung = hang_exports(&proxied, 4);
    proxied.await_held(4);
}

#[test]
fn observe_is_switched_live_both_ways() {
    let proxied = Proxied::start(&["--workers", "4", "--observe"]);
    let server = &proxied.server;
    server.command("observe off");
    assert_eq!(server.view("rules")["observe"], false);
    let _hung = hang_exports(&proxied, 4);
    eventually("all four have come", || {
        let pool = server.pool(POOL);
        pool["busy"].as_u64().unwrap() + pool["queued"].as_u64().unwrap() == 4
    });
    assert_eq!(proxied.status("/"), 200, "a worker is kept for the others");
    server.command("observe on");
    let _one_more = Client::asking(server.web, "/export?hold");
    proxied.await_held(4);
    server.command("undo 2");
    assert_eq!(server.view("rules")["observe"], false);
}

#[test]
fn draining_the_last_upstream_warns_is_recorded_and_can_be_undone() {
    let proxied = Proxied::start(&[]);
    let (server, upstream) = (&proxied.server, proxied.upstream.to_string());
    let state = || server.view("upstreams")["upstreams"][0]["state"].take();
    let asked =
        proxied.post("drain", json!({ "upstream": upstream, "draining": true, "dry_run": true }));
    assert!(asked["warning"].as_str().unwrap().contains(POOL), "{asked}");
    assert_eq!((state(), &server.view("rules")["record"]), (json!("up"), &json!([])));

    assert!(server.command(&format!("drain {upstream}")).starts_with("warning: No other upstream"));
    assert_eq!(state(), "draining");
    assert!(server.command("rules").contains(&format!("drain {upstream}")));
    server.command("undo 1");
    assert_eq!((state(), proxied.status("/")), (json!("up"), 200));
}

#[test]
fn a_resize_and_its_undoing_change_only_what_was_given() {
    let site = Site::with_pool("<min>1</min><max>4</max><max-queue>7</max-queue>");
    let server = Operated::serve(&site, &[]);
    let size = || ["min", "max", "max_queue"].map(|key| server.pool(POOL)[key].as_u64().unwrap());
    server.command(&format!("resize {POOL} --max 9"));
    server.command(&format!("resize {POOL} --min 2"));
    assert_eq!(size(), [2, 9, 7]);
    server.command("undo 1");
    assert_eq!(size(), [2, 4, 7]);
    assert!(server.refusal("observe on").contains("no pool with auto-fence"));
}
