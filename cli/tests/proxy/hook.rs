//! A handler that sees each request before its proxy does.

use std::io::{self, Read};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use cofferdam::{
    App, Body, Error, Forward, Handler, Proxy, Request, Responder, Result, Server, reply,
};

use crate::mock::{BEGUN, FINE, Responding, Upstream};
use crate::support::{Client, PATIENCE, eventually, get};
use crate::{await_places, front};

fn signing_in(upstream: &Upstream) -> Proxy {
    Proxy::new([upstream.url()]).hook(|mut request: Request, responder: Responder| {
        request.headers_mut().insert("x-user", "ann".parse().unwrap());
        Forward::new().handle(request, responder);
    })
}

#[test]
fn a_request_keeps_its_place_after_its_hook_has_returned() {
    let upstream = Upstream::new();
    let (server, address) = front(signing_in(&upstream));
    let mut client = Client::asking(address, "/slow");
    let (mut connection, head) = upstream.accept();
    assert!(head.contains("X-User: ann"), "{head}");
    connection.send(BEGUN);
    client.head().unwrap();
    assert_eq!(get(address, "/slow").status, 503);
    client.reset();
    await_places(&server, 1, "holding");
    assert_eq!(get(address, "/slow").status, 503);
    drop(connection);
    await_places(&server, 0, "");
}

#[test]
fn a_client_that_leaves_during_the_hook_costs_no_place() {
    let (upstream, (report, entered)) = (Responding::saying("ok"), mpsc::channel());
    let hook = move |request: Request, responder: Responder| {
        if request.uri().query().is_some() {
            report.send(()).unwrap();
            while !responder.is_abandoned() {
                thread::sleep(Duration::from_millis(5));
            }
        }
        Forward::new().handle(request, responder);
    };
    let (server, address) = front(Proxy::new([&upstream.url]).hook(hook));
    for _ in 0..3 {
        let client = Client::asking(address, "/slow?wait");
        entered.recv_timeout(PATIENCE).unwrap();
        client.reset();
        eventually("the place is free", || get(address, "/slow").status == 200);
        await_places(&server, 0, "");
    }
}

#[test]
fn an_upgrade_is_tunnelled_and_its_connection_header_cannot_drop_what_the_hook_set() {
    let upstream = Upstream::new();
    let (_server, address) = front(signing_in(&upstream));
    let mut client = Client::connect(address);
    client.send(
        "GET /slow HTTP/1.1\r\nHost: a\r\nConnection: X-User, Upgrade, X-Hop\r\nX-Hop: 1\r\n\
         Upgrade: websocket\r\n\r\n",
    );
    let (mut connection, head) = upstream.accept();
    assert!(head.contains("X-User: ann") && !head.contains("X-Hop"), "{head}");
    connection.send("HTTP/1.1 101 Go\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\npong");
    drop(connection);
    assert_eq!(client.head().unwrap().status, 101);
    assert_eq!(io::read_to_string(client.0).unwrap(), "pong");
}

#[test]
fn a_hook_may_answer_suspend_replace_the_body_or_choose_another_proxy() {
    let (main, canary) = (Upstream::new(), Responding::saying("canary"));
    let hook = |mut request: Request, responder: Responder| match request.uri().path() {
        "/own" => responder.send(reply::text("own")),
        "/canary" => Forward::to("canary").handle(request, responder),
        "/misspelt" => Forward::to("canry").handle(request, responder),
        _ => {
            *request.body_mut() = Body::from_reader(&b"new"[..]);
            thread::spawn(|| Forward::new().handle(request, responder));
        }
    };
    let proxy = Proxy::new([main.url()]).alternative("canary", Proxy::new([&canary.url]));
    let (_server, address) = front(proxy.hook(hook));
    assert_eq!(get(address, "/own").body, "own");
    assert_eq!(get(address, "/canary").body, "canary");
    assert_eq!(get(address, "/misspelt").status, 500);

    let mut client = Client::connect(address);
    client.send("POST /slow HTTP/1.1\r\nHost: a\r\nContent-Length: 5\r\n\r\nolder");
    let (mut connection, head) = main.accept();
    assert!(head.contains("Content-Length: 3\r\n"), "{head}");
    assert_eq!(io::read_to_string(connection.0.by_ref().take(3)).unwrap(), "new");
    connection.send(FINE);
    assert_eq!(client.reply().body, "fine");
}

#[test]
fn a_long_upload_is_buffered_after_its_hook_and_in_no_place() {
    let upstream = Upstream::new();
    let (_server, address) = front(signing_in(&upstream));
    let mut client = Client::connect(address);
    client.send("PUT /slow HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n");
    // More than the sockets hold, so the hook has run when this returns.
    client.send(format!("1c9c380\r\n{}\r\n", "x".repeat(30_000_000)));

    let mut other = Client::asking(address, "/slow/other");
    let (mut connection, head) = upstream.accept();
    assert!(head.starts_with("GET /slow/other"), "{head}");
    connection.send(crate::mock::CLOSING);
    assert_eq!(other.reply().status, 200);

    client.send("0\r\n\r\n");
    let (_, head) = upstream.accept();
    assert!(head.contains("Content-Length: 30000000\r\n") && head.contains("X-User: ann"));
}

#[test]
fn mistakes_fail_the_start_or_the_request() {
    struct Unready;
    impl Handler for Unready {
        fn handle(&self, _: Request, _: Responder) {}

        fn start(&self) -> Result<()> {
            Err(Error::internal("no keys"))
        }
    }
    let proxy = || Proxy::new(["http://127.0.0.1:1"]);
    let hooked = || proxy().hook(Forward::new());
    for (mistaken, cause) in [
        (proxy().hook(Unready), "no keys"),
        (proxy().alternative("b", proxy()), "needs a hook"),
        (hooked().alternative("b", hooked()), "no hook of its own"),
        (hooked().alternative("b", Proxy::new(["ftp://a"])), "ftp://a"),
    ] {
        let error = Server::builder().app(App::new("app", "/").handler("/", mistaken)).test();
        let error = error.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    let alone = Server::builder().app(App::new("app", "/").handler("/", Forward::new())).test();
    assert_eq!(alone.unwrap().get("/").unwrap().status(), 500);
}
