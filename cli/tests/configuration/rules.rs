//! The elements of JEUS that guard requests or edit responses.

use std::os::unix::fs::symlink;

use cofferdam::{App, Files, Host, Listener, Server, Workers, handler_fn, reply};

use crate::fronts::{Fronts, HANDLERS, WIRES, Wire};
use crate::support::{Client, Site, eventually, get};

const TARGETS: [&str; 3] = ["/site/page.txt", HANDLERS[0], HANDLERS[1]];

#[test]
fn no_spelling_of_a_path_gets_around_deny_download() {
    let fronts = Fronts::start();
    let denied = [
        "plan.txt",
        "keys.dat",
        "UPPER.DAT",
        "a.tar.gz",
        "private/a.txt",
        "private/index.html",
        "docs/index.html",
        "한 글.txt",
    ];
    let served = ["privateer.txt", "docs/plan.txt", "keys.data", "mandat"];
    for name in denied.iter().chain(&served) {
        fronts.site.write(format!("site/{name}"), "secret");
    }
    symlink("plan.txt", fronts.site.path("site/link.txt")).unwrap();
    symlink("private", fronts.site.path("site/open")).unwrap();
    fronts.site.write("site/v2/notes.txt", "secret");
    symlink("v2", fronts.site.path("site/current")).unwrap();
    let spellings = "plan.txt ./plan.txt /plan.txt docs/../plan.txt %70lan.txt plan%2Etxt plan.txt;a.html
        plan.txt?a.html link.txt keys.dat keys.d%61t keys.dat;jsessionid=1 UPPER.DAT a.tar.gz private/
        private/a.txt private//a.txt private;x/a.txt v2/notes.txt open/a.txt open/ docs/ %ED%95%9C%20%EA%B8%80.txt";
    let statuses = |wire| {
        let status = |path| (path, fronts.status(wire, &format!("/site/{path}"), &[]));
        spellings.split_whitespace().map(status).collect::<Vec<_>>()
    };
    assert_eq!(
        statuses(Wire::Http1).iter().find(|it| it.1 != 200),
        None,
        "each is a real spelling"
    );
    let rules = "<deny-download><file>/plan.txt</file><file>docs\\index.html</file><file>/한 글.txt</file>
        <file>/current/notes.txt</file>
        <extension>.dat</extension><extension>tar.gz</extension><directory>/private/</directory></deny-download>";
    fronts.reload("", "", rules);
    for wire in WIRES {
        assert_eq!(statuses(wire).iter().find(|it| it.1 != 404), None, "{wire:?}");
        for path in [
            "private",
            "plan.txt/",
            "plan.txt.",
            "plan.txt%20",
            "plan.txt%00",
            "private%2Fa.txt",
            "private%5Ca.txt",
        ] {
            assert!(
                matches!(fronts.status(wire, &format!("/site/{path}"), &[]), 400 | 404),
                "{path}"
            );
        }
        assert_eq!(fronts.status(wire, "/site/plan.txt", &["-I"]), 404);
        for path in served {
            assert_eq!(fronts.status(wire, &format!("/site/{path}"), &[]), 200, "{path}");
        }
    }
}

#[test]
fn only_allowed_servers_connect() {
    let fronts = Fronts::start();
    let allow = |servers: &str| {
        let list = format!("<allowed-server>{servers}</allowed-server>");
        fronts.reload(
            "",
            &format!("<server-access-control>true</server-access-control>{list}"),
            "",
        );
    };
    // Over AJP the client is 127.0.0.9, but the front server is what counts.
    let from = ["--interface", "127.0.0.9"];
    allow("localhost");
    assert_eq!(fronts.status(Wire::Ajp, TARGETS[0], &from), 200);
    let mut kept = Client::connect(fronts.server.address("web").unwrap());
    assert_eq!(kept.ask(TARGETS[0]).reply().status, 200);
    for wire in [Wire::Http1, Wire::Http2] {
        assert_eq!(fronts.curl(wire, TARGETS[0], &from).arg("-i").output().unwrap().stdout, b"");
    }

    allow("192.0.2.1, 127.0.0.8/30");
    for target in TARGETS {
        assert_eq!(fronts.status(Wire::Http1, target, &from), 200);
        assert_eq!(fronts.status(Wire::Http2, target, &from), 200);
        assert!(fronts.status(Wire::Ajp, target, &from) >= 403);
    }
    assert_eq!(kept.ask(TARGETS[0]).reply().status, 403, "it was open before the reload");
    assert!(Client::connect(fronts.server.address("ajp").unwrap()).is_closed());
}

