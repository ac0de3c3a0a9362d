//! WsgiDAV, to which a `;` or an escape is part of a file's name.

use std::fs;
use std::net::SocketAddr;

use crate::support::Site;
use crate::{Application, Proxy, curl, free_address, installed, random_bytes};

fn work_on_files(site: &Site, address: SocketAddr) {
    let url = |path: &str| format!("http://{address}{path}");
    let status = |path: &str, arguments: &[&str]| {
        curl(&[&["-g", "-o", "/dev/null", "-w", "%{http_code}", &url(path)], arguments].concat())
    };
    let content = random_bytes(300_000);
    let upload = site.write("upload", &content).display().to_string();
    let stored = |name: &str| fs::read(site.path("root").join(name)).ok();

    assert_eq!(status("/report", &["-X", "MKCOL"]), "201");
    for (path, name) in
        [("/report;old", "report;old"), ("/report/a%2Bb%20[1]%25", "report/a+b [1]%")]
    {
        assert_eq!(status(path, &["-T", &upload, "-H", "Expect: 100-continue"]), "201");
        assert!(stored(name).as_ref() == Some(&content), "{name}");
    }
    assert_eq!(status("/report;old", &["-r", "10-19"]), "206");
    assert!(curl(&["-I", &url("/report;old")]).contains("Content-Length: 300000\r\n"));

    let destination = format!("Destination: {}", url("/report/%ED%95%9C"));
    assert_eq!(status("/report;old", &["-X", "COPY", "-H", &destination]), "201");
    assert!(
        curl(&["-X", "PROPFIND", "-H", "Depth: 1", &url("/report/")]).contains("/report/%ED%95%9C")
    );

    assert_eq!(status("/report;old", &["-X", "DELETE"]), "204");
    assert!(stored("report;old").is_none());
    assert!(stored("report/한") == Some(content), "the folder must stay");
    assert_eq!(status("/report/", &["-X", "DELETE"]), "204");
}

#[test]
fn each_request_reaches_the_file_that_it_names() {
    let (site, address) = (Site::empty(), free_address());
    fs::create_dir(site.path("root")).unwrap();
    let _wsgidav = Application::listening_on(
        address,
        installed("venv/bin/wsgidav")
            .args(["--no-config", "--auth", "anonymous", "--host", "127.0.0.1"])
            .args(["--port", &address.port().to_string(), "--root"])
            .arg(site.path("root")),
    );
    let proxy = Proxy::before(address, &[]);
    work_on_files(&site, address);
    work_on_files(&site, proxy.address);
}
