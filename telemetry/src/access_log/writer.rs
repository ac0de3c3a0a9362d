//! Appends lines to a file from a thread of its own, and drops what the disk does not take.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;
use std::{mem, thread};

use crossbeam_utils::CachePadded;
use parking_lot::{Condvar, Mutex};

/// Each selector appends to a buffer of its own, unless there are more selectors than this.
const BUFFERS: usize = 16;
/// Bytes that may wait in one buffer.
const BACKLOG: usize = 4 << 20;
/// How long lines gather before a write.
const GATHER: Duration = Duration::from_millis(20);
/// How long a close waits for the disk.
const LAST_WRITE: Duration = Duration::from_secs(2);

pub(super) struct Writer(Arc<LogQueue>);

#[derive(Default)]
struct LogQueue {
    buffers: [CachePadded<Mutex<Vec<u8>>>; BUFFERS],
    pending: Mutex<Pending>,
    changed: Condvar,
}

#[derive(Default)]
struct Pending {
    has_lines: bool,
    dropped: u64,
    reopen: bool,
    closing: bool,
    closed: bool,
}

impl Writer {
    pub(super) fn start(path: PathBuf) -> io::Result<Self> {
        let output = Output { file: open(&path)?, path, is_failing: false, is_mid_line: false };
        let queue = Arc::new(LogQueue::default());
        let writer = Self(Arc::clone(&queue));
        thread::Builder::new().name("access-log".into()).spawn(move || queue.work(output))?;
        Ok(writer)
    }

    /// Has `write` add one line, with no line end.
    pub(super) fn append(&self, write: impl FnOnce(&mut Vec<u8>)) {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local!(static OWN: usize = THREADS.fetch_add(1, Relaxed) % BUFFERS);
        let mut lines = self.0.buffers[OWN.with(|own| *own)].lock();
        let waiting = lines.len();
        if waiting < BACKLOG {
            write(&mut lines);
            lines.push(b'\n');
        }
        drop(lines);
        if waiting >= BACKLOG {
            self.0.pending.lock().dropped += 1;
        } else if waiting == 0 {
            self.0.pending.lock().has_lines = true;
            self.0.changed.notify_all();
        }
    }

    pub(super) fn dropped(&self) -> u64 {
        self.0.pending.lock().dropped
    }

    pub(super) fn reopen(&self) {
        self.0.pending.lock().reopen = true;
        self.0.changed.notify_all();
    }

    pub(super) fn close(&self) {
        let mut pending = self.0.pending.lock();
        if !mem::replace(&mut pending.closing, true) {
            self.0.changed.notify_all();
            self.0.changed.wait_while_for(&mut pending, |pending| !pending.closed, LAST_WRITE);
        }
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.close();
    }
}

impl LogQueue {
    fn work(&self, mut output: Output) {
        let (mut lines, mut closing) = (Vec::new(), false);
        while !closing {
            let mut pending = self.pending.lock();
            self.changed.wait_while(&mut pending, |it| !it.has_lines && !it.reopen && !it.closing);
            self.changed.wait_while_for(&mut pending, |it| !it.reopen && !it.closing, GATHER);
            pending.has_lines = false;
            let reopen = mem::take(&mut pending.reopen);
            closing = pending.closing;
            drop(pending);

            for buffer in self.buffers.iter().filter(|it| !it.lock().is_empty()) {
                mem::swap(&mut lines, &mut buffer.lock());
                let lost = output.write(&lines);
                self.pending.lock().dropped += lost;
                lines.clear();
            }
            if reopen {
                output.reopen();
            }
        }
        self.pending.lock().closed = true;
        self.changed.notify_all();
    }
}

struct Output<F = File> {
    path: PathBuf,
    file: F,
    is_failing: bool,
    /// Whether the disk filled up in the middle of a line.
    is_mid_line: bool,
}

/// A new file is closed to other users: it says who asked for what.
fn open(path: &Path) -> io::Result<File> {
    File::options().create(true).append(true).mode(0o640).open(path)
}

impl Output {
    fn reopen(&mut self) {
        match open(&self.path) {
            Ok(file) => self.file = file,
            Err(error) => {
                tracing::error!(path = ?self.path, %error, "cannot reopen the access log")
            }
        }
    }
}

impl<F: Write> Output<F> {
    /// Returns how many of the lines were lost.
    fn write(&mut self, mut lines: &[u8]) -> u64 {
        let outcome = self.write_rest(&mut lines);
        if let Err(error) = &outcome
            && !self.is_failing
        {
            tracing::error!(path = ?self.path, %error, "cannot write the access log; dropping lines");
        }
        self.is_failing = outcome.is_err();
        lines.iter().filter(|byte| **byte == b'\n').count() as u64
    }

    /// Unlike `write_all`, it leaves in `rest` what was not written.
    fn write_rest(&mut self, rest: &mut &[u8]) -> io::Result<()> {
        if self.is_mid_line {
            self.file.write_all(b"\n")?;
            self.is_mid_line = false;
        }
        while !rest.is_empty() {
            let (written, left) = rest.split_at(self.file.write(rest)?);
            self.is_mid_line = *written.last().ok_or(io::ErrorKind::WriteZero)? != b'\n';
            *rest = left;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_that_a_full_disk_cut_short_is_counted_and_spoils_no_other() {
        let (mut small, mut roomy) = ([0; 6], [0; 6]);
        let (path, file) = (PathBuf::new(), &mut small[..]);
        let mut output = Output { path, file, is_failing: false, is_mid_line: false };
        assert_eq!(output.write(b"one\ntwo\nthree\n"), 2);
        output.file = &mut roomy[..];
        assert_eq!(output.write(b"four\n"), 0);
        assert_eq!([&small, &roomy], [b"one\ntw", b"\nfour\n"]);
    }
}
