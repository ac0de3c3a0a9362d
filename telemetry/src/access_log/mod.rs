//! The access log. A selector formats each line, and a thread of the log's own writes them.

mod configured;
mod line;
mod route_names;
mod writer;

use std::path::PathBuf;

pub(crate) use configured::ConfiguredLogs;
pub(crate) use line::Line;
use writer::Writer;

use cofferdam_engine::ServerError;

/// A file that gets a line for each request, with its pool, queue wait and id.
///
/// No request waits for the disk: lines that cannot be written are dropped and counted.
#[derive(Clone, Debug)]
#[must_use]
pub struct AccessLog {
    path: PathBuf,
    json: bool,
}

impl AccessLog {
    /// Appends to `path` in Apache's combined format, with our fields at the end.
    pub fn combined(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), json: false }
    }

    /// Appends one JSON object a line to `path`.
    pub fn json(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), json: true }
    }

    pub(crate) fn open(&self) -> Result<OpenLog, ServerError> {
        let failure = |cause| ServerError::part("access log", &self.path.to_string_lossy(), cause);
        let writer = Writer::start(self.path.clone()).map_err(failure)?;
        Ok(OpenLog { path: self.path.clone(), writer, json: self.json })
    }
}

pub(crate) struct OpenLog {
    pub(crate) path: PathBuf,
    writer: Writer,
    json: bool,
}

impl OpenLog {
    pub(crate) fn record(&self, line: &Line<'_>) {
        self.writer.append(|text| if self.json { line.json(text) } else { line.combined(text) });
    }

    pub(crate) fn dropped(&self) -> u64 {
        self.writer.dropped()
    }

    pub(crate) fn reopen(&self) {
        self.writer.reopen();
    }

    /// Writes what is left, unless the disk hangs.
    pub(crate) fn close(&self) {
        self.writer.close();
    }
}
