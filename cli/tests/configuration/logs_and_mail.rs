//! `<access-log>`, and the login of an `<smtp-handler>`.

use std::fs;
use std::os::unix::fs::MetadataExt;

use cofferdam::{Domain, Server};

use crate::fronts::{Fronts, HANDLERS, WIRES, Wire};
use crate::smtp::SmtpServer;
use crate::support::{Client, Site, eventually, get};

fn log_to(file: &str, more: &str) -> String {
    let handler =
        format!("<handler><file-handler><file-name>{file}</file-name></file-handler></handler>");
    format!("<access-log>{handler}{more}</access-log>")
}

fn await_lines(site: &Site, file: &str, count: usize) -> String {
    let read = || fs::read_to_string(site.path(file)).unwrap_or_default();
    eventually(&format!("{file} has {count} lines"), || read().lines().count() >= count);
    assert_eq!(read().lines().count(), count, "{}", read());
    read()
}

#[test]
fn a_reload_opens_moves_and_closes_the_access_log() {
    let fronts = Fronts::start();
    fronts.reload(&log_to("new/hits.log", "<exclude-ext>.png, gif</exclude-ext>"), "", "");
    for wire in WIRES {
        for target in ["/site/a.PNG", "/site/page.txt;.png", HANDLERS[0], HANDLERS[1], "/nowhere"] {
            fronts.fetch(wire, target, &["-A", "agent"]);
        }
    }
    let lines = await_lines(&fronts.site, "new/hits.log", 12);
    assert!(lines.contains("\"GET /site/rust HTTP/2.0\" 200 1000 \"-\" \"agent\""), "{lines}");

    fs::rename(fronts.site.path("new/hits.log"), fronts.site.path("rotated")).unwrap();
    fronts.server.reopen_access_log();
    eventually("it is reopened", || fronts.site.path("new/hits.log").exists());

    fronts.reload("<access-log><format>json</format></access-log>", "", "");
    fronts.fetch(Wire::Http1, "/nowhere", &[]);
    assert!(await_lines(&fronts.site, "logs/server1/access.log", 1).contains("\"status\":404"));
    fronts.reload("", "", "");
    fronts.fetch(Wire::Http1, "/nowhere", &[]);
    fronts.server.shutdown();
    await_lines(&fronts.site, "logs/server1/access.log", 1);
    await_lines(&fronts.site, "new/hits.log", 0);
}

#[test]
fn a_log_that_cannot_be_opened_fails_the_start_and_the_whole_reload() {
    let site = Site::empty();
    let write = |file: &str, max: u8| {
        let server = Site::http_server(&format!("<min>1</min><max>{max}</max>"));
        let engine = format!("<web-engine>{}", log_to(file, ""));
        site.write_domain(&server.replace("<web-engine>", &engine), &[]);
    };
    let start = || Server::builder().domain(Domain::new(site.path("domain.xml"))).start();
    write("domain.xml/hits.log", 1);
    assert!(start().unwrap_err().to_string().contains("domain.xml/hits.log"));

    write("logs/hits.log", 1);
    let server = start().unwrap();
    assert_eq!(fs::metadata(site.path("logs")).unwrap().mode() & 0o027, 0);
    for file in ["domain.xml/hits.log", "logs"] {
        write(file, 2);
        assert!(server.reload_dry_run().unwrap_err().to_string().contains("access log"));
        assert!(server.reload().unwrap_err().to_string().contains("access log"));
    }
    get(server.address("http1").unwrap(), "/");
    await_lines(&site, "logs/hits.log", 1);
    write("new/hits.log", 1);
    assert_eq!(server.reload_dry_run().unwrap(), ["change the server: access-log"]);
    assert!(!site.path("new").exists());
}

#[test]
fn a_virtual_host_has_a_log_of_its_own() {
    let fronts = Fronts::start();
    let host = |name: &str, more| {
        let log = log_to(&format!("{name}.log"), more);
        format!(
            "<virtual-host><virtual-host-name>{name}</virtual-host-name><host-name>{name}</host-name>{log}</virtual-host>"
        )
    };
    let hosts = host("a", "") + &host("b", "<use-parent-handlers>false</use-parent-handlers>");
    let fallback = "<default-host-fallback>true</default-host-fallback>";
    fronts.reload(&(hosts + fallback + &log_to("all.log", "")), "", "");
    for host in ["a", "b", "c"] {
        assert_eq!(
            fronts.status(
                Wire::Http2,
                &format!("/site/rust?{host}"),
                &[&format!("-HHost: {host}")]
            ),
            200
        );
    }
    fronts.server.shutdown();
    assert!(await_lines(&fronts.site, "a.log", 1).contains("?a"));
    assert!(await_lines(&fronts.site, "b.log", 1).contains("?b"));
    assert!(!await_lines(&fronts.site, "all.log", 2).contains("?b"));
}

#[test]
fn the_flag_takes_the_place_of_the_engines_log() {
    let site = Site::with_pool("<min>1</min><max>1</max>");
    let server = Site::http_server("<min>1</min><max>1</max>");
    let engine = format!("<web-engine>{}", log_to("file.log", ""));
    site.write_domain(&server.replace("<web-engine>", &engine), &["demo"]);
    let process = site.serve(&["--access-log", site.path("flag.log").to_str().unwrap()]);
    get(process.address("http1"), "/demo/");
    await_lines(&site, "flag.log", 1);
    assert!(!site.path("file.log").exists());
}

#[cfg(target_os = "linux")]
#[test]
fn lines_that_a_full_disk_loses_are_in_the_metrics() {
    let site = Site::empty();
    let server = Site::http_server("<min>1</min><max>1</max>");
    let engine = format!("<web-engine>{}", log_to("/dev/full", ""));
    site.write_domain(&server.replace("<web-engine>", &engine), &[]);
    let process = site.serve(&["--admin", "127.0.0.1:0"]);
    get(process.address("http1"), "/");
    let metrics = || get(process.address("admin"), "/metrics").body;
    eventually("it is counted", || metrics().contains("access_log_dropped_lines_total 1\n"));
}

#[test]
fn mail_logs_in_with_sender_id_and_goes_on_if_no_login_is_offered() {
    // With STARTTLS on offer and unused, aiosmtpd offers no login.
    for (option, logged_in) in [("login", true), ("starttls", false)] {
        let smtp = SmtpServer::start(&[option]);
        let site = crate::jeus_cases::cases();
        let domain = fs::read_to_string(site.path("m07-smtp-login.xml")).unwrap();
        let domain = domain.replace("18491", &smtp.port.to_string()).replace("18480", "0");
        site.write(
            "domain.xml",
            domain.replace(">mailer<", ">ops<").replace(">invented<", ">sesame<"),
        );
        let server = site.serve(&[]);
        let _blocked = Client::asking(server.address("front"), "/demo/sleep?ms=20000");
        assert_eq!(smtp.next_mail()["logged_in"], logged_in);
    }
}
