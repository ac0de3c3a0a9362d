//! What the upstream and the client each get.

use std::io::Read;

use cofferdam::{App, Listener, Proxy, Server, Workers};

use crate::mock::{FINE, Responding, Upstream, next_head, response};
use crate::support::{Client, Site, get};
use crate::{SHORT, front, front_with};

/// Returns the lines of the head that the upstream gets for `request`, the headers sorted.
pub(crate) fn forwarded(adjust: fn(Listener) -> Listener, request: &str) -> Vec<String> {
    let upstream = Upstream::new();
    let (_server, address) = front_with(Proxy::new([upstream.url()]), Workers::new(1..=1), adjust);
    let mut client = Client::connect(address);
    client.send(request);
    let (mut connection, head) = upstream.accept();
    connection.send(FINE);
    assert_eq!(client.reply().body, "fine");
    let mut lines: Vec<_> = head.trim_end().lines().map(String::from).collect();
    lines[1..].sort();
    lines
}

const CLAIMS: &str = "GET / HTTP/1.1\r\nHost: Shop.test:8080\r\nForwarded: for=192.0.2.1\r\n\
    X-Forwarded-For: 192.0.2.1\r\nX-Forwarded-Proto: https\r\nX-Forwarded-Host: outer.test\r\n\
    X_Forwarded_For: 192.0.2.2\r\nX-Real-Ip: 192.0.2.1\r\nX-Request-Id: given\r\n\r\n";

#[test]
fn a_strangers_forwarding_headers_are_replaced() {
    let mut lines = forwarded(|listener| listener, CLAIMS);
    let id = lines.pop().unwrap();
    assert_eq!(id.strip_prefix("X-Request-Id: ").unwrap().len(), 16);
    let expected = [
        "Connection: keep-alive",
        "Forwarded: for=127.0.0.1;host=\"Shop.test:8080\";proto=http",
        "Host: Shop.test:8080",
        "Via: 1.1 cofferdam",
        "X-Forwarded-For: 127.0.0.1",
        "X-Forwarded-Host: Shop.test:8080",
        "X-Forwarded-Port: 8080",
        "X-Forwarded-Proto: http",
    ];
    assert_eq!(lines[1..], expected);
}

#[test]
fn a_trusted_proxys_forwarding_headers_are_added_to() {
    let lines = forwarded(|listener| listener.trust_proxies([127, 0, 0, 1].into(), 32), CLAIMS);
    let expected = [
        "Connection: keep-alive",
        "Forwarded: for=192.0.2.1;host=\"outer.test\";proto=https, for=127.0.0.1",
        "Host: Shop.test:8080",
        "Via: 1.1 cofferdam",
        "X-Forwarded-For: 192.0.2.1, 127.0.0.1",
        "X-Forwarded-Host: outer.test",
        "X-Forwarded-Proto: https",
        "X-Real-Ip: 192.0.2.1",
        "X-Request-Id: given",
    ];
    assert_eq!(lines[1..], expected);
}

#[test]
fn both_kinds_of_forwarding_header_agree_whichever_a_trusted_proxy_sent() {
    for reported in [
        "X-Forwarded-For: 192.0.2.1\r\nX-Forwarded-Proto: https\r\nX-Forwarded-Host: o.test:8443",
        "X-Forwarded-For: 192.0.2.1\r\nX-Forwarded-Proto: https\r\nX-Forwarded-Host: o.test:8443\r\n\
         Forwarded: for=192.0.2.66;proto=http;host=forged.test",
        "Forwarded: for=192.0.2.1;proto=https;host=\"o.test:8443\"",
    ] {
        let request = format!("GET / HTTP/1.1\r\nHost: a\r\n{reported}\r\n\r\n");
        let lines = forwarded(|it| it.trust_proxies([127, 0, 0, 1].into(), 32), &request);
        for line in [
            "Forwarded: for=192.0.2.1;host=\"o.test:8443\";proto=https, for=127.0.0.1",
            "X-Forwarded-For: 192.0.2.1, 127.0.0.1",
            "X-Forwarded-Host: o.test:8443",
            "X-Forwarded-Proto: https",
        ] {
            assert!(lines.contains(&line.into()), "no {line} in {lines:?}");
        }
    }
}

