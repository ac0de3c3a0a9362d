//! The `gateway` command: what it refuses, its queue, and how it stops.

use std::net::TcpListener;
use std::process::Command;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use cofferdam::{App, Connector, Server, Workers};
use rustix::process::Signal;

use crate::support::{Client, Gate, PATIENCE, Process, Site, eventually, get};
use crate::{ANY_PORT, Gateway, SECRET, TWO_WORKERS, WEBTOB, web_engine};

#[track_caller]
fn assert_refused(command: &mut Command, status: i32, cause: &str) {
    let mut process = Process::spawn(command);
    assert_eq!(process.exit_code(), Some(status));
    assert!(process.log().contains(cause), "{}", process.log());
}

/// An engine with one link, and the client whose request the gate holds on it.
fn hold_the_only_link(gateway: &Gateway, gate: &Gate) -> (Server, Client) {
    let server = Server::builder()
        .connector(Connector::webtob("front", gateway.registration, Workers::new(1..=1), SECRET))
        .app(App::new("app", "/app").handler("/", gate.clone()))
        .start()
        .unwrap();
    gateway.await_engine();
    let client = Client::asking(gateway.public, "/app");
    gate.await_entered(1);
    (server, client)
}

#[test]
fn it_does_not_start_without_a_secret_or_its_ports() {
    const VARIABLE: &str = "COFFERDAM_GATEWAY_SECRET";
    let command = || Gateway::command(ANY_PORT, ANY_PORT);
    assert_refused(command().env_remove(VARIABLE), 1, "COFFERDAM_GATEWAY_SECRET is not set");
    assert_refused(command().env(VARIABLE, ""), 1, "COFFERDAM_GATEWAY_SECRET: the secret must");
    assert_refused(command().args(["--register-cert", "chain.pem"]), 2, "--register-key");
    let missing = ["--listen-cert", "/no/chain.pem", "--listen-key", "/no/key.pem"];
    assert_refused(command().args(missing), 1, "cannot read /no/chain.pem");
    assert_refused(&mut Gateway::command("8080", ANY_PORT), 2, "--listen");

    let holder = TcpListener::bind(ANY_PORT).unwrap();
    let taken = holder.local_addr().unwrap().to_string();
    let cause = format!("cannot listen on --register {taken}");
    assert_refused(&mut Gateway::command(ANY_PORT, &taken), 1, &cause);
}

#[test]
fn off_loopback_registration_needs_tls_or_an_opt_out() {
    let command = || Gateway::command(ANY_PORT, "0.0.0.0:0");
    assert_refused(&mut command(), 1, "--allow-plain-text");
    assert!(Gateway::run(command().arg("--allow-plain-text")).registration.ip().is_unspecified());
}

#[test]
fn its_queue_is_bounded_in_places() {
    let (gateway, gate) = (Gateway::start(&["--max-queue", "1"]), Gate::default());
    let _held = hold_the_only_link(&gateway, &gate);
    let (sender, replies) = mpsc::channel();
    thread::scope(|scope| {
        (0..2)
            .for_each(|_| drop(scope.spawn(|| sender.send(get(gateway.public, "/app")).unwrap())));
        let refused = replies.recv_timeout(PATIENCE).unwrap();
        gate.open();
        assert!(refused.status == 503 && refused.body.contains("queue is full"), "{refused:?}");
        assert_eq!(replies.recv_timeout(PATIENCE).unwrap().status, 200);
    });
}

#[test]
fn its_queue_is_bounded_in_time() {
    let (gateway, gate) = (Gateway::start(&["--max-queue-wait", "500ms"]), Gate::default());
    let (_engine, mut held) = hold_the_only_link(&gateway, &gate);
    let refused = get(gateway.public, "/app");
    gate.open();
    assert!(refused.status == 503 && refused.body.contains("in time"), "{refused:?}");
    assert_eq!((held.reply().status, gate.entered()), (200, 1));
}

#[test]
fn a_signal_closes_the_port_and_lets_running_and_queued_requests_finish() {
    for signal in [Signal::TERM, Signal::INT] {
        let (mut gateway, gate) = (Gateway::start(&[]), Gate::default());
        let (_engine, running) = hold_the_only_link(&gateway, &gate);
        gateway.process.signal(Signal::HUP);
        gateway.process.await_log("does not reload");
        let queued = Client::asking(gateway.public, "/app");
        gateway.process.signal(signal);
        gateway.process.await_log("shutting down");
        eventually("the port is closed", || Client::try_connect(gateway.public).is_err());
        // Long enough for a gateway that does not wait to have gone.
        thread::sleep(Duration::from_millis(300));
        gate.open();
        for mut client in [running, queued] {
            let reply = client.reply();
            assert_eq!((reply.status, reply.header("connection")), (200, Some("close")));
        }
        assert_eq!(gateway.process.exit_code(), Some(0));
    }
}

#[test]
fn the_end_of_the_grace_or_a_second_signal_cuts_requests_off() {
    for (grace, second_signal) in [("100ms", None), ("1h", Some(Signal::INT))] {
        let (mut gateway, gate) = (Gateway::start(&["--grace", grace]), Gate::default());
        let (_engine, mut client) = hold_the_only_link(&gateway, &gate);
        gateway.process.signal(Signal::TERM);
        gateway.process.await_log("shutting down");
        second_signal.into_iter().for_each(|signal| gateway.process.signal(signal));
        assert_eq!(gateway.process.exit_code(), Some(3));
        assert!(client.try_reply().is_err());
        gate.open();
    }
}

#[test]
fn forwarding_headers_that_a_client_forges_stop_at_the_engines_proxy() {
    let (gateway, site) = (Gateway::start(&[]), Site::empty());
    let upstream = TcpListener::bind(ANY_PORT).unwrap();
    let connector = gateway.connector(WEBTOB, "front", TWO_WORKERS);
    site.write_domain(&web_engine(&connector), &["shop"]);
    let proxy = format!("<proxy>http://{}</proxy>", upstream.local_addr().unwrap());
    site.write_app("shop", &format!("<handler><uri>/</uri>{proxy}</handler>"));
    let _engine = site.serve(&[]);
    gateway.await_engine();
    let mut client = Client::connect(gateway.public);
    client.send(
        "GET /shop/ HTTP/1.1\r\nHost: a\r\nX-Forwarded-For: 192.0.2.1\r\nForwarded: for=192.0.2.1\r\n\
         X_Forwarded_For: 192.0.2.1\r\nX-Real-IP: 192.0.2.1\r\nCofferdam_Peer: 192.0.2.1\r\n\
         Cofferdam-Peer: 192.0.2.1:1 192.0.2.1:2 https\r\n\r\n",
    );
    let lines = std::io::BufRead::lines(std::io::BufReader::new(upstream.accept().unwrap().0));
    let head: Vec<_> = lines.map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    assert!(head.contains(&"X-Forwarded-For: 127.0.0.1".into()), "{head:?}");
    assert!(!head.concat().contains("192.0.2.1"), "{head:?}");
}
