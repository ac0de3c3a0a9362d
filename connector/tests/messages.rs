//! What a dispatcher learns of a request, and what it can say beyond a head and a body.

mod support;

use std::cell::Cell;
use std::io::BufRead;
use std::sync::{Arc, Mutex};

use cofferdam_connector::Body;
use cofferdam_connector::reactor::{LocalFuture, spawn_local};
use cofferdam_connector::server::{
    Answer, Delivery, DeliveryObserver, Dispatcher, EscapedTarget, Http, Inbound, RefusedRequest,
    Service,
};
use http::{HeaderMap, Response};
use support::{Fixture, eventually, get};

const CHUNKED: &str = "HTTP/1.1\r\nHost: t\r\nConnection: close\r\nTransfer-Encoding: chunked\r\n";

/// Answers a few routes, and notes refusals and deliveries.
#[derive(Default)]
struct Recorder(Mutex<Vec<String>>);

impl Recorder {
    fn start() -> (Fixture, Arc<Self>) {
        let recorder = Arc::<Self>::default();
        let http = Http::new(recorder.clone()).preserve_header_case(true);
        (Fixture::serving(Service::new(http)), recorder)
    }

    fn note(&self, event: String) {
        self.0.lock().unwrap().push(event);
    }

    #[track_caller]
    fn expect(&self, event: &str) {
        eventually(|| !self.0.lock().unwrap().is_empty());
        assert_eq!(std::mem::take(&mut *self.0.lock().unwrap()), [event]);
    }
}

impl Dispatcher for Recorder {
    fn dispatch(self: Arc<Self>, request: Inbound) -> LocalFuture<Answer> {
        Box::pin(routes(request, self))
    }

    fn refused(&self, request: &RefusedRequest<'_>) {
        self.note(format!("{} {}", request.status.as_u16(), request.request_line.escape_ascii()));
    }
}

impl DeliveryObserver for Recorder {
    fn delivered(&self, delivery: Delivery) {
        self.note(format!("{} bytes, complete {}", delivery.bytes, delivery.complete));
    }
}

#[derive(Default)]
struct Visits {
    count: Cell<u32>,
    recorder: Cell<Option<Arc<Recorder>>>,
}

impl Drop for Visits {
    fn drop(&mut self) {
        self.recorder.take().unwrap().note(format!("closed after {}", self.count.get()));
    }
}

async fn routes(request: Inbound, recorder: Arc<Recorder>) -> Answer {
    let Inbound { head, mut upload, connection, .. } = request;
    let response = Response::builder();
    let response = match head.uri.path() {
        "/echo" => response.body(upload.receive(None).await.unwrap()),
        "/stream" => response.header("trailer", "sum").body(upload.stream(None).unwrap()),
        "/read" => {
            let mut size = 0;
            while let Some(chunk) = upload.chunk().await.unwrap() {
                size += chunk.len();
            }
            response.body(format!("{size} {:?}", upload.take_trailers().unwrap()).into())
        }
        "/only-trailers" => {
            let (sender, body) = Body::pipe(Some(0));
            let trailers = HeaderMap::from_iter([("sum".try_into().unwrap(), 7.into())]);
            spawn_local(async move { sender.finish_with(Some(trailers)) });
            response.body(body)
        }
        "/mirror" => {
            let mut response = Response::new(Body::from("Soapaction: body"));
            (*response.headers_mut(), *response.extensions_mut()) = (head.headers, head.extensions);
            Ok(response)
        }
        "/visits" => {
            let visits = connection.local::<Visits>();
            visits.count.set(visits.count.get() + 1);
            visits.recorder.set(Some(recorder));
            let kind = (connection.is_direct_http1(), connection.max_streams());
            response.body(format!("{} {kind:?}", visits.count.get()).into())
        }
        "/reported" => {
            return Answer::from(Response::new(vec![b'x'; 100_000].into())).report_to(recorder);
        }
        _ => {
            let is_escaped = head.extensions.get::<EscapedTarget>().is_some();
            response.body(format!("{} {is_escaped}", head.uri).into())
        }
    };
    response.unwrap().into()
}

#[test]
fn trailers_pass_both_ways_to_a_client_that_accepts_them() {
    let (server, _) = Recorder::start();
    let ask = |path: &str, te: &str| {
        let request = format!("POST {path} {CHUNKED}{te}\r\n2\r\nab\r\n0\r\nSum: 7\r\n\r\n");
        server.connect().send(request).rest()
    };
    for path in ["/echo", "/stream"] {
        let answer = ask(path, "TE: trailers\r\n");
        assert!(answer.ends_with("\r\n2\r\nab\r\n0\r\nSum: 7\r\n\r\n"), "{answer}");
    }
    assert!(ask("/echo", "").ends_with("\r\n\r\nab"));
    assert!(ask("/stream", "").ends_with("\r\n2\r\nab\r\n0\r\n\r\n"));
    assert!(ask("/read", "").ends_with("2 {\"sum\": \"7\"}"));
}

