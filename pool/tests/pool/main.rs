//! The pool through its public API, on real threads.
#![cfg(not(loom))]

mod handles;
mod interrupts;
mod jdk;
mod lifecycle;
mod model;
mod rejection;
mod script;
mod sizing;
mod storage;
mod support;
mod thread_limits;
mod watching;
