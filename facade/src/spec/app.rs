//! An application: its context path, pools and handlers.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use super::Workers;
use crate::{Files, Handler, ServerError};

/// An application. Its URIs are relative to its context path, and cover everything below them.
///
/// Pools and handlers are chosen apart, each by the longest URI that matches.
#[derive(Clone, Debug)]
#[must_use]
pub struct App {
    pub(crate) id: String,
    pub(crate) context_path: String,
    pub(crate) host: Option<String>,
    pub(crate) pools: Vec<ContextPool>,
    pub(crate) mounts: Vec<Mount>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ContextPool {
    pub(crate) name: String,
    /// `None` for the base pool.
    pub(crate) uris: Option<Vec<String>>,
    pub(crate) workers: Workers,
}

impl App {
    /// Describes the application `id`, at `context_path` on the default host.
    pub fn new(id: impl Into<String>, context_path: impl Into<String>) -> Self {
        Self {
            id: id.into(),
            context_path: context_path.into(),
            host: None,
            pools: Vec::new(),
            mounts: Vec::new(),
        }
    }

    /// Puts it on the virtual [`Host`](crate::Host) of this name.
    pub fn on_host(self, name: impl Into<String>) -> Self {
        Self { host: Some(name.into()), ..self }
    }

    /// Gives it the pool `context/ID/NAME`, for requests that no group takes.
    pub fn base(mut self, name: impl Into<String>, workers: Workers) -> Self {
        self.pools.push(ContextPool { name: name.into(), uris: None, workers });
        self
    }

    /// Gives `uris` a service group: the pool `context/ID/NAME`.
    pub fn group(
        mut self,
        name: impl Into<String>,
        uris: impl IntoIterator<Item: Into<String>>,
        workers: Workers,
    ) -> Self {
        let uris = Some(uris.into_iter().map(Into::into).collect());
        self.pools.push(ContextPool { name: name.into(), uris, workers });
        self
    }

    /// Serves `uri` with `handler`.
    pub fn handler(self, uri: impl Into<String>, handler: impl Handler) -> Self {
        self.mount(Mount::new([uri], handler))
    }

    /// Like [`handler`](Self::handler), with more settings.
    pub fn mount(mut self, mount: Mount) -> Self {
        self.mounts.push(mount);
        self
    }

    /// Serves what no handler takes from `folder`, as [`Files`] does. Without it, that is a 404.
    pub fn files(mut self, folder: impl Into<PathBuf>) -> Self {
        let folder = folder.into();
        let recipe = format!("{folder:?}");
        self.mounts.retain(|mount| !mount.is_fallback());
        self.mount(Mount {
            fallback: true,
            ..Mount::new(["/"], Files::new(folder)).made_from(recipe)
        })
    }

    pub(crate) fn pool_id(&self, name: &str) -> String {
        format!("context/{}/{name}", self.id)
    }

    /// Whether both are one version of the application, whatever their pools.
    pub(crate) fn serves_like(&self, other: &Self) -> bool {
        (&self.id, &self.context_path, &self.host) == (&other.id, &other.context_path, &other.host)
            && self.mounts.len() == other.mounts.len()
            && self.mounts.iter().zip(&other.mounts).all(|(ours, theirs)| ours.serves_like(theirs))
    }

    pub(super) fn check(&self) -> Result<(), ServerError> {
        match self.pools.iter().filter(|pool| pool.uris.is_none()).count() {
            0 | 1 => Ok(()),
            _ => Err(ServerError::part("application", &self.id, "it has more than one base pool")),
        }
    }
}

/// A handler, with the URIs that it serves and its own settings.
#[derive(Clone)]
#[must_use]
pub struct Mount {
    pub(crate) uris: Vec<String>,
    pub(crate) handler: Arc<dyn Handler>,
    pub(crate) max_body_size: Option<u64>,
    pub(crate) watched: bool,
    fallback: bool,
    /// The settings that the handler was made from. Two with one recipe stand for each other.
    recipe: Option<String>,
}

impl Mount {
    /// Serves `uris` with `handler`.
    pub fn new(uris: impl IntoIterator<Item: Into<String>>, handler: impl Handler) -> Self {
        Self::shared(uris, Arc::new(handler))
    }

    /// Replaces the listener's limit on request bodies, in bytes.
    pub fn max_body_size(self, bytes: u64) -> Self {
        Self { max_body_size: Some(bytes), ..self }
    }

    /// Exempts its requests from the watchdog, as suits long streams.
    pub fn unwatched(self) -> Self {
        Self { watched: false, ..self }
    }

    pub(crate) fn shared(
        uris: impl IntoIterator<Item: Into<String>>,
        handler: Arc<dyn Handler>,
    ) -> Self {
        let uris = uris.into_iter().map(Into::into).collect();
        Self { uris, handler, max_body_size: None, watched: true, fallback: false, recipe: None }
    }

    pub(crate) fn made_from(self, recipe: String) -> Self {
        Self { recipe: Some(recipe), ..self }
    }

    pub(crate) fn is_fallback(&self) -> bool {
        self.fallback
    }

    fn serves_like(&self, other: &Self) -> bool {
        let same_handler = Arc::ptr_eq(&self.handler, &other.handler)
            || (self.recipe.is_some() && self.recipe == other.recipe);
        same_handler
            && (&self.uris, self.max_body_size, self.watched)
                == (&other.uris, other.max_body_size, other.watched)
    }
}

impl fmt::Debug for Mount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Mount").field("uris", &self.uris).finish_non_exhaustive()
    }
}
