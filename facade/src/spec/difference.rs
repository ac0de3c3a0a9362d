//! Says in words how one plan differs from another.

use std::collections::BTreeMap;

use super::{App, ConnectionPlan, Link, Plan, Workers};

type Settings = BTreeMap<&'static str, String>;

impl Plan {
    /// Returns a line for each part that `next` adds or removes, and for each setting that it changes.
    pub(crate) fn difference(&self, next: &Self) -> Vec<String> {
        let (before, after) = (self.parts(), next.parts());
        let removed = before.keys().filter(|part| !after.contains_key(*part));
        let mut lines: Vec<_> = removed.map(|part| format!("remove {part}")).collect();
        for (part, settings) in &after {
            let Some(earlier) = before.get(part) else {
                lines.push(format!("add {part}"));
                continue;
            };
            let changed = settings.iter().filter(|(name, value)| earlier[*name] != **value);
            lines.extend(changed.map(|(name, value)| {
                format!("change {part}: {name} from {} to {value}", earlier[name])
            }));
        }
        let deployed: BTreeMap<_, _> = self.apps.iter().map(|app| (&app.id, app)).collect();
        let is_new_version =
            |app: &&App| deployed.get(&app.id).is_some_and(|it| !it.serves_like(app));
        let redeployed = next.apps.iter().filter(is_new_version);
        lines.extend(redeployed.map(|app| format!("redeploy application {}", app.id)));
        #[cfg(feature = "xml")]
        if let (Some(before), Some(after)) = (&self.files, &next.files) {
            lines.extend(crate::xml::unshown_differences(before, after));
        }
        lines
    }

    fn parts(&self) -> BTreeMap<String, Settings> {
        let server = Settings::from([
            ("buffer-budget", or_none(self.buffer_budget)),
            ("blocked-url-patterns", format!("{:?}", self.blocked)),
        ]);
        let mut parts = BTreeMap::from([("the server".to_owned(), server)]);
        for connection in &self.connections {
            parts.insert(format!("{} {}", connection.kind, connection.name), connection.settings());
        }
        for host in &self.hosts {
            let names = Settings::from([("host-name", host.host_names.join(","))]);
            parts.insert(format!("virtual host {}", host.name), names);
        }
        parts.extend(self.pools().map(|(id, workers)| (format!("pool {id}"), workers.settings())));
        for app in &self.apps {
            let settings = Settings::from([
                ("context-path", app.context_path.clone()),
                ("virtual-host", or_none(app.host.as_ref())),
            ]);
            parts.insert(format!("application {}", app.id), settings);
            for pool in &app.pools {
                let settings =
                    parts.entry(format!("pool {}", app.pool_id(&pool.name))).or_default();
                settings.insert("uri", or_none(pool.uris.as_ref().map(|uris| uris.join(","))));
            }
        }
        parts
    }
}

impl ConnectionPlan {
    fn settings(&self) -> Settings {
        let limits = &self.limits;
        let address = match &self.link {
            Link::Port(port) => port.address.clone(),
            Link::Dial(dial) => dial.target(),
        };
        Settings::from([
            ("address", address),
            ("trusted-proxies", format!("{:?}", self.trusted_proxies)),
            ("max-connections", limits.max_connections.to_string()),
            ("max-concurrent-streams", limits.max_concurrent_streams.to_string()),
            ("max-header-size", limits.max_header_size.to_string()),
            ("max-header-count", limits.max_header_count.to_string()),
            ("max-post-size", limits.max_body_size.to_string()),
            ("min-data-rate", limits.min_data_rate.to_string()),
            ("head-timeout", format!("{:?}", limits.head_timeout)),
            ("stall-timeout", format!("{:?}", limits.stall_timeout)),
            ("keep-alive-timeout", format!("{:?}", limits.idle_timeout)),
        ])
    }
}

impl Workers {
    fn settings(&self) -> Settings {
        Settings::from([
            ("min", self.size.start().to_string()),
            ("max", self.size.end().to_string()),
            ("max-queue", self.max_queue.map_or("unbounded".into(), |it| it.to_string())),
            ("max-queue-wait", format!("{:?}", self.max_queue_wait)),
            ("max-idle-time", format!("{:?}", self.max_idle_time)),
            ("max-per-client", or_none(self.max_per_client)),
            ("thread-state-notify", or_none(self.policy.as_ref().map(|it| format!("{it:?}")))),
        ])
    }
}

fn or_none(value: Option<impl ToString>) -> String {
    value.map_or("none".into(), |value| value.to_string())
}
