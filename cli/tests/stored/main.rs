//! Configuration files that users stored with a release still load whole.
//!
//! `files/` has a folder for each release, named after its commit, with the examples of its manual
//! and what its `init` and `proxy --write` wrote. `pools.txt` is what its `check` found in them.
//! Add to these, and never edit them.

#[path = "../support/mod.rs"]
mod support;

use std::fs;
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use support::{Process, Site, cofferdam, get};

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
