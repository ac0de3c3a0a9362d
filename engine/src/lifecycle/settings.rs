//! What is fixed for the life of a server.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::{Extension, InheritedSockets, SharedSink, UpgradeHooks};
use crate::ServerError;
use crate::files::OwnFiles;
use crate::operator_rules::OperatorRules;
use crate::request::{ErrorHook, Observer};
use crate::spec::{AppSpec, ServerSpec};

/// Configuration files, which are read at the start and at each reload.
pub trait SpecSource: Send + Sync {
    /// Adds what the files now say to `spec`.
    fn extend(&self, spec: &mut ServerSpec) -> Result<(), ServerError>;

    /// Reads the application in `folder`, for a live deploy.
    fn read_app(
        &self,
        folder: &Path,
        id: &str,
        context_path: Option<&str>,
    ) -> Result<AppSpec, ServerError>;
}

#[derive(Clone, Default)]
pub struct Settings {
    /// What the program itself described. A reload goes back to it.
    pub own: ServerSpec,
    pub files: Option<Arc<dyn SpecSource>>,
    /// The program's own files and folders, which no static handler serves.
    pub own_paths: Vec<PathBuf>,
    pub sockets: Arc<InheritedSockets>,
    pub upgrades: Option<Arc<dyn UpgradeHooks>>,
    pub extensions: Vec<Arc<dyn Extension>>,
    pub observer: Option<Arc<dyn Observer>>,
    /// Set if others need the journal before the engine starts.
    pub sampler: Option<Arc<super::Sampler>>,
    pub operator_rules: Arc<OperatorRules>,
    pub grace: Duration,
    pub shutdown_delay: Duration,
    pub sinks: Vec<SharedSink>,
    pub registrations: Vec<super::Registration>,
    pub shows_query_values: bool,
    pub error_hook: Option<ErrorHook>,
    pub traces_requests: bool,
    /// Whether HTTP/1 listeners note how each header is spelt, for a handler that passes it on.
    pub preserves_header_case: bool,
    pub stack_traces: bool,
}

impl Settings {
    /// Returns all that a server which runs `spec` reads or writes for itself.
    pub(super) fn own_files(&self, spec: &ServerSpec) -> OwnFiles {
        let of_extensions = self.extensions.iter().flat_map(|it| it.own_paths(spec));
        OwnFiles::new(
            spec.own_paths().into_iter().chain(self.own_paths.clone()).chain(of_extensions),
        )
    }

    /// Returns the program's own spec, together with what its files now say.
    pub fn read_spec(&self) -> Result<ServerSpec, ServerError> {
        let mut spec = self.own.clone();
        if let Some(files) = &self.files {
            files.extend(&mut spec)?;
        }
        spec.digest_files();
        Ok(spec)
    }
}
