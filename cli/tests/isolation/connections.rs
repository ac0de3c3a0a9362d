//! Connections, streams, links and descriptors.

use std::net::SocketAddr;
use std::process::Command;
use std::thread;

use cofferdam::{App, Listener, Server, Workers};

use crate::httpd::Httpd;
use crate::support::{Client, Gate, Process, Site, cofferdam, eventually, get};
use crate::{
    SICK_POOLS, STUCK, Subject, assert_healthy_pool_answers, flood, http_server, limited, site,
};

#[test]
fn flooded_pools_leave_a_healthy_one_connections() {
    let subject = Subject::start(site(&http_server("<max-connections>128</max-connections>")));
    let floods =
        (0..SICK_POOLS).map(|it| flood(subject.web(), &format!("/app/sick{it}/{STUCK}"), 40));
    let _clients: Vec<_> = floods.collect();
    subject.await_settled(SICK_POOLS * 40);
    assert_healthy_pool_answers(subject.web());
    assert!(subject.refusals("no_connection") > 0);
    subject.process.await_log("used up its share of the connections");
}

#[test]
fn a_flooded_pool_leaves_the_others_streams_of_its_connection() {
    let subject = Subject::start(site(&http_server("")));
    let url = |target: String| format!("http://{}/app/{target}", subject.web());
    let stuck = (0..120).map(|index| url(format!("sick0/{STUCK}&n={index}")));
    let mut nghttp = Command::new("nghttp");
    let _client = Process::spawn(nghttp.args(stuck).arg(url("hello".into())));
    eventually("the last stream is answered", || {
        subject.metric(&["cofferdam_pool_answers_total", "healthy", "2xx"]) == 1
    });
    assert!(subject.refusals("no_stream") > 0);
}

/// An engine behind a gateway, and the gateway's public address.
fn behind_a_gateway(links: usize) -> (Subject, Process, SocketAddr) {
    let mut command = cofferdam();
    command.args(["gateway", "--listen", "127.0.0.1:0", "--register", "127.0.0.1:0"]);
    let gateway = Process::spawn(command.env("COFFERDAM_GATEWAY_SECRET", "open sesame"));
    let registration: SocketAddr = gateway.await_log("registers engines on ").parse().unwrap();
    let subject = Subject::start(site(&format!(
        "<web-engine><web-connections><webtob-connector>
           <name>front</name><secret>open sesame</secret><connection-count>{links}</connection-count>
           <network-address><ip-address>127.0.0.1</ip-address><port>{}</port></network-address>
           <thread-pool><min>1</min><max>2</max></thread-pool>
         </webtob-connector></web-connections></web-engine>",
        registration.port()
    )));
    eventually("every link is up", || subject.metric(&["cofferdam_connections{"]) == links);
    let public = gateway.address("gateway");
    eventually("the gateway uses them", || get(public, "/app/hello").status == 200);
    (subject, gateway, public)
}

#[test]
fn a_flooded_pool_leaves_a_healthy_one_gateway_links() {
    let (subject, _gateway, public) = behind_a_gateway(32);
    let _clients = flood(public, &format!("/app/sick0/{STUCK}"), 100);
    subject.await_settled(100);
    assert_healthy_pool_answers(public);
}

#[test]
fn a_healthy_pool_that_keeps_every_link_busy_is_never_refused() {
    let (_subject, _gateway, public) = behind_a_gateway(8);
    thread::scope(|scope| {
        for _ in 0..24 {
            scope.spawn(|| {
                let mut client = Client::connect(public);
                for _ in 0..10 {
                    assert_eq!(client.ask("/app/sleep?ms=2").reply().status, 200);
                }
            });
        }
    });
}

#[test]
fn a_pool_that_takes_all_of_a_listeners_requests_may_use_every_connection() {
    let gate = Gate::default();
    let app = App::new("app", "/").handler("/", gate.clone()).base("all", Workers::new(1..=8));
    let listener = Listener::http("web", "127.0.0.1:0", Workers::new(1..=1));
    let listener = listener.limits(|limits| limits.max_connections = 8);
    let server = Server::builder().listener(listener).app(app).start().unwrap();
    let _clients = flood(server.address("web").unwrap(), "/", 8);
    gate.await_entered(8);
    gate.open();
}

#[test]
fn a_flooded_pool_leaves_a_healthy_one_the_workers_of_an_ajp_front_server() {
    let server = Site::http_server("<min>1</min><max>2</max>")
        .replace("<http-listener>", "<ajp13-listener><secret>s3cret</secret>")
        .replace("</http-listener>", "</ajp13-listener>");
    let subject = Subject::start(site(&server));
    let directives = format!("ProxyPass / ajp://{}/ secret=s3cret", subject.web());
    let httpd = Httpd::start(&["proxy", "proxy_ajp"], &directives, &[]);
    let _clients = flood(httpd.address, &format!("/app/sick0/{STUCK}"), 60);
    subject.await_settled(60);
    assert_healthy_pool_answers(httpd.address);
}

#[test]
fn stalled_downloads_leave_the_others_descriptors_and_hold_little_memory() {
    let limits = http_server("<stall-timeout>600000</stall-timeout>");
    let subject = Subject::run(limited("--nofile=256"), site(&limits), &[]);
    let mut stalled = Vec::new();
    loop {
        let mut client = Client::asking(subject.web(), "/files/large.bin");
        match client.head().unwrap().status {
            200 => stalled.push(client),
            refusal => break assert_eq!(refusal, 503),
        }
    }
    assert_eq!(subject.refusals("no_descriptor"), 1);
    assert!(stalled.len() > 56, "a lone pool may use most of the descriptors");
    assert!(subject.metric(&["cofferdam_buffered_bytes"]) <= stalled.len() * 2 * 64 * 1024);
    assert_eq!(Client::asking(subject.web(), "/files/other.bin").head().unwrap().status, 200);
    assert_eq!(get(subject.web(), "/files/small.txt").body, "small");
    assert_healthy_pool_answers(subject.web());

    let mut waiting = Client::asking(subject.web(), "/files/large.bin");
    eventually("it has left its worker", || {
        subject.metric(&["cofferdam_pool_service_time_seconds_count", "large"]) > stalled.len() + 1
    });
    stalled.pop().unwrap().reset();
    assert_eq!(waiting.head().unwrap().header("content-length"), Some("67108864"));
}

#[test]
fn idle_connections_of_two_listeners_leave_the_admin_descriptors() {
    let second = "<listener><name>web2</name><listen-address>127.0.0.1</listen-address>
                  <listen-port>0</listen-port></listener></listeners>";
    let connection = "<http-listener><name>http2</name><server-listener-ref>web2</server-listener-ref>
                      <thread-pool><min>1</min><max>2</max></thread-pool></http-listener></web-connections>";
    let server =
        http_server("").replace("</listeners>", second).replace("</web-connections>", connection);
    let subject = Subject::run(limited("--nofile=256"), site(&server), &[]);
    let mut idle = Vec::new();
    for address in [subject.web(), subject.process.address("http2")].repeat(180) {
        let mut client = Client::asking(address, "/app/hello");
        assert_eq!(client.reply().status, 200);
        idle.push(client);
    }
    assert_eq!(get(subject.admin, "/healthz").status, 200);
    assert!(!subject.process.log().contains("Too many open files"));
}

#[test]
fn the_metrics_give_the_connection_limit_that_really_applies() {
    let subject = Subject::run(limited("--nofile=1024"), site(&http_server("")), &[]);
    assert_eq!(subject.metric(&["cofferdam_connections_limit"]), 768);
}
