//! The reuse of connections to Debian's gunicorn 20 with threads, and to uvicorn.

use std::net::SocketAddr;
use std::process::Command;

use crate::support::{Client, get};
use crate::{Application, Proxy, SOURCES, free_address};

fn gunicorn() -> (Application, SocketAddr) {
    let (mut command, address) = (Command::new("gunicorn"), free_address());
    command.env("PYTHONDONTWRITEBYTECODE", "1").args(["--threads", "4", "--pythonpath", SOURCES]);
    command.args(["--bind", &address.to_string(), "keep_alive_site:wsgi"]);
    (Application::listening_on(address, &mut command), address)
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
        for _ in 0..std::thread::available_parallelism().unwrap().get() {
            let reply = get(proxy.address, "/");
            assert!(reply.status == 200 && reply.body.parse::<u16>().is_ok(), "{reply:?}");
        }
    }
}
