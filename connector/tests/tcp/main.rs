//! The TCP listener: order, bounds, errors and the drain.

mod log;
#[path = "../support/mod.rs"]
mod support;

use std::borrow::Cow;
use std::io::{BufRead, Read};
use std::net::Shutdown;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use cofferdam_connector::Budget;
use cofferdam_connector::reactor::sleep;
use cofferdam_connector::server::tcp::{BadFrame, Framing, LengthPrefixed, Lines, Tcp};
use cofferdam_connector::server::{Answer, Inbound, Limits, Service};
use http::{Response, StatusCode};
use support::{Client, Fixture, PATIENCE, eventually, routes};

/// Lines that are their own paths.
struct Paths;

impl Framing for Paths {
    fn frame_length(&self, input: &[u8], seen: usize) -> Result<Option<usize>, BadFrame> {
        match input[0] {
            b'/' => Ok(input[seen..].iter().position(|it| *it == b'\n').map(|at| seen + at + 1)),
            other => Err(BadFrame::new(format!("no path begins with {}", char::from(other)))),
        }
    }

    fn path(&self, frame: &[u8]) -> Cow<'_, str> {
        String::from_utf8_lossy(frame).trim_end().to_owned().into()
    }

    fn encode(&self, frame: &[u8], status: StatusCode, body: &[u8], output: &mut Vec<u8>) {
        Lines::new("").encode(frame, status, body, output);
    }

    fn max_frame_length(&self) -> usize {
        20
    }
}

fn service(framing: impl Framing) -> Service {
    log::capture();
    Service::new(Tcp::new(Arc::new(routes), framing))
}

fn with_limits(adjust: impl FnOnce(&mut Limits)) -> Fixture {
    let mut limits = Limits::default();
    adjust(&mut limits);
    Fixture::serving(service(Paths).limits(limits))
}

/// Sends `input`, half-closes, and returns all that comes back.
fn converse(server: &Fixture, input: impl AsRef<[u8]>) -> String {
    let mut client = server.connect();
    client.send(input).0.get_ref().shutdown(Shutdown::Write).unwrap();
    client.rest()
}

fn line(client: &mut Client) -> String {
    client.0.by_ref().lines().next().unwrap().unwrap()
}

#[test]
fn answers_keep_their_order_and_outlast_a_half_close() {
    let server = Fixture::serving(service(Paths));
    let many: String = (0..2000).map(|n| format!("/{n}\n")).collect();
    assert!(converse(&server, format!("/slow\n{many}")) == format!("slow\n{many}"));
}

#[test]
fn a_failure_is_an_answer_in_its_place() {
    assert_eq!(
        converse(&Fixture::serving(service(Paths)), "/refuse\n/broken\n/endless\n/a b\n/fine\n"),
        "ERROR 503 Service Unavailable\nERROR 500 Internal Server Error\n\
         ERROR 500 Internal Server Error\nERROR 400 Bad Request\n/fine\n"
    );
}

#[test]
fn the_built_in_framings_carry_any_size_up_to_their_limit() {
    let lines = Fixture::serving(service(Lines::new("/echo").max_frame_size(200_000)));
    let prefixed = Fixture::serving(service(LengthPrefixed::new("/echo").max_frame_size(200_000)));
    for size in [0, 1, 70_000, 200_000] {
        let text = "x".repeat(size);
        assert!(converse(&lines, format!("{text}\r\n")) == format!("{text}\n"), "{size}");
        let frame = [&(size as u32).to_be_bytes(), text.as_bytes()].concat();
        let mut answer = vec![0; frame.len()];
        prefixed.connect().send(&frame).0.read_exact(&mut answer).unwrap();
        assert!(answer == frame, "{size}");
    }
    assert_eq!(prefixed.connect().send(b"\0\0\0\x01a\0\x03\x0d\x41").rest(), "\0\0\0\x01a");
    assert!(log::text().contains("larger than the max-frame-size of 200000 bytes"));
}

#[test]
fn an_answer_is_always_one_frame() {
    let encoded = |framing: &dyn Framing, status, body: &str| {
        let mut output = Vec::new();
        framing.encode(b"", StatusCode::from_u16(status).unwrap(), body.as_bytes(), &mut output);
        String::from_utf8(output).unwrap()
    };
    let (lines, prefixed) = (Lines::new("/"), LengthPrefixed::new("/"));
    assert_eq!(encoded(&lines, 200, "a\n"), "a\n");
    assert_eq!(encoded(&lines, 200, "a\nb"), "ERROR 500 The answer has several lines\n");
    assert_eq!(encoded(&prefixed, 404, "a"), "\0\0\0\x13ERROR 404 Not Found");
}

