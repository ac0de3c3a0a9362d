//! Which pool serves a request, and how it is watched, on each type of connection.

use std::io::BufRead;
use std::net::SocketAddr;
use std::thread;
use std::time::Duration;

use cofferdam::tcp::Lines;
use cofferdam::{Ajp13, App, Connector, Host, Listener, Server, Workers};

use crate::httpd::Httpd;
use crate::support::{Client, Gate, eventually, get};
use crate::{ANY_PORT, Gateway, SECRET, TMAX, TWO_WORKERS, WEBTOB, shop, tell_pool};

/// Host, path, and the pool that takes them where the upper levels apply. `None`: the connection's.
const REQUESTS: [(&str, &str, Option<&str>); 6] = [
    ("shop.test", "/shop/reports/2026", Some("context/shop/reports")),
    ("shop.test", "/shop/x/../%72eports;a=b/2026", Some("context/shop/reports")),
    ("shop.test", "/shop/reports/yearly/1", Some("context/shop/yearly")),
    ("shop.test", "/shop/reportsx", Some("context/shop/base")),
    ("shop.test", "/blog/today", Some("host/store")),
    ("other.test", "/page", None),
];

fn workers() -> Workers {
    Workers::new(2..=2)
}

/// A pool on every level, HTTP, AJP, a TCP listener for each request, and each style of connector.
fn every_level([nio, blocking, tmax]: [SocketAddr; 3]) -> Server {
    let shop = App::new("shop", "/shop")
        .base("base", workers())
        .group("reports", ["/reports"], workers())
        .group("yearly", ["/reports/yearly"], workers());
    let mut builder = Server::builder()
        .listener(Listener::http("http", ANY_PORT, workers()))
        .listener(Listener::ajp13("ajp", ANY_PORT, workers(), Ajp13::with_secret("s3cret")))
        .connector(Connector::webtob("nio", nio, workers(), SECRET))
        .connector(Connector::webtob("blocking", blocking, workers(), SECRET).use_nio(false))
        .connector(Connector::tmax("tmax", tmax, workers(), SECRET))
        .host(Host::new("store", ["shop.test"]).workers(workers()))
        .app(shop.on_host("store").handler("/", tell_pool()))
        .app(App::new("blog", "/blog").on_host("store").handler("/", tell_pool()))
        .app(App::new("plain", "/page").handler("/", tell_pool()));
    for (row, (host, path, _)) in REQUESTS.iter().enumerate() {
        let framing = Lines::new(format!("http://{host}{path}"));
        builder =
            builder.listener(Listener::tcp(format!("tcp{row}"), ANY_PORT, workers(), framing));
    }
    builder.start().unwrap()
}

#[test]
fn one_table_of_requests_goes_down_every_type_of_connection() {
    let gateways = [(); 3].map(|()| Gateway::start(&[]));
    let server = every_level(gateways.each_ref().map(|gateway| gateway.registration));
    gateways.iter().for_each(Gateway::await_engine);
    let ajp = format!("ProxyPass / ajp://{}/ secret=s3cret", server.address("ajp").unwrap());
    let httpd = Httpd::start(&["proxy", "proxy_ajp"], &ajp, &[]);

    for (row, (host, path, upper)) in REQUESTS.into_iter().enumerate() {
        let ask = |front| {
            let request = format!("GET {path} HTTP/1.1\r\nHost: {host}\r\n\r\n");
            Client::connect(front).send(request).reply().body
        };
        let tcp = format!("tcp{row}");
        let mut frames = Client::connect(server.address(&tcp).unwrap());
        frames.send("\n");
        for (connection, upper, served_by) in [
            ("http", upper, ask(server.address("http").unwrap())),
            ("ajp", upper, ask(httpd.address)),
            (&tcp, upper, frames.0.lines().next().unwrap().unwrap()),
            ("nio", upper, ask(gateways[0].public)),
            ("blocking", None, ask(gateways[1].public)),
            ("tmax", None, ask(gateways[2].public)),
        ] {
            let expected = upper.map_or_else(|| format!("connection/{connection}"), Into::into);
            assert_eq!(served_by, expected, "{host}{path} over {connection}");
            let explained = server.explain(&format!("http://{host}{path}"), Some(connection));
            assert_eq!(explained.unwrap().pool(), expected, "explaining {path} over {connection}");
        }
    }
}

#[test]
fn a_file_chooses_the_same_pools() {
    let cases = [
        (WEBTOB, "nio", "", "context/shop/reports"),
        (WEBTOB, "blocking", "<use-nio>false</use-nio>", "connection/blocking"),
        (TMAX, "tmax", "", "connection/tmax"),
    ];
    let gateways = cases.map(|_| Gateway::start(&[]));
    let connectors = cases.iter().zip(&gateways).map(|((element, name, settings, _), gateway)| {
        gateway.connector(element, name, &format!("{settings}{TWO_WORKERS}"))
    });
    let site = shop(&connectors.collect::<String>());
    let _engine = site.serve(&[]);
    for ((_, name, _, pool), gateway) in cases.iter().zip(&gateways) {
        gateway.await_engine();
        assert_eq!(get(gateway.public, "/shop/reports/2026").json()["pool"], *pool);
        gateway.process.await_log(&format!("id={name:?}"));
    }
}

#[test]
fn each_link_of_a_blocking_connector_has_a_worker_and_further_requests_wait_in_the_gateway() {
    let (gateway, gate) = (Gateway::start(&[]), Gate::default());
    let workers = Workers::new(3..=3).queue(0);
    let server = Server::builder()
        .connector(Connector::webtob("front", gateway.registration, workers, SECRET).use_nio(false))
        .app(App::new("app", "/app").handler("/", gate.clone()))
        .start()
        .unwrap();
    gateway.await_engine();
    let clients: Vec<_> = (0..30).map(|_| Client::asking(gateway.public, "/app")).collect();
    gate.await_entered(3);
    assert_eq!(server.in_flight(), 3);
    gate.open();
    for mut client in clients {
        assert_eq!(client.reply().body, "connection/front");
    }
    eventually("nothing is in flight", || server.in_flight() == 0);
}

#[test]
fn on_a_blocking_connector_the_watchdog_times_each_request_and_not_the_link() {
    const LIMIT: Duration = Duration::from_millis(1500);
    let settings = format!(
        "<use-nio>false</use-nio><thread-pool><min>1</min><max>1</max><thread-state-notify>
           <max-thread-active-time>{}</max-thread-active-time><interrupt-thread>true</interrupt-thread>
         </thread-state-notify></thread-pool>",
        LIMIT.as_millis()
    );
    let gateway = Gateway::start(&[]);
    let site = shop(&gateway.connector(WEBTOB, "front", &settings));
    let engine = site.serve(&[]);
    gateway.await_engine();

    // The one link is idle for longer than the limit, and then busy for longer.
    thread::sleep(LIMIT + LIMIT / 4);
    for _ in 0..20 {
        assert_eq!(get(gateway.public, "/shop/sleep?ms=100").status, 200);
    }
    assert_eq!(get(gateway.public, "/shop/sleep?ms=60000").status, 503);
    engine.await_log("/shop/sleep?ms=***");
    assert!(!engine.log().contains("ms=100"), "{}", engine.log());
    assert_eq!(get(gateway.public, "/shop/sleep?ms=1").status, 200);
    assert_eq!(gateway.registrations("front"), 1);
}
