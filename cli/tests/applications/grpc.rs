//! A grpcio client and service, over HTTP/2 on both sides of the proxy.

use std::process::Command;

use crate::support::eventually;
use crate::{Application, Proxy, SOURCES, installed, output_of};

const RESULTS: &str = r"True {'note-bin': b'\x00\xff'}
NOT_FOUND no such thing: é
UNIMPLEMENTED Method not found!
b'1'
b'2'
b'3'
DATA_LOSS after three
b'1000000'
b'PING'
b'PONG'
[] OK
";

fn peer() -> Command {
    let mut python = installed("venv/bin/python");
    python.env("PYTHONUTF8", "1").arg(format!("{SOURCES}/grpc_peer.py"));
    python
}

#[test]
fn unary_and_streaming_calls_and_their_errors_pass() {
    let (_service, direct) = Application::announcing("listens on ", &mut peer());
    let direct = direct.parse().unwrap();
    let proxy = Proxy::before(direct, &["--http2"]);
    for address in [direct, proxy.address] {
        assert_eq!(output_of(peer().arg(address.to_string())), RESULTS);
    }
}

#[test]
fn a_quiet_stream_that_is_cancelled_ends_its_handler_and_frees_its_place() {
    let (service, direct) = Application::announcing("listens on ", &mut peer());
    let proxy = Proxy::before(direct.parse().unwrap(), &["--http2"]);
    output_of(peer().args([&proxy.address.to_string(), "cancel"]));
    eventually("every handler has ended", || {
        service.0.log().matches("a watch ended").count() == 18
    });
}
