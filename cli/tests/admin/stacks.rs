//! Stack traces of blocked handlers.

use std::hint::black_box;
use std::io::Read;
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use cofferdam::monitor::{Alert, Policy, Stack};
use cofferdam::{Admin, App, Listener, Request, Routes, Server, ServerBuilder, Workers, reply};

use super::*;
use crate::support::PATIENCE;

/// A process traces one running thread at a time, so tests that do so take turns.
static TURN: Mutex<()> = Mutex::new(());
static LOCK: Mutex<()> = Mutex::new(());
static IS_OVER: AtomicBool = AtomicBool::new(false);

fn on_a_mutex(_: Request) -> cofferdam::Result {
    drop(LOCK.lock());
    Ok(reply::text("done"))
}

fn on_a_channel(_: Request) -> cofferdam::Result {
    let (_sender, receiver) = mpsc::channel::<()>();
    while !IS_OVER.load(Relaxed) {
        _ = receiver.recv_timeout(Duration::from_millis(500));
    }
    Ok(reply::text("done"))
}

fn on_a_socket(_: Request) -> cofferdam::Result {
    let (mut socket, _peer) = UnixStream::pair()?;
    socket.set_read_timeout(Some(Duration::from_millis(500)))?;
    while !IS_OVER.load(Relaxed) {
        _ = socket.read(&mut [0]);
    }
    Ok(reply::text("done"))
}

fn in_a_busy_loop(_: Request) -> cofferdam::Result {
    while !black_box(&IS_OVER).load(Relaxed) {}
    Ok(reply::text("done"))
}

fn builder(workers: Workers, routes: Routes) -> ServerBuilder {
    let builder = Server::builder().listener(Listener::http("web", "127.0.0.1:0", workers));
    builder
        .app(App::new("app", "/").handler("/", routes))
        .admin(Admin::new("127.0.0.1:0").token(TOKEN))
}

fn admin_threads(server: &Server) -> String {
    let mut command = cofferdam();
    command.args(["admin", "threads", "--admin", &server.admin_address().unwrap().to_string()]);
    String::from_utf8(command.env("COFFERDAM_ADMIN_TOKEN", TOKEN).output().unwrap().stdout).unwrap()
}

#[test]
fn the_alert_and_admin_threads_name_each_handlers_function() {
    let _turn = TURN.lock();
    let routes = Routes::new().get("/mutex", on_a_mutex).get("/channel", on_a_channel);
    let routes = routes.get("/socket", on_a_socket).get("/loop", in_a_busy_loop);
    let policy = Policy::new(Duration::from_secs(1)).window(Duration::from_secs(3));
    let (sender, alerts) = mpsc::channel();
    let builder = builder(Workers::new(6..=6).watch(policy), routes).stack_traces(true);
    let server =
        builder.alerts(move |alert: &Alert| Ok(sender.send(alert.clone())?)).start().unwrap();

    let held = LOCK.lock().unwrap();
    let paths = ["/mutex", "/mutex", "/channel", "/socket", "/loop"];
    let clients = paths.map(|path| Client::asking(server.address("web").unwrap(), path));
    let reports = [alerts.recv_timeout(PATIENCE).unwrap().body(), admin_threads(&server)];
    IS_OVER.store(true, Relaxed);
    drop(held);

    for report in reports {
        for name in ["on_a_mutex", "on_a_channel", "on_a_socket", "in_a_busy_loop"] {
            assert_eq!(
                report.matches(&format!("at admin::stacks::{name}\n")).count(),
                1,
                "{name}: {report}"
            );
        }
        assert!(report.contains("Stack of 2 workers"), "{report}");
    }
    assert_eq!(clients.map(|mut client| client.reply().status), [200; 5]);
}

#[test]
fn a_library_server_takes_no_traces_unasked() {
    let gate = support::Gate::default();
    let workers = Workers::new(1..=1).watch(Policy::new(Duration::from_millis(10)));
    let builder =
        builder(workers, Routes::new()).app(App::new("gate", "/gate").handler("/", gate.clone()));
    let server = builder.start().unwrap();
    let _blocked = Client::asking(server.address("web").unwrap(), "/gate/");
    eventually("it is blocked", || admin_threads(&server).contains("blocked"));
    assert!(!admin_threads(&server).contains("Stack of"));
    gate.open();
}

/// Computes, and then waits in a read that any handled signal would end with `EINTR`.
fn computes_and_waits(_: Request) -> cofferdam::Result {
    let (mut socket, _peer) = UnixStream::pair()?;
    socket.set_read_timeout(Some(Duration::from_micros(1)))?;
    let start = Instant::now();
    while start.elapsed() < Duration::from_millis(1) {}
    match socket.read(&mut [0]) {
        Err(error) if error.kind() != std::io::ErrorKind::WouldBlock => Err(error.into()),
        _ => Ok(reply::text("done")),
    }
}

#[test]
fn a_thousand_traces_under_load_fail_no_request_and_the_admin_answers_meanwhile() {
    let _turn = TURN.lock();
    let routes = Routes::new().get("/work", computes_and_waits);
    let server = builder(Workers::new(2..=2), routes).start().unwrap();
    let worker_ids =
        || server.threads().iter().filter_map(|it| it.os_thread_id).collect::<Vec<_>>();
    eventually("both workers have started", || worker_ids().len() == 2);
    thread::scope(|scope| {
        let tracer = scope.spawn(|| (0..500).flat_map(|_| Stack::capture(&worker_ids())).collect());
        let mut clients = [(); 2].map(|()| Client::connect(server.address("web").unwrap()));
        while !tracer.is_finished() {
            for client in &mut clients {
                client.ask("/work");
            }
            assert_eq!(get(server.admin_address().unwrap(), "/healthz").status, 200);
            assert_eq!(clients.each_mut().map(|client| client.reply().status), [200; 2]);
        }
        let stacks: Vec<Stack> = tracer.join().unwrap();
        assert!(stacks.iter().any(|stack| stack.to_string().contains("computes_and_waits")));
    });
}
