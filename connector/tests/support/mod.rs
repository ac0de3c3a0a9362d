//! A listener with a few routes, and a client that speaks raw HTTP/1.
#![allow(dead_code, reason = "each test binary uses a part")]

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use cofferdam_connector::Body;
use cofferdam_connector::reactor::{Reactor, SocketOptions, sleep, spawn_local};
use cofferdam_connector::server::{Answer, Http, Inbound, Limits, Listener, Port, Service};
use http::{Response, StatusCode};

pub(crate) const PATIENCE: Duration = Duration::from_secs(20);
/// More than a client's kernel takes unread, and less than the server's holds for it.
pub(crate) const LARGE: usize = 500_000;

pub(crate) struct Fixture {
    pub(crate) listener: Listener,
    pub(crate) reactor: Reactor,
}

impl Fixture {
    pub(crate) fn serving(service: Service) -> Self {
        let reactor = Reactor::builder().start().unwrap();
        let port = Port::bind("127.0.0.1:0".parse().unwrap(), &SocketOptions::default()).unwrap();
        Self { listener: port.serve(reactor.handle(), service), reactor }
    }

    pub(crate) fn with_limits(adjust: impl FnOnce(&mut Limits)) -> Self {
        let mut limits = Limits::default();
        adjust(&mut limits);
        Self::serving(service().limits(limits))
    }

    pub(crate) fn start() -> Self {
        Self::serving(service())
    }

    pub(crate) fn connect(&self) -> Client {
        Client::connect(self.listener.address())
    }

    pub(crate) fn await_connections(&self, count: usize) {
        eventually(|| self.listener.connections().count() == count);
    }
}

pub(crate) fn service() -> Service {
    Service::new(Http::new(Arc::new(routes)))
}

pub(crate) async fn routes(request: Inbound) -> Answer {
    let body = match request.head.uri.path() {
        "/echo" => match request.upload.receive(None).await {
            Ok(body) => body,
            Err(error) => return Answer::error(error.status(), error),
        },
        "/refuse" => return Answer::error(StatusCode::SERVICE_UNAVAILABLE, "full"),
        "/panic" => panic!("on purpose"),
        "/cookie" => request.head.headers["cookie"].as_bytes().to_vec().into(),
        "/slow" => {
            sleep(Duration::from_millis(400)).await;
            "slow".into()
        }
        "/large" => vec![b'x'; LARGE].into(),
        "/claims-a-length" => {
            return Response::builder()
                .header("content-length", 5)
                .body(Body::empty())
                .unwrap()
                .into();
        }
        "/switch" => return Response::builder().status(101).body(Body::empty()).unwrap().into(),
        "/broken" => repeated("half", 1),
        "/endless" => repeated(Bytes::from(vec![b'x'; 50_000]), usize::MAX),
        path => path.to_owned().into(),
    };
    Response::new(body).into()
}

/// A body that breaks off after `times` chunks.
fn repeated(chunk: impl Into<Bytes>, times: usize) -> Body {
    let ((mut sender, body), chunk) = (Body::pipe(None), chunk.into());
    spawn_local(async move {
        for _ in 0..times {
            if sender.send(chunk.clone()).await.is_err() {
                break;
            }
        }
    });
    body
}

#[track_caller]
pub(crate) fn eventually(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !condition() {
        assert!(Instant::now() < deadline, "the condition never held");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Returns whether `program` succeeded, and what it printed.
pub(crate) fn run(program: &str, arguments: &[&str]) -> (bool, String) {
    let output = std::process::Command::new(program)
        .args(arguments)
        .output()
        .expect("curl and nghttp2-client are installed");
    (output.status.success(), String::from_utf8_lossy(&output.stdout).into_owned())
}

pub(crate) const HTTP2_PREFACE: &str = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";

/// Encodes an HTTP/2 frame.
pub(crate) fn frame(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    let length = (payload.len() as u32).to_be_bytes();
    [&length[1..], &[kind, flags], &stream.to_be_bytes(), payload].concat()
}

pub(crate) fn get(path: &str) -> String {
    format!("GET {path} HTTP/1.1\r\nHost: test\r\n\r\n")
}

pub(crate) fn post(path: &str, length: usize) -> String {
    format!("POST {path} HTTP/1.1\r\nHost: test\r\nContent-Length: {length}\r\n\r\n")
}

pub(crate) struct Client(pub(crate) BufReader<TcpStream>);

#[derive(Debug)]
pub(crate) struct Reply {
    pub(crate) status: u16,
    pub(crate) head: String,
    pub(crate) body: String,
}

impl Client {
    pub(crate) fn connect(address: SocketAddr) -> Self {
        let stream = TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.set_nodelay(true).unwrap();
        Self(BufReader::new(stream))
    }

    pub(crate) fn send(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.0.get_mut().write_all(bytes.as_ref()).unwrap();
        self
    }

    /// Reads a head, and the body if the head gives its length.
    pub(crate) fn reply(&mut self) -> Reply {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            assert_ne!(self.0.read_line(&mut head).unwrap(), 0, "closed after {head:?}");
        }
        let length =
            head.lines().find_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok());
        let body = std::io::read_to_string(self.0.by_ref().take(length.unwrap_or(0))).unwrap();
        Reply { status: head[9..12].parse().unwrap(), head, body }
    }

    /// Reads until the server closes.
    pub(crate) fn rest(&mut self) -> String {
        std::io::read_to_string(&mut self.0).unwrap()
    }
}