#[test]
fn the_log_hints_at_trusted_proxies_once() {
    let (upstream, site) =
        (Responding::saying("fine"), Site::with_pool("<min>1</min><max>4</max>"));
    site.write_app(
        "demo",
        &format!("<handler><uri>/</uri><proxy>{}</proxy></handler>", upstream.url),
    );
    let mut server = site.serve(&[]);
    let mut client = Client::connect(server.address("http1"));
    for _ in 0..3 {
        client.send("GET /demo/ HTTP/1.1\r\nHost: a\r\nX-Forwarded-Proto: https\r\n\r\n").reply();
    }
    server.signal(rustix::process::Signal::TERM);
    assert_eq!(server.exit_code(), Some(0));
    assert_eq!(server.log().matches("add it to the listener's trusted-proxies").count(), 1);
}

#[test]
fn header_names_keep_their_case_both_ways() {
    let upstream = Upstream::new();
    let (_server, address) = front(Proxy::new([upstream.url()]));
    let mut client = Client::connect(address);
    client.send("GET / HTTP/1.1\r\nHost: a\r\nSOAPAction: x\r\nlower-case: y\r\n\r\n");
    let (mut connection, head) = upstream.accept();
    assert!(head.contains("\nSOAPAction: x") && head.contains("\nlower-case: y"), "{head}");
    connection.send("HTTP/1.1 200 Fine\r\nETag: 1\r\nContent-Length: 0\r\n\r\n");
    let head = client.reply().head;
    assert!(head.starts_with("HTTP/1.1 200 Fine") && head.contains("\nETag: 1"), "{head}");
}

#[test]
fn trailers_pass_both_ways_and_are_filtered_like_headers() {
    for buffer_uploads in [false, true] {
        let upstream = Upstream::new();
        let (_server, address) = front(Proxy::new([upstream.url()]).buffer_uploads(buffer_uploads));
        let mut client = Client::connect(address);
        client.send(
            "PUT / HTTP/1.1\r\nHost: a\r\nTE: trailers\r\nTrailer: Sum\r\nTransfer-Encoding: chunked\r\n\r\n\
             1\r\nx\r\n0\r\nSum: 1\r\nX-Forwarded-For: 192.0.2.66\r\nProxy: x\r\n\r\n",
        );
        let (mut connection, head) = upstream.accept();
        assert!(head.contains("TE: trailers"), "{head}");
        if buffer_uploads {
            assert!(head.contains("Content-Length: 1\r\n"), "{head}");
            connection.0.read_exact(&mut [0]).unwrap();
        } else {
            assert_eq!(next_head(&mut connection), "1\r\nx\r\n0\r\nSum: 1\r\n\r\n");
        }
        connection.send(
            "HTTP/1.1 200 OK\r\nTrailer: Sum, Upgrade\r\nTransfer-Encoding: chunked\r\n\r\n\
             1\r\ny\r\n0\r\nSum: 2\r\nUpgrade: x\r\n\r\n",
        );
        client.head().unwrap();
        assert_eq!(next_head(&mut client), "1\r\ny\r\n0\r\nSum: 2\r\n\r\n");
    }
}

#[test]
fn only_a_lenient_proxy_takes_an_escaped_slash() {
    let upstream = Responding::new(|head| Some(response(200, head.split(' ').nth(1)?)));
    let (_strict, strict) = front(Proxy::new([&upstream.url]));
    let (_lenient, lenient) = front(Proxy::new([&upstream.url]).lenient_urls(true));
    for target in ["/@acme%2flib", "/files/%C7%D1.pdf"] {
        assert_eq!(get(strict, target).status, 400);
        assert_eq!(get(lenient, target).body, target);
    }
    assert_eq!(get(lenient, "/a%2f..%2fslow").status, 400);
}

#[test]
fn a_response_whose_length_is_in_doubt_is_a_502() {
    for framing in [
        "1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2",
        "1.1 200 OK\r\nContent-Length: +1",
        "1.0 200 OK\r\nTransfer-Encoding: chunked",
        &format!("1.1 200 OK\r\nLong: {}", "x".repeat(70_000)),
    ] {
        let answer = format!("HTTP/{framing}\r\n\r\n0\r\n\r\n");
        let upstream = Responding::new(move |_| Some(answer.clone()));
        let (_server, address) = front(Proxy::new([&upstream.url]));
        assert_eq!(get(address, "/").status, 502, "{}", &framing[..25]);
    }
}

