//! An application: its context path, pools and handlers.

use std::fmt;
use std::path::PathBuf;

use cofferdam_engine::spec::{AppSpec, ContextPool, HandlerSpec, MountSpec, Workers};

use crate::{Group, IntoHandler};

/// An application. Its URIs are relative to its context path, and cover everything below them.
///
/// Pools and handlers are chosen apart, each by the longest URI that matches.
#[derive(Clone, Debug)]
#[must_use]
pub struct App(pub(crate) AppSpec);

impl App {
    /// Describes the application `id`, at `context_path` on the default host.
    pub fn new(id: impl Into<String>, context_path: impl Into<String>) -> Self {
        Self(AppSpec {
            id: id.into(),
            context_path: context_path.into(),
            host: None,
            pools: Vec::new(),
            mounts: Vec::new(),
        })
    }

    /// Puts it on the virtual [`Host`](crate::Host) of this name.
    pub fn on_host(mut self, name: impl Into<String>) -> Self {
        self.0.host = Some(name.into());
        self
    }

    /// Gives it the pool `context/ID/NAME`, for requests that no group takes.
    pub fn base(mut self, name: impl Into<String>, workers: Workers) -> Self {
        self.0.pools.push(ContextPool { name: name.into(), group: None, workers });
        self
    }

    /// Gives `uris` a service group: the pool `context/ID/NAME`. A whole segment `{name}` is a
    /// parameter.
    pub fn group(
        self,
        name: impl Into<String>,
        uris: impl IntoIterator<Item: Into<String>>,
        workers: Workers,
    ) -> Self {
        self.service_group(name, Group::new(uris), workers)
    }

    /// Like [`group`](Self::group), with conditions on the method, headers or query.
    ///
    /// ```
    /// # use cofferdam::{App, Group, Workers};
    /// let reports = Group::new(["/app.do"]).method("POST").query("cmd", Some("report"));
    /// let app = App::new("shop", "/").service_group("reports", reports, Workers::new(1..=4));
    /// ```
    pub fn service_group(
        mut self,
        name: impl Into<String>,
        group: Group,
        workers: Workers,
    ) -> Self {
        self.0.pools.push(ContextPool { name: name.into(), group: Some(group), workers });
        self
    }

    /// Serves `uri` with `handler`.
    // The compiler quotes the parameter's line, and nothing else of ours, for a one-argument closure.
    pub fn handler(
        self,
        uri: impl Into<String>,
        handler: impl IntoHandler, // To return a response, write `handler_fn(|request| ..)`.
    ) -> Self {
        self.mount(Mount::new([uri], handler))
    }

    /// Like [`handler`](Self::handler), with more settings.
    pub fn mount(mut self, mount: Mount) -> Self {
        self.0.mounts.push(mount.0);
        self
    }

    /// Serves what no handler takes from `folder`, as [`Files`](crate::Files) does. Without it,
    /// that is a 404.
    pub fn files(mut self, folder: impl Into<PathBuf>) -> Self {
        self.0.mounts.retain(|mount| !mount.is_fallback());
        self.0
            .mounts
            .push(MountSpec::new(["/"], HandlerSpec::Folder(folder.into(), Default::default())));
        self
    }
}

/// A handler, with the URIs that it serves and its own settings.
#[derive(Clone)]
#[must_use]
pub struct Mount(MountSpec);

impl Mount {
    /// Serves `uris` with `handler`.
    pub fn new(
        uris: impl IntoIterator<Item: Into<String>>,
        handler: impl IntoHandler, // To return a response, write `handler_fn(|request| ..)`.
    ) -> Self {
        Self(MountSpec::new(uris, handler.into_spec()))
    }

    /// Replaces the listener's limit on request bodies, in bytes.
    pub fn max_body_size(mut self, bytes: u64) -> Self {
        self.0.max_body_size = Some(bytes);
        self
    }

    /// Exempts its requests from the watchdog, as suits long streams.
    pub fn unwatched(mut self) -> Self {
        self.0.watched = false;
        self
    }
}

impl fmt::Debug for Mount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Mount").field("uris", &self.0.uris).finish_non_exhaustive()
    }
}
