//! The reuse of connections to Debian's gunicorn 20 with threads, and to uvicorn.

use std::net::SocketAddr;
use std::process::Command;
use std::thread;
use std::time::Duration;

use crate::support::{Client, get};
use crate::{Application, Proxy, SOURCES, free_address, installed};

fn gunicorn() -> (Application, SocketAddr) {
    let (mut command, address) = (Command::new("gunicorn"), free_address());
    command.env("PYTHONDONTWRITEBYTECODE", "1").args(["--threads", "4", "--pythonpath", SOURCES]);
    command.args(["--bind", &address.to_string(), "keep_alive_site:wsgi"]);
    (Application::listening_on(address, &mut command), address)
}

fn uvicorn() -> (Application, SocketAddr) {
    let (mut command, address) = (installed("venv/bin/uvicorn"), free_address());
    command.args([
        "--lifespan=off",
        "--no-proxy-headers",
        "--app-dir",
        SOURCES,
        "keep_alive_site:asgi",
    ]);
    (Application::listening_on(address, command.arg(format!("--port={}", address.port()))), address)
}

#[test]
fn a_post_near_an_upstreams_silent_idle_close_goes_over_a_new_connection() {
    const POST: &str = "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 3\r\n\r\npay";
    let upstreams = [(gunicorn(), 2000), (uvicorn(), 5000)];
    thread::scope(|scope| {
        for ((_, upstream), closes_after) in &upstreams {
            for early in [500, 3, 1, 0] {
                // A proxy for each client, so that nothing else uses its upstream connection.
                scope.spawn(move || {
                    let proxy = Proxy::before(*upstream, &[]);
                    let mut client = Client::connect(proxy.address);
                    let first = client.send(POST).reply();
                    thread::sleep(Duration::from_millis(closes_after - early));
                    let second = client.send(POST).reply();
                    assert_eq!((first.status, second.status), (200, 200));
                    assert_ne!(first.body, second.body, "the port of the proxy's connection");
                });
            }
        }
    });
}

#[test]
fn a_body_that_follows_a_response_without_one_reaches_no_other_client() {
    let (_gunicorn, upstream) = gunicorn();
    let proxy = Proxy::before(upstream, &[]);
    for (method, status) in [("HEAD", 200), ("GET", 204), ("GET", 304)] {
        let mut first = Client::connect(proxy.address);
        first.send(format!("{method} /late/{status} HTTP/1.1\r\nHost: a\r\n\r\n"));
        assert_eq!(first.head().unwrap().status, status);
        // Connections go to the selectors in turn, and each has its own to the upstream.
        for _ in 0..thread::available_parallelism().unwrap().get() {
            let reply = get(proxy.address, "/");
            assert!(reply.status == 200 && reply.body.parse::<u16>().is_ok(), "{reply:?}");
        }
    }
}
