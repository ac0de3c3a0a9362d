//! A site that is served from the folder which also holds the server's files and an application's.

use std::fs;
use std::net::SocketAddr;
use std::os::unix::fs::symlink;

use cofferdam::{App, Domain, Files, Server};

use crate::support::{Process, Site, cofferdam, eventually, get};

const SENSITIVE: &str = "key.pem tls/shop.KEY id_rsa db.sqlite3 db.sqlite3-wal dump.sql.gz settings.py \
    __pycache__/a.pyc config.php config.php.dist index.jsp.bak index.html~ page.jsp.1 prod.env \
    access.log.2.gz backup.zip docker-compose.yml";
const ORDINARY: &str = "index.html app.js app.js.map app.js.gz jquery.db.js data.json sitemap.xml robots.txt \
    app-1.2.3.zip app-1.0.tar.gz clip.ts openapi.yaml v1.old/index.html 2026 LICENSE \
    .well-known/stellar.toml .well-known/acme-challenge/x";

/// Deploys the site's own folder at `/`, with `engine` in its `<web-engine>`.
fn write_files(site: &Site, engine: &str, descriptor: &str) {
    let server = Site::http_server("<min>1</min><max>2</max>");
    site.write_domain(&server.replace("<web-engine>", &format!("<web-engine>{engine}")), &["site"]);
    let domain = fs::read_to_string(site.path("domain.xml")).unwrap();
    site.write("server.xml", domain.replace("<path>site<", "<path>.<"));
    site.write_app(".", &format!("<context-path>/</context-path>{descriptor}"));
}

fn serve(site: &Site, options: &[&str]) -> (Process, SocketAddr) {
    let mut command = cofferdam();
    command.args(["serve", "server.xml"]).args(options).env_remove("COFFERDAM_ADMIN_TOKEN");
    let process = Process::spawn(command.current_dir(site.path("")));
    let address = process.address("http1");
    (process, address)
}

#[track_caller]
fn assert_status(address: SocketAddr, names: &str, status: u16) {
    let mut others: Vec<_> = names.split(' ').collect();
    others.retain(|name| get(address, &format!("/{name}")).status != status);
    assert_eq!(others, [""; 0], "these are not {status}");
}

#[test]
fn keys_databases_source_and_backups_are_served_only_if_allowed() {
    let site = Site::empty();
    for name in SENSITIVE.split(' ').chain(ORDINARY.split(' ')) {
        site.write(name, "content");
    }
    site.write("renamed-key", rcgen::KeyPair::generate().unwrap().serialize_pem());
    site.write("maps/renamed-database", "SQLite format 3\0");
    symlink("settings.py", site.path("link.txt")).unwrap();
    symlink("../key.pem", site.path("maps/link.txt")).unwrap();
    write_files(&site, "", "");
    let (_process, address) = serve(&site, &[]);
    assert_status(address, SENSITIVE, 404);
    assert_status(
        address,
        "renamed-key maps/renamed-database link.txt settings.p%79 settings.py;.js",
        404,
    );
    assert_status(address, ORDINARY, 200);

    write_files(
        &site,
        "",
        "<allow-download><extension>py,php</extension><file>/dump.sql.gz</file><directory>/maps</directory>
         </allow-download><deny-download><file>/config.php</file></deny-download>",
    );
    let (_process, address) = serve(&site, &[]);
    assert_status(address, "settings.py link.txt dump.sql.gz maps/renamed-database", 200);
    assert_status(address, "config.php key.pem maps/link.txt", 404);

    let files = Files::new(site.path("")).allow_extension("py").allow_path("tls");
    let server = Server::builder().app(App::new("app", "/").handler("/", files)).test().unwrap();
    let statuses =
        ["/settings.py", "/tls/shop.KEY", "/key.pem"].map(|it| server.get(it).unwrap().status());
    assert_eq!(statuses, [200, 200, 404]);
}

#[test]
fn the_servers_own_files_are_served_under_no_name_even_if_all_is_allowed() {
    let site = Site::empty();
    let engine = "<spool-dir>spool</spool-dir><well-known-root>.</well-known-root>
        <virtual-host><virtual-host-name>a</virtual-host-name><host-name>a.test</host-name>
          <ssl><certificate-file>identity</certificate-file><key-file>identity</key-file></ssl>
          <access-log><handler><file-handler><file-name>host-hits</file-name></file-handler></handler></access-log>
        </virtual-host>";
    write_files(&site, engine, "<allow-download><directory>/</directory></allow-download>");
    let logging = "<system-logging><name>jeus</name><handler><smtp-handler>
        <smtp-host-address>127.0.0.1</smtp-host-address><from-address>a@a.test</from-address>
        <to-address>b@a.test</to-address><username>a</username><password-file>password</password-file>
        </smtp-handler></handler></system-logging><web-engine>";
    let domain = fs::read_to_string(site.path("server.xml")).unwrap();
    site.write("server.xml", domain.replace("<web-engine>", logging));
    site.identity("identity", "a.test");
    site.identity("admin-identity", "127.0.0.1");
    for name in ["password", "password-2.html", "spool/a", "key.pem", ".well-known/a"] {
        site.write(name, "content");
    }
    symlink("server.xml", site.path("soft.txt")).unwrap();
    for (original, link) in [("identity", "hard.txt"), ("password", ".well-known/hard")] {
        fs::hard_link(site.path(original), site.path(link)).unwrap();
    }
    let options = "--access-log=hits --pid-file=pid --state-dir=state --admin=127.0.0.1:0 \
        --admin-cert=admin-identity --admin-key=admin-identity";
    let (process, address) = serve(&site, &options.split(' ').collect::<Vec<_>>());
    process.await_log("Its token is in");
    let own = "server.xml identity admin-identity password hits host-hits pid spool/a \
        state/admin-token state/admin-address soft.txt hard.txt .well-known/hard";
    assert!(own.split(' ').all(|name| site.path(name).exists()));
    assert_status(address, own, 404);
    assert_status(address, "key.pem password-2.html .well-known/a", 200);

    site.identity("renewed", "a.test");
    fs::rename(site.path("renewed"), site.path("identity")).unwrap();
    fs::rename(site.path("hits"), site.path("hits.1")).unwrap();
    assert_status(address, "identity hits.1", 404);
}

#[test]
fn a_cached_file_is_withheld_once_a_reload_makes_it_the_servers() {
    let site = Site::empty();
    let written = site.write("hits", "content").metadata().unwrap().modified().unwrap();
    // The spool's folder holds the whole site, which must not hide it.
    write_files(&site, "<spool-dir>.</spool-dir>", "");
    let server = Server::builder().domain(Domain::new(site.path("server.xml"))).start().unwrap();
    let address = server.address("http1").unwrap();
    eventually("it is old enough to be cached", || written.elapsed().unwrap().as_secs() > 3);
    assert_status(address, "hits", 200);
    let handler = "<handler><file-handler><file-name>hits</file-name></file-handler></handler>";
    write_files(&site, &format!("<access-log>{handler}</access-log>"), "");
    server.reload().unwrap();
    assert_status(address, "hits", 404);
}
