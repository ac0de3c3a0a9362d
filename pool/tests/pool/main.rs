//! The pool through its public API, on real threads.
#![cfg(not(loom))]

mod handles;
mod interrupts;
mod invoke;
mod jdk;
mod lifecycle;
mod model;
mod rejection;
mod run;
mod script;
mod sizing;
mod storage;
mod support;
mod thread_limits;
mod watching;
