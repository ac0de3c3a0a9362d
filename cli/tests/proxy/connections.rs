//! Which connection a request goes over, and what happens when that closes.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixListener;
use std::time::Duration;

use cofferdam::client::{Body, Client as Caller, HttpVersion};
use cofferdam::http::Request as Outbound;
use cofferdam::{App, Listener, Proxy, Request, Server, Workers, handler_fn};
use futures_lite::future::block_on;

use crate::mock::{FINE, Upstream, next_head};
use crate::support::{Client, PATIENCE, Site, eventually};
use crate::{SHORT, front, front_with};

const SIGN_IN: &str = "GET / HTTP/1.1\r\nHost: a\r\nAuthorization: NTLM dG9rZW4=\r\n\r\n";

/// Has one request answered with `response`, and returns the upstream's end of its connection.
fn first_exchange(client: &mut Client, upstream: &Upstream, response: &str) -> Client {
    client.ask("/");
    let (mut connection, _) = upstream.accept();
    connection.send(response);
    assert_eq!(client.reply().status, 200);
    connection
}

#[test]
fn only_an_idempotent_request_is_repeated_when_a_reused_connection_closes_and_only_once() {
    for (method, closes, status) in
        [("GET", 1, 200), ("PUT", 1, 200), ("GET", 2, 502), ("POST", 1, 502)]
    {
        let upstream = Upstream::new();
        let (_server, address) = front(Proxy::new([upstream.url()]));
        let mut client = Client::connect(address);
        let lasting = FINE.replace("OK", "OK\r\nKeep-Alive: timeout=60");
        let mut reused = first_exchange(&mut client, &upstream, &lasting);
        client.send(format!("{method} / HTTP/1.1\r\nHost: a\r\nContent-Length: 3\r\n\r\npay"));
        next_head(&mut reused);
        drop(reused);
        if method != "POST" {
            let (mut fresh, mut body) = (upstream.accept().0, [0; 3]);
            fresh.0.read_exact(&mut body).unwrap();
            assert_eq!(&body, b"pay");
            if closes == 1 {
                fresh.send(FINE);
            }
        }
        assert_eq!(client.reply().status, status, "{method}");
        assert!(upstream.try_accept().is_none());
    }
}

#[test]
fn an_idle_connection_closes_at_its_timeout_or_before_the_upstreams_own() {
    let hinted = "HTTP/1.1 200 OK\r\nKeep-Alive: timeout=1\r\nContent-Length: 0\r\n\r\n";
    for (timeout, response) in [(SHORT, FINE), (Duration::ZERO, FINE), (Duration::MAX, hinted)] {
        let upstream = Upstream::new();
        let (_server, address) = front(Proxy::new([upstream.url()]).idle_timeout(timeout));
        assert!(first_exchange(&mut Client::connect(address), &upstream, response).is_closed());
    }
}

#[test]
fn an_idle_connection_that_the_upstream_closes_is_closed_and_not_used() {
    let upstream = Upstream::new();
    let (_server, address) = front(Proxy::new([upstream.url()]).idle_timeout(Duration::MAX));
    let mut client = Client::connect(address);
    let mut idle = first_exchange(&mut client, &upstream, FINE);
    idle.0.get_ref().shutdown(std::net::Shutdown::Write).unwrap();
    assert!(idle.is_closed());
    first_exchange(&mut client, &upstream, FINE);
}

#[test]
fn bytes_after_a_response_never_answer_the_next_request() {
    let upstream = Upstream::new();
    let (_server, address) = front(Proxy::new([upstream.url()]));
    let mut client = Client::connect(address);
    let mut connection = first_exchange(&mut client, &upstream, &FINE.repeat(2));
    assert!(connection.is_closed());
}