#[test]
fn bad_input_closes_its_connection_after_the_earlier_answers() {
    let server = Fixture::serving(service(Paths));
    let mut bystander = server.connect();
    for (bad, cause) in [
        ("\u{1b}\n/unheard\n", r"no path begins with \u{1b}"),
        ("/aaaaaaaaaaaaaaaaaaaaaaaa", "max-frame-size of 20 bytes"),
        ("/unfinished", "ended within a frame"),
    ] {
        assert_eq!(converse(&server, format!("/slow\n{bad}")), "slow\n");
        assert!(log::text().contains(cause), "{cause}");
    }
    assert_eq!(line(bystander.send("/fine\n")), "/fine");
}

#[test]
fn frames_are_posted_together_up_to_the_bound() {
    static RUNNING: AtomicUsize = AtomicUsize::new(0);
    static MOST: AtomicUsize = AtomicUsize::new(0);
    let (report, reports) = mpsc::channel();
    let count = move |Inbound { head, .. }| {
        let report = report.clone();
        async move {
            MOST.fetch_max(RUNNING.fetch_add(1, SeqCst) + 1, SeqCst);
            sleep(Duration::from_millis(20)).await;
            RUNNING.fetch_sub(1, SeqCst);
            let seen = format!("{} {} {:?}", head.method, head.uri, head.headers["content-length"]);
            Answer::from(Response::new(seen.into()))
                .on_delivery(move |delivery| report.send(delivery.complete).unwrap())
        }
    };
    let tcp = Tcp::new(Arc::new(count), Lines::new("/in").max_in_flight(3));
    let answers = converse(&Fixture::serving(Service::new(tcp)), "ab\n".repeat(10));
    assert_eq!((answers, MOST.load(SeqCst)), ("POST /in \"2\"\n".repeat(10), 3));
    assert_eq!(reports.iter().collect::<Vec<_>>(), [true; 10]);
}

#[test]
fn a_reset_drops_the_frames_in_flight() {
    let first_only = |request: Inbound| async move {
        if request.head.uri == "/never" {
            std::future::pending().await
        } else {
            routes(request).await
        }
    };
    let server = Fixture::serving(Service::new(Tcp::new(Arc::new(first_only), Paths)));
    let mut client = server.connect();
    client.send("/first\n/never\n").0.get_ref().peek(&mut [0]).unwrap();
    // Closing with an answer unread resets the connection.
    drop(client);
    server.await_connections(0);
}

#[test]
fn each_way_of_being_slow_ends_at_its_own_limit() {
    let short = Duration::from_millis(200);
    let server = with_limits(|limits| limits.idle_timeout = short);
    assert_eq!(server.connect().send("/slow\n").rest(), "slow\n");
    let server = with_limits(|limits| limits.stall_timeout = short);
    assert_eq!(server.connect().send("/whole\n/half").rest(), "/whole\n");

    let mut limits = Limits::default();
    limits.stall_timeout = short;
    let large = |_| async { Answer::from(Response::new(vec![b'x'; 8 << 20].into())) };
    let tcp = Tcp::new(Arc::new(large), LengthPrefixed::new("/"));
    let server = Fixture::serving(Service::new(tcp).limits(limits));
    let mut not_reading = server.connect();
    not_reading.send([0; 16]).0.read_exact(&mut [0]).unwrap();
    server.await_connections(0);
}

#[test]
fn at_the_connection_limit_half_a_frame_keeps_no_place() {
    let server = with_limits(|limits| limits.max_connections = 1);
    let mut halfway = server.connect();
    line(halfway.send("/whole\n/half"));
    assert_eq!(converse(&server, "/new\n"), "/new\n");
    assert_eq!(halfway.rest(), "");
}

#[test]
fn frames_share_the_budget() {
    let budget = Budget::new(1000);
    let server = Fixture::serving(service(Lines::new("/fine")).budget(budget.clone()));
    let mut holder = server.connect();
    holder.send([b'x'; 900]);
    eventually(|| budget.used() == 900);
    assert_eq!(converse(&server, "x".repeat(200) + "\n"), "ERROR 503 Service Unavailable\n");
    assert_eq!(line(holder.send("\n")), "/fine");
    eventually(|| budget.used() == 0);
}

#[test]
fn a_drain_answers_the_frames_that_had_begun_and_no_more() {
    let server = Fixture::serving(service(Paths));
    let [mut idle, mut pipelining, mut halfway] = [(); 3].map(|()| server.connect());
    line(idle.send("/\n"));
    line(pipelining.send(format!("/\n/slow\n{}", "/early\n".repeat(20))));
    pipelining.send("/unread\n");
    halfway.send("/half");

    let connections = server.listener.close();
    assert_eq!(idle.rest(), "");
    assert_eq!(pipelining.rest(), format!("slow\n{}/unread\n", "/early\n".repeat(20)));
    assert_eq!(halfway.send("way\n/late\n").rest(), "/halfway\n");
    drop((pipelining, halfway));
    assert!(connections.wait_closed(PATIENCE));
}
