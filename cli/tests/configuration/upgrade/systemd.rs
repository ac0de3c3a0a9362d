//! Sockets from systemd, its view of the main process, and the units in `deploy/`.

use std::fs;
use std::net::SocketAddr;
use std::os::unix::net::UnixDatagram;
use std::process::Command;
use std::thread;

use super::{BINARY, HELLO, POOL, Service, edit, install, install_binary};
use crate::support::{Client, PATIENCE, Site, eventually, free_port, get};

const UNITS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy/systemd");

#[test]
fn a_socket_from_systemd_serves_through_an_upgrade_and_systemd_learns_the_new_process() {
    let (site, address) = (Site::with_pool(POOL), SocketAddr::from(([127, 0, 0, 1], free_port())));
    edit(&site, "domain.xml", "<listen-port>0", &format!("<listen-port>{}", address.port()));
    let systemd = UnixDatagram::bind(site.path("notify")).unwrap();
    systemd.set_read_timeout(Some(PATIENCE)).unwrap();
    let notification = || {
        let mut buffer = [0; 100];
        let length = systemd.recv(&mut buffer).unwrap();
        String::from_utf8_lossy(&buffer[..length]).into_owned()
    };
    // This connection is what starts the server.
    let early = thread::spawn(move || {
        let mut client = None;
        eventually("the socket is bound", || {
            client = Client::try_connect(address).ok();
            client.is_some()
        });
        client.unwrap().ask(HELLO).reply().status
    });
    let (listen, notify) = (
        format!("--listen={address}"),
        format!("--setenv=NOTIFY_SOCKET={}", site.path("notify").display()),
    );
    let service = Service::start(
        site,
        &["systemd-socket-activate", &listen, &notify],
        &["serve", "domain.xml"],
    );
    assert_eq!(early.join().unwrap(), 200);
    assert_eq!(notification(), "READY=1\n");

    install(&service.site, "#!/bin/sh\nexit 1");
    service.fail_to_upgrade();
    install_binary(&service.site);
    for _ in 0..2 {
        let new = service.upgrade();
        assert_eq!(notification(), format!("MAINPID={new}\n"));
    }
    service.await_stopped(2);
    assert_eq!(get(address, HELLO).status, 200);
}

#[test]
fn a_unit_that_cannot_be_told_of_a_new_process_refuses() {
    let launcher = ["sh", "-c", "export SYSTEMD_EXEC_PID=$$; exec \"$0\" \"$@\""];
    let service = Service::start(Site::with_pool(POOL), &launcher, &["serve", "domain.xml"]);
    assert!(service.fail_to_upgrade().contains("give the unit Type=notify"));
}

#[test]
fn systemd_finds_nothing_wrong_with_the_units() {
    let site = Site::empty();
    // It checks that the program exists.
    let units = ["cofferdam.service", "cofferdam.socket"].map(|name| {
        let unit = fs::read_to_string(format!("{UNITS}/{name}")).unwrap();
        site.write(name, unit.replace("/usr/local/bin/cofferdam", BINARY))
    });
    let output = Command::new("systemd-analyze")
        .arg("verify")
        .args(units)
        .output()
        .expect("systemd is installed");
    assert!(
        output.status.success() && output.stdout.is_empty() && output.stderr.is_empty(),
        "{output:?}"
    );
}
