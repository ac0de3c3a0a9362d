//! Advice, and what comes of taking it.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use super::*;

const BASE: &str = "<base><name>all</name><min>2</min><max>2</max><max-queue>2</max-queue></base>";
const SHARED: &str = "context/demo/all";

fn describe(site: &Site, groups: &str) {
    let handler = "<handler><uri>/api, /api/보고서%20&amp;%20co</uri><name>demo</name></handler>";
    site.write_app("demo", &format!("<thread-pool>{BASE}{groups}</thread-pool>{handler}"));
}

#[test]
fn advice_names_the_prefix_that_turned_slow_and_its_service_group_frees_the_rest() {
    let site = Site::with_pool("<min>1</min><max>1</max>");
    describe(&site, "");
    let server = Operated::serve(&site, &[]);
    let prefix = "/api/%EB%B3%B4%EA%B3%A0%EC%84%9C%20%26%20co";
    let mut client = Client::connect(server.web);
    for number in 0..200 {
        assert_eq!(client.ask(&format!("/demo/api/cart/{number}")).reply().status, 200);
    }
    let advice = || server.view("advice")["advice"][1].clone();
    assert_eq!((&advice()["crowding"], &advice()["suggested"]["min"]), (&Value::Null, &1.into()));

    let slow = format!("/demo{prefix}/stuck?ms=60000");
    let flood = || [(); 8].map(|()| Client::asking(server.web, &slow));
    let first_wave = flood();
    server.await_pool(SHARED, "queued", 2);
    assert_eq!(client.ask("/demo/api/hello").reply().status, 503);
    eventually("the advice names it", || advice()["crowding"]["prefix"] == prefix);
    let (advice, text) = (advice(), server.command("advice"));
    assert!(text.contains(&format!("      <uri>{prefix}</uri>\n")), "{text}");
    assert_eq!(server.view("status")["changes"], serde_json::json!([]));

    describe(&site, advice["crowding"]["service_group"].as_str().unwrap());
    server.command(&format!("deploy demo {}", site.path("demo").display()));
    let _still_flooding = (first_wave, flood());
    let group =
        server.view(&format!("explain?url=/demo{}", prefix.replace('%', "%25")))["pool"].clone();
    server.await_pool(group.as_str().unwrap(), "busy", 2);
    (0..50).for_each(|_| assert_eq!(client.ask("/demo/api/hello").reply().status, 200));
}

#[test]
fn advice_names_a_flood_that_had_queued_before_its_route_was_learned() {
    let site = Site::with_pool("<min>1</min><max>1</max>");
    let base = "<base><name>all</name><min>8</min><max>8</max><max-queue>64</max-queue></base>";
    let handler = "<handler><uri>/</uri><name>demo</name></handler>";
    site.write_app("demo", &format!("<thread-pool>{base}</thread-pool>{handler}"));
    let server = Operated::serve(&site, &[]);
    (0..30).for_each(|_| assert_eq!(get(server.web, "/demo/hello").status, 200));
    let ask = || Client::asking(server.web, "/demo/slow?ms=500");
    let mut flood = [(); 48].map(|()| ask());
    flood[..32].iter_mut().for_each(|client| assert_eq!(client.reply().status, 200));
    let _later = [(); 32].map(|()| ask());
    assert_eq!(server.view("advice")["advice"][1]["crowding"]["prefix"], "/slow");
}

/// An application with four workers, like `gunicorn -w 4`. Reports and exports hang.
#[derive(Default)]
struct Application {
    hanging: AtomicUsize,
    /// Counting it up ends the requests that hang.
    restarts: AtomicUsize,
}

impl Application {
    fn start() -> (Arc<Self>, SocketAddr) {
        let (application, socket) =
            (Arc::<Self>::default(), TcpListener::bind("127.0.0.1:0").unwrap());
        for _ in 0..4 {
            let (application, socket) = (Arc::clone(&application), socket.try_clone().unwrap());
            std::thread::spawn(move || application.work(&socket));
        }
        (application, socket.local_addr().unwrap())
    }

    fn work(&self, socket: &TcpListener) {
        for mut stream in socket.incoming().map_while(Result::ok) {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: String = lines.take_while(|line| !line.is_empty()).collect();
            if head.contains("/reports") || head.contains("/export") {
                let restarts = self.restarts.load(SeqCst);
                self.hanging.fetch_add(1, SeqCst);
                eventually("a restart", || self.restarts.load(SeqCst) != restarts);
                self.hanging.fetch_sub(1, SeqCst);
            }
            _ = stream
                .write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: close\r\n\r\n");
        }
    }
}

#[test]
fn pasting_the_advice_ends_an_outage_of_an_upstream_with_four_workers() {
    for (slow, uri, workers) in [
        ("/reports", "/reports", ""),
        ("/api/users/#/export", "/api/users/{id}/export", r#"workers="4""#),
    ] {
        let (application, upstream) = Application::start();
        let site = Site::with_pool("<min>1</min><max>1</max>");
        let describe = |group: &str| {
            let base =
                "<base><name>all</name><min>4</min><max>4</max><max-queue>0</max-queue></base>";
            let handler = format!("<uri>/</uri><proxy {workers}>http://{upstream}</proxy>");
            let pools = format!("<thread-pool>{base}{group}</thread-pool>");
            site.write_app("demo", &format!("{pools}<handler>{handler}</handler>"));
        };
        describe("");
        let server = Operated::serve(&site, &[]);
        let status = |n: usize| get(server.web, &format!("/demo/api/users/{n}")).status;
        let ask = |n: usize| {
            Client::asking(server.web, &format!("/demo{}", slow.replace('#', &n.to_string())))
        };
        assert!((0..30).all(|n| status(n) == 200));

        let first_wave: Vec<_> = (0..4).map(ask).collect();
        eventually("every worker hangs", || application.hanging.load(SeqCst) == 4);
        assert_eq!(status(1), 503);
        let crowding = || server.view("advice")["advice"][1]["crowding"].clone();
        eventually("the advice names it", || crowding()["prefix"] == uri);
        describe(crowding()["service_group"].as_str().unwrap());
        server.command("reload");
        application.restarts.fetch_add(1, SeqCst);
        for mut client in first_wave {
            assert_eq!(client.reply().status, 200);
        }

        let mut second_wave: Vec<_> = (0..8).map(ask).collect();
        let explained = server.view(&format!("explain?url=/demo{}", slow.replace('#', "1")));
        let group = explained["pool"].as_str().unwrap();
        eventually("the group is full", || server.pool(group)["queued"] != 0);
        assert!((0..30).all(|n| status(n) == 200));
        assert!((1..=2).contains(&application.hanging.load(SeqCst)));
        assert_eq!(
            server.view("explain?url=/demo/api/users/7")["route"],
            "GET /demo/api/users/{id}"
        );
        second_wave.clear();
        application.restarts.fetch_add(1, SeqCst);
    }
}
