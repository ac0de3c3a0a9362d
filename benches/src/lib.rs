//! The pool's benchmarks, which `cargo xtask bench pool` runs and judges.
//!
//! Each workload is written once and runs on every [`Peer`]. `peers/PoolPeer.java` is its twin.
//!
//! ```
//! use cofferdam_benches::{Body, Peer, time_tasks};
//!
//! let pool = cofferdam_pool::Pool::start(2);
//! println!("{:?}", time_tasks(&pool, Body::Capturing, 1, 1000));
//! ```
//!
//! The servers' benchmarks are not here: they are in `xtask`.

mod peers;
mod workload;

pub use peers::{Peer, Visitor, visit_peers};
pub use workload::{Body, round_trips, time_tasks};
