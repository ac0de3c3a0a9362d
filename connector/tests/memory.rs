//! What a connection holds, whatever its peer sends or leaves unread. The allocator counts it.

mod support;

use std::alloc::System;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use cofferdam_connector::server::tcp::{Lines, Tcp};
use cofferdam_connector::server::{Answer, Http, Inbound, Service};
use cofferdam_connector::{Body, BodyError, Budget};
use http::Response;
use http::header::{AGE, HeaderValue};
use http_body::Frame;
use parking_lot::{Mutex, MutexGuard};
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};
use support::{Fixture, eventually, get, post};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;
/// Requests that have reached the point at which they wait.
static WAITING: AtomicUsize = AtomicUsize::new(0);

const KIB: usize = 1024;

/// A server, and the process's memory from the time that it started. One runs at a time.
struct Measured {
    server: Fixture,
    budget: Budget,
    baseline: usize,
    _alone: MutexGuard<'static, ()>,
}

impl Measured {
    fn serving(service: Service) -> Self {
        static ALONE: Mutex<()> = Mutex::new(());
        let (_alone, budget) = (ALONE.lock(), Budget::default());
        WAITING.store(0, SeqCst);
        let server = Fixture::serving(service.budget(budget.clone()));
        // Each selector makes its own buffers for its first connection.
        let count = 8 * server.reactor.handle().io_threads();
        let mut clients: Vec<_> = (0..count).map(|_| server.connect()).collect();
        eventually(|| server.listener.connections().count() == count);
        for client in &mut clients {
            client.0.get_ref().shutdown(std::net::Shutdown::Write).unwrap();
            client.rest();
        }
        drop(clients);
        Self { server, budget, baseline: live_bytes(), _alone }
    }

    fn http() -> Self {
        Self::serving(Service::new(Http::new(Arc::new(routes))))
    }

    fn send(&self, bytes: impl AsRef<[u8]>) -> TcpStream {
        let mut stream = TcpStream::connect(self.server.listener.address()).unwrap();
        stream.write_all(bytes.as_ref()).unwrap();
        stream
    }

    fn held(&self) -> usize {
        live_bytes().saturating_sub(self.baseline)
    }

    /// Waits until `requests` wait, and no more than `limit` bytes are held.
    #[track_caller]
    fn settles_under(&self, requests: usize, limit: usize) {
        eventually(|| WAITING.load(SeqCst) >= requests && self.held() <= limit);
        println!("{requests} waiting requests hold {} bytes", self.held());
    }
}

fn live_bytes() -> usize {
    let stats = ALLOCATOR.stats();
    stats.bytes_allocated.saturating_sub(stats.bytes_deallocated)
}

async fn routes(request: Inbound) -> Answer {
    let Inbound { head, upload, hangup, .. } = request;
    let body = match head.uri.path() {
        "/hello" => {
            return Response::builder()
                .header(AGE, HeaderValue::from_static("0"))
                .body("hello".into())
                .unwrap()
                .into();
        }
        "/download" => Body::wrap(Endless(64 * KIB)),
        "/drip" => Body::wrap(Endless(1)),
        path => {
            let mut body = upload.receive(None).await.unwrap();
            // A reader that starts, and then falls behind.
            if path == "/read-a-little" {
                body.chunk().await.unwrap();
                body.chunk().await.unwrap();
            }
            WAITING.fetch_add(1, SeqCst);
            hangup.await;
            Body::empty()
        }
    };
    Response::new(body).into()
}

/// Makes a chunk of this size whenever it is asked.
struct Endless(usize);

impl http_body::Body for Endless {
    type Data = Bytes;
    type Error = BodyError;

