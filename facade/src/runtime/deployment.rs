//! One running version of an application, and the start and stop of its handlers.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use super::handlers::{HandlerLifecycle, HandlerRegistry, instantiate};
use crate::spec::{AppSpec, MountSpec};
use crate::{Error, ServerError};

pub(crate) struct Deployment {
    /// Its pools may since have changed: the running spec has those.
    pub(crate) spec: AppSpec,
    pub(crate) context: Arc<Context>,
    /// In the order of the spec's.
    pub(crate) mounts: Vec<Arc<Mounted>>,
}

/// What a request keeps of the version that it was routed to.
pub(crate) struct Context {
    #[cfg(feature = "admin")]
    pub(crate) id: String,
    pub(crate) context_path: String,
    pub(crate) retired: AtomicBool,
}

pub(crate) struct Mounted {
    pub(crate) app: Arc<Context>,
    pub(crate) life: Arc<HandlerLifecycle>,
    /// Set when the grace period of a replaced version is over. No request of it starts after that.
    pub(crate) expired: AtomicBool,
    released: AtomicBool,
    pub(crate) max_body_size: Option<u64>,
    pub(crate) watched: bool,
    pub(crate) in_flight: AtomicUsize,
}

impl Deployment {
    pub(crate) fn start(
        app: &AppSpec,
        transaction: &mut MountTransaction<'_>,
    ) -> Result<Self, ServerError> {
        let context_path =
            format!("/{}", app.context_path.trim_end_matches("/*").trim_matches('/'));
        let context = Arc::new(Context {
            #[cfg(feature = "admin")]
            id: app.id.clone(),
            context_path,
            retired: AtomicBool::new(false),
        });
        let mounts = app.mounts.iter().map(|mount| transaction.start(mount, &context));
        let mounts = mounts
            .collect::<Result<_, _>>()
            .map_err(|cause| ServerError::part("application", &app.id, cause.to_string()))?;
        Ok(Self { mounts, context, spec: app.clone() })
    }

    pub(crate) fn fallback(&self) -> Option<Arc<Mounted>> {
        self.spec
            .mounts
            .iter()
            .position(|mount| mount.is_fallback())
            .map(|index| Arc::clone(&self.mounts[index]))
    }

    pub(crate) fn in_flight(&self) -> usize {
        self.mounts.iter().map(|mounted| mounted.in_flight.load(Relaxed)).sum()
    }

    /// Whether a request or a routing table still refers to it.
    pub(crate) fn is_in_use(&self) -> bool {
        self.mounts.iter().any(|mounted| Arc::strong_count(mounted) > 1)
    }

    /// Stops the handlers that no other version uses, last first.
    pub(crate) fn stop(&self) {
        self.mounts.iter().rev().for_each(|mounted| mounted.release());
    }
}

impl Drop for Deployment {
    fn drop(&mut self) {
        while self.mounts.pop().is_some() {}
    }
}

impl Mounted {
    fn release(&self) {
        if !self.released.swap(true, Relaxed) {
            self.life.unmount(1);
        }
    }
}

impl Drop for Mounted {
    fn drop(&mut self) {
        self.release();
    }
}

/// Mounts the handlers of one change. Dropped before `commit`, it undoes that, last first.
pub(crate) struct MountTransaction<'a> {
    handlers: &'a HandlerRegistry,
    uncommitted: Vec<Arc<Mounted>>,
}

impl<'a> MountTransaction<'a> {
    pub(crate) fn new(handlers: &'a HandlerRegistry) -> Self {
        handlers.forget_ended();
        Self { handlers, uncommitted: Vec::new() }
    }

    fn start(&mut self, mount: &MountSpec, app: &Arc<Context>) -> Result<Arc<Mounted>, Error> {
        let life = self.handlers.of(&instantiate(&mount.handler));
        life.mount()?;
        let mounted = Arc::new(Mounted {
            app: Arc::clone(app),
            life,
            expired: false.into(),
            released: false.into(),
            max_body_size: mount.max_body_size,
            watched: mount.watched,
            in_flight: 0.into(),
        });
        self.uncommitted.push(Arc::clone(&mounted));
        Ok(mounted)
    }

    pub(crate) fn commit(mut self) {
        self.uncommitted.clear();
    }
}

impl Drop for MountTransaction<'_> {
    fn drop(&mut self) {
        self.uncommitted.iter().rev().for_each(|mounted| mounted.release());
    }
}
