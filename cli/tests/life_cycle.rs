//! Starting in order, changing live, and undoing what fails.

mod support;

use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use cofferdam::{
    App, Error, Handler, Host, Listener, Request, Responder, Server, Workers, handler_fn, reply,
    task,
};
use rustix::process::Signal;
use support::{Client, Gate, PATIENCE, Site, eventually, free_port, get};

#[derive(Clone, Default)]
struct Events(Arc<Mutex<Vec<String>>>);

impl Events {
    fn entries(&self) -> String {
        self.0.lock().unwrap().join(", ")
    }

    fn handler(&self, name: &'static str) -> RecordingHandler {
        RecordingHandler { journal: self.clone(), name, gate: None }
    }
}

/// Notes its start and stop, and answers with its name.
struct RecordingHandler {
    journal: Events,
    name: &'static str,
    gate: Option<Gate>,
}

impl Handler for RecordingHandler {
    fn handle(&self, request: Request, responder: Responder) {
        match &self.gate {
            Some(gate) => gate.handle(request, responder),
            None => responder.conclude(Ok(reply::text(self.name))),
        }
    }

    fn start(&self) -> cofferdam::Result<()> {
        self.journal.0.lock().unwrap().push(format!("start {}", self.name));
        if self.name == "bad" { Err(Error::internal("no database")) } else { Ok(()) }
    }

    fn stop(&self) {
        self.journal.0.lock().unwrap().push(format!("stop {}", self.name));
    }
}

fn web(address: impl ToString) -> Listener {
    Listener::http("web", address, Workers::new(1..=2))
}

#[test]
fn handlers_start_in_order_and_stop_in_reverse() {
    let journal = Events::default();
    let one = App::new("one", "/one")
        .handler("/a", journal.handler("a"))
        .handler("/b", journal.handler("b"));
    let server = Server::builder()
        .app(one)
        .app(App::new("two", "/two").handler("/", journal.handler("c")))
        .test()
        .unwrap();
    server.resize("connection/test", 1..=2).unwrap();
    server.shutdown();
    assert_eq!(journal.entries(), "start a, start b, start c, stop c, stop b, stop a");
    assert_eq!(server.undeploy("one").unwrap_err().to_string(), "the server is shutting down");
}

#[test]
fn a_failed_start_undoes_itself() {
    let (journal, address) = (Events::default(), format!("127.0.0.1:{}", free_port()));
    let app = ["a", "b", "bad", "c"]
        .into_iter()
        .fold(App::new("app", "/"), |app, it| app.handler(format!("/{it}"), journal.handler(it)));
    let error = Server::builder().listener(web(&address)).app(app).start().unwrap_err();
    assert_eq!(error.to_string(), "application `app`: no database");
    assert_eq!(journal.entries(), "start a, start b, start bad, stop b, stop a");
    TcpListener::bind(address).unwrap();
}

#[test]
fn a_redeploy_sends_new_requests_to_the_new_version_while_the_old_one_drains() {
    let (journal, gate) = (Events::default(), Gate::default());
    let version = |handler| {
        App::new("app", "/").base("base", Workers::new(1..=1).queue(0)).handler("/", handler)
    };
    let old = version(RecordingHandler { gate: Some(gate.clone()), ..journal.handler("old") });
    let server = Server::builder().listener(web("127.0.0.1:0")).app(old).start().unwrap();
    let address = server.address("web").unwrap();
    let mut in_flight = Client::asking(address, "/");
    gate.await_entered(1);

    server.deploy(version(journal.handler("new"))).unwrap();
    assert_eq!(
        (get(address, "/").body, journal.entries()),
        ("new".into(), "start old, start new".into())
    );
    gate.open();
    assert_eq!(in_flight.reply().status, 200);
    eventually("the old version has stopped", || journal.entries().ends_with("stop old"));
    server.undeploy("app").unwrap();
    assert_eq!(in_flight.ask("/").reply().status, 404);
    eventually("the new version has stopped", || journal.entries().ends_with("stop new"));
}

#[test]
fn a_replaced_pool_is_interrupted_after_the_grace_period() {
    let sleeper = handler_fn(|_| Ok(task::sleep(PATIENCE).map(|()| reply::text("slept"))?));
    let app = App::new("app", "/").base("base", Workers::new(1..=1)).handler("/", sleeper);
    let server = Server::builder()
        .grace(Duration::from_millis(100))
        .listener(web("127.0.0.1:0"))
        .app(app)
        .start()
        .unwrap();
    let clients = [(); 2].map(|()| Client::asking(server.address("web").unwrap(), "/"));
    eventually("one runs and one waits", || server.in_flight() == 2);
    server.undeploy("app").unwrap();
    assert_eq!(clients.map(|mut client| client.reply().status), [503, 503]);
}

