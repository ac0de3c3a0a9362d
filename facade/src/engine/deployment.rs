//! One running version of an application, and the start and stop of its handlers.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use crate::plan::App;
use crate::{Error, Handler, ServerError};

pub(crate) struct Deployment {
    /// Its pools may since have changed: the running plan has those.
    pub(crate) plan: App,
    pub(crate) context: Arc<Context>,
    /// In the order of the plan's.
    pub(crate) mounts: Vec<Arc<Mounted>>,
}

/// What a request keeps of the version that it was routed to.
pub(crate) struct Context {
    pub(crate) context_path: String,
    pub(crate) retired: AtomicBool,
}

pub(crate) struct Mounted {
    pub(crate) app: Arc<Context>,
    pub(super) started: Arc<Started>,
    pub(super) max_body_size: Option<u64>,
    pub(super) watched: bool,
    pub(crate) in_flight: AtomicUsize,
}

impl Deployment {
    pub(super) fn start(app: &App, starter: &mut Starter) -> Result<Self, ServerError> {
        let context_path =
            format!("/{}", app.context_path.trim_end_matches("/*").trim_matches('/'));
        let context = Arc::new(Context { context_path, retired: AtomicBool::new(false) });
        let mounts = app.mounts.iter().map(|mount| {
            let started = starter
                .start(&mount.handler)
                .map_err(|cause| ServerError::part("application", &app.id, cause.to_string()))?;
            let (max_body_size, watched) = (mount.max_body_size, mount.watched);
            Ok(Arc::new(Mounted {
                app: Arc::clone(&context),
                started,
                max_body_size,
                watched,
                in_flight: 0.into(),
            }))
        });
        Ok(Self { mounts: mounts.collect::<Result<_, ServerError>>()?, context, plan: app.clone() })
    }

    pub(super) fn fallback(&self) -> Option<Arc<Mounted>> {
        self.plan
            .mounts
            .iter()
            .position(|mount| mount.is_fallback())
            .map(|index| Arc::clone(&self.mounts[index]))
    }

    pub(crate) fn in_flight(&self) -> usize {
        self.mounts.iter().map(|mounted| mounted.in_flight.load(Relaxed)).sum()
    }

    /// Whether a request or a routing table still refers to it.
    pub(super) fn is_in_use(&self) -> bool {
        self.mounts.iter().any(|mounted| Arc::strong_count(mounted) > 1)
    }

    /// Stops its handlers, whoever else uses them.
    pub(super) fn stop(&self) {
        self.mounts.iter().rev().for_each(|mounted| mounted.started.stop());
    }
}

impl Drop for Deployment {
    /// A handler stops with its last mount, in the reverse order of the start.
    fn drop(&mut self) {
        while self.mounts.pop().is_some() {}
    }
}

/// A handler between its start and its stop. All its mounts share one.
pub(super) struct Started {
    pub(super) handler: Arc<dyn Handler>,
    stopped: AtomicBool,
}

impl Started {
    fn stop(&self) {
        if !self.stopped.swap(true, Relaxed)
            && catch_unwind(AssertUnwindSafe(|| self.handler.stop())).is_err()
        {
            tracing::error!("a handler panicked as it stopped");
        }
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        self.stop();
    }
}

/// Starts each handler once. Dropped before `commit`, it stops the ones that it started, last first.
pub(super) struct Starter {
    known: HashMap<*const (), Arc<Started>>,
    uncommitted: Vec<Arc<Started>>,
}

impl Starter {
    pub(super) fn new<'a>(existing: impl Iterator<Item = &'a Arc<Deployment>>) -> Self {
        let started =
            existing.flat_map(|deployment| &deployment.mounts).map(|mounted| &mounted.started);
        Self {
            known: started.map(|it| (Arc::as_ptr(&it.handler).cast(), Arc::clone(it))).collect(),
            uncommitted: Vec::new(),
        }
    }

    fn start(&mut self, handler: &Arc<dyn Handler>) -> Result<Arc<Started>, Error> {
        let identity = Arc::as_ptr(handler).cast();
        if let Some(started) = self.known.get(&identity) {
            return Ok(Arc::clone(started));
        }
        catch_unwind(AssertUnwindSafe(|| handler.start()))
            .map_err(|_| Error::internal("a handler panicked as it started"))??;
        let started =
            Arc::new(Started { handler: Arc::clone(handler), stopped: AtomicBool::new(false) });
        self.known.insert(identity, Arc::clone(&started));
        self.uncommitted.push(Arc::clone(&started));
        Ok(started)
    }

    pub(super) fn commit(mut self) {
        self.uncommitted.clear();
    }
}

impl Drop for Starter {
    fn drop(&mut self) {
        self.uncommitted.iter().rev().for_each(|started| started.stop());
    }
}
