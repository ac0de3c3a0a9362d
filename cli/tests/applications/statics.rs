//! `--static`.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::symlink;
use std::process::Command;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, SystemTime};

use crate::message::{ok, upstream};
use crate::support::{Client, Reply, Site, get};
use crate::{Proxy, curl, output_of};

fn start(site: &Site, flags: &[&str]) -> Proxy {
    let application = upstream(|_, stream| stream.write_all(&ok("application")));
    let mount = format!("--static=/static/={}", site.path("public").display());
    Proxy::before(application, &[&[mount.as_str()], flags].concat())
}

fn ask(proxy: &Proxy, name: &str, headers: &str) -> Reply {
    let request = format!("GET /static/{name} HTTP/1.1\r\nHost: a\r\n{headers}\r\n\r\n");
    Client::connect(proxy.address).send(request).reply()
}

#[test]
fn files_are_served_while_every_worker_of_the_application_hangs() {
    let (site, (arrive, arrivals)) = (Site::empty(), mpsc::channel());
    site.write("public/a.css", "style");
    let application = upstream(move |_, _| Ok(_ = arrive.send(())));
    let mount = format!("--static=/static={}", site.path("public").display());
    let proxy = Proxy::start(&[&application.to_string(), "--workers=1", &mount]);
    let _hanging: Vec<_> =
        (0..50).map(|it| Client::asking(proxy.address, &format!("/{it}"))).collect();
    arrivals.recv().unwrap();
    assert_eq!(get(proxy.address, "/static/a.css").body, "style");
    assert_eq!(get(proxy.address, "/static/missing.css").status, 404);
}

#[test]
fn only_public_files_below_the_prefix_are_served() {
    let site = Site::empty();
    for name in
        ["secret.txt", "public-old/a.txt", "public/.env", "public/settings.py", "public/a.txt"]
    {
        site.write(name, "file");
    }
    symlink("../secret.txt", site.path("public/link.txt")).unwrap();
    symlink("../secret.txt", site.path("public/a.txt.gz")).unwrap();
    let proxy = start(&site, &[]);
    for path in ["/static/../secret.txt", "/static-old/a.txt", "/static../secret.txt"] {
        assert_eq!(get(proxy.address, path).body, "application", "{path}");
    }
    for name in [".env", "settings.py", "link.txt", "..%2fsecret.txt", ""] {
        assert!(matches!(ask(&proxy, name, "A: b").status, 400 | 404), "{name}");
    }
    assert_eq!(ask(&proxy, "a.txt", "Accept-Encoding: gzip").header("content-encoding"), None);
}

#[test]
fn only_a_built_file_with_a_hash_is_kept_for_a_year() {
    let (site, year) = (Site::empty(), "max-age=31536000, immutable");
    let cases = [
        ("base.3f2a1b9c4d5e.css", year),
        ("application-3f2a1b9c.js", year),
        ("app.css", "max-age=300"),
        ("app-20260101.js", "max-age=300"),
        ("avatar-3f2a1b9c.png", "max-age=300"),
        ("index.html", "no-cache"),
    ];
    cases.iter().for_each(|(name, _)| _ = site.write(format!("public/{name}"), "file"));
    let proxy = start(&site, &["--static-max-age=5m"]);
    for (name, expected) in cases {
        let whole = ask(&proxy, name, "A: b");
        let again = ask(&proxy, name, &format!("If-None-Match: {}", whole.header("etag").unwrap()));
        assert_eq!(again.status, 304);
        for reply in [whole, again] {
            let headers = ["cache-control", "vary"].map(|it| reply.header(it));
            assert_eq!(headers, [Some(expected), Some("accept-encoding")], "{name}");
        }
    }
    assert_eq!(ask(&proxy, "missing.3f2a1b9c.js", "A: b").header("cache-control"), None);
}

#[test]
fn each_client_gets_the_best_current_copy_that_it_accepts() {
    let site = Site::empty();
    for (suffix, content) in [("", "plain"), (".br", "br"), (".gz", "gz")] {
        site.write(format!("public/a.js{suffix}"), content);
    }
    let proxy = start(&site, &[]);
    let check = || {
        for (accepted, coding, body) in [
            ("gzip, deflate, br, zstd", Some("br"), "br"),
            ("gzip, br;q=0", Some("gzip"), "gz"),
            ("zstd", None, "plain"),
            ("*", Some("br"), "br"),
            ("identity", None, "plain"),
        ] {
            let reply = ask(&proxy, "a.js", &format!("Accept-Encoding: {accepted}"));
            assert_eq!((reply.header("content-encoding"), &*reply.body), (coding, body));
            assert!(reply.header("content-type").unwrap().contains("javascript"));
        }
    };
    check();
    // By then they are kept in memory.
    thread::sleep(Duration::from_millis(3100));
    check();
    check();
    let tag = |coding| ask(&proxy, "a.js", coding).header("etag").unwrap().to_owned();
    assert_ne!(tag("Accept-Encoding: br"), tag("Accept-Encoding: gzip"));

    let original = site.write("public/a.js", "newer");
    File::open(&original).unwrap().set_modified(SystemTime::now()).unwrap();
    assert_eq!(ask(&proxy, "a.js", "Accept-Encoding: *").body, "newer");
    fs::remove_file(original).unwrap();
    assert_eq!(ask(&proxy, "a.js", "Accept-Encoding: *").status, 404);
}

#[test]
fn curl_reads_a_large_file_that_gzip_compressed() {
    let site = Site::empty();
    let text: String = (0..200_000_u64).map(|it| format!("{}\n", it * it)).collect();
    output_of(Command::new("gzip").args(["-1", "--keep"]).arg(site.write("public/a.txt", &text)));
    let proxy = start(&site, &[]);
    let url = format!("http://{}/static/a.txt", proxy.address);
    assert!(curl(&["--compressed", "-w", "%header{content-encoding}", &url]) == text + "gzip");
}
