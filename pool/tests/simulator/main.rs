//! Drives the real route learner, labels and rule with seeded traffic, on a virtual clock.
//!
//! `--nocapture` prints the figures. `SEEDS=10` tries each case with that many seeds, and adds the
//! long outages and the pools of 32 workers.
#![cfg(not(loom))]

mod application;
mod engine;
mod flows;
mod healthy;
mod long_jobs;
mod no_harm;
mod outages;
mod outcome;
mod play;
mod random_sites;
mod recovery;
mod routes;
mod site;
mod workers;
