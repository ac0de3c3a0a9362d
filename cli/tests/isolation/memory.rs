//! The memory for buffered bodies.

use std::io::Write;
use std::net::SocketAddr;
use std::thread;
use std::time::Duration;

use crate::support::{Client, Site, eventually};
use crate::{STUCK, Subject, http_server, site};

const BODY: usize = 64 * 1024;
const MIB: usize = 1 << 20;

fn posting(address: SocketAddr, target: &str, length: usize) -> Client {
    let mut client = Client::connect(address);
    client.send(format!("POST {target} HTTP/1.1\r\nHost: a\r\nContent-Length: {length}\r\n\r\n"));
    // A refusal can close the connection before all of it is sent.
    _ = client.0.get_mut().write_all(&vec![b'x'; length]);
    client
}

#[test]
fn uploads_queued_on_a_stuck_pool_leave_a_healthy_one_memory() {
    let budget = format!("<web-engine><buffer-budget>{}</buffer-budget>", 4 * MIB);
    let subject = Subject::start(site(&http_server("").replace("<web-engine>", &budget)));
    let (web, stuck) = (subject.web(), format!("/app/sick0/{STUCK}"));
    let _clients: Vec<_> = (0..100).map(|_| posting(web, &stuck, BODY)).collect();
    eventually("the sick pool holds most of it", || {
        subject.metric(&["cofferdam_buffered_bytes"]) > 2 * MIB
    });
    for _ in 0..20 {
        assert_eq!(posting(web, "/app/echo", BODY).reply().status, 200);
    }
    subject.await_settled(100);
    assert!(subject.refusals("no_memory") > 0);
    subject.process.await_log("used up its share of the memory");
}

#[test]
fn queued_uploads_take_about_the_memory_that_is_counted() {
    let subject = Subject::start(site(&http_server("")));
    let (web, stuck, before) =
        (subject.web(), format!("/app/sick0/{STUCK}"), subject.resident_bytes());
    // Spaced out, because a connection keeps its read buffers for the first 100 ms of its wait.
    let post = |_| {
        thread::sleep(Duration::from_millis(1));
        posting(web, &stuck, BODY)
    };
    let clients: Vec<_> = (0..500).map(post).collect();
    subject.await_settled(500);
    let (counted, grown) =
        (subject.metric(&["cofferdam_buffered_bytes"]), subject.resident_bytes() - before);
    assert_eq!(counted, 500 * BODY);
    assert!(grown < counted * 3 / 2, "{} MiB for {} counted", grown / MIB, counted / MIB);
    drop(clients);
    eventually("only the running ones hold any", || {
        subject.metric(&["cofferdam_buffered_bytes"]) == 2 * BODY
    });
    eventually("the system has most of it back", || subject.resident_bytes() < before + grown / 2);
}

#[test]
fn a_full_pool_refuses_before_it_reads_the_body() {
    let subject =
        Subject::start(Site::with_pool("<min>1</min><max>2</max><max-queue>2</max-queue>"));
    let stuck = format!("/demo/{STUCK}");
    let _clients = crate::flood(subject.web(), &stuck, 4);
    subject.await_settled(4);
    let mut client = Client::connect(subject.web());
    client.send(format!("POST {stuck} HTTP/1.1\r\nHost: a\r\nContent-Length: 10\r\n\r\n"));
    assert_eq!(client.reply().status, 503);
}
