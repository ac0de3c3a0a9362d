//! Configuration files and state folders that users stored with a release still load whole.
//!
//! `files/` has a folder for each release, named after its commit, with the examples of its manual
//! and what its `init` and `proxy --write` wrote. `pools.txt` is what its `check` found in them.
//! `state/` has a folder for each format, as a server left it when it was killed in an incident.
//! Add to these, and never edit them.

#[path = "../support/mod.rs"]
mod support;

use std::fs;
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use support::{Client, Process, Site, cofferdam, get};

/// A copy of the files, with their certificates.
fn stored() -> Site {
    let site = Site::empty();
    let from = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored/files/.");
    assert!(Command::new("cp").arg("-R").arg(from).arg(site.path("")).status().unwrap().success());
    site.identity("tls.pem", "localhost");
    site.identity("0a76ff6/every-element/tls.pem", "localhost");
    site
}

/// The command, with the variables that the files use. Their addresses point at `peer`.
fn command(site: &Site, peer: &TcpListener) -> Command {
    let secrets = ["AJP_SECRET", "COFFERDAM_GATEWAY_SECRET", "PAGERDUTY_KEY"];
    let mut command = cofferdam();
    command.current_dir(site.path("")).env("SITE", site.path(""));
    command.env("PEER_PORT", peer.local_addr().unwrap().port().to_string());
    command.envs(secrets.map(|name| (name, "not-a-real-secret")));
    command
}

#[test]
fn each_file_passes_the_check_with_the_same_pools() {
    let (site, peer) = (stored(), TcpListener::bind("127.0.0.1:0").unwrap());
    let expected = fs::read_to_string(site.path("pools.txt")).unwrap();
    let mut found = String::new();
    for file in expected.lines().filter(|line| !line.starts_with(' ')) {
        let output = command(&site, &peer).args(["check", "--json", file]).output().unwrap();
        let report: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert!(output.status.success(), "{file}: {report:#}");
        // Only the files from JEUS have elements that are not read.
        let is_whole = ["is ignored", "skipped"].iter().all(|it| !report.to_string().contains(it));
        assert!(is_whole || file.contains("/jeus/"), "{file}: {report:#}");
        found += &format!("{file}\n");
        for pool in report["pools"].as_array().unwrap() {
            let keys = ["id", "min", "max", "max_queue", "watched", "server"];
            found += &format!("  {}\n", keys.map(|key| pool[key].to_string()).join(" "));
        }
    }
    assert!(found.lines().count() > 50);
    assert_eq!(found, expected);
}

#[test]
fn a_server_with_every_element_serves() {
    let (site, peer) = (stored(), TcpListener::bind("127.0.0.1:0").unwrap());
    let arguments = ["serve", "0a76ff6/every-element/domain.xml", "--server", "server1"];
    let server = Process::spawn(command(&site, &peer).args(arguments));
    assert_eq!(get(server.address("http1"), "/shop/a").json()["pool"], "context/shop/base");
}

#[test]
fn a_state_folder_of_format_1_opens_whole() {
    let site = Site::empty();
    let from = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored/state/1/.");
    assert!(Command::new("cp").arg("-R").arg(from).arg(site.path("")).status().unwrap().success());
    let upstream = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut command = cofferdam();
    command.args(["proxy", &upstream.local_addr().unwrap().to_string(), "--workers", "8"]);
    command.args(["--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0", "--state-dir"]);
    let server = Process::spawn(command.arg(site.path("")).env("COFFERDAM_ADMIN_TOKEN", "stored"));
    let ask = |listener, path: &str| {
        let request =
            format!("GET {path} HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer stored\r\n\r\n");
        Client::connect(server.address(listener)).send(request).reply()
    };
    let column = |view: &str, list: &str, key: &str| -> Vec<Value> {
        let rows = ask("admin", &format!("/api/{view}")).json()[list].take();
        rows.as_array().unwrap().iter().map(|row| row[key].clone()).collect()
    };

    let incidents = |key| column("incidents", "incidents", key);
    assert_eq!(incidents("lost"), [119, 175]);
    assert_eq!(incidents("route")[1], "GET /users/{id}/export");
    assert_eq!(incidents("actions")[0][0]["description"], "resize connection/http1, max-queue 500");
    assert_eq!(column("rules", "rules", "action"), ["limit", "exempt", "prefer", "block"]);
    assert_eq!(column("rules", "record", "id"), [7, 6, 5, 4, 3, 2, 1]);
    assert!(column("routes", "routes", "route").contains(&"GET /products/{id}".into()));
    // The rule knows this credential only by a hash with the stored key.
    assert_eq!(ask("http1", "/").status, 403);
    assert!(!server.log().contains("cannot read"), "{}", server.log());
}