#[test]
fn a_connection_closes_after_a_response_whose_end_is_in_doubt() {
    for response in [
        "HTTP/1.1 204 None\r\n\r\n",
        "HTTP/1.1 204 None\r\nContent-Length: 4\r\n\r\n",
        "HTTP/1.1 204 None\r\nTransfer-Encoding: chunked\r\n\r\n",
        "HTTP/1.1 200 OK\r\nContent-Length: 99\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
    ] {
        let upstream = Upstream::new();
        let (_server, address) = front(Proxy::new([upstream.url()]).idle_timeout(Duration::MAX));
        let mut client = Client::asking(address, "/");
        let (mut connection, _) = upstream.accept();
        connection.send(response);
        assert!(client.head().unwrap().status < 300);
        assert!(connection.is_closed(), "{response}");
    }
}

#[test]
fn after_a_head_request_only_a_connection_that_is_one_clients_own_is_reused() {
    let upstream = Upstream::new();
    let (_server, address) = front(Proxy::new([upstream.url()]).idle_timeout(Duration::MAX));
    for signs_in in [false, true] {
        let request = if signs_in { SIGN_IN } else { "GET / HTTP/1.1\r\nHost: a\r\n\r\n" };
        let mut client = Client::connect(address);
        client.send(request.replace("GET", "HEAD"));
        let (mut connection, _) = upstream.accept();
        connection.send("HTTP/1.1 401 Who\r\nContent-Length: 4\r\n\r\n");
        client.head().unwrap();
        if signs_in {
            client.send(request);
            next_head(&mut connection);
        } else {
            assert!(connection.is_closed());
        }
    }
}

#[test]
fn a_request_that_meets_the_excess_of_the_last_response_is_repeated() {
    let upstream = Upstream::new();
    let (_server, address) = front(Proxy::new([upstream.url()]));
    let mut client = Client::connect(address);
    let mut overlong = first_exchange(&mut client, &upstream, FINE);
    client.ask("/");
    next_head(&mut overlong);
    overlong.send(format!("st hour{FINE}"));
    upstream.accept().0.send(FINE.replace("fine", "mine"));
    assert_eq!(client.reply().body, "mine");
}

#[test]
fn an_answer_to_an_upload_that_was_not_read_reaches_the_client() {
    let upstream = Upstream::new();
    let (_server, address) = front(Proxy::new([upstream.url()]));
    for _ in 0..20 {
        let mut client = Client::connect(address);
        let mut writer = client.0.get_ref().try_clone().unwrap();
        client.send("POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 900000\r\n\r\n");
        let uploading = std::thread::spawn(move || _ = writer.write_all(&vec![0; 900_000]));
        upstream.accept().0.send("HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n");
        assert_eq!(client.reply().status, 413);
        uploading.join().unwrap();
    }
}

#[test]
fn a_connection_that_a_client_signed_in_is_that_clients_alone_in_every_pool() {
    let upstream = Upstream::new();
    let listener = Listener::http("web", "127.0.0.1:0", Workers::new(1..=4));
    let app = App::new("app", "/").handler("/", Proxy::new([upstream.url()]));
    let app = app.group("slow", ["/slow"], Workers::new(1..=1));
    // With one selector, the stranger would be given any connection that was shared.
    let server = Server::builder().io_threads(1).listener(listener).app(app).start().unwrap();
    let address = server.address("web").unwrap();
    let mut ann = Client::connect(address);
    ann.send(SIGN_IN);
    let (mut signed_in, _) = upstream.accept();
    signed_in.send(FINE);
    ann.reply();

    let _strangers = first_exchange(&mut Client::connect(address), &upstream, FINE);
    for path in ["/", "/slow"] {
        ann.ask(path);
        assert!(next_head(&mut signed_in).starts_with(&format!("GET {path} ")));
        signed_in.send(FINE);
        ann.reply();
    }
    drop(ann);
    assert!(signed_in.is_closed());
}

