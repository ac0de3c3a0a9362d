//! Counting places, waiting for them, and what their requests teach.

use std::thread::sleep;
use std::time::Duration;

use cofferdam::{Admin, App, Listener, Proxy, Request, Responder, Server, Workers};
use rustix::process::Signal;

use crate::mock::{CLOSING, Upstream};
use crate::support::{Client, Site, cofferdam, eventually, get};
use crate::{Subject, flood, view};

#[test]
fn a_failure_after_the_client_has_left_is_not_learned_as_an_answer() {
    let fail_once_left = |_: Request, responder: Responder| {
        eventually("the client has left", || responder.is_abandoned());
    };
    let server = Server::builder()
        .listener(Listener::http("web", "127.0.0.1:0", Workers::new(4..=4).auto_fence(true)))
        .admin(Admin::new("127.0.0.1:0").token("t0ken"))
        .app(App::new("shop", "/").handler("/", fail_once_left))
        .start()
        .unwrap();
    let is_running = || server.threads().iter().any(|it| it.request.is_some());
    for _ in 0..5 {
        let client = Client::asking(server.address("web").unwrap(), "/export");
        eventually("it has started", is_running);
        client.reset();
        eventually("it has failed", || !is_running());
    }
    let routes = view(&server, "routes")["routes"].as_array().unwrap().clone();
    assert!(!routes.is_empty() && routes.iter().all(|it| it["usual_ms"].is_null()), "{routes:?}");
}

#[test]
fn a_reload_that_turns_fences_on_still_counts_the_running_requests() {
    let pool =
        "<min>1</min><max>2</max><max-queue>0</max-queue><max-queue-wait>500</max-queue-wait>";
    let subject = Subject::run(cofferdam(), Site::with_pool(pool), &[]);
    let _running = flood(subject.web(), "/demo/stuck?ms=600000", 2);
    subject.await_settled(2);
    let fenced = Site::http_server(&format!("{pool}<auto-fence>true</auto-fence>"));
    subject.site.write_domain(&fenced, &["demo"]);
    subject.process.signal(Signal::HUP);
    subject.process.await_log("reloaded");
    let refusal = get(subject.web(), "/demo/hello");
    assert!(refusal.body.contains("the pool is full"), "{refusal:?}");
}

#[test]
fn the_waits_of_a_sticky_request_share_one_deadline() {
    const LONGEST_WAIT: Duration = Duration::from_secs(2);
    let [home, other] = [Upstream::new(), Upstream::new()];
    let server = Server::builder()
        .listener(Listener::http(
            "web",
            "127.0.0.1:0",
            Workers::new(2..=2).max_queue_wait(LONGEST_WAIT),
        ))
        .app(App::new("shop", "/").handler("/", Proxy::new([home.url(), other.url()])))
        .start()
        .unwrap();
    let address = server.address("web").unwrap();
    let mut first = Client::asking(address, "/");
    home.accept().0.send(CLOSING);
    let reply = first.reply();
    let cookie = reply.header("set-cookie").unwrap().split(';').next().unwrap();
    let sticky = format!("GET / HTTP/1.1\r\nHost: a\r\nCookie: {cookie}\r\n\r\n");
    first.send(&sticky);
    let mut at_home = home.accept().0;
    let _second = Client::asking(address, "/");
    let mut at_other = other.accept().0;

    // It waits for its upstream's part of the pool, and then behind `_ahead` for a place.
    let mut waiting = Client::connect(address);
    waiting.send(&sticky);
    sleep(LONGEST_WAIT / 2);
    let _ahead = Client::asking(address, "/");
    sleep(LONGEST_WAIT / 4);
    at_home.send(CLOSING);
    sleep(LONGEST_WAIT * 3 / 4);
    at_other.send(CLOSING);
    assert!(waiting.reply().body.contains("waited too long"));
}
