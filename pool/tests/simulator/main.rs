//! Drives the real route learner and the real fence rule with seeded traffic, on a virtual clock.
//!
//! `--nocapture` prints the figures. `SEEDS=20` tries each case with that many seeds, not one.
#![cfg(not(loom))]

mod engine;
mod healthy;
mod incidents;
mod outcome;
mod recovery;
mod traffic;
