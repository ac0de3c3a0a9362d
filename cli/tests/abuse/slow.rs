//! The four modes of slowhttptest, each with many more connections than there are workers.

use std::fs;
use std::process::Command;

use crate::server::{LARGE_FILE, Server, WORKERS};
use crate::support::{Client, Process, eventually};

const IMPATIENT: &str = "<head-timeout>1500</head-timeout><stall-timeout>1500</stall-timeout>";
const CONNECTIONS: usize = 40;

fn slowhttptest(server: &Server, path: &str, mode: &str) -> Command {
    let mut tool = Command::new("slowhttptest");
    tool.args(["-c", &CONNECTIONS.to_string(), "-r", "200", "-p", "20"]).args(mode.split(' '));
    tool.args(["-u", &format!("http://{}{path}", server.address)]);
    tool
}

/// The tool ends early only if the server closes on it. Its own limit is far above the server's.
fn is_thrown_out(server: &Server, path: &str, mode: &str) {
    let mut tool = slowhttptest(server, path, &format!("-l 20 {mode}"));
    let output = server.serves_during(|| tool.output().expect("slowhttptest is installed"));
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains("No open connections left"), "{report}");
    server.await_no_connections();
}

#[test]
fn slow_headers_end_at_the_head_timeout() {
    is_thrown_out(&Server::start(IMPATIENT), "/demo/hello", "-H -i 1");
}

#[test]
fn slow_bodies_end_at_the_minimum_rate() {
    is_thrown_out(&Server::start(IMPATIENT), "/demo/echo", "-B -i 1 -s 8192");
}

/// An orderly close would leave the kernel feeding them from a buffer of megabytes each.
#[test]
fn slow_readers_are_reset() {
    let server = Server::start(IMPATIENT);
    // It reads too slowly to notice the reset, and outlasts our patience.
    let mode = "-l 45 -X -w 512 -y 1024 -n 1 -z 32";
    let _tool = Process::spawn(&mut slowhttptest(&server, LARGE_FILE, mode));
    server.serves_during(|| {
        eventually("the downloads stall", || backed_up_sockets(&server) > WORKERS);
        eventually("the kernel holds nothing for them", || backed_up_sockets(&server) == 0);
    });
    server.await_no_connections();
}

/// Counts the server's sockets with unsent output, including those that it has closed.
fn backed_up_sockets(server: &Server) -> usize {
    let port = format!(":{:04X}", server.address.port());
    let is_backed_up = |line: &&str| {
        let fields: Vec<_> = line.split_whitespace().collect();
        fields[1].ends_with(&port) && !fields[4].starts_with("00000")
    };
    fs::read_to_string("/proc/net/tcp").unwrap().lines().filter(is_backed_up).count()
}

#[test]
fn overlapping_ranges_cost_no_more_than_the_file() {
    let server = Server::start("");
    let ranges: Vec<_> = (0..2000).map(|end| format!("0-{end}")).collect();
    let ranges = ranges.join(",");
    let request =
        format!("GET /files/small.txt HTTP/1.1\r\nHost: t\r\nRange: bytes={ranges}\r\n\r\n");
    let reply = Client::connect(server.address).send(request).reply();
    assert_eq!((reply.status, reply.body.len()), (200, 4096));
    is_thrown_out(&server, "/files/small.txt", "-R -t GET -a 5 -b 2000");
}
