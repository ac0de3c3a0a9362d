//! What serves a mount.

use std::any::Any;
use std::fmt::Debug;
use std::path::PathBuf;
use std::sync::Arc;

use super::{ByAddress, FileRules};
use crate::request::{SelectorHandler, Shared};
use crate::{Error, Files, Handler};

#[derive(Clone, Debug, PartialEq)]
pub enum HandlerSpec {
    /// A user's handler, which runs on a worker.
    Worker(ByAddress<dyn Handler>),
    /// A user's `Files`. Cached files need no worker.
    Files(Arc<Files>),
    /// The application's static files, which serve what no other handler takes.
    Folder(PathBuf, FileRules),
    /// A handler that needs no thread, such as a proxy or a tower service.
    Selector(ByValue),
}

/// The settings of a handler that runs on the selectors.
pub trait SelectorSpec: Any + Debug + Send + Sync {
    fn start(&self, server: &Shared) -> Result<Arc<dyn SelectorHandler>, Error>;

    /// Returns the handler for the requests that it leaves to a worker.
    fn on_worker(&self) -> Option<Arc<dyn Handler>> {
        None
    }

    /// Whether threads of this process run the user's code for it.
    fn runs_code(&self) -> bool {
        self.on_worker().is_some()
    }

    /// Whether a reload may keep the running handler. By default, only if both are one object.
    fn equals(&self, other: &dyn Any) -> bool {
        std::ptr::addr_eq(self, other)
    }

    /// Finds a mistake that shows without reading a file.
    fn validate(&self) -> Result<(), String> {
        Ok(())
    }

    /// What the places of a pool of this `max` stand for, if the pool has only this handler.
    fn places(&self, _max: usize) -> super::Places {
        super::Places::Exact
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

/// What an application can mount: any [`Handler`], or a `Proxy`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a handler",
    note = "wrap a function that returns its response: `handler_fn(|request| ..)`",
    note = "or take both arguments: `|request: Request, responder: Responder| ..`",
    note = "or wrap a tower service: `TowerService::new(service, runtime)`"
)]
pub trait IntoHandler {
    /// Describes it to the engine.
    fn into_spec(self) -> HandlerSpec;
}

#[diagnostic::do_not_recommend]
impl<H: Handler> IntoHandler for H {
    /// Tells the engine's own handlers apart, so that they can run with no worker.
    fn into_spec(self) -> HandlerSpec {
        #[cfg(feature = "tower")]
        {
            let any: &dyn Any = &self;
            let shared = || any.downcast_ref::<Arc<crate::TowerService>>().map(Arc::as_ref);
            if let Some(service) = any.downcast_ref().or_else(shared) {
                return HandlerSpec::on_selector(service.clone());
            }
        }
        let handler = Arc::new(self);
        match (Arc::clone(&handler) as Arc<dyn Any + Send + Sync>).downcast() {
            Ok(files) => HandlerSpec::Files(files),
            Err(_) => HandlerSpec::Worker(ByAddress(handler)),
        }
    }
}

impl HandlerSpec {
    pub fn on_selector(spec: impl SelectorSpec) -> Self {
        Self::Selector(ByValue(Arc::new(spec)))
    }

    pub(super) fn runs_code(&self) -> bool {
        match self {
            Self::Worker(_) => true,
            Self::Files(_) | Self::Folder(..) => false,
            Self::Selector(spec) => spec.0.runs_code(),
        }
    }

    /// Returns the settings of a handler that runs on the selectors, if they have this type.
    pub fn settings<T: SelectorSpec>(&self) -> Option<&T> {
        let Self::Selector(spec) = self else { return None };
        (&*spec.0 as &dyn Any).downcast_ref()
    }
}