#[test]
fn behind_a_trusted_proxy_a_signed_in_connection_closes_after_its_response() {
    let upstream = Upstream::new();
    let proxy = Proxy::new([upstream.url()]).idle_timeout(Duration::MAX);
    let (_server, address) =
        front_with(proxy, Workers::new(1..=1), |it| it.trust_proxies([127, 0, 0, 1].into(), 32));
    let mut shared = Client::connect(address);
    shared.send(SIGN_IN.replace("NTLM", "negotiate"));
    let (mut signed_in, _) = upstream.accept();
    signed_in.send(FINE);
    shared.reply();
    assert!(signed_in.is_closed());
}

#[test]
fn an_upstream_may_listen_on_a_unix_socket() {
    let site = Site::empty();
    let (_server, address) =
        front(Proxy::new([format!("unix:{}", site.path("App.sock").display())]));
    let mut client = Client::connect(address);
    assert_eq!(client.ask("/").reply().status, 502);

    let listener = UnixListener::bind(site.path("App.sock")).unwrap();
    client.ask("/first");
    let mut connection = BufReader::new(listener.accept().unwrap().0);
    for next in ["/second", "/third"] {
        connection.by_ref().lines().find(|line| line.as_ref().unwrap().is_empty());
        connection.get_mut().write_all(FINE.as_bytes()).unwrap();
        assert_eq!(client.reply().body, "fine");
        client.ask(next);
    }
}

#[test]
fn a_call_to_an_http2_upstream_streams_both_ways_at_once() {
    let echo = handler_fn(|request: Request| {
        let version = format!("{:?} {:?}", request.version(), request.headers()["te"]);
        Ok(cofferdam::http::Response::builder()
            .header("version", version)
            .body(request.into_body())
            .unwrap())
    });
    let listener = Listener::http("web", "127.0.0.1:0", Workers::new(1..=4));
    let app = App::new("app", "/").handler("/", echo);
    let upstream = Server::builder().listener(listener).app(app).start().unwrap();
    let url = format!("http://{}", upstream.address("web").unwrap());
    let proxy = Proxy::from_upstreams([cofferdam::Upstream::new(url).http2()]);
    let (_server, address) = front(proxy);

    let caller = Caller::builder().version(HttpVersion::Http2).response_timeout(PATIENCE);
    let caller = caller.read_timeout(PATIENCE).build().unwrap();
    let (mut sender, body) = Body::pipe(None);
    let request = Outbound::post(format!("http://{address}/T/Echo")).header("te", "trailers");
    let call = caller.send(request.header("content-type", "application/grpc").body(body).unwrap());
    // The upstream is a cofferdam too, which waits for 64 KiB before it calls its handler.
    block_on(sender.send(vec![b'x'; 100_000].into())).unwrap();
    let mut response = call.wait().unwrap();
    assert_eq!(response.headers()["version"], r#"HTTP/2.0 "trailers""#);
    response.body_mut().read_exact(&mut vec![0; 100_000]).unwrap();
    block_on(sender.send("last".into())).unwrap();
    sender.finish();
    assert_eq!(std::io::read_to_string(response.into_body()).unwrap(), "last");
}

#[test]
fn an_upstream_that_takes_no_new_connection_still_gets_requests_on_an_open_one() {
    let upstream = Upstream::new();
    let proxy = Proxy::new([upstream.url()]).wait_for_upstream(Duration::from_secs(600));
    let listener = Listener::http("web", "127.0.0.1:0", Workers::new(1..=4));
    let app = App::new("app", "/").handler("/", proxy);
    // Each selector has its own connections.
    let server = Server::builder().io_threads(1).listener(listener).app(app).start().unwrap();
    let address = server.address("web").unwrap();
    let mut client = Client::asking(address, "/");
    let (mut open, _) = upstream.accept();
    drop(upstream);
    let _waits = Client::asking(address, "/needs-a-new-connection");
    eventually("it has given up its place", || {
        server.in_flight() == 2 && crate::activities(&server).len() == 1
    });
    std::thread::sleep(SHORT);
    for _ in 0..2 {
        open.send(FINE);
        assert_eq!(client.reply().status, 200);
        client.ask("/");
        next_head(&mut open);
    }
}