#[test]
fn a_streamed_upload_is_answered_as_it_arrives() {
    let (server, _) = Recorder::start();
    let mut client = server.connect();
    assert_eq!(client.send(format!("POST /stream {CHUNKED}\r\n")).reply().status, 200);
    for word in ["ping", "pong"] {
        client.send(format!("4\r\n{word}\r\n"));
        let lines: Vec<_> = (&mut client.0).lines().take(2).map(Result::unwrap).collect();
        assert_eq!(lines, ["4", word]);
    }
}

#[test]
fn header_names_keep_their_spelling() {
    let (server, _) = Recorder::start();
    let request = "GET /mirror HTTP/1.1\r\nhost: t\r\nSOAPAction: a\r\nX-Plain: b\r\n\r\n";
    let reply = server.connect().send(request).reply();
    assert!(reply.head.contains("\r\nhost: t\r\nSOAPAction: a\r\nX-Plain: b\r\n"), "{reply:?}");
    assert_eq!(reply.body, "Soapaction: body");
}

#[test]
fn a_target_that_no_uri_can_hold_arrives_escaped_and_marked() {
    let (server, _) = Recorder::start();
    let mut client = server.connect();
    for (target, seen) in [
        (&b"/a?q=\"b\""[..], "/a?q=%22b%22 true"),
        (b"/a[1]//%2B?q={}", "/a[1]//%2B?q={} false"),
        (b"/\xc7\xd1?\xb1\xdb", "/%C7%D1?%B1%DB true"),
        (b"/<a>`?`", "/%3Ca%3E%60?` true"),
    ] {
        client.send([b"GET ", target, b" HTTP/1.1\r\n"].concat());
        client.send("Host: t\r\n\r\n".to_owned() + &get("/next"));
        assert_eq!([(); 2].map(|()| client.reply().body), [seen, "/next false"]);
    }
}

#[test]
fn the_dispatcher_learns_of_each_head_that_is_refused() {
    let (server, recorder) = Recorder::start();
    for (request, event) in [
        ("GET /a HTTP/1.1\r\n\r\n".to_owned(), "400 GET /a HTTP/1.1"),
        ("GET /b HTTP/1.1\r\nBad Name: x\r\n\r\n".to_owned(), "400 GET /b HTTP/1.1"),
        ("\x16\x03".to_owned(), "400 \\x16\\x03"),
        (format!("GET /c HTTP/1.1\r\n{}\r\n", "A: b\r\n".repeat(101)), "431 GET /c HTTP/1.1"),
    ] {
        let answers = server.connect().send(request).reply();
        assert_eq!(answers.status.to_string(), event[..3]);
        recorder.expect(event);
    }
    let answer = server.connect().send("HEAD / HTTP/1.1\r\n:\r\n\r\n").rest();
    assert!(answer.matches("HTTP/1.1").count() == 1 && answer.ends_with("\r\n\r\n"), "{answer}");
}

#[test]
fn a_connection_keeps_state_until_it_closes() {
    let (server, recorder) = Recorder::start();
    let mut client = server.connect();
    assert_eq!(client.send(get("/visits")).reply().body, "1 (true, None)");
    assert_eq!(server.connect().send(get("/visits")).reply().body, "1 (true, None)");
    recorder.expect("closed after 1");
    assert_eq!(client.send(get("/visits")).reply().body, "2 (true, None)");
    client.send(get("/reported")).reply();
    recorder.expect("100000 bytes, complete true");
    drop(client);
    recorder.expect("closed after 2");
}

#[test]
#[cfg(feature = "http2")]
fn http2_carries_trailers_state_and_reports() {
    let (server, recorder) = Recorder::start();
    let nghttp = |path: &str, arguments: &[&str]| {
        let url = format!("http://{}{path}", server.listener.address());
        support::run("nghttp", &[&[&*url], arguments].concat()).1
    };
    for path in ["/echo", "/stream", "/only-trailers"] {
        let frames = nghttp(path, &["-nv", "-d", "Cargo.toml", "--trailer", "sum: 7"]);
        assert!(
            frames.lines().any(|it| it.contains("recv (") && it.ends_with("sum: 7")),
            "{frames}"
        );
    }
    assert_eq!(nghttp("/visits", &[]), "1 (false, Some(100))");
    recorder.expect("closed after 1");
    assert_eq!(nghttp("/reported", &[]).len(), 100_000);
    recorder.expect("100000 bytes, complete true");
    nghttp("/reported", &["--window-bits=0", "--timeout=1"]);
    recorder.expect("0 bytes, complete false");
}
