//! Starts a handler with its first mount, and stops it with its last.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::spec::HandlerSpec;
use crate::{Error, Files, Handler};

/// Returns the user's handler, or makes the built-in one that `spec` describes.
pub(super) fn instantiate(spec: &HandlerSpec) -> Arc<dyn Handler> {
    match spec {
        HandlerSpec::Custom(any) => {
            Arc::clone(any.0.downcast_ref().expect("the builders store an `Arc<dyn Handler>`"))
        }
        HandlerSpec::Folder(folder) => Arc::new(Files::new(folder)),
        #[cfg(feature = "proxy")]
        HandlerSpec::Proxy(spec) => Arc::new(crate::Proxy::from_spec((**spec).clone())),
    }
}

/// One handler, whichever applications and versions mount it.
pub(crate) struct HandlerLifecycle {
    pub(crate) handler: Arc<dyn Handler>,
    /// Its place in the order of starts.
    rank: usize,
    /// Held throughout a start or a stop, so that the two never overlap.
    mounts: Mutex<usize>,
}

impl HandlerLifecycle {
    pub(crate) fn mount(&self) -> Result<(), Error> {
        let mut mounts = self.mounts.lock();
        if *mounts == 0 {
            catch_unwind(AssertUnwindSafe(|| self.handler.start()))
                .map_err(|_| Error::internal("a handler panicked as it started"))??;
        }
        *mounts += 1;
        Ok(())
    }

    pub(crate) fn unmount(&self, count: usize) {
        let mut mounts = self.mounts.lock();
        let was_running = *mounts > 0;
        *mounts = mounts.saturating_sub(count);
        if was_running
            && *mounts == 0
            && catch_unwind(AssertUnwindSafe(|| self.handler.stop())).is_err()
        {
            tracing::error!("a handler panicked as it stopped");
        }
    }
}

/// Every handler that runs, starts or stops.
#[derive(Default)]
pub(crate) struct HandlerRegistry(Mutex<Registry>);

#[derive(Default)]
struct Registry {
    by_address: HashMap<usize, Weak<HandlerLifecycle>>,
    enrolled: usize,
}

impl HandlerRegistry {
    pub(crate) fn of(&self, handler: &Arc<dyn Handler>) -> Arc<HandlerLifecycle> {
        let Registry { by_address, enrolled } = &mut *self.0.lock();
        let known = by_address.entry(Arc::as_ptr(handler).addr()).or_default();
        known.upgrade().unwrap_or_else(|| {
            *enrolled += 1;
            let (handler, rank) = (Arc::clone(handler), *enrolled);
            let life = Arc::new(HandlerLifecycle { handler, rank, mounts: Mutex::new(0) });
            *known = Arc::downgrade(&life);
            life
        })
    }

    pub(crate) fn forget_ended(&self) {
        self.0.lock().by_address.retain(|_, life| life.strong_count() > 0);
    }

    /// Returns what stops them all, last first. It also waits for any stop that is under way.
    pub(crate) fn stopper(&self) -> impl FnOnce() + Send + use<> {
        let mut all: Vec<_> = self.0.lock().by_address.values().filter_map(Weak::upgrade).collect();
        all.sort_by_key(|life| life.rank);
        move || all.iter().rev().for_each(|life| life.unmount(usize::MAX))
    }
}
