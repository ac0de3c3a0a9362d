//! What a server needs to face the internet: certificates by SNI, the redirect, and `/.well-known/`.

use std::fs;
use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;

use cofferdam::{App, Files, Host, Listener, Server, Workers, handler_fn, reply};
use rustix::process::Signal;

use crate::support::{Client, Process, Reply, Site, cofferdam, eventually, free_port, get};

const CHALLENGE: &str = "/.well-known/acme-challenge/t0ken";

/// Returns the page, if the server shows a certificate for `host` that is in `roots`.
fn over_tls(address: SocketAddr, host: &str, roots: &Path, path: &str) -> Option<String> {
    let mut curl = Command::new("curl");
    curl.args(["--silent", "--noproxy", "*", "--max-time", "30", "--cacert"]).arg(roots);
    curl.args(["--connect-to", &format!("::{address}"), &format!("https://{host}{path}")]);
    let output = curl.output().expect("curl is installed");
    output.status.success().then(|| String::from_utf8(output.stdout).unwrap())
}

fn send(address: SocketAddr, line: &str, headers: &str) -> Reply {
    Client::connect(address).send(format!("{line} HTTP/1.1\r\n{headers}\r\n\r\n")).reply()
}

fn saying(id: &str, text: &'static str) -> App {
    App::new(id, "/").handler("/", handler_fn(move |_| Ok(reply::text(text))))
}

fn plain() -> Listener {
    Listener::http("web", "127.0.0.1:0", Workers::new(1..=2))
}

#[test]
fn each_host_has_its_certificate_and_a_reload_renews_it_whole_or_not_at_all() {
    let site = Site::empty();
    let ssl = |file| {
        format!("<ssl><certificate-file>{file}</certificate-file><key-file>{file}</key-file></ssl>")
    };
    let host = format!(
        "<virtual-host><virtual-host-name>shop</virtual-host-name>
           <host-name>Shop.Test</host-name>{}</virtual-host></web-engine>",
        ssl("shop.pem")
    );
    let server = Site::http_server("<min>1</min><max>2</max>")
        .replace("</listener>", &(ssl("default.pem") + "</listener>"))
        .replace("</web-engine>", &host);
    site.write_domain(&server, &[]);
    let (default, shop) =
        (site.identity("default.pem", "127.0.0.1"), site.identity("shop.pem", "shop.test"));
    let process = site.serve(&[]);
    let address = process.address("http1");
    let shows = |host, roots: &Path| over_tls(address, host, roots, "/").is_some();
    assert!(shows("shop.test", &shop) && shows("SHOP.test", &shop));
    assert!(shows("127.0.0.1", &default), "a client that sends no name gets the listener's");
    assert!(!shows("shop.test", &default));

    let first = site.write("first.pem", fs::read(&shop).unwrap());
    site.write("shop.pem", "half written");
    process.signal(Signal::HUP);
    process.await_log("virtual host `shop`: found no certificate");
    assert!(shows("shop.test", &first));
    let check = cofferdam().arg("check").arg(site.path("domain.xml")).output().unwrap();
    assert_eq!(check.status.code(), Some(1), "{check:?}");

    site.identity("shop.pem", "shop.test");
    process.signal(Signal::HUP);
    process.await_log("change virtual host shop: the content of certificate-file");
    assert!(shows("shop.test", &shop) && !shows("shop.test", &first));
}

#[test]
fn a_host_that_is_added_live_brings_its_certificate_and_takes_it_away() {
    let site = Site::empty();
    let (other, shop) =
        (site.identity("other.pem", "other.test"), site.identity("shop.pem", "shop.test"));
    let server = Server::builder().listener(plain().tls(&other, &other)).start().unwrap();
    let shows =
        |host, roots: &Path| over_tls(server.address("web").unwrap(), host, roots, "/").is_some();
    server.add_host(Host::new("shop", ["shop.test."]).tls(&shop, &shop)).unwrap();
    assert!(shows("shop.test", &shop) && shows("other.test", &other));
    server.remove_host("shop").unwrap();
    assert!(!shows("shop.test", &shop));
}

#[test]
fn the_redirect_keeps_the_url_and_the_method() {
    let start =
        |listener| Server::builder().listener(listener).app(saying("app", "served")).start();
    let server = start(plain().redirect_to_https(443)).unwrap();
    for (line, headers, status, location) in [
        ("GET /a%20b?c=%2F", "Host: Shop.Test:80", 301, Some("https://shop.test/a%20b?c=%2F")),
        ("POST /pay", "Host: [::1]:80\r\nContent-Length: 0", 308, Some("https://[::1]/pay")),
        ("GET //other.test/", "Host: a", 301, Some("https://a//other.test/")),
        ("GET http://b/c", "Host: a", 301, Some("https://b/c")),
        ("GET /", "Host: a\r\nX-Forwarded-Proto: https", 301, Some("https://a/")),
        (
            "GET /.well-known/security.txt",
            "Host: a",
            301,
            Some("https://a/.well-known/security.txt"),
        ),
        (
            "GET /.well-known/acme-challenge/../../x",
            "Host: a",
            301,
            Some("https://a/.well-known/acme-challenge/../../x"),
        ),
        ("GET /.well-known/acme-challenge/x", "Host: a", 200, None),
        ("GET /", "Host: a@b", 400, None),
        ("GET /", "Host: ", 400, None),
    ] {
        let reply = send(server.address("web").unwrap(), line, headers);
        assert_eq!(
            (reply.status, reply.header("location")),
            (status, location),
            "{line} {headers}"
        );
    }

    let behind_a_balancer =
        plain().redirect_to_https(8443).trust_proxies([127, 0, 0, 1].into(), 32);
    let server = start(behind_a_balancer).unwrap();
    let ask = |scheme| {
        send(
            server.address("web").unwrap(),
            "GET /",
            &format!("Host: a\r\nX-Forwarded-Proto: {scheme}"),
        )
    };
    assert_eq!(ask("https").body, "served");
    assert_eq!(ask("http").header("location"), Some("https://a:8443/"));

    let refusal = start(plain().tls("c.pem", "k.pem").redirect_to_https(443)).unwrap_err();
    assert!(refusal.to_string().contains("it has TLS"), "{refusal}");
}

