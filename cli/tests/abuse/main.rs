//! The real binary under hostile clients and a hostile machine. Each test starts its own on loopback.
#![cfg(target_os = "linux")]

mod exhaustion;
mod framing;
mod http2;
mod server;
mod slow;
#[path = "../support/mod.rs"]
mod support;
