//! Static files.

mod support;

use std::fs;
use std::os::unix::fs::symlink;

use cofferdam::{
    App, Files, Handler, Listener, Request, Responder, Server, TestServer, Workers, http, reply,
};
use support::{Client, Gate, Site, get};

fn serving(site: &Site) -> TestServer {
    Server::builder().app(App::new("app", "/app").files(site.path("www"))).test().unwrap()
}

#[test]
fn files_come_with_their_media_type_and_folders_with_their_index() {
    let site = Site::empty();
    for name in ["index.html", "docs/index.htm", "style.css", "한 글.png", "bare/data"] {
        site.write(format!("www/{name}"), name);
    }
    let server = serving(&site);
    for (path, body, media_type) in [
        ("/app/", "index.html", "text/html"),
        ("/app/docs/", "docs/index.htm", "text/html"),
        ("/app/style.css?v=2", "style.css", "text/css"),
        ("/app/%ED%95%9C%20%EA%B8%80.png", "한 글.png", "image/png"),
        ("/app/bare/data", "bare/data", "application/octet-stream"),
    ] {
        let response = server.get(path).unwrap();
        assert_eq!(
            (&**response.body(), response.headers()["content-type"].to_str().unwrap()),
            (body, media_type)
        );
    }
    assert_eq!(server.get("/app").unwrap().headers()["location"], "/app/");
    assert_eq!(
        server.get("http://a//app/docs?x=1").unwrap().headers()["location"],
        "/app/docs/?x=1"
    );
    assert_eq!(
        server.send(http::Request::post("/app/style.css").body("").unwrap()).unwrap().status(),
        405
    );
    for path in ["/app/bare/", "/app/none", "/app/style.css/"] {
        assert_eq!(server.get(path).unwrap().status(), 404, "{path}");
    }
}

#[test]
fn private_files_are_served_under_no_name() {
    let site = Site::empty();
    let private = [
        "WEB-INF/web.xml",
        "web-inf/a",
        "sub/META-INF/b",
        ".env",
        ".git/config",
        "page.jsp",
        "page.JSPX",
    ];
    private.iter().for_each(|name| drop(site.write(format!("www/{name}"), "private")));
    symlink(site.write("outside", "private"), site.path("www/out")).unwrap();
    symlink("WEB-INF", site.path("www/alias")).unwrap();
    symlink("page.jsp", site.path("www/index.html")).unwrap();
    symlink(site.write("www/public", "public"), site.path("www/link")).unwrap();
    symlink("public", site.path("www/.hidden-link")).unwrap();
    let server = serving(&site);
    let spellings = [
        ".hidden-link",
        "out",
        "alias/web.xml",
        "",
        "%57EB-INF/web.xml",
        "WEB-INF;x/web.xml",
        "page.jsp/",
        "page.jsp;a",
        "../outside",
    ];
    for name in private.iter().chain(&spellings) {
        assert_eq!(server.get(&format!("/app/{name}")).unwrap().status(), 404, "{name}");
    }
    assert_eq!(server.get("/app/link").unwrap().body(), "public");
}

#[test]
fn conditions_and_ranges_follow_the_rfc() {
    const OLD: &str = "Sun, 06 Nov 1994 08:49:37 GMT";
    let site = Site::empty();
    site.write("www/digits", "0123456789");
    let server = serving(&site);
    let first = server.get("/app/digits").unwrap();
    let [tag, date] = ["etag", "last-modified"].map(|name| first.headers()[name].to_str().unwrap());
    let whole = (200, "0123456789", None);
    for (headers, expected) in [
        (&[("if-none-match", tag)][..], (304, "", None)),
        (&[("if-modified-since", date)], (304, "", None)),
        (&[("if-modified-since", OLD)], whole),
        (&[("if-none-match", "\"other\""), ("if-modified-since", date)], whole),
        (&[("if-match", "\"other\"")], (412, "", None)),
        (&[("if-unmodified-since", OLD)], (412, "", None)),
        (&[("range", "bytes=2-4")], (206, "234", Some("bytes 2-4/10"))),
        (&[("range", "bytes=8-99")], (206, "89", Some("bytes 8-9/10"))),
        (&[("range", "bytes=-3"), ("if-range", tag)], (206, "789", Some("bytes 7-9/10"))),
        (&[("range", "bytes=-3"), ("if-range", "\"other\"")], whole),
        (&[("range", "bytes=-3"), ("if-range", date)], (206, "789", Some("bytes 7-9/10"))),
        (&[("range", "bytes=-3"), ("if-range", OLD)], whole),
        (&[("range", "bytes=-3"), ("if-range", "Fri, 01 Jan 2100 00:00:00 GMT")], whole),
        (&[("range", "bytes=-3"), ("if-range", "unquoted")], whole),
        (&[("range", "bytes=-3"), ("if-range", &format!("W/{tag}"))], whole),
        (&[("range", "bytes=10-")], (416, "", Some("bytes */10"))),
        (&[("range", "bytes=0-1,4-5")], whole),
        (&[("range", "lines=1-2")], whole),
    ] {
        let request = headers
            .iter()
            .fold(http::Request::get("/app/digits"), |it, (name, value)| it.header(*name, *value));
        let response = server.send(request.body("").unwrap()).unwrap();
        let range = response.headers().get("content-range").map(|it| it.to_str().unwrap());
        assert_eq!(
            (response.status().as_u16(), str::from_utf8(response.body()).unwrap(), range),
            expected,
            "{headers:?}"
        );
    }
}

