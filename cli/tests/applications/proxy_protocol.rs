//! The PROXY protocol, from HAProxy and from a balancer that is played byte by byte.

use std::io::{Read, Write};
use std::net::SocketAddr;
use std::process::Command;
use std::time::Duration;
use std::{fs, thread};

use crate::message::{ok, upstream};
use crate::support::{Client, Site, eventually};
use crate::{Application, Proxy, curl, free_address};

const TEXT: &[u8] = b"PROXY TCP4 192.0.2.1 192.0.2.2 5555 443\r\n";
const GET: &str = "GET / HTTP/1.1\r\nHost: a\r\nX-Forwarded-For: 192.0.2.66\r\n\r\n";

/// Answers with `X-Forwarded-For`.
fn application() -> SocketAddr {
    upstream(|request, stream| stream.write_all(&ok(request.header("x-forwarded-for").unwrap())))
}

fn binary(command: u8, family: u8, rest: &[u8]) -> Vec<u8> {
    let length = u16::try_from(rest.len()).unwrap().to_be_bytes();
    [b"\r\n\r\n\0\r\nQUIT\n", &[command, family][..], &length, rest].concat()
}

#[test]
fn haproxy_gives_the_real_address_to_the_application_and_the_log() {
    let site = Site::empty();
    let (pem, log) = (site.identity("tls.pem", "localhost"), site.path("access.log"));
    let (pem, log) = (pem.to_str().unwrap(), log.to_str().unwrap());
    for (scheme, tls) in [("http", &[][..]), ("https", &["--cert", pem, "--key", pem])] {
        let flags = [&["--proxy-protocol", "--access-log", log], tls].concat();
        let proxy = Proxy::before(application(), &flags);
        let fronts = ["send-proxy", "send-proxy-v2"].map(|option| (option, free_address()));
        let check_tls = if tls.is_empty() { "" } else { "check-ssl verify none" };
        let mut configuration = "defaults\n mode tcp\n option httpchk /checked\n".to_owned();
        for (option, front) in fronts {
            configuration += &format!(
                "listen {option}\n bind {front}\n server a {} {option} check check-send-proxy {check_tls} inter 100\n",
                proxy.address
            );
        }
        let mut haproxy = Command::new("/usr/sbin/haproxy");
        haproxy.arg("-db").arg("-f").arg(site.write("haproxy.cfg", configuration));
        let _haproxy = Application::listening_on(fronts[1].1, &mut haproxy);

        for ((option, front), client) in fronts.into_iter().zip(["127.0.0.5", "127.0.0.6"]) {
            let url = format!("{scheme}://{front}/{scheme}/{option}");
            let forged = "X-Forwarded-For: 192.0.2.66";
            assert_eq!(curl(&["-k", "--interface", client, "-H", forged, &url]), client);
            eventually("the log has the client and a health check", || {
                let (log, path) =
                    (fs::read_to_string(log).unwrap(), format!("/{scheme}/{option} "));
                log.lines().any(|it| it.starts_with(client) && it.contains(&path))
                    && log.lines().any(|it| it.starts_with("127.0.0.1 ") && it.contains("/checked"))
            });
        }
        assert!(!proxy.process.log().contains("closed a connection"));
        drop(proxy);
        fs::remove_file(log).unwrap();
    }
}

#[test]
fn a_header_is_understood_however_it_arrives() {
    let proxy = Proxy::before(application(), &["--proxy-protocol"]);
    let addresses = [192, 0, 2, 1, 192, 0, 2, 2, 0, 1, 0, 2];
    let padded = [&addresses[..], &[0x04, 0x08, 0x00], &[0; 0x800]].concat();
    let cases: [(&[u8], &str); 7] = [
        (TEXT, "192.0.2.1"),
        (b"PROXY TCP6 2001:db8::1 2001:db8::2 1 2\r\n", "2001:db8::1"),
        (b"PROXY TCP6 ::ffff:192.0.2.1 ::1 1 2\r\n", "192.0.2.1"),
        (b"PROXY UNKNOWN\r\n", "127.0.0.1"),
        (&binary(0x21, 0x11, &addresses), "192.0.2.1"),
        (&binary(0x21, 0x11, &padded), "192.0.2.1"),
        (&binary(0x20, 0x11, &addresses), "127.0.0.1"),
    ];
    for (header, address) in cases {
        let stream = [header, GET.as_bytes()].concat();
        for split in [0, 1, 14, header.len() - 1, header.len(), header.len() + 1] {
            let mut client = Client::connect(proxy.address);
            client.send(&stream[..split]);
            thread::sleep(Duration::from_millis(3));
            assert_eq!(client.send(&stream[split..]).reply().body, address, "split at {split}");
        }
    }
}

