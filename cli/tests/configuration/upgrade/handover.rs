//! What an operator and a client see of an upgrade that succeeds.

use std::net::SocketAddr;
use std::time::Duration;
use std::{fs, thread};

use rustix::process::Signal;

use super::{BINARY, HELLO, POOL, PROGRAM, Service, edit, install_slow_starter};
use crate::support::{Client, Site, eventually, free_port, get};

#[test]
fn the_new_process_has_the_sockets_the_token_the_pid_file_and_the_access_log() {
    let options = ["--access-log=access.log", "--shutdown-delay=1h"];
    let mut service = Service::serve(Site::with_pool(POOL), &options);
    let address = service.first.address("http1");
    let mut slow = Client::asking(address, "/demo/sleep?ms=3000");
    eventually("it is in flight", || service.admin(&["status"])["in_flight"] == 1);

    let new = service.upgrade();
    assert_eq!((&service.admin(&["status"])["pid"], service.pid()), (&new.into(), new));
    assert_eq!(get(service.admin, "/readyz").status, 200);
    assert_eq!(get(address, HELLO).status, 200);
    // As `systemctl stop` would. It takes a second signal to cut the request off.
    service.first.signal(Signal::TERM);
    assert_eq!(slow.reply().status, 200);
    drop(slow);
    assert_eq!(service.first.exit_code(), Some(0));
    assert_eq!(service.pid(), new);
    eventually("both processes have logged", || {
        let log = fs::read_to_string(service.site.path("access.log")).unwrap();
        log.contains("/demo/sleep") && log.contains(HELLO)
    });
}

#[test]
fn a_binary_that_was_replaced_by_a_rename_is_the_one_that_runs() {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let installed = folder.path().join(PROGRAM);
    fs::hard_link(BINARY, &installed).unwrap();
    let site = Site::with_pool(POOL);
    // The shell finds it by its bare name.
    let path = format!("PATH={}:/usr/bin:/bin", folder.path().display());
    let launcher = ["env", &path, "sh", "-c", "exec cofferdam \"$@\""];
    let service = Service::start(site, &launcher, &["serve", "domain.xml"]);

    install_slow_starter(&service.site);
    service.site.write("go", "");
    std::os::unix::fs::symlink(service.site.path(PROGRAM), folder.path().join("next")).unwrap();
    fs::rename(folder.path().join("next"), &installed).unwrap();
    for count in 1..=2 {
        service.upgrade();
        assert_eq!(service.count_in_log("waiting as "), count);
    }
}

#[test]
fn a_changed_port_is_opened_and_the_old_one_is_closed() {
    let service = Service::serve(Site::with_pool(POOL), &[]);
    let (old, new) =
        (service.first.address("http1"), SocketAddr::from(([127, 0, 0, 1], free_port())));
    edit(&service.site, "domain.xml", "<listen-port>0", &format!("<listen-port>{}", new.port()));
    service.upgrade();
    assert_eq!(get(new, HELLO).status, 200);
    eventually("the old port is closed", || Client::try_connect(old).is_err());

    // A port that stays needs no name that stays.
    edit(&service.site, "domain.xml", "<name>http1", "<name>renamed");
    service.upgrade();
    assert_eq!(get(new, "/demo/page").header("x-pool"), Some("connection/renamed"));
}

#[test]
fn an_idle_connection_gets_its_next_answer_and_is_then_closed() {
    let mut service = Service::serve(Site::with_pool(POOL), &[]);
    let address = service.first.address("http1");
    let (mut not_used_yet, mut never_used) = (Client::connect(address), Client::connect(address));
    let mut kept_alive = Client::asking(address, HELLO);
    assert_eq!(kept_alive.reply().header("connection"), None);

    service.upgrade();
    // A shutdown would have closed them by now.
    thread::sleep(Duration::from_millis(600));
    for client in [&mut kept_alive, &mut not_used_yet] {
        let reply = client.ask(HELLO).reply();
        assert_eq!((reply.status, reply.header("connection")), (200, Some("close")));
    }
    assert!(never_used.is_closed());
    assert_eq!(service.first.exit_code(), Some(0));
}

#[test]
fn sighup_during_an_upgrade_reloads_the_new_process() {
    let service = Service::serve(Site::with_pool(POOL), &[]);
    let _keeps_the_old_process = Client::connect(service.first.address("http1"));
    install_slow_starter(&service.site);
    service.signal(Signal::USR2);
    service.first.await_log("waiting as ");
    service.signal(Signal::HUP);
    service.site.write("go", "");
    service.first.await_log("reloaded");
    assert_ne!(service.admin(&["status"])["pid"], service.first.id());
}
