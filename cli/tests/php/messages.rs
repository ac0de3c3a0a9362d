//! Bodies, heads and failures, on their way through FastCGI.

use std::io::Read;

use cofferdam::{App, Forward, Listener, Proxy, Server, Workers};

use crate::support::{Client, Site, eventually, free_port, get};
use crate::{Fpm, VARIABLES, curl, proxy};

#[test]
fn an_upload_arrives_whole_and_with_its_length() {
    let site = Site::empty();
    site.write(
        "www/index.php",
        "<?php echo $_SERVER['CONTENT_LENGTH'], ' '; readfile('php://input');",
    );
    site.write("www/early.php", "<?php http_response_code(403); echo 'no';");
    let fpm = Fpm::start(&site, 1);
    let (_proxy, address) = proxy(&site, &[&fpm.upstream]);
    let (_proxy, unspooled) = proxy(&site, &[&fpm.upstream, "--spool-limit", "0"]);
    for size in [0, 1, 65_535, 65_536, 3_000_000] {
        let content: String = (0..size).map(|at| char::from(b'a' + (at % 23) as u8)).collect();
        let file = site.write("upload", &content);
        let put = |url: String, header| {
            curl(&["-XPUT", "--data-binary", &format!("@{}", file.display()), "-H", header, &url])
        };
        let chunked = "Transfer-Encoding: chunked";
        for (address, header) in [(address, "A: b"), (address, chunked), (unspooled, "A: b")] {
            assert!(
                put(format!("http://{address}/"), header) == format!("{size} {content}"),
                "{size}, {header}"
            );
        }
        assert_eq!(put(format!("http://{address}/early.php"), "A: b"), "no");
        if size > 1 << 20 {
            assert!(put(format!("http://{unspooled}/"), chunked).contains("Content-Length"));
        }
    }
}

#[test]
fn a_head_is_passed_on_and_errors_go_to_the_log() {
    let site = Site::empty();
    let script = "<?php setcookie('a', '1'); setcookie('b', '2'); header('Location: /next', true, 303); \
        error_log(\"one\\ntwo\"); echo 'see';";
    site.write("www/index.php", script);
    let fpm = Fpm::start(&site, 1);
    let (proxy, address) = proxy(&site, &[&fpm.upstream]);
    let mut client = Client::connect(address);
    assert_eq!(client.send("HEAD / HTTP/1.1\r\nHost: a\r\n\r\n").head().unwrap().status, 303);
    let reply = client.ask("/").reply();
    assert_eq!((reply.status, reply.header("location"), &*reply.body), (303, Some("/next"), "see"));
    assert_eq!((reply.head.matches("Set-Cookie").count(), reply.header("status")), (2, None));
    assert!(proxy.await_log("a script wrote to its error stream").contains(r"one\ntwo"));
}

#[test]
fn a_worker_that_dies_never_looks_like_a_whole_answer() {
    let site = Site::empty();
    let script =
        "<?php if ($_GET) { echo 'half'; ob_end_flush(); flush(); } posix_kill(getmypid(), 9);";
    site.write("www/index.php", script);
    let fpm = Fpm::start(&site, 1);
    let (_proxy, address) = proxy(&site, &[&fpm.upstream]);
    assert_eq!(get(address, "/").status, 502);
    assert!(Client::asking(address, "/?half").try_reply().ok().is_none_or(|it| it.status == 502));
}

#[test]
fn a_slow_download_is_spooled_and_frees_its_worker() {
    const LONG: u64 = 20 << 20;
    let site = Site::empty();
    site.write(
        "www/long.php",
        format!("<?php header('Content-Length: {LONG}'); echo str_repeat('x', {LONG});"),
    );
    site.write("www/index.php", "home");
    let fpm = Fpm::start(&site, 1);
    let (_proxy, address) = proxy(&site, &[&fpm.upstream, "--workers", "1"]);
    let mut slow = Client::asking(address, "/long.php");
    assert_eq!(slow.head().unwrap().status, 200);
    assert_eq!(get(address, "/").body, "home");
    assert_eq!(std::io::copy(&mut slow.0.take(LONG), &mut std::io::sink()).unwrap(), LONG);
}

#[test]
fn a_builder_mounts_a_site_below_a_path_over_tcp_and_behind_a_hook() {
    let (site, port) = (Site::empty(), free_port());
    site.write("www/index.php", VARIABLES);
    site.write("www/a.txt", "text");
    let tcp = format!("[tcp]\nlisten = 127.0.0.1:{port}\npm = static\npm.max_children = 1");
    let _fpm = Fpm::with(&site, "fpm", &format!("pm = ondemand\npm.max_children = 1\n{tcp}"));
    let php = Proxy::new([format!("fcgi://127.0.0.1:{port}")]).root(site.path("www"));
    let app = App::new("site", "/")
        .handler("/blog", php.clone())
        .handler("/hooked", php.hook(Forward::new()));
    let listener = Listener::http(
        "web",
        "127.0.0.1:0".parse::<std::net::SocketAddr>().unwrap(),
        Workers::new(1..=2),
    );
    let server = Server::builder().listener(listener).app(app).start().unwrap();
    let address = server.address("web").unwrap();
    eventually("php-fpm listens on its port", || get(address, "/blog/").status == 200);
    for prefix in ["/blog", "/hooked"] {
        let json = get(address, &format!("{prefix}/index.php/a")).json();
        assert_eq!(
            [&json["SCRIPT_NAME"], &json["PATH_INFO"]],
            [&*format!("{prefix}/index.php"), "/a"]
        );
        assert_eq!(get(address, &format!("{prefix}/a.txt")).body, "text");
        assert_eq!(get(address, prefix).header("location"), Some(&*format!("{prefix}/")));
    }
}
