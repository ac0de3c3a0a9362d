//! An application: its context path, pools and handlers.

use cofferdam_router::Group;

use super::{HandlerSpec, Workers};

#[derive(Clone, Debug, PartialEq)]
pub struct AppSpec {
    pub id: String,
    pub context_path: String,
    /// `None` for the default host.
    pub host: Option<String>,
    pub pools: Vec<ContextPool>,
    pub mounts: Vec<MountSpec>,
}

/// The base pool or a service group.
#[derive(Clone, Debug, PartialEq)]
pub struct ContextPool {
    pub name: String,
    /// `None` for the base pool.
    pub group: Option<Group>,
    pub workers: Workers,
}

/// A handler, with the URIs that it serves.
#[derive(Clone, Debug, PartialEq)]
pub struct MountSpec {
    pub uris: Vec<String>,
    pub handler: HandlerSpec,
    pub max_body_size: Option<u64>,
    pub watched: bool,
}

impl AppSpec {
    pub fn pool_id(&self, name: &str) -> String {
        format!("context/{}/{name}", self.id)
    }

    /// Returns the context path with one leading slash, and none at the end but for the root.
    pub(crate) fn canonical_context_path(&self) -> String {
        format!("/{}", self.context_path.trim_end_matches("/*").trim_matches('/'))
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
    pub fn uris(&self) -> &[String] {
        self.group.as_ref().map_or(&[], Group::uris)
    }
}

impl MountSpec {
    pub fn new(uris: impl IntoIterator<Item: Into<String>>, handler: HandlerSpec) -> Self {
        let uris = uris.into_iter().map(Into::into).collect();
        Self { uris, handler, max_body_size: None, watched: true }
    }

    /// Whether it takes URLs that servers read in different ways.
    pub(crate) fn is_lenient(&self) -> bool {
        matches!(&self.handler, HandlerSpec::Selector(spec) if spec.0.is_lenient())
    }

    /// Whether it serves the requests that no other handler takes.
    pub fn is_fallback(&self) -> bool {
        matches!(self.handler, HandlerSpec::Folder(..))
    }
}
