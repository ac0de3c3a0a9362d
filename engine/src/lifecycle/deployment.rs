//! One running version of an application, and the start and stop of its handlers.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;

use super::handlers::{HandlerLifecycle, HandlerRegistry};
use crate::error::ServerError;
use crate::files::{CachedFiles, Files};
use crate::handler::{Error, Handler};
use crate::request::{Context, Mounted, SelectorHandler, Shared, WorkerHandler};
use crate::spec::{AppSpec, HandlerSpec, MountSpec};

pub struct Deployment {
    /// Its pools may since have changed: the running spec has those.
    pub spec: AppSpec,
    pub context: Arc<Context>,
    /// In the order of the spec's.
    pub mounts: Vec<Arc<Mounted>>,
    /// The handlers that it has started and not yet stopped, in the order of their starts.
    started: Mutex<Vec<Arc<HandlerLifecycle>>>,
}

impl Deployment {
    /// Starts the handlers of `app`. If one fails, those before it are stopped.
    pub fn start(
        app: &AppSpec,
        handlers: &HandlerRegistry,
        shared: &Shared,
    ) -> Result<Self, ServerError> {
        let context = Arc::new(Context {
            id: app.id.clone(),
            context_path: app.canonical_context_path(),
            retired: AtomicBool::new(false),
        });
        let mut deployment =
            Self { spec: app.clone(), context, mounts: Vec::new(), started: Mutex::default() };
        for mount in &app.mounts {
            let mounted = deployment.mount(mount, handlers, shared);
            mounted
                .map_err(|cause| ServerError::part("application", &app.id, cause.to_string()))?;
        }
        Ok(deployment)
    }

    fn mount(
        &mut self,
        mount: &MountSpec,
        handlers: &HandlerRegistry,
        shared: &Shared,
    ) -> Result<(), Error> {
        let mut start = |handler| self.start_on_workers(handler, handlers).map(Some);
        let cache = || Some(Arc::new(CachedFiles) as Arc<dyn SelectorHandler>);
        let (on_worker, on_selector) = match &mount.handler {
            HandlerSpec::Worker(handler) => (start(Arc::clone(&handler.0))?, None),
            HandlerSpec::Files(files) => (start(Arc::clone(files) as _)?, cache()),
            HandlerSpec::Folder(folder, rules) => {
                (start(Arc::new(Files::with_rules(folder, rules.clone())))?, cache())
            }
            HandlerSpec::Selector(spec) => {
                (spec.0.on_worker().map_or(Ok(None), start)?, Some(spec.0.start(shared)?))
            }
        };
        let context = Arc::clone(&self.context);
        self.mounts.push(Arc::new(Mounted::new(context, mount, on_worker, on_selector)));
        Ok(())
    }

    fn start_on_workers(
        &mut self,
        handler: Arc<dyn Handler>,
        handlers: &HandlerRegistry,
    ) -> Result<Box<dyn WorkerHandler>, Error> {
        let lifecycle = handlers.of(&handler);
        lifecycle.mount()?;
        self.started.get_mut().push(lifecycle);
        Ok(Box::new(handler))
    }

    pub(crate) fn fallback(&self) -> Option<Arc<Mounted>> {
        let index = self.spec.mounts.iter().position(MountSpec::is_fallback)?;
        Some(Arc::clone(&self.mounts[index]))
    }

    pub fn in_flight(&self) -> usize {
        self.mounts.iter().map(|mounted| mounted.in_flight.load(Relaxed)).sum()
    }

    /// Whether none of its requests is in flight or on a worker.
    pub(crate) fn is_unused(&self) -> bool {
        self.mounts.iter().all(|mounted| mounted.is_unused())
    }

    /// Stops the handlers that no other version uses, last first.
    pub fn stop(&self) {
        for mounted in &self.mounts {
            mounted.forget_handler();
        }
        let started = std::mem::take(&mut *self.started.lock());
        for lifecycle in started.iter().rev() {
            lifecycle.unmount(1);
        }
    }
}

impl Drop for Deployment {
    fn drop(&mut self) {
        self.stop();
    }
}

/// The deployments of a change. Dropped before `commit`, it stops the new ones, last first.
#[derive(Default)]
pub(super) struct PreparedDeployments(pub(super) Vec<Arc<Deployment>>);

impl PreparedDeployments {
    pub(super) fn commit(mut self) -> Vec<Arc<Deployment>> {
        std::mem::take(&mut self.0)
    }
}

impl Drop for PreparedDeployments {
    fn drop(&mut self) {
        // A deployment that was kept is still in the running server, so only a new one stops.
        while self.0.pop().is_some() {}
    }
}