#[test]
fn queries_and_forms_are_limited() {
    let fronts = Fronts::start();
    let limits = "<max-querystring-size>20</max-querystring-size><max-parameter-count>3</max-parameter-count>";
    fronts.reload("", limits, "");
    let late = fronts.site.write("form", format!("a={}&b&c&d", "x".repeat(100_000)));
    let late = format!("@{}", late.display());
    for wire in WIRES {
        for target in TARGETS {
            let status = |query: &str| fronts.status(wire, &format!("{target}?{query}"), &[]);
            let queries = [&"x".repeat(20), &"x".repeat(21), "a&&b=1&c&", "a&b&c&d"];
            assert_eq!(queries.map(status), [200, 414, 200, 400], "{wire:?} {target}");
        }
        for target in HANDLERS {
            let post = |query, options: &[&str]| {
                fronts.status(wire, &format!("{target}?{query}"), options)
            };
            assert_eq!(post("a", &["-d", "b&c"]), 200);
            assert_eq!(post("a", &["-d", "b&c&d"]), 400, "{wire:?} {target}");
            assert_eq!(post("", &["-d", &late]), 400, "{wire:?} {target}");
            assert_eq!(post("a", &["-d", "b&c&d", "-H", "Content-Type: text/plain"]), 200);
        }
    }
}

#[test]
fn a_body_that_stands_still_ends_at_postdata_read_timeout() {
    let fronts = Fronts::start();
    let limits =
        "<postdata-read-timeout>100</postdata-read-timeout><stall-timeout>600000</stall-timeout>";
    fronts.reload("<access-log/>", limits, "");
    let (web, mut stalled) = (fronts.server.address("web").unwrap(), Vec::new());
    for target in HANDLERS {
        let head = format!("POST {target} HTTP/1.1\r\nHost: a\r\nContent-Length: 20000\r\n\r\n");
        let http1 = (head + &"x".repeat(10_000)).into_bytes();
        // The preface, empty settings, and the head of a POST whose stream stays open.
        let block =
            [b"\x83\x86\x01\x01a\x04", &[target.len() as u8][..], target.as_bytes()].concat();
        let preface = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0";
        let http2 = [preface, &[0, 0, block.len() as u8, 1, 4, 0, 0, 0, 1][..], &block].concat();
        assert_eq!(Client::connect(web).send(&http1).reply().status, 408);
        for (address, bytes) in [(web, http2), (fronts.httpd.address, http1)] {
            let mut client = Client::connect(address);
            client.send(bytes);
            stalled.push(client);
        }
    }
    let log = || std::fs::read_to_string(fronts.site.path("logs/server1/access.log")).unwrap();
    eventually("all six have timed out", || log().matches("\" 408 ").count() == 6);
}