#[test]
fn interim_responses_and_hundreds_of_headers_pass() {
    let cookies = "Set-Cookie: a=1\r\n".repeat(300);
    let interim = "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Hints\r\nLink: </a.css>\r\n\r\n";
    let answer = format!("{interim}HTTP/1.1 200 OK\r\n{cookies}Content-Length: 0\r\n\r\n");
    let upstream = Responding::new(move |_| Some(answer.clone()));
    let (_server, address) = front(Proxy::new([&upstream.url]));
    let mut client = Client::asking(address, "/");
    let (hints, reply) = (client.head().unwrap(), client.reply());
    assert_eq!((hints.status, hints.header("link")), (103, Some("</a.css>")));
    assert!(reply.status == 200 && reply.head.contains(&cookies), "{reply:?}");
    assert_eq!(client.send("GET / HTTP/1.0\r\nHost: a\r\n\r\n").reply().status, 200);
}

#[test]
fn a_space_before_a_response_headers_colon_is_removed() {
    let answer = "HTTP/1.1 200 OK\r\nX-Old : 1\r\nx-OLDER\t: 2\r\nContent-Length : 2\r\n\r\nok";
    let upstream = Responding::new(|_| Some(answer.into()));
    let (_server, address) = front(Proxy::new([&upstream.url]));
    let reply = get(address, "/");
    assert!(
        reply.head.contains("\r\nX-Old: 1\r\nx-OLDER: 2\r\n") && reply.body == "ok",
        "{reply:?}"
    );
}

#[test]
fn the_upstream_gets_the_host_and_path_that_were_routed() {
    for (target, expected, host) in [
        ("/a/b?x=%2f&y=|", "/a/b?x=%2f&y=|", "given.test"),
        ("/x/..//%61/./b%20c;v=1?", "/a/b%20c?", "given.test"),
        ("/%2541%3B%3f", "/%2541%3B%3f", "given.test"),
        ("/report;old", "/report;old", "given.test"),
        ("/img/https://a.test/b.png", "/img/https://a.test/b.png", "given.test"),
        ("/a%2Bb/a[1]", "/a%2Bb/a[1]", "given.test"),
        ("/cart;jsessionid=7F.n1?q", "/cart;jsessionid=7F.n1?q", "given.test"),
        ("http://other.test?q", "/?q", "other.test"),
    ] {
        let lines =
            forwarded(|it| it, &format!("GET {target} HTTP/1.1\r\nHost: given.test\r\n\r\n"));
        assert_eq!(
            [&lines[0], &lines[3]],
            [&format!("GET {expected} HTTP/1.1"), &format!("Host: {host}")]
        );
    }
}

#[test]
fn hop_by_hop_headers_stop_here_and_the_rest_pass() {
    let upstream = Upstream::new();
    let (_server, address) = front(Proxy::new([upstream.url()]));
    let mut client = Client::connect(address);
    client.send(
        "GET / HTTP/1.1\r\nHost: a\r\nConnection: hop, Host, X-Forwarded-For, upgrade\r\nHop: 1\r\n\
         TE: hop\r\nKeep-Alive: hop\r\nProxy-Authorization: hop\r\nUpgrade: h2c\r\nEnd: 1\r\n\r\n",
    );
    let (mut connection, head) = upstream.accept();
    assert!(["hop", "Hop", "h2c", "upgrade"].iter().all(|it| !head.contains(it)), "{head}");
    assert!(["End: 1", "Host: a", "X-Forwarded-For"].iter().all(|it| head.contains(it)), "{head}");
    connection.send(
        "HTTP/1.1 302 Found\r\nLocation: /there\r\nSet-Cookie: a=1\r\nConnection: hop\r\nHop: 1\r\n\
         Set-Cookie: b=2\r\nKeep-Alive: timeout=99\r\nContent-Length: 0\r\n\r\n",
    );
    let reply = client.reply();
    assert_eq!((reply.status, reply.header("location")), (302, Some("/there")));
    assert!(reply.head.contains("Set-Cookie: a=1\r\nSet-Cookie: b=2\r\n"), "{reply:?}");
    assert_eq!(["hop", "keep-alive"].map(|name| reply.header(name)), [None; 2]);

    client.send("HEAD / HTTP/1.1\r\nHost: a\r\n\r\n");
    next_head(&mut connection);
    connection.send("HTTP/1.1 503 Busy\r\nContent-Length: 77\r\n\r\n");
    let reply = client.head().unwrap();
    assert_eq!((reply.status, reply.header("content-length")), (503, Some("77")));
}

