//! The handler API: errors, streams, uploads, suspension and interrupts.

#[cfg(feature = "client")]
mod client;
mod compiler;
mod errors;
mod events;
#[cfg(feature = "tower")]
mod layers;
mod requests;
#[cfg(feature = "axum")]
mod service_messages;
#[cfg(feature = "axum")]
mod service_places;
#[path = "../support/mod.rs"]
mod support;
mod upgrades;

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr};
use std::sync::mpsc;
use std::time::Duration;

use cofferdam::http::{self, StatusCode};
use cofferdam::monitor::Policy;
use cofferdam::{
    App, Body, Error, Handler, Listener, Mount, Request, RequestExt, Responder, Response, Routes,
    Server, Workers, handler_fn, reply, task,
};
use support::{Client, PATIENCE, eventually, get};

fn serve_on(workers: Workers, mount: Mount) -> (Server, SocketAddr) {
    let listener = Listener::http("web", "127.0.0.1:0", workers);
    let server = Server::builder()
        .listener(listener)
        .app(App::new("app", "/").mount(mount))
        .start()
        .unwrap();
    let address = server.address("web").unwrap();
    (server, address)
}

/// On a pool of one worker.
fn serve(handler: impl Handler) -> (Server, SocketAddr) {
    serve_on(Workers::new(1..=1), Mount::new(["/"], handler))
}

fn post(length: usize) -> String {
    format!("POST / HTTP/1.1\r\nHost: a\r\nContent-Length: {length}\r\n\r\n")
}

#[test]
fn routes_choose_by_method_and_path_inside_their_middleware() {
    let tagging = |tag: &'static str| {
        move |request, next: cofferdam::Next<'_>| {
            let mut response = next.run(request)?;
            response.headers_mut().append("x-order", tag.parse()?);
            Ok(response)
        }
    };
    let routes = Routes::new()
        .wrap(tagging("outer"))
        .wrap(tagging("inner"))
        .get("/", |_| Ok(reply::text("root")))
        .get("/files/{*path}", |request| Ok(reply::text(request.param::<String>("path")?)))
        .get("/teapot", |_| Err(Error::new(StatusCode::IM_A_TEAPOT, "<no coffee>")))
        .get("/secret", |_| Err(io::Error::other("the password is hunter2").into()));
    let server =
        Server::builder().app(App::new("app", "/app").handler("/v1", routes)).test().unwrap();
    let call = |method: &str, path: &str| {
        server.send(http::Request::builder().method(method).uri(path).body("").unwrap()).unwrap()
    };

    assert_eq!(server.get("/app/v1").unwrap().body(), "root");
    assert_eq!(server.get("/app/v1/files/a%20b/c").unwrap().body(), "a b/c");
    assert!(call("HEAD", "/app/v1/").headers().get_all("x-order").iter().eq(["inner", "outer"]));
    assert_eq!(call("POST", "/app/v1/").headers()["allow"], "GET, HEAD");
    assert_eq!(
        (call("GET", "/app/v1/none").status(), call("GET", "/app/v2").status()),
        (StatusCode::NOT_FOUND, StatusCode::NOT_FOUND)
    );
    assert_eq!(server.get("/app/v1/teapot").unwrap().body(), "418 I'm a teapot: <no coffee>\n");
    assert_eq!(
        server.get("/app/v1/secret").unwrap().body(),
        "500 Internal Server Error: the handler failed\n"
    );
}

#[test]
fn a_bad_route_fails_the_start() {
    let routes =
        Routes::new().get("/a", |_| Ok(Response::default())).get("/a", |_| Ok(Response::default()));
    let error =
        Server::builder().app(App::new("app", "/").handler("/", routes)).test().unwrap_err();
    assert_eq!(error.to_string(), "application `app`: route `GET /a` is given twice");
}

#[test]
fn a_panic_or_a_missing_answer_is_a_500_that_costs_no_worker_or_connection() {
    let (_server, address) =
        serve(|request: Request, responder: Responder| match request.uri().path() {
            "/panic" => panic!("on purpose"),
            "/silent" => {}
            _ => responder.send(reply::text("well")),
        });
    let mut client = Client::connect(address);
    assert_eq!(
        ["/panic", "/silent", "/"].map(|path| client.ask(path).reply().status),
        [500, 500, 200]
    );
}