#[test]
fn only_a_trusted_peer_with_a_valid_header_is_served() {
    let is_closed_unanswered = |proxy: &Proxy, header: &[u8]| {
        let mut client = Client::connect(proxy.address);
        _ = client.0.get_mut().write_all(&[header, GET.as_bytes()].concat());
        !matches!(client.0.read(&mut [0]), Ok(1))
    };
    let proxy = Proxy::before(application(), &["--proxy-protocol"]);
    let endless = format!("PROXY UNKNOWN {}\r\n", "a".repeat(100));
    for header in [b"", &b"PROXY TCP4 a b 1 2\r\n"[..], endless.as_bytes(), &binary(0x22, 0, b"")] {
        assert!(is_closed_unanswered(&proxy, header), "{header:?}");
    }
    proxy.process.await_log("does not begin with a valid PROXY header");

    let proxy = Proxy::before(application(), &["--proxy-protocol", "--trusted-proxies=10.0.0.0/8"]);
    assert!(is_closed_unanswered(&proxy, TEXT));
    proxy.process.await_log("is not trusted to send a PROXY header");

    let proxy = Proxy::before(application(), &[]);
    assert_eq!(
        Client::connect(proxy.address).send([TEXT, GET.as_bytes()].concat()).reply().status,
        400
    );
}

#[test]
fn limits_count_the_client_and_allowed_servers_are_the_balancers() {
    let site = Site::empty();
    let settings = "<proxy-protocol-from>localhost</proxy-protocol-from>
        <server-access-control>true</server-access-control><allowed-server>localhost</allowed-server>
        <thread-pool>";
    let pool = "<min>0</min><max>4</max><max-per-client>1</max-per-client>";
    site.write_domain(&Site::http_server(pool).replace("<thread-pool>", settings), &["shop"]);
    site.write_app("shop", "<handler><uri>/</uri><name>demo</name></handler>");
    let process = site.serve(&[]);
    let ask = |number: u8, target: &str| {
        let mut client = Client::connect(process.address("http1"));
        client.send(format!("PROXY TCP4 192.0.2.{number} 192.0.2.9 1 2\r\n")).ask(target);
        client
    };
    let mut stream = ask(1, "/shop/stream?n=100&ms=100");
    assert_eq!(stream.head().unwrap().status, 200);
    assert_eq!([1, 2].map(|client| ask(client, "/shop/hello").reply().status), [429, 200]);
}

#[test]
fn a_fence_names_the_client_whose_requests_hang() {
    let application = upstream(|request, stream| match request.header("x-forwarded-for") {
        Some("192.0.2.1") => Ok(()),
        _ => stream.write_all(&ok("hello")),
    });
    let proxy = Proxy::start(&[&application.to_string(), "--workers=8", "--proxy-protocol"]);
    let ask = |number: usize, target: &str| {
        let mut client = Client::connect(proxy.address);
        client.send(format!("PROXY TCP4 192.0.2.{number} 192.0.2.99 1 2\r\n")).ask(target);
        client
    };
    let (pages, mut hanging) = (["/cart", "/news", "/help", "/about"], Vec::new());
    for turn in 0..200 {
        assert_eq!(ask(2 + turn % 7, pages[turn % 4]).reply().status, 200);
    }
    eventually("a fence names the client", || {
        let turn = hanging.len();
        hanging.push(ask(1, pages[turn % 4]));
        assert_eq!(ask(2 + turn % 7, pages[turn % 4]).reply().status, 200);
        thread::sleep(Duration::from_millis(100));
        proxy.process.log().lines().any(|it| it.contains("fence") && it.contains("192.0.2.1"))
    });
}