#[test]
fn an_empty_post_keeps_its_length() {
    for (method, has_length) in [("POST", true), ("PUT", true), ("GET", false)] {
        let request = format!("{method} / HTTP/1.1\r\nHost: a\r\nContent-Length: 0\r\n\r\n");
        let lines = forwarded(|it| it, &request);
        assert_eq!(lines.contains(&"Content-Length: 0".into()), has_length, "{lines:?}");
    }
}

#[test]
fn each_hop_is_named_and_counted() {
    let lines = forwarded(|it| it, "OPTIONS / HTTP/1.0\r\nVia: 2 edge\r\nMax-Forwards: 1\r\n\r\n");
    for line in ["Via: 2 edge", "Via: 1.0 cofferdam", "Max-Forwards: 0"] {
        assert!(lines.contains(&line.into()), "{lines:?}");
    }
    let spent = |method| format!("{method} / HTTP/1.1\r\nHost: a\r\nMax-Forwards: 0\r\n\r\n");
    assert!(forwarded(|it| it, &spent("GET")).contains(&"Max-Forwards: 0".into()));

    let upstream = Upstream::new();
    let (_server, address) = front(Proxy::new([upstream.url()]).response_timeout(SHORT));
    let mut client = Client::connect(address);
    assert_eq!(["OPTIONS", "TRACE"].map(|it| client.send(spent(it)).reply().status), [200, 501]);
    assert!(upstream.try_accept().is_none());
}

#[test]
fn a_body_in_a_transfer_coding_that_nobody_asked_for_is_not_passed_off_as_plain() {
    let upstream = Upstream::new();
    let (_server, address) = front(Proxy::new([upstream.url()]));
    let mut client = Client::asking(address, "/");
    let coded = "HTTP/1.1 200 OK\r\nTransfer-Encoding: gzip, chunked\r\n\r\n1\r\nx\r\n0\r\n\r\n";
    upstream.accept().0.send(coded);
    assert_eq!(client.reply().status, 502);
}

#[test]
fn bodies_stream_both_ways() {
    let upstream = Upstream::new();
    let (_server, address) = front(Proxy::new([upstream.url()]).buffer_uploads(false));
    let mut client = Client::connect(address);
    client.send("PUT / HTTP/1.1\r\nHost: a\r\nContent-Length: 70003\r\n\r\n").send([b'x'; 70_000]);
    let (mut connection, head) = upstream.accept();
    assert!(head.contains("Content-Length: 70003"), "{head}");
    connection.0.read_exact(&mut [0; 70_000]).unwrap();
    client.send("end");
    connection.0.read_exact(&mut [0; 3]).unwrap();

    connection.send("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n");
    assert_eq!(client.head().unwrap().status, 200);
    connection.send("5\r\nfirst\r\n");
    assert_eq!(client.chunk().unwrap().unwrap(), "first");
    connection.send("0\r\n\r\n");
    assert_eq!(client.chunk().unwrap(), None);
}

#[test]
fn a_mistake_in_the_settings_fails_the_start() {
    for (proxy, cause) in [
        (Proxy::new([""; 0]), "needs an upstream"),
        (Proxy::new(["127.0.0.1:8081"]), "is not http://HOST"),
        (Proxy::new(["http://127.0.0.1:8081/app"]), "is not http://HOST"),
        (Proxy::new(["http://127.0.0.1:99999"]), "is not http://HOST"),
        (Proxy::new(["http://me:secret@127.0.0.1"]), "no login"),
        (Proxy::new(["unix:"]), "must have 1 to 107 bytes"),
        (Proxy::new(["http://127.0.0.1"]).workers(0), "has 0 workers"),
        (
            Proxy::new(["http://127.0.0.1"]).health_check(cofferdam::HealthCheck::new("up")),
            "/healthz",
        ),
        (Proxy::new(["http://127.0.0.1"]).jvm_routes(["a", "b"]), "one jvmRoute for each"),
        (Proxy::new(["https://127.0.0.1"]).ca_file("missing.pem"), "missing.pem"),
    ] {
        let builder = Server::builder().app(App::new("app", "/").handler("/", proxy));
        let error = builder.test().unwrap_err().to_string();
        assert!(error.contains(cause) && !error.contains("secret"), "{error}");
    }
}
