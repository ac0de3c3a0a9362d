//! The server's log, on standard error.

use std::io;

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
        std::panic::set_hook(Box::new(|panic| {
            let place = panic.location().map(ToString::to_string);
            tracing::error!(cause = ?panic.payload_as_str().unwrap_or_default(), place, "panic");
        }));
        guard
    }
}
