//! An upgrade that cannot be done leaves the old process serving, and says why.

use std::net::TcpListener;

use rustix::process::{Pid, Signal, test_kill_process};

use super::{HELLO, POOL, PROGRAM, Service, edit, install, install_binary, install_slow_starter};
use crate::support::{Client, Process, Site, cofferdam, eventually, get, while_running};

fn has_ended(pid: &str) -> bool {
    test_kill_process(Pid::from_raw(pid.parse().unwrap()).unwrap()).is_err()
}

#[test]
fn each_kind_of_broken_binary_or_file_is_named() {
    let service = Service::serve(Site::with_pool(POOL), &[]);
    let (site, address) = (&service.site, service.first.address("http1"));
    let fails_with = |cause: &str| {
        let said = service.fail_to_upgrade();
        assert!(said.contains(cause) && service.first.await_log(cause).len() < 500, "{said}");
        assert_eq!(get(address, HELLO).status, 200);
    };
    for (content, cause) in [
        ("#!/bin/sh\nexit 7", "ended with exit status: 7"),
        ("#!/bin/sh\nkill -KILL $$", "ended with signal: 9"),
        ("#!/no/such/interpreter", "cannot run"),
        (
            "#!/bin/sh\necho '{\"type\":\"hello\",\"formats\":[2],\"pid\":1}' >&0; exec sleep 60",
            "formats [2]",
        ),
        // It dies just as it should begin to accept.
        (
            "#!/bin/sh\necho '{\"type\":\"hello\",\"formats\":[1],\"pid\":1}' >&0\n\
             echo '{\"type\":\"ready\"}' >&0; grep -q '\"serve\"'; exit 8",
            "ended with exit status: 8",
        ),
    ] {
        install(site, content);
        fails_with(cause);
    }
    std::fs::remove_file(site.path(PROGRAM)).unwrap();
    fails_with("No such file");

    install_binary(site);
    edit(site, "domain.xml", "<max>8<", "<max>many<");
    fails_with("domain.xml:");
    edit(site, "domain.xml", "<max>many<", "<max>8<");
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = format!("<listen-port>{}<", taken.local_addr().unwrap().port());
    edit(site, "domain.xml", "<listen-port>0<", &port);
    fails_with("Address already in use");

    edit(site, "domain.xml", &port, "<listen-port>0<");
    assert_ne!(service.upgrade(), service.first.id());
    assert_eq!(get(address, HELLO).status, 200);
}

#[test]
fn a_new_process_that_hangs_is_killed() {
    let service = Service::serve(Site::with_pool(POOL), &["--upgrade-timeout=1s"]);
    install_slow_starter(&service.site);
    assert!(service.fail_to_upgrade().contains("was not ready within 1s, and was killed"));
    assert!(has_ended(&service.first.await_log("waiting as ")));
}

#[test]
fn a_second_upgrade_is_refused_while_one_is_under_way() {
    let service = Service::serve(Site::with_pool(POOL), &[]);
    install_slow_starter(&service.site);
    service.signal(Signal::USR2);
    let new = service.first.await_log("waiting as ");
    assert!(service.fail_to_upgrade().contains("another upgrade is under way"));
    assert_eq!(get(service.first.address("http1"), HELLO).status, 200);

    service.site.write("go", "");
    service.await_stopped(1);
    assert_eq!((service.pid().to_string(), service.count_in_log("waiting as ")), (new, 1));
}

#[test]
fn sigterm_during_an_upgrade_stops_both_processes() {
    let mut service = Service::serve(Site::with_pool(POOL), &[]);
    let address = service.first.address("http1");
    install_slow_starter(&service.site);
    service.signal(Signal::USR2);
    let new = service.first.await_log("waiting as ");
    let mut in_flight = Client::asking(address, "/demo/sleep?ms=300");
    service.signal(Signal::TERM);
    assert_eq!(in_flight.reply().status, 200);
    assert_eq!(service.first.exit_code(), Some(0));
    assert!(has_ended(&new) && Client::try_connect(address).is_err());
    assert!(!service.site.path("pid").exists());
}

#[test]
fn pid_1_refuses() {
    let launcher = ["unshare", "--map-root-user", "--pid", "--fork", "--kill-child"];
    let service = Service::start(Site::with_pool(POOL), &launcher, &["serve", "domain.xml"]);
    assert!(service.fail_to_upgrade().contains("this process is PID 1"));
}

#[test]
fn a_connector_that_cannot_register_fails_the_upgrade_and_one_that_can_leaves_no_gap() {
    let mut command = cofferdam();
    command.args(["gateway", "--listen=127.0.0.1:0", "--register=127.0.0.1:0"]);
    let gateway = Process::spawn(command.env("COFFERDAM_GATEWAY_SECRET", "right"));
    let registration = gateway.await_log("registers engines on 127.0.0.1:");
    let site = Site::with_pool(POOL);
    let connector = format!(
        "<webtob-connector><name>front</name><secret>right</secret><thread-pool>{POOL}</thread-pool>
           <network-address><ip-address>127.0.0.1</ip-address><port>{registration}</port></network-address>
         </webtob-connector></web-connections>"
    );
    edit(&site, "domain.xml", "</web-connections>", &connector);
    let (service, front) = (Service::serve(site, &[]), gateway.address("gateway"));
    eventually("the engine has registered", || get(front, HELLO).status == 200);

    while_running(&[&|| super::load::post_once(front, "/demo/echo")], |await_progress| {
        edit(&service.site, "domain.xml", "<secret>right", "<secret>wrong");
        assert!(service.fail_to_upgrade().contains("`front`: it cannot register"));
        edit(&service.site, "domain.xml", "<secret>wrong", "<secret>right");
        for _ in 0..3 {
            service.upgrade();
            await_progress();
        }
        service.await_stopped(4);
        await_progress();
    });
}