#[test]
fn a_failure_after_the_head_aborts_the_response() {
    let (_server, address) = serve(|request: Request, responder: Responder| {
        let head = http::Response::builder();
        let head =
            if request.uri().path() == "/short" { head.header("content-length", 10) } else { head };
        let mut body = responder.stream(head.body(()).unwrap());
        body.write_all(b"half").and_then(|()| body.flush()).unwrap();
        assert_ne!(request.uri().path(), "/panic");
        body.finish().unwrap_err();
    });
    for path in ["/panic", "/short"] {
        assert_eq!(
            Client::asking(address, path).try_reply().unwrap_err().kind(),
            io::ErrorKind::UnexpectedEof,
            "{path}"
        );
    }
}

#[test]
fn a_stream_cannot_outgrow_its_length() {
    let (_server, address) = serve(|_: Request, responder: Responder| {
        let head = http::Response::builder().header("content-length", 7).body(()).unwrap();
        let mut body = responder.stream(head);
        if body.write_all(b"far too long").is_err() {
            body.write_all(b"refused").and_then(|()| body.finish()).unwrap();
        }
    });
    assert_eq!(get(address, "/").body, "refused");
}

#[test]
fn a_reader_runs_on_the_worker_and_a_wrong_length_is_not_believed() {
    struct ThreadName(bool);
    impl Read for ThreadName {
        fn read(&mut self, mut buffer: &mut [u8]) -> io::Result<usize> {
            let done = std::mem::replace(&mut self.0, true);
            buffer.write(
                if done { "".into() } else { std::thread::current().name().unwrap().to_owned() }
                    .as_bytes(),
            )
        }
    }
    let routes = Routes::new()
        .get("/reader", |_| Ok(Response::new(Body::from_reader(ThreadName(false)))))
        .get("/length", |_| {
            Ok(http::Response::builder().header("content-length", 2).body("four".into())?)
        })
        .get("/coding", |_| {
            Ok(http::Response::builder().header("transfer-encoding", "gzip").body("x".into())?)
        });
    let (_server, address) = serve(routes);
    assert_eq!(get(address, "/reader").body, "connection/web-1");
    assert_eq!(get(address, "/length").body, "four");
    assert_eq!(get(address, "/coding").header("transfer-encoding"), None);
}

#[test]
fn a_large_body_arrives_whole_and_holds_its_worker_only_beyond_the_budget() {
    const LENGTH: usize = 32 << 20;
    for (budget, next_status) in [(1 << 30, 200), (0, 503)] {
        let routes = Routes::new()
            .get("/large", |_| Ok(reply::text("x".repeat(LENGTH))))
            .get("/next", |_| Ok(Response::default()));
        let server = Server::builder()
            .buffer_budget(budget)
            .listener(Listener::http("web", "127.0.0.1:0", Workers::new(1..=1).queue(0)))
            .app(App::new("app", "/").handler("/", routes))
            .start()
            .unwrap();
        let address = server.address("web").unwrap();
        let mut slow = Client::asking(address, "/large");
        io::BufRead::fill_buf(&mut slow.0).unwrap();
        assert_eq!(get(address, "/next").status, next_status);
        assert_eq!(slow.reply().body.len(), LENGTH);
    }
}

#[test]
fn an_upload_is_whole_or_an_error() {
    let count = handler_fn(|mut request| {
        Ok(reply::text(io::copy(request.body_mut(), &mut io::sink())?.to_string()))
    });
    let (_server, address) =
        serve_on(Workers::new(1..=1), Mount::new(["/"], count).max_body_size(300_000));
    assert_eq!(
        Client::connect(address).send(post(300_000)).send(vec![0; 300_000]).reply().body,
        "300000"
    );
    assert_eq!(Client::connect(address).send(post(300_001)).reply().status, 413);

    let chunked = "POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\nfffff\r\n";
    assert_eq!(Client::connect(address).send(chunked).send(vec![0; 400_000]).reply().status, 413);

    let mut truncated = Client::connect(address);
    truncated
        .send(post(300_000))
        .send(vec![0; 200_000])
        .0
        .get_ref()
        .shutdown(Shutdown::Write)
        .unwrap();
    assert_eq!(truncated.reply().status, 400);
}

