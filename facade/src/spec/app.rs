//! An application: its context path, pools and handlers.

use std::any::Any;
use std::path::PathBuf;

use cofferdam_router::Group;

use super::{ByAddress, DeniedFiles, Workers};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct AppSpec {
    pub(crate) id: String,
    pub(crate) context_path: String,
    /// `None` for the default host.
    pub(crate) host: Option<String>,
    pub(crate) pools: Vec<ContextPool>,
    pub(crate) mounts: Vec<MountSpec>,
}

/// The base pool or a service group.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ContextPool {
    pub(crate) name: String,
    /// `None` for the base pool.
    pub(crate) group: Option<Group>,
    pub(crate) workers: Workers,
}

/// A handler, with the URIs that it serves.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct MountSpec {
    pub(crate) uris: Vec<String>,
    pub(crate) handler: HandlerSpec,
    pub(crate) max_body_size: Option<u64>,
    pub(crate) watched: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum HandlerSpec {
    /// A user's handler. It holds `Files` or an `Arc<dyn Handler>`, types that this layer cannot name.
    Custom(ByAddress<dyn Any + Send + Sync>),
    /// It holds a `TowerService`, which needs no thread.
    #[cfg(feature = "tower")]
    Service(ByAddress<dyn Any + Send + Sync>),
    /// The application's static files, which serve what no other handler takes.
    Folder(PathBuf, DeniedFiles),
    #[cfg(feature = "proxy")]
    Proxy(Box<super::ProxySpec>),
}

impl AppSpec {
    pub(crate) fn pool_id(&self, name: &str) -> String {
        format!("context/{}/{name}", self.id)
    }

    /// Returns the context path with one leading slash, and none at the end but for the root.
    pub(crate) fn canonical_context_path(&self) -> String {
        format!("/{}", self.context_path.trim_end_matches("/*").trim_matches('/'))
    }

    pub(crate) fn has_threadless_handler(&self) -> bool {
        let is_threadless =
            |it: &HandlerSpec| !matches!(it, HandlerSpec::Custom(_) | HandlerSpec::Folder(..));
        self.mounts.iter().any(|mount| is_threadless(&mount.handler))
    }

    /// Whether both are the same version of the application. Their pools may differ.
    pub(crate) fn is_same_version(&self, other: &Self) -> bool {
        let Self { id, context_path, host, pools: _, mounts } = self;
        (id, context_path, host, mounts)
            == (&other.id, &other.context_path, &other.host, &other.mounts)
    }
}

impl ContextPool {
    /// Empty for the base pool.
    pub(crate) fn uris(&self) -> &[String] {
        self.group.as_ref().map_or(&[], Group::uris)
    }
}

impl MountSpec {
    pub(crate) fn new(uris: impl IntoIterator<Item: Into<String>>, handler: HandlerSpec) -> Self {
        let uris = uris.into_iter().map(Into::into).collect();
        Self { uris, handler, max_body_size: None, watched: true }
    }

    /// Whether it takes URLs that servers read in different ways.
    pub(crate) fn is_lenient(&self) -> bool {
        match &self.handler {
            #[cfg(feature = "proxy")]
            HandlerSpec::Proxy(proxy) => proxy.lenient_urls,
            _ => false,
        }
    }

    /// Whether it serves the requests that no other handler takes.
    pub(crate) fn is_fallback(&self) -> bool {
        matches!(self.handler, HandlerSpec::Folder(..))
    }
}
