//! A running server from which the system takes descriptors or threads, and then gives them back.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::os::unix::net::UnixListener;
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, prlimit};

use crate::server::{LARGE_FILE, LARGE_FILE_SIZE, Server, WORKERS};
use crate::support::{Client, Process, Site, cofferdam, eventually, get};

const SPARE_DESCRIPTORS: usize = 10;
const STACK: u64 = 256 << 20;

/// Sets the soft limit, or with `None` lifts it to the hard one.
fn limit(process: &Process, resource: Resource, value: Option<u64>) {
    let (pid, maximum) = (Pid::from_raw(process.id() as i32), getrlimit(resource).maximum);
    prlimit(pid, resource, Rlimit { current: value.or(maximum), maximum }).unwrap();
}

/// Far below `max-connections`, which was fitted to the limit at the start.
fn short_of_descriptors() -> Server {
    let server = Server::start("");
    limit(
        &server.process,
        Resource::Nofile,
        Some((server.idle_descriptors + SPARE_DESCRIPTORS) as u64),
    );
    server
}

/// Root is exempt from the limit on processes, so this leaves room for the heap but for no stack.
fn short_of_threads() -> Server {
    let mut command = cofferdam();
    command.env("RUST_MIN_STACK", STACK.to_string()).env("MALLOC_ARENA_MAX", "1");
    let server = Server::start_with(&mut command, "");
    server.assert_serves();
    // The thread that takes signals starts last, and a reload shows that it runs.
    server.process.signal(Signal::HUP);
    server.process.await_log("reloaded");
    limit(&server.process, Resource::As, Some(server.status("VmSize") * 1024 + STACK / 2));
    server
}

/// Fails unless every request is served, and returns how many threads the server then has.
fn threads_after_a_burst(server: &Server) -> u64 {
    let asking = |_| Client::asking(server.address, "/demo/sleep?ms=50");
    let clients: Vec<_> = (0..4 * WORKERS).map(asking).collect();
    for mut client in clients {
        assert_eq!(client.reply().status, 200);
    }
    server.status("Threads")
}

#[test]
fn without_descriptors_idle_connections_make_room() {
    let server = short_of_descriptors();
    let idle: Vec<_> = (0..100).map(|_| Client::connect(server.address)).collect();
    (0..20).for_each(|_| server.assert_serves());
    server.process.await_log("Too many open files");
    server.assert_rests();
    drop(idle);
    server.await_no_connections();
}

#[test]
fn without_descriptors_and_with_all_busy_newcomers_wait_and_none_is_lost() {
    let server = short_of_descriptors();
    let uploading = || {
        let mut client = Client::connect(server.address);
        client.send("POST /demo/echo HTTP/1.1\r\nHost: t\r\nContent-Length: 2\r\n\r\no");
        client
    };
    // Otherwise one could be closed as idle, between its connecting and its sending.
    server.process.signal(Signal::STOP);
    let mut clients: Vec<_> = (0..5 * SPARE_DESCRIPTORS).map(|_| uploading()).collect();
    server.process.signal(Signal::CONT);
    server.process.await_log("Too many open files");
    server.assert_rests();
    for client in &mut clients {
        assert_eq!(client.send("k").reply().body, "ok");
    }
    server.assert_serves();
}

#[test]
fn without_descriptors_a_file_is_an_error_and_not_missing() {
    let server = Server::start("");
    let mut client = Client::asking(server.address, "/demo/hello");
    client.reply();
    limit(&server.process, Resource::Nofile, Some(3));
    assert_eq!(client.ask("/files/small.txt").reply().status, 500);
    limit(&server.process, Resource::Nofile, None);
    assert_eq!(client.ask("/files/small.txt").reply().status, 200);
}

/// Answers one request on each connection.
fn serve_each<S: Read + Write>(mut accept: impl FnMut() -> S + Send + 'static) {
    thread::spawn(move || {
        loop {
            let mut stream = BufReader::new(accept());
            stream.by_ref().lines().map_while(Result::ok).find(String::is_empty);
            _ = stream.get_mut().write_all(b"HTTP/1.1 204 \r\nConnection: close\r\n\r\n");
        }
    });
}

#[test]
fn without_descriptors_for_a_moment_a_request_still_reaches_its_upstream() {
    let (site, port) = (Site::empty(), TcpListener::bind("127.0.0.1:0").unwrap());
    let socket = UnixListener::bind(site.path("app.sock")).unwrap();
    let unix = format!("unix:{}", site.path("app.sock").display());
    let upstreams = [port.local_addr().unwrap().to_string(), unix];
    serve_each(move || port.accept().unwrap().0);
    serve_each(move || socket.accept().unwrap().0);
    for upstream in upstreams {
        let flags = ["--listen", "127.0.0.1:0", "--wait-for-upstream", "0s"];
        let proxy = Process::spawn(cofferdam().args(["proxy", &upstream]).args(flags));
        let mut client = Client::asking(proxy.address("http1"), "/");
        assert_eq!(client.reply().status, 204);
        limit(&proxy, Resource::Nofile, Some(3));
        client.ask("/");
        thread::sleep(Duration::from_millis(300));
        limit(&proxy, Resource::Nofile, None);
        assert_eq!(client.reply().status, 204, "{upstream}");
    }
}

#[test]
fn without_threads_the_workers_that_exist_serve_and_the_pool_grows_later() {
    let server = short_of_threads();
    let threads = threads_after_a_burst(&server);
    // Only what is in the page cache can be read with no thread. Otherwise the download breaks off.
    if let Ok(download) = Client::asking(server.address, LARGE_FILE).try_reply() {
        assert_eq!(download.body.len() as u64, LARGE_FILE_SIZE);
    }
    server.assert_rests();

    limit(&server.process, Resource::As, None);
    eventually("the pool has grown", || threads_after_a_burst(&server) > threads);
    assert_eq!(get(server.address, LARGE_FILE).status, 200);
}

#[test]
fn without_threads_a_shutdown_is_still_graceful() {
    let mut server = short_of_threads();
    let mut client = Client::asking(server.address, "/demo/sleep?ms=300");
    server.process.signal(Signal::TERM);
    assert_eq!(client.reply().status, 200);
    assert_eq!(server.process.exit_code(), Some(0));
}
