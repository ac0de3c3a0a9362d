//! Counts what the whole server allocates for a request. It is alone in its process for that.

use std::alloc::System;
use std::io::{Read, Write};
use std::net::TcpStream;

use cofferdam::{App, Listener, Server, Workers, handler_fn, reply};
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

fn allocations_of_one_request(client: &mut TcpStream) -> usize {
    let (mut answer, mut length) = ([0; 512], 0);
    let region = Region::new(ALLOCATOR);
    client.write_all(b"GET /hello HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
    while !answer[..length].ends_with(b"Hello, World!") {
        let count = client.read(&mut answer[length..]).unwrap();
        assert!(count > 0, "the server closed the connection");
        length += count;
    }
    region.change().allocations + region.change().reallocations
}

#[test]
fn a_request_for_hello_makes_at_most_eight_allocations() {
    let hello = handler_fn(|_| Ok(reply::text("Hello, World!")));
    let listener = Listener::http("web", "127.0.0.1:0", Workers::new(2..=2));
    let app = App::new("app", "/").handler("/", hello);
    let server = Server::builder().listener(listener).app(app).start().unwrap();
    let mut client = TcpStream::connect(server.address("web").unwrap()).unwrap();
    let mut counts: Vec<_> = (0..1000).map(|_| allocations_of_one_request(&mut client)).collect();
    counts.sort_unstable();
    // Not the largest: after a pause, the connection allocates its buffers again.
    let ninth_decile = counts[counts.len() * 9 / 10];
    assert!((1..=8).contains(&ninth_decile), "{ninth_decile} allocations");
}
