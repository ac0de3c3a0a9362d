//! php-fpm's workers are counted, checked and waited for, as those of an HTTP upstream are.

use std::fs;

use crate::support::{Client, Site, eventually, get};
use crate::{Fpm, proxy};

/// `/wait.php` notes that it runs, and then does so until there is a file `go`.
fn site() -> Site {
    let site = Site::empty();
    site.write("www/index.php", "<?php echo getenv('NAME') ?: 'home';");
    let script = "<?php if (isset($_GET['events'])) { header('Content-Type: text/event-stream'); echo ':'; ob_end_flush(); flush(); }
        file_put_contents('../started', '.', FILE_APPEND); while (!file_exists('../go')) usleep(5000); echo 'done';";
    site.write("www/wait.php", script);
    site
}

fn await_started(site: &Site, count: usize) {
    eventually("the scripts run", || {
        fs::read(site.path("started")).is_ok_and(|it| it.len() == count)
    });
}

#[test]
fn files_are_served_while_every_worker_is_stuck() {
    let site = site();
    site.write("www/a.css", "small");
    site.write("www/a.js", "x".repeat(1 << 20));
    let fpm = Fpm::start(&site, 1);
    let (_proxy, address) = proxy(&site, &[&fpm.upstream, "--workers", "1"]);
    let clients = [(); 3].map(|()| Client::asking(address, "/wait.php"));
    await_started(&site, 1);
    assert_eq!(get(address, "/a.css").body, "small");
    assert_eq!(get(address, "/a.js").body.len(), 1 << 20);
    site.write("go", "");
    assert_eq!(clients.map(|mut it| it.reply().body), ["done"; 3]);
}

/// php-fpm has a worker to spare, so only the proxy can keep the second request from running.
#[test]
fn a_script_keeps_its_place_until_it_ends_whatever_became_of_its_client() {
    for case in ["leaves", "times out", "reads events"] {
        let site = site();
        let fpm = Fpm::start(&site, 2);
        let (_proxy, address) =
            proxy(&site, &[&fpm.upstream, "--workers", "1", "--response-timeout", "700ms"]);
        let target = if case == "reads events" { "/wait.php?events" } else { "/wait.php" };
        let mut client = Client::asking(address, target);
        await_started(&site, 1);
        match case {
            "leaves" => client.reset(),
            "times out" => assert_eq!(client.reply().status, 504),
            _ => assert_eq!(client.head().unwrap().status, 200),
        }
        assert_eq!(get(address, "/").status, 503, "a client that {case}");
        site.write("go", "");
        eventually("the place is free", || get(address, "/").status == 200);
    }
}

#[test]
fn an_upstream_whose_check_fails_is_taken_out() {
    let site = site();
    site.write("www/up.php", "<?php if (getenv('NAME') == 'sick') http_response_code(500);");
    let start = |name| {
        Fpm::with(&site, name, &format!("pm = static\npm.max_children = 1\nenv[NAME] = {name}"))
    };
    let [sick, well] = ["sick", "well"].map(start);
    let (_proxy, unchecked) = proxy(&site, &[&sick.upstream, &well.upstream]);
    for name in ["sick", "well"] {
        eventually("each has its turn", || get(unchecked, "/").body == name);
    }
    let (proxy, address) =
        proxy(&site, &[&sick.upstream, &well.upstream, "--health-check", "/up.php"]);
    assert!(proxy.await_log("fails its health check").contains("sick.sock"));
    assert_eq!([(); 6].map(|()| get(address, "/").body), ["well"; 6]);
}

#[test]
fn requests_wait_while_php_fpm_restarts() {
    let site = site();
    let fpm = Fpm::start(&site, 1);
    let (proxy, address) = proxy(&site, &[&fpm.upstream]);
    assert_eq!(get(address, "/").body, "home");
    let socket = site.path("fpm.sock");
    drop(fpm);
    eventually("php-fpm has gone", || std::os::unix::net::UnixStream::connect(&socket).is_err());
    let mut client = Client::connect(address);
    client.send("POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 1\r\n\r\nx");
    proxy.await_log("cannot connect");
    let _fpm = Fpm::start(&site, 1);
    assert_eq!(client.reply().body, "home");
}

/// The proxy must not take the workers that run now for all that there can be.
#[test]
fn a_dynamic_pool_grows_with_no_number_given() {
    let site = site();
    let pool = "pm = dynamic\npm.max_children = 4\npm.start_servers = 1\npm.min_spare_servers = 1\npm.max_spare_servers = 1";
    let fpm = Fpm::with(&site, "fpm", pool);
    let (_proxy, address) = proxy(&site, &[&fpm.upstream]);
    let clients = [(); 4].map(|()| Client::asking(address, "/wait.php"));
    await_started(&site, 4);
    site.write("go", "");
    assert_eq!(clients.map(|mut it| it.reply().body), ["done"; 4]);
}
