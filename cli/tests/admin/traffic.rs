//! What is counted of each route and client, as the API, the metrics and the access log give it.

use super::levers::Proxied;
use super::*;

const ORDERS: &str = "GET /orders/{id}";

#[test]
fn a_routes_requests_are_counted_by_what_became_of_them() {
    let site = Site::empty();
    let log = site.path("access.log");
    let proxied = Proxied::start(&["--workers", "8", "--access-log", log.to_str().unwrap()]);
    let server = &proxied.server;
    let series = |name: &str, rest: &str| {
        let labels = format!(r#"pool="connection/http1",route="{ORDERS}"{rest}"#);
        server.metric(&format!("cofferdam_route_{name}{{{labels}}}")).unwrap_or_default()
    };
    let count = |outcome| series("requests_total", &format!(r#",outcome="{outcome}""#));
    let mut ids = 1..;
    eventually("the route is learned", || {
        proxied.status(&format!("/orders/{}", ids.next().unwrap())) == 200 && count("served") > 0.0
    });
    assert_eq!(["/orders/1?fail", "/orders/2?fail"].map(|it| proxied.status(it)), [500; 2]);
    let leaving = Client::asking(server.web, "/orders/3?hold");
    proxied.await_held(1);
    drop(leaving);
    server.command("block /orders/4");
    assert_eq!([(); 3].map(|()| proxied.status("/orders/4")), [503; 3]);
    eventually("all are counted", || ["failed", "given_up", "refused"].map(count) == [2., 1., 3.]);
    assert_eq!(series("duration_seconds_count", ""), count("served") + 2.0);

    let routes = server.view("routes")["routes"].take();
    let route = routes.as_array().unwrap().iter().find(|it| it["target"] == ORDERS).unwrap();
    let rates = ["abandoned_per_second", "failed_per_second", "refused_per_second", "per_second"];
    let rates = rates.map(|key| route[key].as_f64().unwrap());
    assert!(rates[0] > 0.0 && rates.is_sorted_by(|a, b| a < b), "{route}");
    eventually("the log has the route", || {
        let line_end = format!(" refused=\"blocked\" route=\"{ORDERS}\"\n");
        std::fs::read_to_string(&log).unwrap().matches(&line_end).count() == 3
    });
}

#[test]
fn invented_routes_add_a_bounded_number_of_series() {
    let proxied = Proxied::start(&[]);
    let words = ["cart", "news", "help", "shop", "blog", "jobs", "team", "docs", "home", "list"];
    for path in words.iter().flat_map(|a| words.map(|b| format!("/{a}/{b}"))) {
        for method in ["GET", "PUT"].repeat(6) {
            let request =
                format!("{method} {path} HTTP/1.1\r\nHost: a\r\nContent-Length: 0\r\n\r\n");
            assert_eq!(Client::connect(proxied.server.web).send(request).reply().status, 200);
        }
    }
    eventually("every request is in one of 101 series", || {
        let page = get(proxied.server.admin, "/metrics").body;
        let served = page.lines().filter(|line| line.contains(r#"outcome="served""#));
        let counts = served.map(|line| line.rsplit(' ').next().unwrap().parse::<u32>().unwrap());
        (counts.clone().count(), counts.sum()) == (101, 1200)
    });
}

#[test]
fn a_client_whose_requests_hang_uses_the_most_and_no_credential_is_shown() {
    let proxied = Proxied::start(&["--workers", "8"]);
    for _ in 0..5 {
        assert_eq!(proxied.ask("/", "Authorization: Bearer s3cret\r\n").status, 200);
    }
    let request = "GET /hold HTTP/1.1\r\nHost: a\r\nX-Forwarded-For: 192.0.2.1\r\n\r\n";
    let mut hung = Client::connect(proxied.server.web);
    hung.send(request);
    proxied.await_held(1);
    let clients = || proxied.server.view("clients")["clients"].take();
    eventually("it leads", || clients()[0]["client"] == "client 192.0.2.1");
    assert!(clients()[0]["running"] == 1 && clients()[1]["per_second"].as_f64() > Some(0.0));
    let table = proxied.server.command("clients");
    assert!(table.contains(" at 127.0.0.1") && !table.contains("s3cret"), "{table}");
}
