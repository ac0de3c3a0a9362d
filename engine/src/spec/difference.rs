//! Says in words how one spec differs from another. It never shows a secret.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::time::Duration;

use super::pools::PoolSpec;
use super::{AppSpec, HostSpec, ListenerSpec, PortSpec, Protocol, ServerSpec, Transport, Workers};

/// A part of a server that can be added, removed or changed.
enum Part<'a> {
    Server(&'a ServerSpec),
    Listener(&'a ListenerSpec),
    Host(&'a HostSpec),
    App(&'a AppSpec),
    Pool(PoolSpec<'a>),
}

impl ServerSpec {
    /// Returns a line for each part that `next` adds or removes, and for each setting that it changes.
    pub(crate) fn difference(&self, next: &Self) -> Vec<String> {
        let (before, after) = (self.parts(), next.parts());
        let removed = before.keys().filter(|name| !after.contains_key(*name));
        let mut lines: Vec<_> = removed.map(|name| format!("remove {name}")).collect();
        let mut redeployed = Vec::new();
        for (name, new) in &after {
            let Some(old) = before.get(name) else {
                lines.push(format!("add {name}"));
                continue;
            };
            lines.extend(changes(old, new).iter().map(|change| format!("change {name}: {change}")));
            if matches!((old, new), (Part::App(old), Part::App(new)) if !old.is_same_version(new)) {
                redeployed.push(format!("redeploy {name}"));
            }
        }
        lines.extend(redeployed);
        lines
    }

    fn parts(&self) -> BTreeMap<String, Part<'_>> {
        let mut parts = BTreeMap::from([("the server".to_owned(), Part::Server(self))]);
        for listener in &self.connections {
            parts
                .insert(format!("{} {}", listener.kind(), listener.name), Part::Listener(listener));
        }
        for host in &self.hosts {
            parts.insert(format!("virtual host {}", host.name), Part::Host(host));
        }
        for app in &self.apps {
            parts.insert(format!("application {}", app.id), Part::App(app));
        }
        for pool in self.pools() {
            parts.insert(format!("pool {}", pool.id), Part::Pool(pool));
        }
        parts
    }
}

fn changes(old: &Part<'_>, new: &Part<'_>) -> BTreeSet<String> {
    let mut lines = BTreeSet::new();
    match (old, new) {
        (Part::Server(old), Part::Server(new)) => server(Compare::new(old, new, &mut lines)),
        (Part::Listener(old), Part::Listener(new)) => listener(Compare::new(old, new, &mut lines)),
        (Part::Host(old), Part::Host(new)) => host(Compare::new(old, new, &mut lines)),
        (Part::App(old), Part::App(new)) => {
            let mut app = Compare::new(*old, *new, &mut lines);
            app.value("context-path", |it| &it.context_path);
            app.optional("virtual-host", |it| it.host.as_ref());
        }
        (Part::Pool(old), Part::Pool(new)) => {
            let mut pool = Compare::new(old, new, &mut lines);
            pool.optional("uri", |it| list(it.uris));
            pool.optional("conditions", |it| list(&it.group?.rules()));
            if pool.lines.is_empty() {
                pool.unshown("the value of a condition", |it| it.group);
            }
            workers(Compare::new(old.workers, new.workers, &mut lines));
        }
        _ => unreachable!("a part's name begins with its kind"),
    }
    lines
}

fn server(mut server: Compare<'_, '_, ServerSpec>) {
    server.optional("name", |it| it.name.as_ref());
    server.optional("buffer-budget", |it| it.buffer_budget);
    server.optional("spool-dir", |it| it.spool_dir.as_ref().map(|path| path.display()));
    server.optional("well-known-root", |it| it.well_known_root.as_ref().map(|it| it.display()));
    server.optional("spool-limit", |it| it.spool_limit);
    server.unshown("blocked-url-patterns", |it| &it.blocked);
    server.unshown("response-header", |it| &it.responses.headers);
    server.unshown("status-error-page", |it| &it.responses.status_error_pages);
    server.unshown("default-error-page", |it| &it.responses.error_page);
    server.unshown("access-log", |it| &it.access_logs);
    server.unshown("smtp-handler", |it| &it.mail);
    server.unshown("alert-webhook", |it| &it.webhook);
}

fn host(mut host: Compare<'_, '_, HostSpec>) {
    host.value("host-name", |it| it.host_names.join(","));
    host.value("default-host-fallback", |it| it.default_host_fallback);
    host.certificate(|it| it.tls.as_ref());
}

fn workers(mut pool: Compare<'_, '_, Workers>) {
    pool.value("min", |it| it.size.start());
    pool.value("max", |it| it.size.end());
    pool.value("max-queue", |it| it.max_queue.map_or("unbounded".into(), |it| it.to_string()));
    pool.time("max-queue-wait", |it| it.max_queue_wait);
    pool.time("max-idle-time", |it| it.max_idle_time);
    pool.optional("max-per-client", |it| it.max_per_client);
    pool.value("auto-fence", |it| it.auto_fence);
    pool.optional("fence-by", |it| it.fence_by.as_ref());
    pool.value("observe", |it| it.observe);
    pool.optional("client-by", |it| it.client_by.as_ref());
    pool.optional("important", |it| {
        it.important.iter().map(ToString::to_string).reduce(|all, it| all + ", " + &it)
    });
    pool.unshown("thread-state-notify", |it| &it.policy);
}

fn listener(mut listener: Compare<'_, '_, ListenerSpec>) {
    listener.value("address", ListenerSpec::address);
    listener.optional("trusted-proxies", |it| list(&it.trusted_proxies));
    listener.optional("proxy-protocol-from", |it| list(&it.port()?.proxy_protocol_from));
    listener.optional("redirect-to-https", |it| it.redirect_to_https);
    listener.optional("allowed-server", |it| list(&it.rules.allowed_peers));
    listener.optional("max-querystring-size", |it| it.rules.max_query_size);
    listener.optional("max-parameter-count", |it| it.rules.max_parameter_count);
    listener.optional("compression", |it| list(&it.rules.compressed_types));
    listener.optional("postdata-read-timeout", |it| Some(it.limits.body_read_timeout?.as_millis()));
    listener.value("max-connections", |it| it.limits.max_connections);
    listener.value("max-concurrent-streams", |it| it.limits.max_concurrent_streams);
    listener.value("max-header-size", |it| it.limits.max_header_size);
    listener.value("max-header-count", |it| it.limits.max_header_count);
    listener.value("max-post-size", |it| it.limits.max_body_size);
    listener.value("min-data-rate", |it| it.limits.min_data_rate);
    listener.time("head-timeout", |it| it.limits.head_timeout);
    listener.time("stall-timeout", |it| it.limits.stall_timeout);
    listener.time("keep-alive-timeout", |it| it.limits.idle_timeout);
    let Compare { old, new, lines } = listener;
    match (&old.transport, &new.transport) {
        (Transport::Port(old), Transport::Port(new)) => port(Compare::new(old, new, lines)),
        (Transport::Dial(old), Transport::Dial(new)) => connector(Compare::new(old, new, lines)),
        _ => unreachable!("a listener's name begins with its kind"),
    }
}

fn port(mut port: Compare<'_, '_, PortSpec>) {
    port.value("backlog", |it| it.options.backlog);
    port.certificate(|it| it.tls.as_ref());
    let Compare { old, new, lines } = port;
    match (&old.protocol, &new.protocol) {
        (Protocol::Ajp(old), Protocol::Ajp(new)) => {
            let mut ajp = Compare::new(old, new, lines);
            ajp.value("packet-size", |it| it.packet_size);
            ajp.unshown("secret", |it| &it.secret);
        }
        (
            Protocol::Tcp { framing: old_framing, dispatch_path: old_path },
            Protocol::Tcp { framing: new_framing, dispatch_path: new_path },
        ) => {
            Compare::new(old_path, new_path, lines).optional("dispatch-path", Option::as_ref);
            Compare::new(old_framing, new_framing, lines)
                .unshown("framing or max-frame-size", |it| it);
        }
        _ => {}
    }
}

fn connector(mut connector: Compare<'_, '_, super::ConnectorSpec>) {
    connector.value("registration-id", |it| &it.registration_id);
    connector.value("connection-count", |it| it.connection_count);
    connector.value("use-nio", |it| it.use_nio);
    connector.value("ssl", |it| it.tls.is_some());
    connector.optional("server-name", |it| it.tls.as_ref()?.server_name.as_ref());
    connector.file("ca-file", |it| it.tls.as_ref()?.roots.as_ref());
    connector.unshown("secret", |it| &it.secret);
}

/// Two versions of one thing. Each method compares one setting, and adds a line if it differs.
struct Compare<'a, 'lines, T> {
    old: &'a T,
    new: &'a T,
    lines: &'lines mut BTreeSet<String>,
}

impl<'a, 'lines, T> Compare<'a, 'lines, T> {
    fn new(old: &'a T, new: &'a T, lines: &'lines mut BTreeSet<String>) -> Self {
        Self { old, new, lines }
    }

    fn value<V: Display>(&mut self, name: &str, get: impl Fn(&'a T) -> V) {
        let (old, new) = (get(self.old).to_string(), get(self.new).to_string());
        if old != new {
            self.lines.insert(format!("{name} from {old} to {new}"));
        }
    }

    fn optional<V: Display>(&mut self, name: &str, get: impl Fn(&'a T) -> Option<V>) {
        self.value(name, |it| get(it).map_or("none".into(), |value| value.to_string()));
    }

    fn time(&mut self, name: &str, get: impl Fn(&'a T) -> Duration) {
        let (old, new) = (get(self.old), get(self.new));
        if old != new {
            self.lines.insert(format!("{name} from {old:?} to {new:?}"));
        }
    }

    /// For a secret, or a setting with no short text.
    fn unshown<V: PartialEq>(&mut self, name: &str, get: impl Fn(&'a T) -> V) {
        if get(self.old) != get(self.new) {
            self.lines.insert(name.to_owned());
        }
    }

    fn certificate(&mut self, get: impl Fn(&'a T) -> Option<&'a super::Certificate>) {
        self.file("certificate-file", |it| Some(&get(it)?.chain));
        self.file("key-file", |it| Some(&get(it)?.key));
    }

    fn file(&mut self, name: &str, get: impl Fn(&'a T) -> Option<&'a super::PemFile>) {
        let path = |it| get(it).map(|file| &file.path);
        if path(self.old) == path(self.new) {
            self.unshown(&format!("the content of {name}"), get);
        } else {
            self.optional(name, |it| path(it).map(|path| path.display()));
        }
    }
}

fn list(items: &[impl ToString]) -> Option<String> {
    let items: Vec<_> = items.iter().map(ToString::to_string).collect();
    (!items.is_empty()).then(|| items.join(","))
}
