//! What the engine holds when nothing is going on.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::process::Process;
use super::wait_until;
use crate::bench::report::Table;

/// Longer than any of its threads idles before it ends.
const QUIET: Duration = Duration::from_secs(6);
/// The allocator keeps some of each new peak.
const SLACK_KIB: u64 = 8 * 1024;

#[derive(Clone, Copy)]
pub(super) struct Footprint {
    /// Resident and not backed by a file, which leaves out the pages of the binary.
    memory_kib: u64,
    threads: u64,
    descriptors: u64,
}

impl Footprint {
    /// Waits until the threads and descriptors have stopped falling. They rise for a moment
    /// whenever the state folder is written.
    pub(super) fn at_rest(engine: &Process) -> Result<Self> {
        let (mut last, mut since) = (Self::of(engine)?, Instant::now());
        wait_until("the engine comes to rest", || {
            let now = Self::of(engine)?;
            if now.threads < last.threads || now.descriptors < last.descriptors {
                (last, since) = (now, Instant::now());
            }
            Ok(since.elapsed() >= QUIET)
        })?;
        Ok(Self { memory_kib: Self::of(engine)?.memory_kib, ..last })
    }

    /// Waits until the engine is back within this footprint, and prints both.
    pub(super) fn ensure_back_within(self, engine: &Process) -> Result<()> {
        let allowed = Self { memory_kib: self.memory_kib + SLACK_KIB, ..self };
        let mut last = self;
        let regained =
            wait_until("memory, threads and descriptors are as after the warm-up", || {
                last = Self::of(engine)?;
                Ok(last.figures().iter().zip(allowed.figures()).all(|(&now, most)| now <= most))
            });
        let mut table = Table::new(["", "Memory (KiB)", "Threads", "Descriptors"]);
        for (label, footprint) in [("Warm", self), ("At the end", last), ("Allowed", allowed)] {
            table.row(
                [label.to_owned()].into_iter().chain(footprint.figures().map(|it| it.to_string())),
            );
        }
        table.print("The engine at rest");
        regained
    }

    fn figures(self) -> [u64; 3] {
        [self.memory_kib, self.threads, self.descriptors]
    }

    fn of(engine: &Process) -> Result<Self> {
        let descriptors = fs::read_dir(engine.proc_path("fd")?)?.count() as u64;
        Ok(Self {
            memory_kib: engine.status_number("RssAnon:")?,
            threads: engine.status_number("Threads:")?,
            descriptors,
        })
    }
}
