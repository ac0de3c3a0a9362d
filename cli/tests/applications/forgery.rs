//! What gunicorn makes of a client's forged headers.

use std::process::Command;

use crate::haproxy::deploy_file;
use crate::support::Site;
use crate::{Application, Proxy, SOURCES, curl, free_address, installed};

fn start(mut gunicorn: Command) -> (Application, String) {
    gunicorn.args(["--bind=127.0.0.1:0", "--chdir", SOURCES, "environ_site"]);
    Application::announcing("Listening at: http://", gunicorn.env("PYTHONDONTWRITEBYTECODE", "1"))
}

fn environ(url: &str, headers: &[&str]) -> String {
    let headers = headers.iter().flat_map(|header| ["-H", header]);
    curl(&["--interface", "127.0.0.9", url].into_iter().chain(headers).collect::<Vec<_>>())
}

#[test]
fn a_header_cannot_change_the_path_that_was_routed() {
    let home = Site::empty();
    let mut latest = installed("venv/bin/gunicorn");
    latest.env("HOME", home.path(""));
    for gunicorn in [Command::new("gunicorn"), latest] {
        let (_gunicorn, upstream) = start(gunicorn);
        let proxy = Proxy::before(upstream.parse().unwrap(), &[]);
        let url = format!("http://{}/x/admin/users", proxy.address);
        let seen = environ(&url, &["SCRIPT_NAME: /x", "X_Auth_User: forged"]);
        assert!(seen.contains("PATH_INFO=/x/admin/users\n") && !seen.contains("forged"), "{seen}");
        proxy.process.await_log("name it in pass-header");
    }
}

#[test]
fn nothing_that_a_client_forges_passes_the_shipped_haproxy() {
    let ((_gunicorn, upstream), site) = (start(Command::new("gunicorn")), Site::empty());
    let arguments = ["--trusted-proxies", "127.0.0.1", "--admin", "127.0.0.1:0"];
    let (proxy, front) = (Proxy::before(upstream.parse().unwrap(), &arguments), free_address());
    let admin = proxy.process.address("admin");
    let shipped = deploy_file("haproxy/haproxy.cfg").replace("bind :80", &format!("bind {front}"));
    let without_servers = shipped.split_once("server one").unwrap().0;
    let configuration =
        format!("{without_servers}server one {} port {}\n", proxy.address, admin.port());
    let mut haproxy = Command::new("/usr/sbin/haproxy");
    haproxy.arg("-db").arg("-f").arg(site.write("haproxy.cfg", configuration));
    let _haproxy = Application::listening_on(front, &mut haproxy);

    let forged = [
        "X-Forwarded-For: 192.0.2.66",
        "X-Real-IP: 192.0.2.66",
        "Forwarded: for=192.0.2.66",
        "X-Forwarded-Ssl: on",
        "X-Forwarded-Prefix: /forged",
        "X-Forwarded-User: forged",
    ];
    let seen = environ(&format!("http://{front}/"), &forged);
    assert!(!["192.0.2.66", "forged", "SSL"].iter().any(|it| seen.contains(it)), "{seen}");
    assert!(seen.contains("HTTP_X_FORWARDED_FOR=127.0.0.9, 127.0.0.1\n"), "{seen}");
}
