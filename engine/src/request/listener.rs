//! What a request needs of the listener or connector that it came through.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use arc_swap::{ArcSwapOption, Guard};
use cofferdam_pool::admission::Shares;
use ipnet::IpNet;

use super::Shared;
use super::rules::Rules;
use super::streams::ConnectionShare;
use crate::bulkhead::Bulkhead;
use crate::spec::{ListenerSpec, ResponseRules};

/// The dispatcher of one listener or connector.
pub struct ListenerDispatcher {
    pub shared: Arc<Shared>,
    /// Set before the first connection is accepted.
    settings: ArcSwapOption<ListenerSettings>,
    /// The connections or links that may carry a request at once.
    connections: Shares,
    pub closed: AtomicBool,
}

/// What can change under a connection that stays open.
pub(crate) struct ListenerSettings {
    pub(super) bulkhead: Arc<Bulkhead>,
    pub(super) pinned: bool,
    pub(super) is_ajp: bool,
    pub(super) trusted_proxies: Vec<IpNet>,
    pub(super) redirect_to_https: Option<u16>,
    pub(super) rules: Option<Arc<Rules>>,
    /// The share of each pool that its requests can reach, by the key of the pool's shares.
    pub(super) shares: BTreeMap<u64, Arc<ConnectionShare>>,
}

impl ListenerDispatcher {
    pub fn new(shared: &Arc<Shared>) -> Arc<Self> {
        Arc::new(Self {
            shared: Arc::clone(shared),
            settings: ArcSwapOption::empty(),
            connections: Shares::with_headroom(0, 1),
            closed: AtomicBool::new(false),
        })
    }

    /// Divides `connection_limit` among the pools that its requests can reach.
    pub fn configure<'a>(
        &self,
        spec: &ListenerSpec,
        responses: &ResponseRules,
        own_pool: &Arc<Bulkhead>,
        reachable: impl Iterator<Item = &'a Arc<Bulkhead>>,
        connection_limit: usize,
    ) {
        let old = self.settings.load_full();
        let share_of = |pool: &Arc<Bulkhead>| {
            let kept = old.as_ref().and_then(|old| old.shares.get(&pool.shares.key)).cloned();
            (pool.shares.key, kept.unwrap_or_else(|| ConnectionShare::new(self.connections.join())))
        };
        self.connections.set_limit(connection_limit);
        self.settings.store(Some(Arc::new(ListenerSettings {
            bulkhead: Arc::clone(own_pool),
            pinned: spec.is_pinned(),
            is_ajp: spec.is_ajp(),
            trusted_proxies: spec.trusted_proxies.clone(),
            redirect_to_https: spec.redirect_to_https,
            rules: Rules::new(spec, responses),
            shares: reachable.map(share_of).collect(),
        })));
    }

    pub(crate) fn allows_peer(&self, peer: std::net::IpAddr) -> bool {
        self.settings().rules.as_ref().is_none_or(|rules| rules.allows_peer(peer))
    }

    pub fn pool_id(&self) -> String {
        self.settings().bulkhead.id().into()
    }

    pub(super) fn settings(&self) -> impl std::ops::Deref<Target = ListenerSettings> + use<> {
        CurrentSettings(self.settings.load())
    }
}

struct CurrentSettings(Guard<Option<Arc<ListenerSettings>>>);

impl std::ops::Deref for CurrentSettings {
    type Target = ListenerSettings;

    fn deref(&self) -> &ListenerSettings {
        self.0.as_deref().expect("a listener is configured before it has connections")
    }
}
