//! A watchdog that reports, interrupts and replaces the blocked workers of a thread pool.
//!
//! It samples anything that is [`Watched`]. A [`Policy`] says when a worker counts as blocked and
//! what follows. Each [`Alert`] goes to the `tracing` target [`LOG_TARGET`] and to every [`Sink`].
//!
//! ```
//! use std::{sync::mpsc, time::Duration, time::Instant};
//! use cofferdam_monitor::{Alert, Policy, PoolSample, TaskSample, Watchdog, Watched, WorkerSample};
//!
//! /// One thread that has been on one job since this instant.
//! struct Importer(Instant);
//!
//! impl Watched for Importer {
//!     fn sample(&self, now: Instant) -> PoolSample {
//!         let job = TaskSample::new(1, now - self.0).subject("nightly import");
//!         PoolSample::new(1, 1, [WorkerSample::new("importer").task(job)])
//!     }
//!     fn interrupt(&self, _task: u64) {}
//!     fn set_replacements(&self, _count: usize) {}
//! }
//!
//! let (sender, alerts) = mpsc::channel();
//! let watchdog = Watchdog::builder()
//!     .sink(move |alert: &Alert| Ok(sender.send(alert.clone())?))
//!     .start()?;
//! let policy = Policy::new(Duration::from_millis(10));
//! let _watch = watchdog.watch("imports", Importer(Instant::now()), policy);
//!
//! assert!(alerts.recv()?.body().contains("nightly import"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | Feature | Adds |
//! |---|---|
//! | `mail` | `Mail`, a sink that speaks SMTP |
//! | `pool` | [`Watched`] for `cofferdam_pool::Pool`, and `WatchedPool` |
//! | `serde` | `Serialize` and `Deserialize` for a [`journal::Incident`] |
//! | `stack-traces` | `WatchdogBuilder::stack_traces`: a [`Stack`] in each report |
//!
//! It never kills a thread or restarts a process, and knows nothing of HTTP.

mod alert;
mod coverage;
mod detector;
pub mod journal;
mod kernel;
mod log;
#[cfg(feature = "mail")]
mod mail;
mod outbox;
mod policy;
#[cfg(feature = "pool")]
mod pool;
mod report;
mod sample;
mod security;
mod sink;
mod stack;
mod stack_cache;
mod watch;
mod watchdog;

pub use alert::{Alert, AlertKind, Phase};
pub use detector::Status;
pub use kernel::kernel_wait;
pub use log::LOG_TARGET;
#[cfg(feature = "mail")]
pub use mail::{Mail, MailBuilder, MailError};
pub use policy::{Policy, RatioError, Threshold};
#[cfg(feature = "pool")]
pub use pool::WatchedPool;
pub use report::Report;
pub use sample::{PoolSample, TaskSample, Watched, WorkerSample};
pub use security::Security;
pub use sink::{Sink, SinkError, TemporaryError};
pub use stack::Stack;
pub use watch::Watch;
pub use watchdog::{AlertSender, Watchdog, WatchdogBuilder};
