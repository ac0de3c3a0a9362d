//! What serves a mount.

use std::any::Any;
use std::fmt::Debug;
use std::path::PathBuf;
use std::sync::Arc;

use super::{ByAddress, DeniedFiles};
use crate::request::{SelectorHandler, Shared};
use crate::{Error, Files, Handler};

#[derive(Clone, Debug, PartialEq)]
pub enum HandlerSpec {
    /// A user's handler, which runs on a worker.
    Worker(ByAddress<dyn Handler>),
    /// A user's `Files`. Cached files need no worker.
    Files(ByAddress<Files>),
    /// The application's static files, which serve what no other handler takes.
    Folder(PathBuf, DeniedFiles),
    /// A handler that needs no thread, such as a proxy or a tower service.
    Selector(ByValue),
}

/// The settings of a handler that runs on the selectors.
pub trait SelectorSpec: Any + Debug + Send + Sync {
    fn start(&self, server: &Shared) -> Result<Arc<dyn SelectorHandler>, Error>;

    /// Whether a reload may keep the running handler. By default, only if both are one object.
    fn equals(&self, other: &dyn Any) -> bool {
        std::ptr::addr_eq(self, other)
    }

    /// Finds a mistake that shows without reading a file.
    fn validate(&self) -> Result<(), String> {
        Ok(())
    }

    /// Whether it takes URLs that servers read in different ways.
    fn is_lenient(&self) -> bool {
        false
    }

    /// Returns a copy that has the digests of the files that it names, if it names any.
    fn with_digests(&self) -> Option<Arc<dyn SelectorSpec>> {
        None
    }
}

/// A [`SelectorSpec`] that is compared by [`SelectorSpec::equals`].
#[derive(Clone, Debug)]
pub struct ByValue(pub(crate) Arc<dyn SelectorSpec>);

impl PartialEq for ByValue {
    fn eq(&self, other: &Self) -> bool {
        self.0.equals(&*other.0)
    }
}

impl HandlerSpec {
    /// Tells the engine's own handlers apart, so that they can run with no worker.
    pub fn of(handler: impl Handler) -> Self {
        #[cfg(feature = "tower")]
        if let Some(service) = downcast_handler::<crate::TowerService>(&handler) {
            return Self::on_selector(service.clone());
        }
        let handler = Arc::new(handler);
        match (Arc::clone(&handler) as Arc<dyn Any + Send + Sync>).downcast() {
            Ok(files) => Self::Files(ByAddress(files)),
            Err(_) => Self::Worker(ByAddress(handler)),
        }
    }

    pub fn on_selector(spec: impl SelectorSpec) -> Self {
        Self::Selector(ByValue(Arc::new(spec)))
    }

    /// Returns the settings of a handler that runs on the selectors, if they have this type.
    pub fn settings<T: SelectorSpec>(&self) -> Option<&T> {
        let Self::Selector(spec) = self else { return None };
        (&*spec.0 as &dyn Any).downcast_ref()
    }
}

/// Returns the handler as a `T`, if it is a `T` or an `Arc<T>`.
pub fn downcast_handler<T: Handler>(handler: &dyn Any) -> Option<&T> {
    handler.downcast_ref().or_else(|| handler.downcast_ref::<Arc<T>>().map(Arc::as_ref))
}