#[test]
fn listeners_and_sizes_change_under_requests_in_flight() {
    let gate = Gate::default();
    let server =
        Server::builder().app(App::new("app", "/").handler("/", gate.clone())).start().unwrap();
    server.add_listener(Listener::http("web", "127.0.0.1:0", Workers::new(1..=1))).unwrap();
    let address = server.address("web").unwrap();
    let clients = [(); 3].map(|()| Client::asking(address, "/"));
    eventually("two wait", || server.in_flight() == 3);
    server.resize("connection/web", 3..=3).unwrap();
    gate.await_entered(3);
    server.remove_listener("web").unwrap();
    assert!(TcpStream::connect(address).is_err());
    gate.open();
    assert_eq!(clients.map(|mut client| client.reply().status), [200; 3]);
}

#[test]
fn a_refused_change_names_its_cause_and_changes_nothing() {
    let journal = Events::default();
    let app = App::new("app", "/").on_host("shop").handler("/", journal.handler("first"));
    let builder =
        Server::builder().listener(web("127.0.0.1:0")).host(Host::new("shop", ["localhost"]));
    let server = builder.app(app).start().unwrap();
    let address = server.address("web").unwrap();
    let replacement = || App::new("app", "/").on_host("shop");
    let one = || Workers::new(1..=1);
    for (outcome, cause) in [
        (
            server.resize("connection/web", std::ops::RangeInclusive::new(5, 3)),
            "pool `connection/web`: min 5 is above max 3",
        ),
        (server.resize("host/shop", 1..=1), "there is no pool `host/shop`"),
        (server.add_listener(web("127.0.0.1:0")), "connection `web`: the name is taken"),
        (
            server.add_listener(Listener::http("two", address, one())),
            "listener `two` cannot listen on",
        ),
        (server.remove_host("shop"), "virtual host `shop`: undeploy `app` first"),
        (server.deploy(replacement().handler("/", journal.handler("bad"))), "no database"),
        (server.deploy(replacement().group("a", ["/x"], one()).group("b", ["/x/*"], one())), "/x"),
        (
            server.deploy(replacement().group("a", ["/x"], one()).base("a", one())),
            "pool `context/app/a`: the name is taken",
        ),
        (server.deploy(replacement().on_host("nowhere")), "nowhere"),
    ] {
        let error = outcome.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
        assert_eq!(get(address, "/").body, "first");
    }
}

#[test]
fn sighup_applies_the_files_whole_or_not_at_all_and_keeps_running_requests() {
    let site = Site::with_pool("<min>2</min><max>2</max>");
    let server = site.serve(&[]);
    let mut client = Client::connect(server.address("http1"));
    let mut streaming = Client::asking(server.address("http1"), "/demo/stream?n=1000&ms=10");
    streaming.head().unwrap();
    let with_group = |min| {
        let group = format!(
            "<service-group><name>new</name><uri>/x</uri><min>{min}</min><max>1</max></service-group>"
        );
        site.write_app(
            "demo",
            &format!(
                "<thread-pool>{group}</thread-pool><handler><uri>/</uri><name>demo</name></handler>"
            ),
        );
        server.signal(Signal::HUP);
    };
    with_group(2);
    server.await_log("nothing has changed");
    assert_eq!(client.ask("/demo/x").reply().header("x-pool"), Some("connection/http1"));
    with_group(1);
    server.await_log("reloaded");
    assert_eq!(client.ask("/demo/x").reply().header("x-pool"), Some("context/demo/new"));
    assert!((0..50).all(|_| streaming.chunk().unwrap().is_some()));
}

#[test]
fn a_pool_that_a_reload_keeps_takes_its_new_queue() {
    let pool = |queue| format!("<min>1</min><max>1</max><max-queue>{queue}</max-queue>");
    let site = Site::with_pool(&pool(10));
    let server = site.serve(&[]);
    let address = server.address("http1");
    let mut streaming = Client::asking(address, "/demo/stream?n=100000&ms=10");
    streaming.head().unwrap();
    site.write_domain(&Site::http_server(&pool(0)), &["demo"]);
    server.signal(Signal::HUP);
    server.await_log("reloaded");
    assert!(get(address, "/demo/hello").body.contains("the pool is full"));
}

#[test]
fn a_reload_reads_the_certificate_again() {
    let site = Site::empty();
    let issue = || site.identity("server.pem", "127.0.0.1");
    let pem = issue();
    let server = Server::builder().listener(web("127.0.0.1:0").tls(&pem, &pem)).start().unwrap();
    let url = format!("https://{}/", server.address("web").unwrap());
    let is_trusted = || {
        std::process::Command::new("curl")
            .args(["-s", &url, "--cacert"])
            .arg(&pem)
            .output()
            .unwrap()
            .status
            .success()
    };
    assert!(is_trusted());
    issue();
    assert!(!is_trusted());
    server.reload().unwrap();
    assert!(is_trusted());
    site.write("server.pem", "half written");
    assert!(server.reload().unwrap_err().to_string().contains("found no certificate"));
}
