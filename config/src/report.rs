//! The result of checking files.

use serde::Serialize;

use crate::Diagnostic;

/// Everything that [`Loader::check`](crate::Loader::check) found. It serializes to what
/// `cofferdam check --json` prints.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// Whether `errors` is empty.
    pub ok: bool,
    /// Mistakes that stop a server from starting.
    pub errors: Vec<Diagnostic>,
    /// Things that are probably not what was meant.
    pub warnings: Vec<Diagnostic>,
    /// Things that are good to know, such as the pools that nothing watches.
    pub notes: Vec<Diagnostic>,
    /// The pools that the files describe.
    pub pools: Vec<PoolSummary>,
}

impl Report {
    /// Adds the report of another file.
    pub fn merge(&mut self, other: Self) {
        self.ok &= other.ok;
        self.errors.extend(other.errors);
        self.warnings.extend(other.warnings);
        self.notes.extend(other.notes);
        self.pools.extend(other.pools);
    }
}

impl Default for Report {
    /// The report of no files, which is `ok`.
    fn default() -> Self {
        Self { ok: true, errors: vec![], warnings: vec![], notes: vec![], pools: vec![] }
    }
}

/// A pool in a [`Report`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct PoolSummary {
    /// The pool's id.
    pub id: String,
    /// Workers that are kept when idle.
    pub min: usize,
    /// The most workers.
    pub max: usize,
    /// How many requests may wait. `None` is unbounded.
    pub max_queue: Option<usize>,
    /// Whether a watchdog is on.
    pub watched: bool,
    /// The server that it belongs to. `None` in a fragment or a lone descriptor.
    pub server: Option<String>,
}
