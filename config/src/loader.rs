//! The entry points: load a server, load an application, check a file.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::files::Files;
use crate::read::{Purpose, Reader};
use crate::{Application, Diagnostic, Diagnostics, Finding, Report, Server, schema};

type Environment = dyn Fn(&str) -> Option<String> + Send + Sync;

/// Reads configuration files. It holds options only, so one loader can serve every reload.
#[derive(Clone)]
pub struct Loader {
    pub(crate) files: Files,
    pub(crate) handler_names: Option<Vec<String>>,
    pub(crate) environment: Arc<Environment>,
}

/// A model with no mistake in it, and what is still worth saying about its files.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Loaded<T = Server> {
    /// What the files describe.
    pub model: T,
    /// Things that are probably not what was meant.
    pub warnings: Vec<Diagnostic>,
    /// Things that are good to know.
    pub notes: Vec<Diagnostic>,
}

impl Loader {
    /// A loader that reads the disk and the process's environment, and accepts any handler name.
    pub fn new() -> Self {
        Self {
            files: Files::Disk,
            handler_names: None,
            environment: Arc::new(|name| std::env::var(name).ok()),
        }
    }

    /// Sets the handlers that the program registered. Any other `<handler><name>` is an error.
    #[must_use]
    pub fn handlers(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.handler_names = Some(names.into_iter().map(Into::into).collect());
        self
    }

    /// Sets where `${NAME}` is looked up.
    #[must_use]
    pub fn environment(
        mut self,
        lookup: impl Fn(&str) -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        self.environment = Arc::new(lookup);
        self
    }

    /// Reads these paths and contents, and never the disk. A folder exists if a file is in it.
    #[must_use]
    pub fn in_memory(
        mut self,
        files: impl IntoIterator<Item = (impl Into<PathBuf>, impl Into<Vec<u8>>)>,
    ) -> Self {
        let files = files.into_iter().map(|(path, content)| (path.into(), content.into()));
        self.files = Files::Memory(files.collect());
        self
    }

    /// Loads one server of a `domain.xml`, with its applications, in order to run it.
    ///
    /// # Errors
    /// Every mistake that concerns that server. With several servers, `server` must name one.
    pub fn load(
        &self,
        path: impl AsRef<Path>,
        server: Option<&str>,
    ) -> Result<Loaded, Diagnostics> {
        let reader = Reader::new(self, Purpose::Serve);
        let model = schema::load_server(&reader, path.as_ref(), server);
        let model = model.map(|model| Server { files: reader.used_files.take(), ..model });
        loaded(model, reader.finish(path.as_ref()))
    }

    /// Loads a folder as the application `id`, on the default host, for a live deploy.
    /// `context_path` overrides the one in its `WEB-INF/jeus-web-dd.xml`.
    ///
    /// # Errors
    /// Every mistake in the arguments and the descriptor.
    pub fn load_application(
        &self,
        folder: impl AsRef<Path>,
        id: &str,
        context_path: Option<&str>,
    ) -> Result<Loaded<Application>, Diagnostics> {
        let reader = Reader::new(self, Purpose::Serve);
        let model = schema::load_application(&reader, folder.as_ref(), id, context_path);
        loaded(model, reader.finish(folder.as_ref()))
    }

    /// Checks a `domain.xml` (every server, unless one is named), a fragment such as
    /// `<web-engine>` or `<web-connections>`, or a `jeus-web-dd.xml`.
    ///
    /// The files may be meant for another machine, so a missing application is only a warning.
    pub fn check(&self, path: impl AsRef<Path>, server: Option<&str>) -> Report {
        let reader = Reader::new(self, Purpose::Check);
        schema::check(&reader, path.as_ref(), server);
        reader.finish(path.as_ref())
    }

    /// Like [`check`](Self::check), and adds what `validator` finds in each model that has no mistake.
    pub fn check_with(
        &self,
        path: &Path,
        server: Option<&str>,
        validator: &dyn Fn(&Server) -> Vec<Finding>,
    ) -> Report {
        let mut reader = Reader::new(self, Purpose::Check);
        reader.validator = Some(validator);
        schema::check(&reader, path, server);
        reader.finish(path)
    }
}

fn loaded<T>(model: Option<T>, report: Report) -> Result<Loaded<T>, Diagnostics> {
    let Report { ok, errors, warnings, notes, .. } = report;
    match model {
        Some(model) if ok => Ok(Loaded { model, warnings, notes }),
        _ => Err(Diagnostics { errors, warnings }),
    }
}

impl Default for Loader {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Loader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Loader").field("handlers", &self.handler_names).finish_non_exhaustive()
    }
}
