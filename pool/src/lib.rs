//! A thread pool for blocking work, which adds workers under load and refuses tasks once full.
//!
//! It keeps the contract of Java's `ThreadPoolExecutor`, and adds interrupts that belong to one
//! task, back-pressure for producers, and a view of what each worker is doing.
//!
//! ```
//! use cofferdam_pool::{Pool, Queue};
//! use std::time::Duration;
//!
//! let pool = Pool::builder("orders").workers(2..=8).queue(Queue::Bounded(64)).build()?;
//!
//! let total = pool.submit(|| 19 + 23)?;
//! assert_eq!(total.join()?, 42);
//!
//! if let Err(rejected) = pool.execute(|| println!("shipped")) {
//!     eprintln!("{rejected}");
//! }
//!
//! pool.shutdown();
//! assert!(pool.await_termination(Duration::from_secs(60)));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! It does not poll futures, schedule tasks for later or split work as rayon does, and it never
//! kills a running task: an [interrupt](task) is a request.

pub mod admission;
mod boxes;
mod builder;
mod capacity;
mod error;
mod handle;
mod histogram;
mod idle;
mod invoke;
mod job;
#[cfg(feature = "tower")]
pub mod layer;
mod limits;
mod pool;
mod queue;
mod rejection;
#[cfg(feature = "router")]
mod request_labels;
mod run;
mod runner;
mod shared;
mod slot;
mod snapshot;
mod spin;
mod standby;
mod stats;
mod submit;
mod sync;
pub mod task;
mod task_cell;
mod wait;
mod worker;
mod worker_set;

pub use builder::Builder;
pub use error::{BuildError, JoinError, Panic};
pub use handle::Handle;
pub use histogram::{Histogram, Recorder};
pub use invoke::InvokeError;
pub use job::Task;
pub use limits::{Growth, Queue};
pub use pool::Pool;
pub use rejection::{Cause, Policy, Rejected};
pub use run::{RunError, RunFuture};
pub use snapshot::{RunningTask, Worker};
pub use standby::Reservation;
pub use stats::Stats;
pub use task::{Interrupted, Subject};
