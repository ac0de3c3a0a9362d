//! One running version of an application, and the start and stop of its handlers.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;

use super::handlers::{HandlerLifecycle, HandlerRegistry, instantiate, selector_handler};
use crate::error::ServerError;
use crate::handler::Error;
use crate::request::{Context, Mounted, Shared};
use crate::spec::{AppSpec, MountSpec};

pub(crate) struct Deployment {
    /// Its pools may since have changed: the running spec has those.
    pub(crate) spec: AppSpec,
    pub(crate) context: Arc<Context>,
    /// In the order of the spec's.
    pub(crate) mounts: Vec<Arc<Mounted>>,
    /// The handlers that it has started and not yet stopped, in the order of their starts.
    started: Mutex<Vec<Arc<HandlerLifecycle>>>,
}

impl Deployment {
    /// Starts the handlers of `app`. If one fails, those before it are stopped.
    pub(crate) fn start(
        app: &AppSpec,
        handlers: &HandlerRegistry,
        shared: &Shared,
    ) -> Result<Self, ServerError> {
        let context = Arc::new(Context {
            #[cfg(feature = "admin")]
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
        let lifecycle = handlers.of(&instantiate(&mount.handler));
        let on_selector = selector_handler(&mount.handler, shared)?;
        lifecycle.mount()?;
        let on_worker = Box::new(Arc::clone(&lifecycle.handler));
        self.mounts.push(Arc::new(Mounted::new(
            Arc::clone(&self.context),
            mount,
            on_worker,
            on_selector,
        )));
        self.started.get_mut().push(lifecycle);
        Ok(())
    }

    pub(crate) fn fallback(&self) -> Option<Arc<Mounted>> {
        let index = self.spec.mounts.iter().position(MountSpec::is_fallback)?;
        Some(Arc::clone(&self.mounts[index]))
    }

    pub(crate) fn in_flight(&self) -> usize {
        self.mounts.iter().map(|mounted| mounted.in_flight.load(Relaxed)).sum()
    }

    /// Whether none of its requests is in flight or on a worker.
    pub(crate) fn is_unused(&self) -> bool {
        self.mounts.iter().all(|mounted| mounted.is_unused())
    }

    /// Stops the handlers that no other version uses, last first.
    pub(crate) fn stop(&self) {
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
