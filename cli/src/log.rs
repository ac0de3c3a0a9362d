//! The server's log, on standard error.

use std::collections::BTreeMap;
use std::panic::PanicHookInfo;
use std::{io, thread};

use cofferdam_connector::LogThrottle;
use parking_lot::Mutex;
use tracing::level_filters::LevelFilter;
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};

/// Lines that may wait to be written. More are dropped, because a selector never waits on a log.
const BACKLOG: usize = 16 * 1024;

#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct Args {
    /// The least important lines to log: error, warn, info or debug
    #[arg(long, env = "COFFERDAM_LOG", default_value = "info", value_name = "LEVEL")]
    log_level: LevelFilter,
}

impl Args {
    /// Dropping the guard writes what is left.
    pub(crate) fn start(&self) -> WorkerGuard {
        let writer = NonBlockingBuilder::default().buffered_lines_limit(BACKLOG).thread_name("log");
        let (writer, guard) = writer.finish(io::stderr());
        tracing_subscriber::fmt().with_max_level(self.log_level).with_writer(writer).init();
        // The default hook would make each panicking worker wait for standard error.
        std::panic::set_hook(Box::new(log_panic));
        guard
    }
}

/// Each pool has its own allowance of lines, so that one that keeps panicking hides no other.
fn log_panic(panic: &PanicHookInfo<'_>) {
    static THROTTLES: Mutex<BTreeMap<String, LogThrottle>> = Mutex::new(BTreeMap::new());
    let thread = thread::current();
    let name = thread.name().unwrap_or_default();
    let pool = name.rsplit_once('-').map_or(name, |(pool, _number)| pool);
    let admitted = THROTTLES.lock().entry(pool.into()).or_default().admit();
    if let Some(held_back) = admitted {
        let held_back = (held_back > 0).then_some(held_back);
        let (cause, place) = (panic.payload_as_str(), panic.location().map(ToString::to_string));
        tracing::error!(cause = ?cause.unwrap_or_default(), place, held_back, "panic");
    }
}
