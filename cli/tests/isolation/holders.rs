//! Within one pool of `cofferdam proxy`, what one route holds leaves room for the others.

use std::io::Write;
use std::net::SocketAddr;
use std::process::Command;
use std::thread;
use std::time::Duration;

use crate::mock::{FINE, Responding, Upstream, response};
use crate::support::{Client, Process, Site, eventually, free_port, get};
use crate::{Subject, flood, http_server, limited};

const EVENTS: &str =
    "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n";
const SWITCHED: &str = "HTTP/1.1 101 \r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n";

fn application() -> Responding {
    Responding::new(|head| match head.split(' ').nth(1) {
        Some("/events") => Some(EVENTS.into()),
        Some("/socket") => Some(SWITCHED.into()),
        _ => {
            thread::sleep(Duration::from_millis(20));
            Some(response(200, "fine"))
        }
    })
}

fn proxy(mut command: Command, upstream: &str) -> Subject {
    let [web, admin] = [(); 2].map(|()| SocketAddr::from(([127, 0, 0, 1], free_port())));
    command.args(["proxy", upstream, "--workers", "8", "--listen", &web.to_string()]);
    let process = Process::spawn(command.args(["--admin", &admin.to_string()]));
    eventually("it listens", || [web, admin].iter().all(|it| Client::try_connect(*it).is_ok()));
    Subject { admin, web: Some(web), process, site: Site::empty() }
}

/// A refusal can close the connection before all of it is sent.
fn sending(address: SocketAddr, message: &str) -> Client {
    let mut client = Client::connect(address);
    _ = client.0.get_mut().write_all(message.as_bytes());
    client
}

fn unfinished_upload(sent: usize) -> String {
    let head = "POST /upload HTTP/1.1\r\nHost: a\r\nContent-Length: 900000\r\n\r\n";
    head.to_owned() + &"x".repeat(sent)
}

#[test]
fn a_burst_of_quick_requests_waits_under_a_low_limit_on_open_files() {
    let application = application();
    let subject = proxy(limited("--nofile=1024"), &application.url);
    for mut client in flood(subject.web(), "/page", 400) {
        assert_eq!(client.reply().body, "fine");
    }
}

#[test]
fn one_routes_streams_or_uploads_leave_descriptors_for_pages() {
    let hogs = [
        "GET /events HTTP/1.1\r\nHost: a\r\n\r\n".to_owned(),
        "GET /socket HTTP/1.1\r\nHost: a\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n"
            .into(),
        unfinished_upload(70_000),
    ];
    for hog in hogs {
        let application = application();
        let subject = proxy(limited("--nofile=1024"), &application.url);
        let mut hogs = Vec::new();
        for number in 0..400 {
            if number % 20 == 0 {
                assert_eq!(get(subject.web(), "/page").body, "fine");
            }
            hogs.push(sending(subject.web(), &hog));
        }
        eventually("the last are refused", || subject.refusals("no_descriptor") > 0);
        assert!(subject.metric(&["cofferdam_pool_descriptors"]) > 200);
        let mut upload =
            sending(subject.web(), &unfinished_upload(900_000).replace("/upload", "/page"));
        assert_eq!(upload.reply().body, "fine");
        for mut client in flood(subject.web(), "/page", 20) {
            assert_eq!(client.reply().body, "fine");
        }
    }
}

#[test]
fn unfinished_uploads_take_little_memory_beyond_what_is_counted() {
    const UPLOADS: usize = 500;
    let application = application();
    let subject = proxy(limited("--nofile=4096"), &application.url);
    assert_eq!(get(subject.web(), "/page").body, "fine");
    let before = subject.resident_bytes();
    let upload = |_| {
        thread::sleep(Duration::from_millis(2));
        sending(subject.web(), &unfinished_upload(60_000))
    };
    let _clients: Vec<_> = (0..UPLOADS).map(upload).collect();
    let counted = || subject.metric(&["cofferdam_buffered_bytes"]);
    eventually("all has arrived", || counted() >= UPLOADS * 60_000);
    let uncounted = (subject.resident_bytes() - before).saturating_sub(counted()) / UPLOADS;
    assert!(uncounted < 20_000, "{uncounted} bytes for each");
}

#[test]
fn a_shortage_of_descriptors_closes_only_the_oldest_idle_connections() {
    let ([quiet, busy], site) = ([Upstream::new(), Upstream::new()], Site::empty());
    site.write_domain(&http_server("").replace("<max>2</max>", "<max>100</max>"), &["app"]);
    let handler = |uri, upstream: &Upstream| {
        let upstream = upstream.url();
        format!("<handler><uri>{uri}</uri><proxy>{upstream}</proxy></handler>")
    };
    site.write_app("app", &(handler("/quiet", &quiet) + &handler("/busy", &busy)));
    let subject = Subject::run(limited("--nofile=256"), site, &[]);
    let call =
        |path, upstream: &Upstream| (Client::asking(subject.web(), path), upstream.accept().0);
    let calls: Vec<_> = (0..70).map(|_| call("/app/quiet", &quiet)).collect();
    let answer = |(mut client, mut connection): (Client, Client)| {
        connection.send(FINE);
        assert_eq!(client.reply().body, "fine");
        connection
    };
    let mut idle: Vec<_> = calls.into_iter().map(answer).collect();

    // With these, 230 descriptors are wanted of the 224 that there are for connections.
    let _silent: Vec<_> = (0..20).map(|_| Client::connect(subject.web())).collect();
    let _calls: Vec<_> = (0..70).map(|_| call("/app/busy", &busy)).collect();
    assert!(idle[0].is_closed());
    for connection in &mut idle[35..] {
        connection.0.get_ref().set_nonblocking(true).unwrap();
        assert!(!connection.is_closed());
    }
}
