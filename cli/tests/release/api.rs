//! The release's admin API and metrics, on a server that uses every element.

use std::net::SocketAddr;

use serde_json::{Value, json};

use crate::support::{Client, Process, Reply, eventually, get};
use crate::{Names, Release, TOKEN, add_keys, assert_keeps};

struct Running {
    process: Process,
    admin: SocketAddr,
    release: Release,
}

impl Running {
    fn start() -> Self {
        let release = Release::new();
        let process = Process::spawn(&mut release.command(
            "serve every-element/domain.xml --server server1 --admin 127.0.0.1:0 \
             --access-log access.log --grace 5m",
        ));
        Self { admin: process.address("admin"), process, release }
    }

    fn call(&self, method: &str, route: &str, body: &str) -> Reply {
        let request = format!(
            "{method} /api/{route} HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {TOKEN}\r\n\
             Content-Length: {}\r\n\r\n{body}",
            body.len()
        );
        Client::connect(self.admin).send(request).reply()
    }

    #[track_caller]
    fn ask(&self, method: &str, route: &str, body: &str, keys: &mut Names) -> Value {
        let reply = self.call(method, route, body);
        assert_eq!(reply.status, 200, "{route}: {reply:?}");
        add_keys(route.split('?').next().unwrap(), &reply.json(), keys);
        reply.json()
    }
}

#[test]
fn the_admin_api_takes_and_gives_the_same_keys() {
    let (server, mut keys) = (Running::start(), Names::new());
    let web = server.process.address("http1");
    for _ in 0..30 {
        assert_eq!(get(web, "/shop/hello").status, 200);
    }
    let _stuck = Client::asking(web, "/shop/stuck?ms=60000");
    let mut request_id = Value::Null;
    eventually("the request runs", || {
        let threads = server.call("GET", "threads", "").json();
        request_id = threads["threads"][0]["request_id"].clone();
        threads["threads"][0]["url"].as_str().is_some_and(|url| url.contains("stuck"))
    });
    for view in ["pools", "threads", "advice", "explain?url=http://store.test/&connection=ajp1"] {
        server.ask("GET", view, "", &mut keys);
    }

    let (size, site) = (json!({ "min": 0, "max": 2, "max_queue": 3 }), &server.release.site);
    let (pem, peer) =
        (site.path("every-element/tls.pem"), server.release.peer.local_addr().unwrap());
    let changes = json!([
        ["interrupt", { "request_id": request_id }],
        ["resize", { "pool": "host/store", "min": 1, "max": 3, "max_queue": null }],
        ["add-host", { "name": "new", "host_names": ["new.test"], "pool": size }],
        ["deploy", {
            "id": "shop", "path": site.path("every-element/shop"), "context_path": "/s",
            "host": "new", "pool_name": "extra", "uris": ["/extra"], "pool": size,
        }],
        ["add-listener", {
            "name": "tcp", "address": "127.0.0.1:0", "type": "tcp-line", "pool": size,
            "dispatch_path": "/s/echo", "certificate_file": pem, "key_file": pem, "secret": null,
        }],
        ["add-listener", {
            "name": "front", "address": peer.to_string(), "type": "webtob", "pool": size,
            "secret": "s", "ca_file": pem, "allow_plain_text": false,
        }],
        ["remove-listener", { "name": "tcp" }],
        ["undeploy", { "id": "shop" }],
        ["remove-host", { "name": "new" }],
        ["reload", { "dry_run": true }],
    ]);
    for change in changes.as_array().unwrap() {
        server.ask("POST", change[0].as_str().unwrap(), &change[1].to_string(), &mut keys);
    }
    server.ask("GET", "status", "", &mut keys);
    add_keys("failure", &server.call("POST", "press", r#"{"button": "none"}"#).json(), &mut keys);
    Running::start().ask("POST", "shutdown", "", &mut keys);
    // The kernel may not say, so only the key is promised.
    keys.retain(|key| !key.ends_with("kernel_wait: string"));
    assert_keeps("api-keys.txt", &keys);
}

#[test]
fn the_metrics_keep_their_names_types_and_labels() {
    let server = Running::start();
    assert!(get(server.process.address("http1"), "/shop/legacy").status >= 500);
    let mut names = Names::new();
    for line in get(server.admin, "/metrics").body.lines() {
        if let Some(name_and_type) = line.strip_prefix("# TYPE ") {
            names.insert(name_and_type.to_owned());
        } else if let Some((name, labels)) = line.split_once('{').filter(|_| !line.starts_with('#'))
        {
            let labels = labels.rsplit_once('}').unwrap().0.split(',');
            // These two name the parts of this server. The others' values are promised too.
            let is_local = |label: &&str| ["pool", "connection"].contains(label);
            let mut labels: Vec<_> =
                labels.map(|it| it.split('=').next().filter(is_local).unwrap_or(it)).collect();
            labels.sort_unstable();
            names.insert(format!("{name}{{{}}}", labels.join(",")));
        }
    }
    assert_keeps("metrics.txt", &names);
}
