//! Compares the pools in front of each upstream with its `workers`.

use std::collections::BTreeMap;

use crate::read::{LocatedProxy, Reader, summarize};
use crate::{
    Application, Connection, ConnectionKind, Handler, HandlerTarget, Pool, Server, Upstream,
};

/// `server` is absent if the applications are read alone.
pub(super) fn review(reader: &Reader<'_>, applications: &[Application], server: Option<&Server>) {
    let mut pools_by_upstream = BTreeMap::<&str, BTreeMap<&str, f64>>::new();
    for application in applications {
        for handler in &application.handlers {
            let HandlerTarget::Proxy(proxy) = &handler.target else { continue };
            let pools = pools_of(handler, application, server);
            for upstream in &proxy.upstreams {
                let part = part_of(upstream, &proxy.upstreams);
                let shares =
                    pools.iter().map(|pool| (pool.id.as_str(), pool.settings.max as f64 * part));
                pools_by_upstream.entry(&upstream.url).or_default().extend(shares);
            }
        }
    }
    let mut first_sites = BTreeMap::<String, LocatedProxy>::new();
    for site in reader.take_proxies() {
        let first = first_sites.entry(site.url.clone()).or_insert_with(|| site.clone());
        if first.workers != site.workers {
            let (url, workers) = (&site.url, first.workers);
            reader.warn(site.location.diagnostic(
                format!("`{url}` has {} workers here and {workers} elsewhere", site.workers),
                "give it one number: the smallest holds for all handlers",
            ));
        }
    }
    for (url, site) in first_sites {
        if let Some(pools) = pools_by_upstream.get(url.as_str()) {
            warn_if_exceeded(reader, &site, pools);
        }
    }
}

/// Returns the part of a pool's places that are meant for `upstream`.
fn part_of(upstream: &Upstream, all: &[Upstream]) -> f64 {
    let total: Option<usize> = all.iter().map(|it| it.workers).sum();
    match upstream.workers.zip(total) {
        Some((workers, total)) => workers as f64 / total as f64,
        None => 1.0 / all.len() as f64,
    }
}

fn warn_if_exceeded(reader: &Reader<'_>, site: &LocatedProxy, pools: &BTreeMap<&str, f64>) {
    let LocatedProxy { url, workers, location } = site;
    // The margin absorbs the rounding of thirds and the like.
    let total = (pools.values().sum::<f64>() - 1e-6).ceil() as usize;
    if total > *workers {
        let ids = summarize(pools.keys().map(|id| format!("`{id}`")));
        reader.warn(location.diagnostic(
            format!(
                "the pools' max add up to {total} for `{url}`, which has {workers} workers, so \
                 one pool can keep another waiting: {ids}"
            ),
            "lower their <max>, or give the application more workers",
        ));
    }
}

/// The pools that can run a request of `handler`.
fn pools_of<'a>(
    handler: &Handler,
    application: &'a Application,
    server: Option<&'a Server>,
) -> Vec<&'a Pool> {
    let serves = |uri: &str| {
        let all = application.handlers.iter().flat_map(|it| it.uris.iter().map(move |u| (u, it)));
        let longest = all.filter(|(prefix, _)| covers(prefix, uri)).max_by_key(|it| it.0.len());
        longest.is_some_and(|(_, longest)| std::ptr::eq(longest, handler))
    };
    let overlaps = |uri: &String| serves(uri) || handler.uris.iter().any(|own| covers(uri, own));
    let groups = &application.service_groups;
    let mut pools: Vec<_> =
        groups.iter().filter(|it| it.uris.iter().any(overlaps)).map(|it| &it.pool).collect();
    let is_grouped = |own: &String| groups.iter().flat_map(|it| &it.uris).any(|it| covers(it, own));
    if handler.uris.iter().all(is_grouped) {
        return pools;
    }
    let mut hosts = server.iter().flat_map(|server| &server.hosts);
    let host = hosts.find(|host| Some(&host.name) == application.virtual_host.as_ref());
    match application.base.as_ref().or_else(|| host?.pool.as_ref()) {
        Some(pool) => pools.push(pool),
        None => {
            let connections = server.iter().flat_map(|it| &it.connections);
            pools.extend(connections.filter(|it| !only_redirects(it)).map(|it| &it.pool));
        }
    }
    pools
}

fn only_redirects(connection: &Connection) -> bool {
    connection.trusted_proxies.is_empty()
        && matches!(&connection.kind, ConnectionKind::Http(it) if it.redirect_to_https.is_some())
}

fn covers(prefix: &str, uri: &str) -> bool {
    let rest = uri.strip_prefix(prefix.trim_end_matches('/'));
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
