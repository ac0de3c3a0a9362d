//! The proxy, against scripted servers, nginx and Tomcat.

mod bulkheads;
mod connections;
mod failures;
mod forgery;
mod health;
mod hook;
mod http2;
mod leaving;
mod messages;
mod mock;
mod nginx;
mod places;
#[path = "../support/mod.rs"]
mod support;
mod tomcat;
mod tunnels;
mod uploads;
mod upstreams;

use std::net::SocketAddr;
use std::process::Command;
use std::time::Duration;

use cofferdam::{App, Listener, Proxy, Server, Workers};

const SHORT: Duration = Duration::from_millis(200);

/// A server with `proxy` at the root, and `/slow` in a pool of one worker and no queue.
fn front(proxy: Proxy) -> (Server, SocketAddr) {
    front_with(proxy, Workers::new(1..=1).queue(0), |listener| listener)
}

fn front_with(
    proxy: Proxy,
    slow: Workers,
    adjust: fn(Listener) -> Listener,
) -> (Server, SocketAddr) {
    let app = App::new("app", "/").handler("/", proxy).group("slow", ["/slow"], slow);
    let listener = adjust(Listener::http("web", "127.0.0.1:0", Workers::new(1..=4)));
    let server = Server::builder().listener(listener).app(app).start().unwrap();
    let address = server.address("web").unwrap();
    (server, address)
}

/// The command, with one place, and this `<proxy>` and its settings at the root.
fn serve(proxy: &str, settings: &str) -> (support::Process, SocketAddr) {
    let site = support::Site::with_pool("<min>1</min><max>1</max><max-queue>9</max-queue>");
    let handler = format!("<handler><uri>/</uri>{proxy}{settings}</handler>");
    site.write_app("demo", &format!("<context-path>/</context-path>{handler}"));
    let server = site.serve(&[]);
    let address = server.address("http1");
    (server, address)
}

/// Checks that a place is free, and that the upstream has been sent nothing else.
#[track_caller]
fn assert_is_next_at(address: SocketAddr, upstream: &mock::Upstream) {
    let mut client = support::Client::asking(address, "/next");
    let (mut connection, head) = upstream.accept();
    assert!(head.starts_with("GET /next"), "{head}");
    connection.send(mock::CLOSING);
    assert_eq!(client.reply().status, 200);
}

/// Returns the activities of the requests that have a place.
fn activities(server: &Server) -> Vec<String> {
    let requests = server.threads().into_iter().filter_map(|thread| thread.request);
    requests.map(|request| request.activity.unwrap_or_default()).collect()
}

/// Waits until exactly `count` requests have a place, and an activity that starts with `activity`.
#[track_caller]
fn await_places(server: &Server, count: usize, activity: &str) {
    support::eventually(&format!("{count} places are taken for {activity:?}"), || {
        activities(server).iter().filter(|it| it.starts_with(activity)).count() == count
    });
}

/// Runs a client to its end, and returns what it printed.
fn run(program: &str, arguments: &[&str]) -> String {
    let output = Command::new(program).args(arguments).output().expect("it is installed");
    String::from_utf8_lossy(&output.stdout).into_owned()
}

fn curl(arguments: &[&str]) -> String {
    run("curl", &[&["--silent", "--noproxy", "*", "--max-time", "30"], arguments].concat())
}
