//! Admission and shares through their public API, on a clock that the tests move.
#![cfg(not(loom))]

mod allocations;
mod fences;
mod queueing;
mod reference;
mod shares;
mod support;
