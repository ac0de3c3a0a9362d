//! What a request needs of the listener or connector that it came through.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use arc_swap::ArcSwapOption;
use ipnet::IpNet;

use crate::bulkhead::Bulkhead;
use crate::runtime::{Engine, Shared};

/// The dispatcher of one listener or connector.
pub(crate) struct ListenerDispatcher {
    pub(crate) shared: Arc<Shared>,
    /// Set before the first connection is accepted.
    pub(crate) terms: ArcSwapOption<ListenerSettings>,
    pub(crate) closed: AtomicBool,
}

impl ListenerDispatcher {
    pub(crate) fn pool_id(&self) -> String {
        self.terms.load().as_ref().map_or("", |terms| terms.bulkhead.id()).into()
    }

    pub(crate) fn new(engine: &Engine) -> Arc<Self> {
        Arc::new(Self {
            shared: Arc::clone(&engine.shared),
            terms: ArcSwapOption::empty(),
            closed: false.into(),
        })
    }
}

/// What can change under a connection that stays open.
pub(crate) struct ListenerSettings {
    pub(crate) bulkhead: Arc<Bulkhead>,
    pub(crate) pinned: bool,
    pub(crate) trusted_proxies: Vec<IpNet>,
    /// How many requests a pool with an unbounded queue may hold.
    pub(crate) share: usize,
}
