//! Django on `gunicorn -w 4`.

use std::fs;
use std::net::SocketAddr;

use crate::support::{Client, Site, eventually, get};
use crate::{Application, Proxy, SOURCES, curl, installed};

struct Django {
    gunicorn: Application,
    site: Site,
    /// As `cofferdam proxy` takes it.
    upstream: String,
}

impl Django {
    fn on_tcp() -> Self {
        Self::start(Site::with_pool("<min>0</min><max>2</max>"), "127.0.0.1:0")
    }

    fn on_unix_socket() -> Self {
        let site = Site::empty();
        let socket = format!("unix:{}", site.path("site.sock").display());
        Self::start(site, &socket)
    }

    fn start(site: Site, bind: &str) -> Self {
        let (gunicorn, upstream) = Application::announcing(
            "Listening at: ",
            installed("venv/bin/gunicorn")
                .current_dir(site.path(""))
                .env("HOME", site.path(""))
                .args(["-w", "4", "--preload", "--timeout", "300", "--bind", bind])
                .args(["--pythonpath", SOURCES, "django_site"]),
        );
        Self { gunicorn, site, upstream }
    }

    fn proxy(&self, arguments: &[&str]) -> Proxy {
        Proxy::start(&[&[&self.upstream, "--workers", "4"], arguments].concat())
    }

    fn times_logged(&self, line: &str) -> usize {
        self.gunicorn.0.log().matches(line).count()
    }
}

fn assert_other_pages_answer(address: SocketAddr) {
    for _ in 0..50 {
        let reply = get(address, "/hello");
        assert_eq!((reply.status, &*reply.body), (200, "hello"));
    }
}

fn log_in_and_upload_behind_tls(django: &Django) {
    let [pem, jar, upload] = [
        django.site.identity("server.pem", "localhost"),
        django.site.path("cookies"),
        django.site.write("upload", "0123456789".repeat(100_000)),
    ]
    .map(|path| path.display().to_string());
    let proxy = django.proxy(&["--cert", &pem, "--key", &pem]);
    let origin = format!("https://localhost:{}", proxy.address.port());

    for version in ["--http1.1", "--http2"] {
        _ = fs::remove_file(&jar);
        let browse = |path: &str, more: &[&str]| {
            let url = format!("{origin}{path}");
            curl(
                &[&[version, "-4L", "--cacert", &pem, "-b", &jar, "-c", &jar, &url], more].concat(),
            )
        };
        // Django's check of `Origin` passes only if it learns the scheme, the host and the port.
        let form =
            format!("username=ann&password=secret&csrfmiddlewaretoken={}", browse("/login", &[]));
        let page = browse("/login", &["-d", &form, "-H", &format!("Origin: {origin}")]);
        assert_eq!(page, format!("ann at {origin}/me"), "{version}");

        let echo = browse("/echo", &["-T", &upload, "-H", "Transfer-Encoding: chunked"]);
        assert!(echo == fs::read_to_string(&upload).unwrap(), "{version}: {} bytes", echo.len());
    }
}

#[test]
fn a_login_and_a_chunked_upload_work_over_tcp() {
    log_in_and_upload_behind_tls(&Django::on_tcp());
}

#[test]
fn a_login_and_a_chunked_upload_work_over_a_unix_socket() {
    log_in_and_upload_behind_tls(&Django::on_unix_socket());
}

#[test]
fn slow_uploads_and_downloads_take_no_worker() {
    let django = Django::on_tcp();
    let proxy = django.proxy(&[]);
    let half = "u".repeat(1_000_000);
    let uploaders = [(); 4].map(|()| {
        let mut client = Client::connect(proxy.address);
        client.send("POST /echo HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2000000\r\n\r\n");
        client.send(&half);
        client
    });
    let downloaders = [(); 4].map(|()| Client::asking(proxy.address, "/download"));
    eventually("Django has sent all four", || django.times_logged("a download ended") == 4);
    assert_other_pages_answer(proxy.address);

    for mut client in uploaders {
        assert!(client.send(&half).reply().body == half.repeat(2));
    }
    for mut client in downloaders {
        assert!(client.reply().body == "x".repeat(20_000_000));
    }
}

#[test]
fn a_hung_streamed_export_takes_only_its_pool_of_two() {
    let django = Django::on_tcp();
    let group = "<name>export</name><uri>/export</uri><min>0</min><max>2</max>";
    let proxy = format!("<proxy>{}</proxy>", django.upstream);
    let descriptor = format!(
        "<context-path>/</context-path>
         <thread-pool><service-group>{group}</service-group></thread-pool>
         <handler><uri>/</uri>{proxy}</handler>"
    );
    django.site.write_app("demo", &descriptor);
    let server = django.site.serve(&[]);
    let address = server.address("http1");

    let exports = [(); 12].map(|()| Client::asking(address, "/export"));
    eventually("two exports run", || django.times_logged("an export began") >= 2);
    assert_other_pages_answer(address);

    // Django does not notice that they leave, so their places must stay taken.
    drop(exports);
    let _more = [(); 12].map(|()| Client::asking(address, "/export"));
    assert_other_pages_answer(address);
    assert_eq!(django.times_logged("an export began"), 2);
}

#[test]
fn a_hung_export_that_nobody_named_leaves_a_worker_for_the_rest() {
    let django = Django::on_tcp();
    let proxy = django.proxy(&[]);
    assert_other_pages_answer(proxy.address);

    let _exports = [(); 12].map(|()| Client::asking(proxy.address, "/export"));
    eventually("an export runs", || django.times_logged("an export began") > 0);
    assert_other_pages_answer(proxy.address);
    assert!(django.times_logged("an export began") < 4);
}

#[test]
fn behind_a_default_proxy_an_upload_is_stored_whole_or_not_at_all() {
    let (django, half) = (Django::on_tcp(), "u".repeat(100_000));
    for setting in ["", "<buffer-uploads>false</buffer-uploads>"] {
        let handler = format!("<uri>/</uri><proxy>{}</proxy>{setting}", django.upstream);
        let descriptor = format!("<context-path>/</context-path><handler>{handler}</handler>");
        django.site.write_app("demo", &descriptor);
        let server = django.site.serve(&[]);
        let post = |rest: String| {
            let mut client = Client::connect(server.address("http1"));
            client.send(format!("POST /store HTTP/1.1\r\nHost: localhost\r\n{rest}"));
            client
        };
        let mut cut = post(format!("Content-Length: 200000\r\n\r\n{half}"));
        cut.0.get_ref().shutdown(std::net::Shutdown::Write).unwrap();
        assert_eq!(cut.reply().status, 400);
        assert_other_pages_answer(server.address("http1"));
        if !setting.is_empty() {
            continue;
        }
        for (body, trailers) in [(&*half, ""), (&half, "Sum: 1\r\n"), ("small", "Sum: 1\r\n")] {
            let chunks = format!("{:x}\r\n{body}\r\n0\r\n{trailers}\r\n", body.len());
            let reply = post(format!("Transfer-Encoding: chunked\r\n\r\n{chunks}")).reply();
            assert_eq!(reply.body, body.len().to_string());
        }
    }
    assert_eq!(django.times_logged("stored "), 3);
}
