//! Headers with which a client could pose as another, or go round the routing.

use cofferdam::{Listener, Proxy};

use crate::front;
use crate::messages::forwarded;
use crate::mock::{Responding, response};
use crate::support::Client;

fn trusting(listener: Listener) -> Listener {
    listener.trust_proxies([127, 0, 0, 1].into(), 32).trust_proxies([192, 0, 2, 128].into(), 25)
}

fn request_with(lines: &str) -> String {
    format!("GET / HTTP/1.1\r\nHost: a\r\n{lines}\r\n\r\n")
}

#[test]
fn a_header_that_a_server_could_misread_is_dropped_whoever_sends_it() {
    for adjust in [|listener| listener, trusting] {
        let names = [
            "SCRIPT_NAME",
            "X_Auth_User",
            "X.Auth.User",
            "X-Original-URL",
            "X-Rewrite-Url",
            "X-Forwarded-Ssl",
            "X-Sendfile-Type",
        ];
        let lines = names.map(|name| format!("{name}: forged")).join("\r\n");
        // Claiming to be gRPC changes nothing.
        let request = request_with(&format!("{lines}\r\nContent-Type: application/grpc"));
        let lines = forwarded(adjust, &request);
        assert!(!lines.concat().contains("forged"), "{lines:?}");
        assert!(lines.contains(&"Content-Type: application/grpc".into()), "{lines:?}");
    }
}

#[test]
fn a_stranger_cannot_name_the_client_under_any_usual_name() {
    let request = request_with("Client-IP: 192.0.2.66\r\nTrue-Client-IP: 192.0.2.66");
    assert!(!forwarded(|listener| listener, &request).concat().contains("192.0.2.66"));
}

#[test]
fn only_the_header_that_the_operator_names_is_let_through() {
    let upstream = Responding::new(|head| Some(response(200, head)));
    let (_server, address) = front(Proxy::new([&upstream.url]).pass_header("API_KEY"));
    let request = request_with("api_key: wanted\r\nother_key: forged");
    let head = Client::connect(address).send(request).reply().body;
    assert!(head.contains("api_key: wanted") && !head.contains("forged"), "{head}");
}

#[test]
fn what_a_client_sent_through_a_trusted_proxy_is_cut_off() {
    let request = request_with(
        "X-Forwarded-For: 192.0.2.66, 192.0.2.200\r\nX-Forwarded-For: 192.0.2.1, 192.0.2.129\r\n\
         X-Real-IP: 192.0.2.66\r\nX-Forwarded-Host: forged.test, shop.test\r\n\
         X-Forwarded-Proto: https, http",
    );
    let lines = forwarded(trusting, &request);
    for line in [
        "X-Forwarded-For: 192.0.2.1, 192.0.2.129, 127.0.0.1",
        "Forwarded: for=192.0.2.1;host=\"shop.test\";proto=http, for=192.0.2.129, for=127.0.0.1",
        "X-Forwarded-Host: shop.test",
        "X-Forwarded-Proto: http",
    ] {
        assert!(lines.contains(&line.into()), "no {line} in {lines:?}");
    }
    assert!(!lines.concat().contains("192.0.2.66"), "{lines:?}");

    let lines = forwarded(trusting, &request_with("X-Forwarded-For: 192.0.2.66, unknown"));
    assert!(lines.contains(&"X-Forwarded-For: 127.0.0.1".into()), "{lines:?}");
}
