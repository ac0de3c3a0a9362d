//! A health check of grpcio, and the names of its metadata.

use std::process::Command;
use std::thread;
use std::time::Duration;

use cofferdam::{Admin, App, HealthCheck, Server, Upstream};

use crate::support::{Site, eventually, get};
use crate::{Application, Proxy, SOURCES, installed, output_of};

fn script() -> Command {
    let mut python = installed("venv/bin/python");
    python.arg(format!("{SOURCES}/grpc_checked.py"));
    python
}

#[test]
fn a_grpc_upstream_gets_grpcs_check_and_keeps_its_metadata() {
    let site = Site::empty();
    let (service, direct) = Application::announcing("listens on ", script().arg(site.path("sick")));
    let arguments = ["--http2", "--health-check", "/", "--admin", "127.0.0.1:0"];
    let proxy = Proxy::before(direct.parse().unwrap(), &arguments);
    let readiness = || get(proxy.process.address("admin"), "/readyz").status;
    service.0.await_log("checked");

    let names = output_of(script().args(["--call", &proxy.address.to_string()]));
    assert!(names.contains("tenant_id") && !names.contains("x_real_ip"), "{names}");
    assert_eq!(readiness(), 200);
    site.write("sick", "");
    eventually("the upstream is taken out", || readiness() == 503);
}

#[test]
fn a_grpc_upstream_with_no_health_service_passes() {
    let mut peer = installed("venv/bin/python");
    let (_service, direct) =
        Application::announcing("listens on ", peer.arg(format!("{SOURCES}/grpc_peer.py")));
    let check =
        HealthCheck::new("/").interval(Duration::from_millis(10)).timeout(Duration::from_secs(2));
    let proxy =
        cofferdam::Proxy::from_upstreams([Upstream::new(format!("http://{direct}")).http2()]);
    let app = App::new("app", "/").handler("/", proxy.health_check(check));
    let server = Server::builder().app(app).admin(Admin::new("127.0.0.1:0")).start().unwrap();
    // The first check has had all of its time by then.
    thread::sleep(Duration::from_millis(2500));
    assert_eq!(get(server.admin_address().unwrap(), "/readyz").status, 200);
}