#[test]
fn the_well_known_folder_serves_its_files_for_every_host_and_nothing_else() {
    let site = Site::empty();
    site.write("secret", "private");
    let builder = Server::builder().listener(plain()).host(Host::new("empty", ["empty.test"]));
    let builder = builder.app(saying("app", "the application"));
    let missing = builder.clone().well_known_root(site.path("missing")).start().unwrap_err();
    assert!(missing.to_string().starts_with("well-known-root `"), "{missing}");
    let server = builder.well_known_root(site.path("")).start().unwrap();
    let address = server.address("web").unwrap();
    assert_eq!(get(address, CHALLENGE).body, "the application");

    site.write(&CHALLENGE[1..], "proof");
    site.write(".well-known/matrix/server", r#"{"m.server": "a"}"#);
    site.write(".well-known/.hidden", "private");
    site.write(".well-known/large", vec![b'a'; 128 * 1024 + 1]);
    std::os::unix::fs::symlink(site.path("secret"), site.path(".well-known/link")).unwrap();
    assert_eq!(get(address, CHALLENGE).body, "proof");
    assert_eq!(send(address, &format!("GET {CHALLENGE}"), "Host: empty.test").body, "proof");
    assert_eq!(
        get(address, "/.well-known/matrix/server").header("content-type"),
        Some("application/json")
    );
    assert_eq!(get(address, "/.well-known/large").status, 500);
    assert_eq!(get(address, "/.well-known/%2E%2E/secret").status, 400);
    for name in ["openid-configuration", "", "matrix", ".hidden", "link", "../secret", "/secret"] {
        assert_eq!(get(address, &format!("/.well-known/{name}")).body, "the application", "{name}");
    }
}

#[test]
fn a_static_folder_serves_well_known_only_at_the_top_of_the_site() {
    let site = Site::empty();
    for name in [&CHALLENGE[1..], ".well-known/.git", "a/.well-known/x", ".env"] {
        site.write(name, "text");
    }
    let files = |id, path| App::new(id, path).handler("/", Files::new(site.path("")));
    let server =
        Server::builder().app(files("top", "/")).app(files("shop", "/shop")).test().unwrap();
    assert_eq!(server.get(CHALLENGE).unwrap().body(), "text");
    for path in [
        "/.well-known/.git",
        "/a/.well-known/x",
        "/.well-known/../.env",
        &format!("/shop{CHALLENGE}"),
    ] {
        assert_eq!(server.get(path).unwrap().status(), 404, "{path}");
    }
}

#[test]
fn the_proxy_command_answers_a_challenge_while_it_redirects_and_its_pool_is_stuck() {
    let site = Site::empty();
    let (other, shop) =
        (site.identity("other.pem", "other.test"), site.identity("shop.pem", "shop.test"));
    site.write(&CHALLENGE[1..], "proof");
    let (release, released) = std::sync::mpsc::channel::<()>();
    let released = std::sync::Mutex::new(released);
    let hang =
        handler_fn(move |_| Ok(reply::text(format!("{:?}", released.lock().unwrap().recv()))));
    let upstream =
        Server::builder().listener(plain()).app(saying("app", "served").handler("/hang", hang));
    let upstream = upstream.start().unwrap();
    // Dropped before the upstream, which would wait for its handler.
    let _release = release;
    let secure = SocketAddr::from(([127, 0, 0, 1], free_port()));
    let mut command = cofferdam();
    command.current_dir(site.path("")).args([
        "proxy",
        "--workers=1",
        "--cert=other.pem",
        "--key=other.pem",
    ]);
    command.args([upstream.address("web").unwrap().to_string(), format!("--listen={secure}")]);
    command.args([
        "--host-cert=www.shop.test,shop.test=shop.pem",
        "--redirect-from=127.0.0.1:0",
        "--well-known-root=.",
    ]);
    let proxy = Process::spawn(&mut command);
    let redirect = proxy.address("redirect");
    assert!(!proxy.log().contains("WARN"), "{}", proxy.log());
    assert_eq!(over_tls(secure, "shop.test", &shop, "/").unwrap(), "served");
    assert_eq!(over_tls(secure, "other.test", &other, "/").unwrap(), "served");

    std::thread::spawn(move || over_tls(secure, "shop.test", &shop, "/hang"));
    eventually("the only place is taken", || upstream.in_flight() == 1);
    assert_eq!(get(redirect, CHALLENGE).body, "proof");
    let location = format!("https://localhost:{}/page", secure.port());
    assert_eq!(get(redirect, "/page").header("location"), Some(&*location));
}
