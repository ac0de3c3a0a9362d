//! The server's log, on standard error.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::panic::PanicHookInfo;
use std::sync::{Arc, OnceLock};
use std::{mem, thread};

use cofferdam_connector::LogThrottle;
use parking_lot::Mutex;
use tracing::level_filters::LevelFilter;
use tracing_appender::non_blocking::{ErrorCounter, NonBlocking, NonBlockingBuilder, WorkerGuard};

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
        let (writer, guard) = in_background(io::stderr());
        tracing_subscriber::fmt().with_max_level(self.log_level).with_writer(writer).init();
        // The default hook would make each panicking worker wait for standard error.
        std::panic::set_hook(Box::new(log_panic));
        guard
    }
}

fn in_background(output: impl Write + Send + 'static) -> (NonBlocking, WorkerGuard) {
    let dropped = Arc::new(OnceLock::new());
    let builder = NonBlockingBuilder::default().buffered_lines_limit(BACKLOG).thread_name("log");
    let (writer, guard) = builder.finish(Output { output, dropped: Arc::clone(&dropped), told: 0 });
    dropped.get_or_init(|| writer.error_counter());
    (writer, guard)
}

/// Says how many lines were dropped, once the backlog has been written.
struct Output<W> {
    output: W,
    dropped: Arc<OnceLock<ErrorCounter>>,
    told: usize,
}

impl<W: Write> Write for Output<W> {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.output.write(line)
    }

    fn flush(&mut self) -> io::Result<()> {
        let dropped = self.dropped.get().map_or(0, ErrorCounter::dropped_lines);
        if let count @ 1.. = dropped - mem::replace(&mut self.told, dropped) {
            writeln!(self.output, "The log was too slow: {count} lines were dropped")?;
        }
        self.output.flush()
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

#[cfg(test)]
mod tests {
    use std::io::BufRead;

    use super::*;

    #[test]
    fn each_line_is_either_written_or_counted() {
        let (unread, output) = io::pipe().unwrap();
        let (mut writer, _guard) = in_background(output);
        let line = "x".repeat(200);
        (0..2 * BACKLOG).for_each(|_| writer.write_all(format!("{line}\n").as_bytes()).unwrap());
        let mut lines = io::BufReader::new(unread).lines().map(Result::unwrap);
        let mut missing = 2 * BACKLOG;
        while missing > 0 {
            let count = lines.next().unwrap().split(' ').find_map(|word| word.parse().ok());
            missing -= count.unwrap_or(1);
        }
        assert!(writer.error_counter().dropped_lines() > 0);
    }
}
