//! Admission and shares through their public API, on a clock that the tests move.
#![cfg(not(loom))]

mod allocations;
mod fences;
#[cfg(feature = "tower")]
mod layer;
mod queueing;
mod reference;
mod shares;
mod support;