    fn poll_frame(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BodyError>>> {
        WAITING.fetch_add(1, SeqCst);
        Poll::Ready(Some(Ok(Frame::data(vec![b'x'; self.0].into()))))
    }
}

/// Repeats `bytes` until the server takes no more.
fn flood(stream: &mut TcpStream, bytes: &[u8]) {
    stream.set_write_timeout(Some(Duration::from_millis(300))).unwrap();
    let mut position = 0;
    loop {
        match stream.write(&bytes[position..]) {
            Ok(count) => position = (position + count) % bytes.len(),
            Err(_) if WAITING.load(SeqCst) > 0 => return,
            Err(error) => assert_eq!(error.kind(), std::io::ErrorKind::WouldBlock),
        }
    }
}

/// Returns once no body has been asked for a chunk for a while.
fn await_stall() {
    eventually(|| {
        let before = WAITING.load(SeqCst);
        std::thread::sleep(Duration::from_millis(200));
        before > 0 && before == WAITING.load(SeqCst)
    });
}

#[test]
fn an_unread_upload_holds_little_however_it_is_cut_into_chunks() {
    for (size, padding) in [(4000, 0), (1, 0), (50, 4000)] {
        let measured = Measured::http();
        let head =
            post("/read-a-little", 0).replace("Content-Length: 0", "Transfer-Encoding: chunked");
        let mut client = measured.send(head);
        let chunk = format!("{size:x}{}\r\n{}\r\n", " ".repeat(padding), "\n".repeat(size));
        flood(&mut client, chunk.repeat(64 * KIB / chunk.len()).as_bytes());
        drop(chunk);
        eventually(|| measured.budget.used() >= 64 * KIB);
        measured.settles_under(1, measured.budget.used() + 80 * KIB);
        assert!(measured.budget.used() <= 100 * KIB, "{:?}", measured.budget);
    }
}

#[test]
fn queued_uploads_hold_what_the_budget_counts_and_give_it_back() {
    let measured = Measured::http();
    let request = || post("/wait", 64 * KIB) + &"x".repeat(64 * KIB);
    let clients: Vec<_> = (0..100).map(|_| measured.send(request())).collect();
    measured.settles_under(100, 100 * (64 + 12) * KIB);
    assert_eq!(measured.budget.used(), 100 * 64 * KIB);
    drop(clients);
    measured.settles_under(100, 100 * KIB);
    eventually(|| measured.budget.used() == 0);
}

#[test]
fn a_request_that_waits_for_its_answer_holds_little_more_than_its_head() {
    let measured = Measured::http();
    let _clients: Vec<_> = (0..200).map(|_| measured.send(get("/wait"))).collect();
    measured.settles_under(200, 200 * 3 * KIB);
}

#[test]
fn an_idle_connection_holds_about_a_kilobyte() {
    let measured = Measured::http();
    let _clients: Vec<_> = (0..480).map(|_| measured.send(get("/hello"))).collect();
    eventually(|| measured.server.listener.connections().count() == 480);
    std::thread::sleep(Duration::from_millis(300));
    measured.settles_under(0, 480 * 1400);
}

#[test]
fn a_stalled_download_holds_one_chunk() {
    let measured = Measured::http();
    let _clients: Vec<_> = (0..10).map(|_| measured.send(get("/download"))).collect();
    await_stall();
    measured.settles_under(10, 10 * (64 + 24) * KIB);
}

#[test]
fn a_request_on_a_kept_connection_allocates_no_buffer() {
    let measured = Measured::http();
    let (request, mut reply) = (get("/hello"), [0; 1024]);
    let mut client = measured.send("");
    let mut allocations = [0; 101];
    for count in &mut allocations {
        let before = ALLOCATOR.stats();
        client.write_all(request.as_bytes()).unwrap();
        let length = client.read(&mut reply).unwrap();
        assert!(reply[..length].ends_with(b"hello"));
        let change = ALLOCATOR.stats() - before;
        *count = change.allocations + change.reallocations;
    }
    // The median, since a pause makes the connection drop its buffers. The dispatcher makes its
    // future and the two parts of a `HeaderMap`, which the next request reuses.
    allocations.sort_unstable();
    assert!(allocations[50] <= 3, "{allocations:?}");
}

#[test]
fn a_short_frame_does_not_hold_the_buffer_of_a_long_one() {
    let answer_long_frames = |request: Inbound| async move {
        if request.upload.length() == Some(1) {
            WAITING.fetch_add(1, SeqCst);
            std::future::pending::<()>().await;
        }
        Answer::from(Response::new(Body::empty()))
    };
    let measured =
        Measured::serving(Service::new(Tcp::new(Arc::new(answer_long_frames), Lines::new("/"))));
    let _client = measured.send("x".repeat(900_000) + "\na\nb");
    measured.settles_under(1, 48 * KIB);
}

#[cfg(feature = "http2")]
mod http2 {
    use super::*;
    use crate::support::{HTTP2_PREFACE, frame};

    #[test]
    fn small_data_frames_do_not_hold_the_buffers_that_they_came_in() {
        let measured = Measured::http();
        let post_to_wait = frame(1, 4, 1, b"\x83\x86\x04\x05/wait\x01\x01a");
        let mut client = measured.send(HTTP2_PREFACE);
        client.write_all(&[frame(4, 0, 0, b""), post_to_wait].concat()).unwrap();
        // The dispatcher stops reading past 64 KiB. Each later byte comes with a frame to ignore.
        for _ in 0..4 {
            client.write_all(&frame(0, 0, 1, &[b'x'; 16_000])).unwrap();
        }
        eventually(|| measured.budget.used() >= 64_000);
        await_frame(&mut client, |kind, stream| (kind, stream) == (WINDOW_UPDATE, 1));
        client.write_all(&frame(0, 0, 1, &[b'x'; 2000])).unwrap();
        eventually(|| WAITING.load(SeqCst) == 1);
        for _ in 0..500 {
            client
                .write_all(&[frame(0, 0, 1, b"x"), frame(0xAA, 0, 0, &[0; 16_000])].concat())
                .unwrap();
        }
        client.write_all(&frame(PING, 0, 0, &[0; 8])).unwrap();
        await_frame(&mut client, |kind, _| kind == PING);
        measured.settles_under(1, 200 * KIB);
    }

    #[test]
    fn a_stalled_stream_of_small_chunks_holds_few_of_them() {
        let measured = Measured::http();
        let no_window = frame(4, 0, 0, b"\0\x04\0\0\0\0");
        let get_drip = frame(1, 5, 1, b"\x82\x86\x04\x05/drip\x01\x01a");
        let _client = measured.send([HTTP2_PREFACE.as_bytes(), &no_window, &get_drip].concat());
        await_stall();
        measured.settles_under(1, 80 * KIB);
    }

    const PING: u8 = 6;
    const WINDOW_UPDATE: u8 = 8;

    fn await_frame(client: &mut TcpStream, is_wanted: fn(u8, u8) -> bool) {
        client.set_read_timeout(Some(support::PATIENCE)).unwrap();
        loop {
            let mut header = [0; 9];
            client.read_exact(&mut header).unwrap();
            client
                .read_exact(&mut vec![0; u16::from_be_bytes([header[1], header[2]]).into()])
                .unwrap();
            if is_wanted(header[3], header[8]) {
                return;
            }
        }
    }
}
