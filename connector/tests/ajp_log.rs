//! What the AJP listener logs. The rate is limited for each process, so this test has its own.
#![cfg(feature = "ajp")]

#[expect(dead_code, reason = "this test uses a part")]
#[path = "ajp/front.rs"]
mod front;
#[path = "tcp/log.rs"]
mod log;
mod support;

use std::sync::Arc;

use cofferdam_connector::server::Service;
use cofferdam_connector::server::ajp::Ajp;
use front::{Forward, Front, SECRET, get, packet};
use support::{Fixture, routes};

#[test]
fn the_log_names_each_cause_and_is_not_flooded() {
    log::capture();
    let server = Fixture::serving(Service::new(Ajp::new(Arc::new(routes)).secret(SECRET)));
    let wrong_secret = Forward { secret: Some("guess"), ..get("/") }.bytes();
    let oversized = get("/").header("authorization", &"x".repeat(20_000)).bytes();
    for (bytes, cause) in [
        (&b"GET / HTTP/1.1\r\n\r\n"[..], "does not speak AJP"),
        (&packet(&[99]), "packet type 99 is unknown"),
        (&oversized, "larger than the packet-size of 8192"),
        (&wrong_secret, "secret is missing or wrong"),
    ] {
        Front::of(&server).send(bytes).reply();
        assert!(log::text().contains(cause), "{cause}: {}", log::text());
    }
    (0..100).for_each(|_| drop(Front::of(&server).send(&wrong_secret).reply()));
    let log = log::text();
    assert!(log.lines().count() <= 30 && !log.contains(SECRET) && !log.contains("guess"), "{log}");
}
