//! The flags of `cofferdam proxy`, and its defaults.

use std::io::{self, Read, Write};
use std::net::TcpListener;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc;
use std::time::Duration;
use std::{fs, thread};

use serde_json::{Value, json};

use crate::message::{ok, upstream};
use crate::support::{Client, Process, Site, cofferdam, get};
use crate::{Proxy, output_of};

#[test]
fn the_written_files_are_the_same_server() {
    let application = upstream(|request, stream| match request.target_or_status() {
        "/silent" => Ok(()),
        target => {
            let (length, client) =
                (request.header("content-length"), request.header("x-forwarded-for"));
            stream.write_all(&ok(format!("{target} {} {}", length.unwrap(), client.unwrap())))
        }
    });
    let site = Site::empty();
    let spool = site.path("a <folder> & ${NAME}");
    fs::create_dir(&spool).unwrap();
    let flags = [
        ["--trusted-proxies", "10.0.0.0/8,127.0.0.1"],
        ["--response-timeout", "2s"],
        ["--spool-dir", spool.to_str().unwrap()],
    ]
    .concat();
    let write = || {
        let mut command = cofferdam();
        command.args([
            "proxy",
            &application.to_string(),
            "--workers",
            "4",
            "--listen",
            "127.0.0.1:0",
        ]);
        command.args(&flags).arg("--write").arg(site.path("saved")).output().unwrap().status.code()
    };
    assert_eq!([write(), write()], [Some(0), Some(1)], "nothing is overwritten");

    let domain = site.path("saved/domain.xml");
    let report = output_of(cofferdam().args(["check", "--json"]).arg(&domain));
    let report: Value = serde_json::from_str(&report).unwrap();
    assert_eq!((&report["warnings"], &report["pools"][0]["max"]), (&json!([]), &json!(4)));
    assert_eq!((&report["pools"][0]["watched"], &report["pools"][1]), (&json!(true), &Value::Null));

    for proxy in
        [Proxy::before(application, &flags), Proxy::run(cofferdam().arg("serve").arg(&domain))]
    {
        let request = "POST /a%2Fb;c HTTP/1.1\r\nHost: a\r\nX-Forwarded-For: 192.0.2.1\r\n\
                       Transfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n";
        let reply = Client::connect(proxy.address).send(request).reply();
        assert_eq!(reply.body, "/a%2Fb;c 2 192.0.2.1, 127.0.0.1");
        assert_eq!(get(proxy.address, "/silent").status, 504);
    }
}

#[test]
fn a_mistake_is_named_before_the_port_is_bound() {
    let site = Site::empty();
    let not_pem = site.write("not.pem", "text").display().to_string();
    // Had the proxy tried to bind this, it would complain of that.
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let listen = taken.local_addr().unwrap().to_string();
    let good = "127.0.0.1:1";
    let cases: [(&[&str], i32, &str); 14] = [
        (&[], 2, "<UPSTREAM>"),
        (&["8000"], 2, "write host:port"),
        (&["localhost:99999"], 2, "write host:port"),
        (&["ftp://localhost"], 1, "ftp://localhost"),
        (&["http://localhost:1/app"], 1, "is not http://HOST[:PORT]"),
        (&[good, good], 1, "list it once"),
        (&[&listen], 1, "choose another --listen"),
        (&[good, "--trusted-proxies", "10.0.0.0/99"], 2, "10.0.0.0/99"),
        (&[good, "--response-timeout", "0s"], 2, "--response-timeout"),
        (&[good, "--spool-limit", "lots"], 2, "--spool-limit"),
        (&[good, "--spool-dir", &not_pem], 2, "not a directory"),
        (&[good, "--spool-dir", "/proc"], 1, "the spool folder /proc"),
        (&[good, "--cert", &not_pem], 2, "--key"),
        (&[good, "--cert", &not_pem, "--key", &not_pem], 1, "found no certificate"),
    ];
    for (arguments, status, named) in cases {
        let mut proxy = Process::spawn(
            cofferdam().args(["proxy", "--workers", "4", "--listen", &listen]).args(arguments),
        );
        let (code, log) = (proxy.exit_code(), proxy.log());
        assert!(code == Some(status) && log.contains(named), "{arguments:?}: {code:?} {log}");
    }
}

#[test]
fn a_burst_waits_and_the_upstream_never_has_more_than_its_workers() {
    let (running, (record, counts)) = (AtomicUsize::new(0), mpsc::channel());
    let application = upstream(move |_, stream| {
        record.send(running.fetch_add(1, SeqCst) + 1).unwrap();
        thread::sleep(Duration::from_millis(2));
        running.fetch_sub(1, SeqCst);
        stream.write_all(&ok("hello"))
    });
    let proxy = Proxy::before(application, &[]);
    let clients: Vec<_> = (0..500).map(|_| Client::asking(proxy.address, "/")).collect();
    for mut client in clients {
        assert_eq!(client.reply().body, "hello");
    }
    assert!(counts.try_iter().max().unwrap() <= 4);
}

#[test]
fn websockets_and_event_streams_outnumber_the_workers() {
    let (publish, events) = mpsc::channel();
    let application = upstream(move |request, stream| match request.target_or_status() {
        "/socket" => {
            stream.write_all(b"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")?;
            io::copy(&mut stream.try_clone()?, stream).map(drop)
        }
        "/events" => {
            stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n")?;
            publish.send(stream.try_clone()?).map_err(io::Error::other)
        }
        _ => stream.write_all(&ok("hello")),
    });
    let proxy = Proxy::before(application, &[]);
    let open = |request: &str, status| {
        [(); 10].map(|()| {
            let mut client = Client::connect(proxy.address);
            assert_eq!(client.send(request).head().unwrap().status, status);
            client
        })
    };
    let sockets = open(
        "GET /socket HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n",
        101,
    );
    let subscribers = open("GET /events HTTP/1.1\r\nHost: a\r\n\r\n", 200);
    assert_eq!(get(proxy.address, "/").body, "hello");

    for mut client in sockets {
        let mut echo = [0; 4];
        client.send("ping").0.read_exact(&mut echo).unwrap();
        assert_eq!(&echo, b"ping");
    }
    for mut stream in events.iter().take(10) {
        stream.write_all(b"9\r\ndata: 1\n\n\r\n").unwrap();
    }
    for mut client in subscribers {
        assert_eq!(client.chunk().unwrap().unwrap(), "data: 1\n\n");
    }
}
