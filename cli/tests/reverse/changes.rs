//! Connectors that are added, kept, replaced and removed while the server runs.

use std::thread;

use cofferdam::{App, Connector, RequestExt, Server, Workers, handler_fn, reply};
use rustix::process::Signal;

use crate::support::{Client, Gate, eventually, get};
use crate::{Gateway, SECRET, WEBTOB, shop, web_engine};

#[test]
fn a_reload_keeps_an_unchanged_connector_and_replaces_a_changed_one() {
    let gateway = Gateway::start(&[]);
    let connector = |id: &str, max: usize| {
        let settings = format!(
            "<registration-id>{id}</registration-id><connection-count>1</connection-count>
             <thread-pool><min>1</min><max>{max}</max></thread-pool>"
        );
        gateway.connector(WEBTOB, "front", &settings)
    };
    let site = shop(&connector("first", 1));
    let engine = site.serve(&[]);
    gateway.await_engine();

    for (earlier, (id, max)) in [("first", 1), ("first", 4), ("second", 4)].into_iter().enumerate()
    {
        site.write_domain(&web_engine(&connector(id, max)), &["shop"]);
        engine.signal(Signal::HUP);
        eventually("it has reloaded", || engine.log().matches("reloaded").count() > earlier);
        // A link that drains carries at most one more request, so the second would need a new one.
        assert_eq!([(); 2].map(|()| get(gateway.public, "/shop/hello").status), [200; 2]);
    }
    gateway.process.await_log(r#"id="second""#);
    assert_eq!((gateway.registrations("first"), gateway.registrations("second")), (1, 1));
}

#[test]
fn a_connector_is_added_live_and_answers_its_last_request_when_it_is_removed() {
    let (gateway, gate) = (Gateway::start(&[]), Gate::default());
    let app = App::new("app", "/app").handler("/", gate.clone());
    let server = Server::builder().app(app).start().unwrap();
    let connector = Connector::tmax("late", gateway.registration, Workers::new(0..=2), SECRET);

    for (refused, cause) in [
        (connector.clone().tls_roots("/no/such/roots.pem"), "/no/such/roots.pem"),
        (connector.clone().tls_server_name("not a name"), "not a name"),
        (connector.clone().registration_id("a\nb"), "registration-id"),
    ] {
        let error = server.add_connector(refused).unwrap_err().to_string();
        assert!(error.contains("tmax-connector `late`") && error.contains(cause), "{error}");
    }
    server.add_connector(connector).unwrap();
    gateway.await_engine();

    let mut client = Client::asking(gateway.public, "/app");
    gate.await_entered(1);
    server.remove_listener("late").unwrap();
    gate.open();
    assert_eq!(client.reply().body, "connection/late");
    eventually("no engine is left", || get(gateway.public, "/app").status == 503);
}

#[test]
fn a_connector_has_its_own_limits_and_trusted_proxies() {
    let gateway = Gateway::start(&[]);
    let connector = Connector::webtob("front", gateway.registration, Workers::new(1..=1), SECRET)
        .limits(|limits| limits.max_body_size = 4)
        .trust_proxies([127, 0, 0, 0].into(), 8);
    let client =
        handler_fn(|request| Ok(reply::text(request.info().remote_addr().ip().to_string())));
    let app = App::new("app", "/app").handler("/", client);
    let _server = Server::builder().connector(connector).app(app).start().unwrap();
    gateway.await_engine();
    let post = |body: &str| {
        let headers = format!("X-Forwarded-For: 203.0.113.7\r\nContent-Length: {}", body.len());
        let request = format!("POST /app HTTP/1.1\r\nHost: a\r\n{headers}\r\n\r\n{body}");
        Client::connect(gateway.public).send(request).reply()
    };
    assert_eq!(post("four").body, "203.0.113.7");
    assert_eq!(post("large").status, 413);
}

#[test]
fn the_only_connector_is_replaced_under_load_with_no_failed_request() {
    let gateway = Gateway::start(&[]);
    let connector = |size: usize| {
        let settings = format!("<use-nio>false</use-nio><number>{size}</number>");
        gateway.connector(WEBTOB, "front", &settings)
    };
    let site = shop(&connector(1));
    let engine = site.serve(&[]);
    gateway.await_engine();
    thread::scope(|scope| {
        let reloads = scope.spawn(|| {
            for (earlier, size) in [3, 1, 4, 2].repeat(5).into_iter().enumerate() {
                site.write_domain(&web_engine(&connector(size)), &["shop"]);
                engine.signal(Signal::HUP);
                eventually("it has reloaded", || {
                    engine.log().matches("reloaded").count() > earlier
                });
            }
        });
        let order = "POST /shop/echo HTTP/1.1\r\nHost: a\r\nContent-Length: 5\r\n\r\norder";
        let mut clients = [(); 6].map(|()| Client::connect(gateway.public));
        while !reloads.is_finished() {
            clients.iter_mut().for_each(|client| _ = client.send(order));
            clients.iter_mut().for_each(|client| assert_eq!(client.reply().body, "order"));
        }
    });
}
