//! Settings that are valid, but cannot do what they seem to say.

use super::{ListenerSpec, Problems, ServerSpec};

impl ServerSpec {
    /// Finds each `max-queue` that the connections which feed its pool can never fill, and
    /// each certificate that no listener shows.
    pub fn warnings(&self) -> Problems {
        let shared = self.connections.iter().filter(|it| !it.is_pinned());
        let all_connections = shared.map(connection_limit).fold(0, usize::saturating_add);
        let own_connections: std::collections::HashMap<_, _> =
            self.connections.iter().map(|it| (it.pool_id(), connection_limit(it))).collect();
        let mut warnings = Problems::default();
        for pool in self.pools() {
            let connections = own_connections.get(&pool.id).copied().unwrap_or(all_connections);
            let (max, queue) = (*pool.workers.size.end(), pool.workers.max_queue.unwrap_or(0));
            if queue > 0 && connections > 0 && max.saturating_add(queue) > connections {
                let cause = format!(
                    "its max-queue of {queue} cannot be reached: with max {max} that is more \
                     HTTP/1 or AJP requests than its {connections} connections can carry; \
                     lower <max-queue>, or raise <max-connections> or <connection-count>"
                );
                warnings.add("pool", &pool.id, cause);
            }
        }
        if !self.connections.iter().any(ListenerSpec::is_https) {
            for (host, _) in self.host_certificates() {
                let cause = "its certificate is never shown, because no HTTP listener has TLS; \
                             give the <listener> an <ssl> with the default certificate";
                warnings.add("virtual host", &host.name, cause);
            }
        }
        warnings
    }
}

fn connection_limit(listener: &ListenerSpec) -> usize {
    listener.link_count().unwrap_or(listener.limits.max_connections)
}
