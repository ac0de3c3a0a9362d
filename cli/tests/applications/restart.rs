//! Requests wait for an application that restarts.

use std::io::{BufReader, Write};
use std::net::{SocketAddr, TcpListener};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use crate::message::{Message, ok};
use crate::support::{Client, Site, eventually, get, while_running};
use crate::{Application, Proxy, SOURCES, free_address};

const WORKERS: usize = 2;

fn gunicorn(bind: &str) -> Application {
    let mut command = Command::new("gunicorn");
    command.args([
        &format!("--workers={WORKERS}"),
        "--bind",
        bind,
        "--chdir",
        SOURCES,
        "environ_site",
    ]);
    Application::start(command.env("PYTHONDONTWRITEBYTECODE", "1"), |it| {
        it.log().contains("Listening")
    })
}

/// A `POST`, which is never sent twice.
fn post(address: SocketAddr) -> Client {
    let mut client = Client::connect(address);
    client.send("POST /orders HTTP/1.1\r\nHost: a\r\nContent-Length: 0\r\n\r\n");
    client
}

#[test]
fn a_hard_restart_of_gunicorn_fails_only_what_it_had_been_sent() {
    let site = Site::empty();
    for bind in [free_address().to_string(), format!("unix:{}", site.path("app.sock").display())] {
        let application = gunicorn(&bind);
        let proxy = Proxy::start(&[&bind, &format!("--workers={WORKERS}")]);
        let (served, failed) = (AtomicUsize::new(0), AtomicUsize::new(0));
        let client = || {
            let is_served = post(proxy.address).try_reply().is_ok_and(|it| it.status == 200);
            if is_served { &served } else { &failed }.fetch_add(1, SeqCst);
            thread::sleep(Duration::from_millis(20));
            1
        };
        let await_answers = || {
            let goal = served.load(SeqCst) + 50;
            eventually("requests are served", || served.load(SeqCst) >= goal);
        };
        let mut restarted = None;

        while_running(&[&client, &client, &client, &client, &client, &client], |_| {
            await_answers();
            drop(application);
            proxy.process.await_log("cannot connect");
            let burst: Vec<_> = (0..100).map(|_| post(proxy.address)).collect();
            // Longer than it takes for a request in a place to look hung.
            thread::sleep(Duration::from_millis(3200));
            restarted = Some(gunicorn(&bind));
            burst.into_iter().for_each(|mut it| assert_eq!(it.reply().status, 200));
            await_answers();
        });
        let log = proxy.process.log();
        let lines = || log.lines().filter(|it| it.contains("cannot proxy"));
        let (refused, broken): (Vec<_>, Vec<_>) =
            lines().partition(|it| it.contains("cannot connect"));
        assert!(failed.load(SeqCst) <= broken.len(), "{failed:?} failed: {log}");
        assert!(refused.len() <= 2 * WORKERS, "only those that had a place connect: {log}");
        assert!(!log.contains("fence"), "{log}");
        println!("{bind}: {served:?} served, and {failed:?} failed that had been sent");
    }
}

#[test]
fn the_wait_runs_from_when_the_upstream_went_away_and_begins_anew_with_the_next_outage() {
    let (address, wait) = (free_address(), Duration::from_secs(2));
    let proxy = Proxy::before(address, &["--wait-for-upstream=2s"]);
    for _ in 0..2 {
        let began = Instant::now();
        assert_eq!(get(proxy.address, "/").status, 502);
        assert!(began.elapsed() >= wait);
        let began = Instant::now();
        assert_eq!(get(proxy.address, "/").status, 502);
        assert!(began.elapsed() < wait);
        // With no request to show it, the proxy finds out by itself.
        drop(
            TcpListener::bind(address)
                .unwrap()
                .accept()
                .map(|it| Message::read(&mut BufReader::new(it.0))),
        );
        thread::sleep(Duration::from_millis(100));
    }
}

#[test]
fn the_first_upstream_to_return_gets_the_requests_whose_clients_still_wait() {
    let addresses = [free_address(), free_address()];
    let proxy =
        Proxy::start(&[&addresses[0].to_string(), &addresses[1].to_string(), "--workers=1"]);
    let mut patient = Client::asking(proxy.address, "/patient");
    proxy.process.await_log("cannot connect");
    Client::asking(proxy.address, "/impatient").reset();
    let mut later = Client::asking(proxy.address, "/later");
    thread::sleep(Duration::from_millis(200));

    let (listener, mut targets) = (TcpListener::bind(addresses[1]).unwrap(), Vec::new());
    while targets.len() < 2 {
        let (mut stream, _) = listener.accept().unwrap();
        if let Ok(request) = Message::read(&mut BufReader::new(&stream)) {
            targets.push(request.target_or_status().to_owned());
            stream.write_all(&ok("back")).unwrap();
        }
    }
    targets.sort();
    assert_eq!(targets, ["/later", "/patient"]);
    assert_eq!([patient.reply().body, later.reply().body], ["back", "back"]);
}
