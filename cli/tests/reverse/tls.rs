//! TLS on the link, and on the gateway's public port.

use std::io::Read;
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use rustix::process::Signal;

use crate::support::{Site, get};
use crate::{ANY_PORT, Gateway, TWO_WORKERS, WEBTOB, shop};

fn with_tls(port: &str, identity: &Path) -> Gateway {
    let mut command = Gateway::command(ANY_PORT, ANY_PORT);
    command.arg(format!("--{port}-cert")).arg(identity);
    Gateway::run(command.arg(format!("--{port}-key")).arg(identity))
}

#[test]
fn an_engine_registers_over_tls_once_a_reload_has_given_it_the_right_roots() {
    let keys = Site::empty();
    let gateway = with_tls("register", &keys.identity("gateway.pem", "front.test"));
    let ssl = "<ssl><ca-file>roots.pem</ca-file><server-name>front.test</server-name></ssl>";
    let site = shop(&gateway.connector(WEBTOB, "front", &format!("{ssl}{TWO_WORKERS}")));
    site.identity("roots.pem", "front.test");
    let engine = site.serve(&[]);
    engine.await_log("invalid peer certificate");
    assert_eq!(get(gateway.public, "/shop/hello").status, 503);

    std::fs::copy(keys.path("gateway.pem"), site.path("roots.pem")).unwrap();
    engine.signal(Signal::HUP);
    gateway.await_engine();
    assert_eq!(get(gateway.public, "/shop/reports").json()["pool"], "context/shop/reports");
}

#[test]
fn an_engine_without_tls_is_told_that_the_ends_may_differ() {
    let keys = Site::empty();
    let gateway = with_tls("register", &keys.identity("gateway.pem", "front.test"));
    let site = shop(&gateway.connector(WEBTOB, "front", TWO_WORKERS));
    site.serve(&[]).await_log("do both ends use TLS or neither?");
    assert_eq!(gateway.registrations("front"), 0);
}

#[test]
fn the_public_port_takes_tls() {
    let keys = Site::empty();
    let identity = keys.identity("gateway.pem", "127.0.0.1");
    let gateway = with_tls("listen", &identity);
    let site = shop(&gateway.connector(WEBTOB, "front", TWO_WORKERS));
    let _engine = site.serve(&[]);
    gateway.process.await_log("registered a link");
    let mut curl = Command::new("curl");
    curl.args(["--silent", "--show-error", "--noproxy", "*", "--max-time", "30", "--retry", "5"]);
    curl.arg("--cacert").arg(identity).arg(format!("https://{}/shop/hello", gateway.public));
    let output = curl.output().expect("curl is installed");
    assert!(output.stdout.ends_with(b"Hello, World!"), "{output:?}");
}

#[test]
fn a_handshake_that_hangs_does_not_hold_up_a_shutdown() {
    let silent_gateway = TcpListener::bind(ANY_PORT).unwrap();
    let keys = Site::empty();
    let connector = format!(
        "<{WEBTOB}><name>front</name><secret>s</secret>{TWO_WORKERS}
           <ssl><ca-file>{}</ca-file></ssl>
           <network-address><ip-address>127.0.0.1</ip-address><port>{}</port></network-address>
         </{WEBTOB}>",
        keys.identity("roots.pem", "127.0.0.1").display(),
        silent_gateway.local_addr().unwrap().port()
    );
    let site = shop(&connector);
    let mut engine = site.serve(&[]);
    let (mut link, _) = silent_gateway.accept().unwrap();
    link.read_exact(&mut [0]).unwrap();
    let began = Instant::now();
    engine.signal(Signal::TERM);
    assert_eq!(engine.exit_code(), Some(0));
    // The handshake's own limit is 5 s.
    assert!(began.elapsed() < Duration::from_secs(4), "{:?}", began.elapsed());
}
