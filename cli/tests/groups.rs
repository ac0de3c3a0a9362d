//! Service groups with parameters and conditions, over real sockets.

mod support;

use std::net::SocketAddr;

use cofferdam::{App, Group, Listener, RequestExt, Server, Workers, handler_fn, reply};
use support::{Client, Gate, Site, cofferdam, get};

fn site(groups: &[(&str, &str)]) -> Site {
    let group = |(name, settings): &(&str, &str)| {
        format!(
            "<service-group><name>{name}</name><min>1</min><max>1</max>{settings}</service-group>"
        )
    };
    let groups: String = groups.iter().map(group).collect();
    let site = Site::with_pool("<min>1</min><max>1</max>");
    let handler = "<handler><uri>/</uri><name>demo</name></handler>";
    site.write_app("demo", &format!("<thread-pool>{groups}</thread-pool>{handler}"));
    site
}

fn pool_of(address: SocketAddr, method: &str, target: &str, header: &str) -> String {
    let request = format!("{method} {target} HTTP/1.1\r\nHost: a.test\r\n{header}\r\n\r\n");
    Client::connect(address).send(request).reply().header("x-pool").unwrap().to_owned()
}

#[test]
fn the_server_and_explain_send_each_request_to_the_group_that_fits_it() {
    let site = site(&[
        ("export", "<uri>/api/users/{id}/export</uri>"),
        ("express", "<uri>/reports</uri><ignore-case>true</ignore-case>"),
        ("rails", "<uri>/invoices</uri><ignore-extension>true</ignore-extension>"),
        ("writes", "<uri>/orders</uri><method>POST</method>"),
        ("tenant", "<uri>/</uri><header>X-Tenant: acme</header>"),
        ("command", "<uri>/app.do</uri><query>cmd=report</query>"),
    ]);
    let server = site.serve(&[]);
    let address = server.address("http1");
    for (method, target, tenant, pool) in [
        ("GET", "/demo/api/users/7/export", "other", "context/demo/export"),
        ("GET", "/demo/api/users/7/profile", "other", "connection/http1"),
        ("GET", "/demo/Reports/2026", "other", "context/demo/express"),
        ("GET", "/demo/invoices.json", "other", "context/demo/rails"),
        ("POST", "/demo/orders", "acme", "context/demo/writes"),
        ("GET", "/demo/orders", "other", "connection/http1"),
        ("GET", "/demo/orders", "acme", "context/demo/tenant"),
        ("GET", "/demo/app.do?a=1&cmd=r%65port", "other", "context/demo/command"),
        ("GET", "/demo/app.do?cmd=list", "other", "connection/http1"),
    ] {
        let header = format!("X-Tenant: {tenant}");
        assert_eq!(pool_of(address, method, target, &header), pool, "{method} {target}");

        let options = [target, "--json", "--method", method, "--header", &header];
        let output = cofferdam().arg("explain").arg(site.path("domain.xml")).args(options).output();
        let explained: serde_json::Value = serde_json::from_slice(&output.unwrap().stdout).unwrap();
        assert_eq!(explained["pool"], pool, "{method} {target}");
    }
}

#[test]
fn check_reports_a_parameter_in_another_frameworks_syntax() {
    let site = site(&[("export", "<uri>/api/users/:id/export</uri>")]);
    let output = cofferdam().args(["check", "--json"]).arg(site.path("domain.xml")).output();
    let report: serde_json::Value = serde_json::from_slice(&output.unwrap().stdout).unwrap();
    assert!(report["warnings"].to_string().contains("`/users/{id}`"), "{report}");
}

#[test]
fn a_group_built_in_rust_holds_a_stuck_route_and_spares_its_neighbours() {
    let (gate, one) = (Gate::default(), || Workers::new(1..=1).queue(0));
    let exports = Group::new(["/users/{id}/export"]).query("format", Some("pdf"));
    let name_pool = handler_fn(|request| Ok(reply::text(request.info().pool().to_owned())));
    let app = App::new("app", "/")
        .service_group("exports", exports, one())
        .handler("/users/1", gate.clone())
        .handler("/", name_pool);
    let listener = Listener::http("web", "127.0.0.1:0", Workers::new(1..=1));
    let server = Server::builder().listener(listener).app(app).start().unwrap();
    let address = server.address("web").unwrap();

    let mut stuck = Client::asking(address, "/users/1/export?format=pdf");
    gate.await_entered(1);
    assert_eq!(get(address, "/users/2/export?format=pdf").status, 503);
    assert_eq!(get(address, "/users/2/export?format=csv").body, "connection/web");
    gate.open();
    assert_eq!(stuck.reply().status, 200);
}
