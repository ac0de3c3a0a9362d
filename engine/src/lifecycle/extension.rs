//! How the crates above the engine take part in its changes and its shutdown.

use std::path::PathBuf;

use super::{Engine, Outcome};
use crate::ServerError;
use crate::spec::{Problems, ServerSpec};

/// A part of a server that the engine does not know, such as the proxies or the access logs.
pub trait Extension: Send + Sync {
    /// Finds what would fail in `spec`, and starts nothing.
    fn dry_run(&self, _spec: &ServerSpec, _problems: &mut Problems) {}

    /// Returns the files and folders that it reads or writes, so that no static handler serves them.
    fn own_paths(&self, _spec: &ServerSpec) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Does all of a change that can fail. Dropping the result must undo it.
    fn prepare<'a>(&'a self, change: Change<'a>) -> Result<Commit<'a>, ServerError>;

    /// Runs last in the shutdown.
    fn close(&self, _outcome: &Outcome) {}
}

/// A spec that is about to replace the running one. The start is a change too.
#[derive(Clone, Copy)]
pub struct Change<'a> {
    pub engine: &'a Engine,
    pub old: &'a ServerSpec,
    pub new: &'a ServerSpec,
    /// Whether files that the spec does not name should be read again too.
    pub is_reload: bool,
}

/// Puts a prepared change to use, before any request is routed by the new spec.
pub type Commit<'a> = Box<dyn FnOnce() + 'a>;
