//! The flags for error pages and the webhook.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::sync::mpsc;

use serde_json::Value;

use crate::message::{ok, upstream};
use crate::support::{Client, Site, cofferdam, eventually, get};
use crate::{Proxy, free_address, output_of};

#[test]
fn an_error_has_the_page_of_its_status_unless_the_client_asks_for_json() {
    let site = Site::empty();
    let application = upstream(|request, stream| match request.target_or_status() {
        "/own" => stream.write_all(b"HTTP/1.1 502 Bad\r\nContent-Length: 3\r\n\r\nown"),
        _ => stream.write_all(b"nonsense\r\n\r\n"),
    });
    let pages = [
        format!("--error-page=502,504={}", site.write("down.html", "down").display()),
        format!("--error-page={}", site.write("other.html", "other").display()),
    ];
    let (with_pages, plain) =
        (Proxy::before(application, &[&pages[0], &pages[1]]), Proxy::before(application, &[]));
    let ask = |proxy: &Proxy, target: &str, accept: &str| {
        let request = format!("GET {target} HTTP/1.1\r\nHost: a\r\nAccept: {accept}\r\n\r\n");
        Client::connect(proxy.address).send(request).reply()
    };
    for accept in ["*/*", "text/html, application/json", "application/json;q=0"] {
        assert_eq!(ask(&with_pages, "/", accept).body, "down", "{accept}");
        assert_eq!(ask(&with_pages, "/..", accept).body, "other", "{accept}");
    }
    for proxy in [&with_pages, &plain] {
        for accept in ["application/json, text/plain, */*", "application/vnd.api+json;q=0.5"] {
            for (target, status) in [("/", 502), ("/..", 400)] {
                let reply = ask(proxy, target, accept);
                assert_eq!(reply.header("content-type"), Some("application/json"));
                assert!(reply.json()["status"] == status && reply.json()["detail"].is_string());
            }
            assert_eq!(ask(proxy, "/own", accept).body, "own");
        }
    }
}

#[test]
fn the_webhook_hears_of_an_application_that_is_down() {
    let (send, alerts) = mpsc::channel::<Value>();
    let chat = upstream(move |request, stream| {
        _ = send.send(serde_json::from_slice(&request.body).unwrap());
        stream.write_all(&ok(""))
    });
    let (application, url) = (free_address(), format!("--alert-webhook=http://{chat}/t0ken"));
    let proxy =
        Proxy::before(application, &[&url, "--alert-format=slack", "--wait-for-upstream=0s"]);
    let mut alert = None;
    eventually("an alert arrives", || {
        assert_eq!(get(proxy.address, "/").status, 502);
        alert = alerts.try_recv().ok();
        alert.is_some()
    });
    assert!(alert.unwrap()["text"].as_str().unwrap().contains(&application.to_string()));
    assert!(!proxy.process.log().contains("t0ken"));

    let site = Site::empty();
    output_of(cofferdam().args(["proxy", "a:1", &url, "--write"]).arg(site.path("")));
    assert_eq!(fs::metadata(site.path("domain.xml")).unwrap().permissions().mode() & 0o077, 0);
}
