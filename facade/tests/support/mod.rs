//! What the tests share: a plain HTTP/1 client, and ways to wait.
#![allow(dead_code, unused_imports, reason = "each test binary uses a part")]

mod client;
mod clients;
mod gate;

use std::time::{Duration, Instant};

pub(crate) use client::{Client, Reply, get};
pub(crate) use clients::while_running;
pub(crate) use gate::Gate;

/// Generous, because the tests must hold on a loaded machine.
pub(crate) const PATIENCE: Duration = Duration::from_secs(30);

#[track_caller]
pub(crate) fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !condition() {
        assert!(Instant::now() < deadline, "waited in vain until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// A port that was free a moment ago, for a program that cannot be given port 0.
pub(crate) fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}