#[test]
fn every_response_has_the_headers_and_the_engines_errors_have_the_page() {
    let fronts = Fronts::start();
    let engine = "<default-error-page>error.html</default-error-page><response-header><custom-header>
        <header-field><field-name>X-Frame-Options</field-name><field-value>DENY</field-value></header-field>
        </custom-header></response-header>";
    for page in ["<h1>Sorry</h1>", "<h1>Changed</h1>"] {
        fronts.site.write("error.html", page);
        fronts.reload(
            engine,
            "<max-querystring-size>9</max-querystring-size><max-header-count>20</max-header-count>",
            "",
        );
        let many: Vec<_> = (0..21).map(|index| format!("-HX-{index}: a")).collect();
        let many: Vec<_> = many.iter().map(String::as_str).collect();
        for wire in WIRES {
            for target in TARGETS {
                let (reply, body) = fronts.fetch(wire, target, &[]);
                assert_eq!((reply.header("x-frame-options"), body.len()), (Some("DENY"), 1000));
            }
            for target in HANDLERS {
                let (reply, _) =
                    fronts.fetch(wire, target, &["-H", "X-Set: X-Frame-Options: SAMEORIGIN"]);
                assert!(reply.head.contains("SAMEORIGIN") && !reply.head.contains("DENY"));
            }
            let mut errors = vec![
                ("/nowhere", &[][..], 404),
                ("/site/none", &[], 404),
                ("/site/?0123456789", &[], 414),
            ];
            errors.extend((wire == Wire::Http1).then_some(("/site/", &many[..], 431)));
            // The handler panics.
            errors.push((HANDLERS[0], &["-H", "X-Size: many"], 500));
            for (target, options, status) in errors {
                let (reply, body) = fronts.fetch(wire, target, options);
                assert_eq!((reply.status, &*body), (status, page.as_bytes()), "{wire:?} {target}");
                assert_eq!(reply.header("content-type"), Some("text/html; charset=utf-8"));
                assert_eq!(reply.header("x-frame-options"), Some("DENY"));
            }
            let (reply, body) = fronts.fetch(wire, HANDLERS[1], &["-H", "X-Size: many"]);
            assert!(
                reply.status == 500 && body.starts_with(b"500"),
                "an upstream's error is its own"
            );
        }
    }
    fronts.upstream.remove_listener("web").unwrap();
    eventually("the upstream has gone", || fronts.status(Wire::Http1, HANDLERS[1], &[]) >= 502);
    assert_eq!(fronts.fetch(Wire::Http2, HANDLERS[1], &[]).1, b"<h1>Changed</h1>");
    fronts.upstream.reload().unwrap();
    fronts.reload("", "", "");
    let (reply, body) = fronts.fetch(Wire::Http1, "/nowhere", &[]);
    assert!(reply.header("x-frame-options").is_none() && body.starts_with(b"404"));
}

#[test]
fn the_builders_have_the_same_rules() {
    let site = Site::empty();
    for name in ["a.txt", "b.bak", "c/d.txt", "e.txt"] {
        site.write(name, crate::fronts::text(1000));
    }
    let files = Files::new(site.path("")).deny_path("a.txt").deny_extension("bak").deny_path("c");
    let listener = |name| Listener::http(name, "127.0.0.1:0", Workers::new(1..=2));
    let builder = Server::builder()
        .listener(listener("web").max_query_size(9).max_parameter_count(1).compress(["text/*"]))
        .listener(listener("closed").allow_peers([192, 0, 2, 0].into(), 24))
        .listener(listener("mapped").allow_peers("::ffff:127.0.0.0".parse().unwrap(), 104))
        .host(Host::new("local", ["localhost"]).default_host_fallback())
        .app(App::new("files", "/").handler("/", files))
        .app(
            App::new("own", "/own")
                .on_host("local")
                .handler("/", handler_fn(|_| Ok(reply::text("own")))),
        )
        .response_header("X-A", "1")
        .default_error_page("sorry");
    let server = builder.clone().start().unwrap();
    let web = server.address("web").unwrap();
    let targets =
        ["/a.txt", "/b.bak", "/c/d.txt", "/e.txt", "/own", "/e.txt?a&b", "/e.txt?0123456789"];
    assert_eq!(targets.map(|it| get(web, it).status), [404, 404, 404, 200, 200, 400, 414]);
    let reply = get(web, "/a.txt");
    assert_eq!((reply.header("x-a"), &*reply.body), (Some("1"), "sorry"));
    assert_eq!(get(web, "/e.txt").header("vary"), Some("Accept-Encoding"));
    assert!(Client::connect(server.address("closed").unwrap()).is_closed());
    assert_eq!(get(server.address("mapped").unwrap(), "/e.txt").status, 200);

    for (wrong, words) in [
        (builder.clone().response_header("X-B", "a\r\nb"), "no valid value"),
        (builder.clone().response_header("Content-Length", "1"), "sets for each response"),
        (builder.listener(listener("other").compress(["html"])), "not a media type"),
    ] {
        assert!(wrong.start().unwrap_err().to_string().contains(words));
    }
}
