//! Stack traces of real workers. Run it with `--release` too: optimisation changes the frames.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod support;

use std::hint::black_box;
use std::io::{ErrorKind, Read};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};
use std::{fs, thread};

use cofferdam_monitor::{Alert, Policy, Stack, Watchdog};
use cofferdam_pool::Pool;
use support::{Log, PATIENCE, eventually};

/// A process traces one running thread at a time, so tests that do so take turns.
static TURN: Mutex<()> = Mutex::new(());

#[inline(never)]
fn waits_for_a_mutex(mutex: &Mutex<()>) {
    drop(black_box(mutex.lock()));
}

#[inline(never)]
fn waits_for_a_channel(channel: &mpsc::Receiver<()>) {
    _ = black_box(channel.recv());
}

#[inline(never)]
fn waits_for_a_socket(mut socket: &UnixStream) {
    _ = black_box(socket.read(&mut [0]));
}

#[inline(never)]
fn sleeps(stop: &AtomicBool) {
    while !stop.load(Relaxed) {
        thread::sleep(Duration::from_millis(200));
    }
}

#[inline(never)]
fn spins(stop: &AtomicBool) {
    while !stop.load(Relaxed) {
        // The clock is read in the kernel's shared library, which has no file.
        black_box(Instant::now());
    }
}

fn own_thread_id() -> u32 {
    let link = fs::read_link("/proc/thread-self").unwrap();
    link.file_name().unwrap().to_str().unwrap().parse().unwrap()
}

#[test]
fn each_report_names_the_function_that_blocked_and_equal_stacks_are_shown_once() {
    let _turn = TURN.lock();
    let log = Log::capture();
    let pool = Pool::builder("traced").workers(7..=7).build().unwrap();
    let (mutex, stop) = (Arc::new(Mutex::new(())), Arc::new(AtomicBool::new(false)));
    let held = mutex.lock().unwrap();
    let (_sender, channel) = mpsc::channel();
    let (_peer, socket) = UnixStream::pair().unwrap();
    for mutex in [(); 3].map(|()| Arc::clone(&mutex)) {
        pool.execute(move || waits_for_a_mutex(&mutex)).unwrap();
    }
    pool.execute(move || waits_for_a_channel(&channel)).unwrap();
    pool.execute(move || waits_for_a_socket(&socket)).unwrap();
    for work in [sleeps, spins] {
        let stop = Arc::clone(&stop);
        pool.execute(move || work(&stop)).unwrap();
    }
    eventually("all have started", || pool.stats().active == 7);

    let (sender, alerts) = mpsc::channel();
    let sink = move |alert: &Alert| Ok(sender.send(alert.clone())?);
    let watchdog = Watchdog::builder().stack_traces(true).sink(sink).start().unwrap();
    let policy = Policy::new(Duration::from_millis(500)).window(Duration::from_secs(1));
    let _watch = watchdog.watch("traced", pool, policy);
    let alert = alerts.recv_timeout(PATIENCE).unwrap();
    stop.store(true, Relaxed);
    drop(held);

    let body = alert.body();
    println!("{body}");
    for name in
        ["waits_for_a_mutex", "waits_for_a_channel", "waits_for_a_socket", "sleeps", "spins"]
    {
        assert_eq!(body.matches(&format!("    at stacks::{name}\n")).count(), 1, "{name}");
        log.wait_for(&["pool traced", &format!("stacks::{name}")]);
    }
    assert!(body.contains("\nStack of 3 workers (traced-"));
    assert!(!body.contains('…'), "a stack was not followed to its end");
}

#[test]
fn a_thousand_traces_fail_no_system_call() {
    let _turn = TURN.lock();
    let (stop, (sender, ids)) = (AtomicBool::new(false), mpsc::channel());
    // Any signal that is handled ends a read with a timeout, even with `SA_RESTART`.
    let work_and_wait = || {
        sender.send(own_thread_id()).unwrap();
        let (mut socket, _peer) = UnixStream::pair().unwrap();
        socket.set_read_timeout(Some(Duration::from_micros(1))).unwrap();
        let mut interrupted = 0;
        while !stop.load(Relaxed) {
            let start = Instant::now();
            while start.elapsed() < Duration::from_micros(1500) {}
            interrupted +=
                u32::from(socket.read(&mut [0]).unwrap_err().kind() == ErrorKind::Interrupted);
        }
        interrupted
    };
    thread::scope(|scope| {
        let workers = [(); 2].map(|()| scope.spawn(work_and_wait));
        let ids: Vec<_> = ids.iter().take(2).collect();
        let stacks: Vec<_> = (0..500).flat_map(|_| Stack::capture(&ids)).collect();
        stop.store(true, Relaxed);
        assert_eq!(workers.map(|worker| worker.join().unwrap()), [0, 0]);
        let is_named = |stack: &&Stack| stack.to_string().contains("a_thousand_traces");
        let named = stacks.iter().filter(is_named).count();
        println!("{named} of {} traces name the function", stacks.len());
        assert!(named > 900, "{named}: {}", stacks.iter().find(|it| !is_named(it)).unwrap());
    });
}

#[test]
fn a_thread_that_has_ended_gets_a_plain_reason() {
    let id = thread::spawn(own_thread_id).join().unwrap();
    eventually("the kernel forgets the thread", || {
        Stack::capture(&[id])[0].to_string().starts_with("    no stack trace: the thread has ended")
    });
}
