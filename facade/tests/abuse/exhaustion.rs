//! A running server from which the system takes descriptors or threads, and then gives them back.

use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, prlimit};

use crate::subject::{LARGE_FILE, Subject, WORKERS};
use crate::support::{Client, cofferdam, eventually, get};

const SPARE_DESCRIPTORS: usize = 10;
const STACK: u64 = 256 << 20;

/// Sets the soft limit, or with `None` lifts it to the hard one.
fn limit(subject: &Subject, resource: Resource, value: Option<u64>) {
    let (pid, maximum) = (Pid::from_raw(subject.process.id() as i32), getrlimit(resource).maximum);
    prlimit(pid, resource, Rlimit { current: value.or(maximum), maximum }).unwrap();
}

/// Far below `max-connections`, which was fitted to the limit at the start.
fn short_of_descriptors() -> Subject {
    let subject = Subject::start("");
    limit(&subject, Resource::Nofile, Some((subject.idle_descriptors + SPARE_DESCRIPTORS) as u64));
    subject
}

/// Root is exempt from the limit on processes, so this leaves room for the heap but for no stack.
fn short_of_threads() -> Subject {
    let mut command = cofferdam();
    command.env("RUST_MIN_STACK", STACK.to_string()).env("MALLOC_ARENA_MAX", "1");
    let subject = Subject::start_with(&mut command, "");
    subject.assert_serves();
    // The thread that takes signals starts last, and a reload shows that it runs.
    subject.process.signal(Signal::HUP);
    subject.process.await_log("reloaded");
    limit(&subject, Resource::As, Some(subject.status("VmSize") * 1024 + STACK / 2));
    subject
}

/// Fails unless every request is served, and returns how many threads the server then has.
fn threads_after_a_burst(subject: &Subject) -> u64 {
    let asking = |_| Client::asking(subject.address, "/demo/sleep?ms=50");
    let clients: Vec<_> = (0..4 * WORKERS).map(asking).collect();
    for mut client in clients {
        assert_eq!(client.reply().status, 200);
    }
    subject.status("Threads")
}

#[test]
fn without_descriptors_idle_connections_make_room() {
    let subject = short_of_descriptors();
    let idle: Vec<_> = (0..100).map(|_| Client::connect(subject.address)).collect();
    (0..20).for_each(|_| subject.assert_serves());
    subject.process.await_log("Too many open files");
    subject.assert_rests();
    drop(idle);
    subject.await_no_connections();
}

#[test]
fn without_descriptors_and_with_all_busy_newcomers_wait_and_none_is_lost() {
    let subject = short_of_descriptors();
    let uploading = || {
        let mut client = Client::connect(subject.address);
        client.send("POST /demo/echo HTTP/1.1\r\nHost: t\r\nContent-Length: 2\r\n\r\no");
        client
    };
    // Otherwise one could be closed as idle, between its connecting and its sending.
    subject.process.signal(Signal::STOP);
    let mut clients: Vec<_> = (0..5 * SPARE_DESCRIPTORS).map(|_| uploading()).collect();
    subject.process.signal(Signal::CONT);
    subject.process.await_log("Too many open files");
    subject.assert_rests();
    for client in &mut clients {
        assert_eq!(client.send("k").reply().body, "ok");
    }
    subject.assert_serves();
}

#[test]
fn without_descriptors_a_file_is_an_error_and_not_missing() {
    let subject = Subject::start("");
    let mut client = Client::asking(subject.address, "/demo/hello");
    client.reply();
    limit(&subject, Resource::Nofile, Some(3));
    assert_eq!(client.ask("/files/small.txt").reply().status, 500);
    limit(&subject, Resource::Nofile, None);
    assert_eq!(client.ask("/files/small.txt").reply().status, 200);
}

#[test]
fn without_threads_the_workers_that_exist_serve_and_the_pool_grows_later() {
    let subject = short_of_threads();
    let threads = threads_after_a_burst(&subject);
    let download = Client::asking(subject.address, LARGE_FILE).try_reply();
    assert!(!download.is_ok_and(|reply| reply.status == 200), "no thread can have read it");
    subject.assert_rests();

    limit(&subject, Resource::As, None);
    eventually("the pool has grown", || threads_after_a_burst(&subject) > threads);
    assert_eq!(get(subject.address, LARGE_FILE).status, 200);
}

#[test]
fn without_threads_a_shutdown_is_still_graceful() {
    let mut subject = short_of_threads();
    let mut client = Client::asking(subject.address, "/demo/sleep?ms=300");
    subject.process.signal(Signal::TERM);
    assert_eq!(client.reply().status, 200);
    assert_eq!(subject.process.exit_code(), Some(0));
}
