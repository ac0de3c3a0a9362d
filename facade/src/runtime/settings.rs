//! What is fixed for the life of a server.

use std::sync::Arc;
use std::time::Duration;

use super::{InheritedSockets, Outcome, SharedSink, UpgradeHooks};
use crate::ServerError;
use crate::request::{ErrorHook, Observer};
use crate::spec::ServerSpec;

/// Configuration files, which are read at the start and at each reload.
pub(crate) trait SpecSource: std::any::Any + Send + Sync {
    /// Adds what the files now say to `spec`.
    fn extend(&self, spec: &mut ServerSpec) -> Result<(), ServerError>;
}

/// The admin listener and the access log, which are reloaded and stopped with the server.
pub(crate) trait AdminHooks: Send + Sync {
    /// Returns what is told of each finished request.
    fn observer(&self) -> Option<Arc<dyn Observer>>;

    /// Reads the admin's certificate again, and returns what puts it to use.
    fn prepare_renewal(&self) -> Result<Box<dyn FnOnce() + '_>, ServerError>;

    /// Tells the outcome to whoever asked for the shutdown, and stops.
    fn close(&self, outcome: &Outcome);
}

#[derive(Clone)]
pub(crate) struct Settings {
    /// What the program itself described. A reload goes back to it.
    pub(crate) own: ServerSpec,
    pub(crate) files: Option<Arc<dyn SpecSource>>,
    pub(crate) sockets: Arc<InheritedSockets>,
    pub(crate) upgrades: Option<Arc<dyn UpgradeHooks>>,
    pub(crate) grace: Duration,
    pub(crate) shutdown_delay: Duration,
    pub(crate) sinks: Vec<SharedSink>,
    pub(crate) registrations: Vec<super::Registration>,
    pub(crate) shows_query_values: bool,
    pub(crate) error_hook: Option<ErrorHook>,
    pub(crate) traces_requests: bool,
    #[cfg(feature = "stack-traces")]
    pub(crate) stack_traces: bool,
}

impl Settings {
    /// Returns the program's own spec, together with what its files now say.
    pub(crate) fn read_spec(&self) -> Result<ServerSpec, ServerError> {
        let mut spec = self.own.clone();
        if let Some(files) = &self.files {
            files.extend(&mut spec)?;
        }
        spec.digest_files();
        Ok(spec)
    }
}