#[test]
fn a_slow_download_holds_no_worker() {
    let site = Site::empty();
    let text: String = (0..3_000_000).map(|number| format!("{number}\n")).collect();
    // Its second half leaves the page cache, so that both ways of reading are used.
    let long = fs::File::open(site.write("long", &text)).unwrap();
    long.sync_all().unwrap();
    rustix::fs::fadvise(&long, text.len() as u64 / 2, None, rustix::fs::Advice::DontNeed).unwrap();
    site.write("short", "short");
    let listener = Listener::http("web", "127.0.0.1:0", Workers::new(1..=1).queue(0));
    let server = Server::builder()
        .listener(listener)
        .app(App::new("app", "/").files(site.path("")))
        .start()
        .unwrap();
    let address = server.address("web").unwrap();

    let mut slow = Client::asking(address, "/long");
    std::io::BufRead::fill_buf(&mut slow.0).unwrap();
    assert_eq!(get(address, "/short").body, "short");
    assert_eq!(server.in_flight_in("app", None).map(|count| count >= 1), Some(true));
    assert!(slow.reply().body == text);

    let head = slow.send("HEAD /long HTTP/1.1\r\nHost: a\r\n\r\n").head().unwrap();
    assert_eq!(head.header("content-length").unwrap(), text.len().to_string());
    assert_eq!(slow.ask("/short").reply().body, "short");
}

#[test]
fn a_missing_folder_fails_the_start() {
    let error =
        Server::builder().app(App::new("app", "/").files("/no/such/folder")).test().unwrap_err();
    assert!(
        error
            .to_string()
            .starts_with("application `app`: cannot serve the folder /no/such/folder: "),
        "{error}"
    );
}

/// Serves `www` with one worker, which `/block` keeps busy.
fn serving_with_one_worker(site: &Site, gate: &Gate) -> Server {
    let app = App::new("app", "/")
        .handler("/block", gate.clone())
        .handler("/mounted", Files::new(site.path("www")))
        .handler("/guarded", {
            let files = Files::new(site.path("www"));
            move |request: Request, responder: Responder| match request.uri().query() {
                Some("key") => files.handle(request, responder),
                _ => responder.send(reply::status(http::StatusCode::FORBIDDEN)),
            }
        })
        .files(site.path("www"));
    let listener = Listener::http("web", "127.0.0.1:0", Workers::new(1..=1).queue(0));
    Server::builder().listener(listener).app(app).start().unwrap()
}

#[test]
fn a_cached_file_needs_no_worker_and_any_change_to_it_shows_at_once() {
    let site = Site::empty();
    let names = ["kept", "rewritten", "replaced", "removed", "linked"];
    for name in names {
        site.write(format!("one/{name}"), "old");
    }
    site.write("two/kept", "new");
    site.write("secret", "key");
    symlink("one", site.path("www")).unwrap();
    // A file is cached only once its times can no longer hide a change.
    std::thread::sleep(std::time::Duration::from_millis(3100));
    let gate = Gate::default();
    let server = serving_with_one_worker(&site, &gate);
    let address = server.address("web").unwrap();
    for path in names.into_iter().chain(["mounted/kept", "guarded/kept?key"]) {
        assert_eq!(get(address, &format!("/{path}")).body, "old");
    }
    assert_eq!(get(address, "/guarded/kept").status, 403);

    let mut blocked = Client::connect(address);
    blocked.send("GET /block HTTP/1.1\r\nHost: a\r\n\r\n");
    gate.await_entered(1);
    assert_eq!(["/kept", "/mounted/kept"].map(|path| get(address, path).body), ["old"; 2]);
    assert_eq!(get(address, "/unknown").status, 503);
    let ask = |line: String| {
        Client::connect(address)
            .send(format!("GET /kept HTTP/1.1\r\nHost: a\r\n{line}\r\n\r\n"))
            .reply()
    };
    let part = ask("Range: bytes=1-".into());
    assert_eq!((part.status, &*part.body), (206, "ld"));
    assert_eq!(ask(format!("If-None-Match: {}", part.header("etag").unwrap())).status, 304);
    gate.open();
    assert_eq!(blocked.reply().status, 200);

    site.write("one/rewritten", "new");
    fs::rename(site.write("one/next", "new"), site.path("one/replaced")).unwrap();
    for name in ["one/removed", "one/linked"] {
        fs::remove_file(site.path(name)).unwrap();
    }
    symlink("../secret", site.path("one/linked")).unwrap();
    assert_eq!(["/rewritten", "/replaced"].map(|path| get(address, path).body), ["new"; 2]);
    assert_eq!(["/removed", "/linked"].map(|path| get(address, path).status), [404; 2]);
    fs::remove_file(site.path("www")).unwrap();
    symlink("two", site.path("www")).unwrap();
    assert_eq!(get(address, "/kept").body, "new");
}
