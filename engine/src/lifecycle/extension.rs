//! How the crates above the engine take part in its changes and its shutdown.

use std::path::PathBuf;

use cofferdam_monitor::journal::UpstreamReading;

use super::{Bulkheads, Engine, Outcome};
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

    /// Runs in each change, once its pools are ready and before its new listeners accept.
    fn before_serving(&self, _engine: &Engine, _bulkheads: &Bulkheads) {}

    /// Returns the upstreams that it sends requests to, each with the ids of its pools.
    fn upstreams(&self, _engine: &Engine) -> Vec<(UpstreamReading, Vec<String>)> {
        Vec::new()
    }

    /// Is told once a second which of those an open incident finds frozen.
    fn mark_frozen(&self, _engine: &Engine, _upstreams: &[String]) {}

    /// Runs once a second, on the sampler's thread.
    fn tick(&self, _engine: &Engine) {}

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