#[test]
fn a_handler_can_refuse_a_long_upload_before_it_is_sent() {
    let (_server, address) = serve(handler_fn(|_| Ok(reply::status(StatusCode::FORBIDDEN))));
    let head = post(1 << 20).replace("\r\n\r\n", "\r\nExpect: 100-continue\r\n\r\n");
    assert_eq!(Client::connect(address).send(head).reply().status, 403);
}

#[test]
fn a_suspended_request_frees_its_worker_and_stays_in_flight_until_it_is_finished_or_late() {
    let (park, parked) = mpsc::channel();
    let (server, address) = serve(move |request: Request, responder: Responder| {
        responder
            .set_timeout(request.query("ms").unwrap().map_or(Duration::MAX, Duration::from_millis));
        park.send(responder).unwrap();
    });
    let mut patient = Client::asking(address, "/");
    let responder = parked.recv_timeout(PATIENCE).unwrap();
    assert_eq!(get(address, "/?ms=50").status, 503);
    assert!(parked.recv().unwrap().is_abandoned() && !responder.is_abandoned());
    eventually("one request is in flight", || server.in_flight() == 1);
    assert_eq!(
        (server.in_flight_in("app", None), server.in_flight_in("app", Some("/"))),
        (Some(1), Some(1))
    );
    responder.send(reply::text("at last"));
    assert_eq!(patient.reply().body, "at last");
    eventually("none is in flight", || server.in_flight_in("app", None) == Some(0));
}

#[test]
fn a_handler_that_asks_is_interrupted_when_its_client_goes() {
    let (report, reports) = mpsc::channel();
    let (_server, address) = serve(move |request: Request, responder: Responder| {
        request.info().interrupt_on_disconnect();
        let _stream = if request.uri().path() == "/stream" {
            Some(responder.stream(http::Response::new(())))
        } else {
            None
        };
        report.send("sleeping").unwrap();
        report.send(if task::sleep(PATIENCE).is_err() { "interrupted" } else { "slept" }).unwrap();
    });
    for path in ["/", "/stream"] {
        let mut client = Client::asking(address, path);
        assert_eq!(reports.recv(), Ok("sleeping"));
        if path == "/stream" {
            client.head().unwrap();
        }
        drop(client);
        assert_eq!(reports.recv(), Ok("interrupted"), "{path}");
    }
}

#[test]
fn an_interrupt_ends_a_wait_for_the_client_which_is_itself_not_blocked_time() {
    let (report, reports) = mpsc::channel();
    let (interrupters, tasks) = mpsc::channel();
    let handler = move |mut request: Request, responder: Responder| {
        interrupters.send(task::interrupter().unwrap()).unwrap();
        let outcome = match request.method().as_str() {
            "POST" => io::copy(request.body_mut(), &mut io::sink()),
            _ => io::copy(&mut io::repeat(0), &mut responder.stream(http::Response::new(()))),
        };
        report.send(outcome.unwrap_err().to_string()).unwrap();
    };
    let watched =
        Workers::new(1..=1).watch(Policy::new(Duration::from_millis(700)).interrupt(true));
    let (_server, address) = serve_on(watched, Mount::new(["/"], handler));
    for request in
        [post(1 << 20) + &"x".repeat(100_000), "GET / HTTP/1.1\r\nHost: a\r\n\r\n".into()]
    {
        let mut client = Client::connect(address);
        client.send(request);
        let task = tasks.recv().unwrap();
        assert!(reports.recv_timeout(Duration::from_millis(1200)).is_err());
        task.interrupt();
        assert_eq!(reports.recv().unwrap(), "interrupted while waiting for the body");
    }
}

#[test]
fn a_stream_that_lost_a_write_cannot_be_finished() {
    let (interrupters, tasks) = mpsc::channel();
    let (report, reports) = mpsc::channel();
    let (_server, address) = serve(move |_: Request, responder: Responder| {
        interrupters.send(task::interrupter().unwrap()).unwrap();
        let mut body = responder.stream(http::Response::new(()));
        while body.write_all(&[b'x'; 50_000]).is_ok() {}
        report.send(body.finish().is_ok()).unwrap();
    });
    let mut client = Client::asking(address, "/");
    let task = tasks.recv().unwrap();
    // By then it usually waits for the client, which is the case that matters.
    std::thread::sleep(Duration::from_millis(500));
    task.interrupt();
    assert_eq!(reports.recv(), Ok(false));
    assert_eq!(client.try_reply().err().map(|it| it.kind()), Some(io::ErrorKind::UnexpectedEof));
}
