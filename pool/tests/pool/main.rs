//! The pool through its public API, on real threads.
#![cfg(not(loom))]

mod handles;
mod interrupts;
mod lifecycle;
mod rejection;
mod sizing;
mod support;
mod watching;
