//! What a client cannot make a site run, send or believe.

use std::fs;
use std::os::unix::fs::symlink;

use crate::support::{Client, Site, cofferdam, eventually, get};
use crate::{Fpm, VARIABLES, curl, proxy};

#[test]
fn no_header_becomes_a_variable_of_the_server() {
    let site = Site::empty();
    site.write("www/index.php", VARIABLES);
    let fpm = Fpm::start(&site, 1);
    let (_proxy, address) = proxy(&site, &[&fpm.upstream, "--pass-header", "proxy"]);
    let names = "Proxy HTTPS PHP_VALUE PHP-ADMIN-VALUE SCRIPT_FILENAME Remote-Addr X_Real_IP X.Y \
        X-Forwarded-For X-Forwarded-Proto X-Forwarded-Port X-Original-URL";
    let headers: String = names.split(' ').map(|name| format!("{name}: forged\r\n")).collect();
    // The lengths around which a pair's own length takes four bytes.
    let long: String =
        (126..130).map(|size| format!("L{size}: {}\r\n", "x".repeat(size))).collect();
    let request = format!("GET / HTTP/1.1\r\nHost: a\r\n{long}{headers}\r\n");
    let json = Client::connect(address).send(request).reply().json();
    let forged = json.as_object().unwrap().iter().filter(|(_, value)| *value == "forged");
    let mut forged: Vec<_> = forged.map(|(name, _)| name).collect();
    forged.sort();
    assert_eq!(forged, ["HTTP_HTTPS", "HTTP_PHP_ADMIN_VALUE", "HTTP_REMOTE_ADDR"]);
    assert_eq!(json["HTTP_L128"], "x".repeat(128));
}

#[test]
fn a_script_learns_of_tls_and_of_the_client_behind_a_trusted_proxy() {
    let site = Site::empty();
    site.write("www/index.php", "<?php foreach (['HTTPS', 'REMOTE_ADDR', 'SERVER_PORT', 'SERVER_PROTOCOL', 'HTTP_COOKIE'] as $name) echo $_SERVER[$name] ?? '-', ' ';");
    let (fpm, pem) = (Fpm::start(&site, 1), site.identity("www/tls.txt", "localhost"));
    let pem = pem.to_str().unwrap();
    let (_proxy, address) = proxy(&site, &[&fpm.upstream, "--cert", pem, "--key", pem]);
    let url = format!("https://localhost:{}/", address.port());
    let answer =
        curl(&["--cacert", pem, "--http2", "-H", "Cookie: a=1", "-H", "Cookie: b=2", &url]);
    assert_eq!(answer, format!("on 127.0.0.1 {} HTTP/2.0 a=1; b=2 ", address.port()));
    let key = curl(&["--cacert", pem, "-o/dev/null", "-w%{http_code}", &format!("{url}tls.txt")]);
    assert_eq!(key, "404");

    let (_proxy, address) = proxy(&site, &[&fpm.upstream, "--trusted-proxies", "127.0.0.1"]);
    let headers = "Host: a\r\nX-Forwarded-For: 192.0.2.7\r\nX-Forwarded-Proto: https";
    let reply =
        Client::connect(address).send(format!("GET / HTTP/1.1\r\n{headers}\r\n\r\n")).reply();
    assert_eq!(reply.body, "on 192.0.2.7 443 HTTP/1.1 - ");
}

#[test]
fn uploads_and_libraries_run_nothing_and_their_assets_are_sent() {
    let site = Site::empty();
    let cases = [
        ("wp-content/uploads/2026/a.php", 403),
        ("wp-content/uploads/2026/a.png", 200),
        ("wp-content/plugins/a/vendor/a.php", 403),
        ("wp-content/plugins/a/a.php", 200),
        ("wp-includes/js/vendor/a.js", 200),
        ("vendor/horizon/app.js", 200),
        ("storage/a.php", 403),
        ("storage/a.png", 200),
        ("media/a.php", 403),
        ("media/a.png", 200),
        ("app/uploads/index.php", 200),
        ("plugin/old/a.css", 403),
        ("plugin/a.css", 200),
        ("plugin/a.php", 403),
    ];
    site.write("private/.keep", "");
    site.write("www/media/.htaccess", "<IfModule php_module>\nphp_flag engine off\n</IfModule>");
    site.write("www/app/.htaccess", "php_flag engine on");
    site.write(
        "www/plugin/.htaccess",
        "Deny from all\n<Files *.css>\nAllow from all\n</Files>\nRewriteRule ^old/ - [F]",
    );
    symlink("../private", site.path("www/storage")).unwrap();
    cases.iter().for_each(|(name, _)| drop(site.write(format!("www/{name}"), "content")));
    symlink("storage/a.png", site.path("www/picture.php")).unwrap();
    symlink(site.write(".env", "secret"), site.path("www/settings.txt")).unwrap();
    let fpm = Fpm::start(&site, 1);
    let (_proxy, address) = proxy(&site, &[&fpm.upstream]);
    for (name, status) in cases.into_iter().chain([("picture.php", 403), ("settings.txt", 404)]) {
        assert_eq!(get(address, &format!("/{name}")).status, status, "{name}");
    }
    site.write("www/wp-content/.htaccess", "Require all denied");
    eventually("a new denial holds", || get(address, "/wp-content/plugins/a/a.php").status == 403);
}

#[test]
fn a_release_is_switched_by_moving_a_link() {
    let site = Site::empty();
    for release in ["1", "2"] {
        site.write(format!("{release}/index.php"), format!("<?php echo {release};"));
        site.write(format!("{release}/a.txt"), release);
    }
    symlink("1", site.path("www")).unwrap();
    let fpm = Fpm::start(&site, 1);
    let (_proxy, address) = proxy(&site, &[&fpm.upstream]);
    let bodies = || ["/", "/index.php", "/a.txt", "/page"].map(|it| get(address, it).body);
    assert_eq!(bodies(), ["1"; 4]);
    symlink("2", site.path("next")).unwrap();
    fs::rename(site.path("next"), site.path("www")).unwrap();
    assert_eq!(bodies(), ["2"; 4]);
}

#[test]
fn a_file_that_a_script_writes_is_served_at_once() {
    let site = Site::empty();
    site.write("www/index.php", "front");
    let fpm = Fpm::start(&site, 1);
    let (_proxy, address) = proxy(&site, &[&fpm.upstream]);
    for name in ["thumbs/a.txt", "thumbs/b.txt"] {
        let ask = |name| get(address, &format!("/{name}"));
        assert_eq!([ask(name).body, ask(name).body], ["front"; 2]);
        assert_eq!(ask("thumbs/missing.php").status, 404);
        site.write(format!("www/{name}"), "file");
        assert_eq!(ask(name).body, "file");
    }
}

#[test]
fn a_root_and_fastcgi_need_each_other() {
    for (arguments, cause) in [
        ("fcgi://127.0.0.1:9", "needs a root"),
        ("127.0.0.1:9 --root .", "is not FastCGI"),
        ("fcgi://127.0.0.1 --root .", "fcgi://HOST:PORT"),
        ("fcgi://127.0.0.1:9 --root . --http2", "HTTP/2"),
    ] {
        let site = Site::empty();
        let mut command = cofferdam();
        let output = command
            .arg("proxy")
            .args(arguments.split(' '))
            .arg("--write")
            .arg(site.path("out"))
            .output()
            .unwrap();
        let error = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && error.contains(cause), "{arguments}: {error}");
    }
}
