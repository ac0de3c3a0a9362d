//! The token, and TLS.

use std::fs;

use super::*;

#[test]
fn without_the_token_only_the_probes_and_metrics_answer_and_nothing_changes() {
    let site = Site::with_pool("<min>1</min><max>2</max>");
    let server = Operated::serve(&site, &[]);
    for path in ["/healthz", "/readyz", "/metrics"] {
        assert_eq!(get(server.admin, path).status, 200, "{path}");
    }
    let resize = r#"{"pool":"connection/http1","min":3,"max":9}"#;
    for credentials in ["Accept: */*", "Authorization: Bearer t0ke", "Cookie: token=t0ken"] {
        for line in [
            "GET /",
            "GET /api/threads",
            "GET /x",
            "POST /api/resize?token=t0ken",
            "POST /api/shutdown",
            "OPTIONS /api/resize",
        ] {
            let head = format!("{line} HTTP/1.1\r\nHost: a\r\n{credentials}");
            let request = format!("{head}\r\nContent-Length: {}\r\n\r\n{resize}", resize.len());
            let reply = Client::connect(server.admin).send(request).reply();
            assert_eq!(
                (reply.status, reply.header("www-authenticate")),
                (401, Some("Bearer")),
                "{head}"
            );
            assert!(!reply.head.to_lowercase().contains("access-control"), "{reply:?}");
        }
    }
    assert_eq!(server.pool("connection/http1")["max"], 2);
    assert_eq!(server.call("GET", "/", "").status, 200);
    assert_eq!(server.call("POST", "/api/resize", resize).status, 200);
    assert_eq!(server.pool("connection/http1")["max"], 9);
    assert!(!server.process.log().contains(TOKEN));
}

#[test]
fn an_empty_token_is_refused() {
    let mut refused =
        Process::spawn(cofferdam().args(["serve", "--port", "0"]).env("COFFERDAM_ADMIN_TOKEN", ""));
    assert_eq!(refused.exit_code(), Some(1));
    refused.await_log("the token must be printable ASCII");
}

#[test]
fn a_reload_renews_the_admin_certificate_and_a_bad_one_changes_nothing() {
    let site = Site::with_pool("<min>1</min><max>2</max>");
    let (old, new) = (site.identity("old.pem", "127.0.0.1"), site.identity("new.pem", "127.0.0.1"));
    let served = site.write("served.pem", fs::read(&old).unwrap());
    let pem = served.to_str().unwrap();
    let server = Operated::serve(&site, &["--admin-cert", pem, "--admin-key", pem]);
    let [trusting_old, trusting_new] =
        [&old, &new].map(|it| format!("--admin-ca {}", it.display()));

    fs::write(&served, "not a certificate").unwrap();
    assert!(server.refusal(&format!("reload {trusting_old}")).contains("admin listener"));
    server.refusal(&format!("status {trusting_new}"));
    fs::copy(&new, &served).unwrap();
    server.command(&format!("reload {trusting_old}"));
    server.command(&format!("status {trusting_new}"));
}

#[test]
fn a_bad_request_is_told_its_cause() {
    let site = Site::with_pool("<min>1</min><max>2</max>");
    let server = Operated::serve(&site, &[]);
    for (method, path, body, status, cause) in [
        ("POST", "/api/resize", "{", 400, "EOF"),
        ("POST", "/api/resize", r#"{"min":1}"#, 400, "missing field `pool`"),
        ("POST", "/api/reload", r#"{"dryrun":true}"#, 400, "unknown field `dryrun`"),
        ("POST", "/api/resize", r#"{"pool":"p","min":1,"max":1}"#, 404, "there is no pool `p`"),
        ("POST", "/api/reload", &" ".repeat(20_000), 413, "16384"),
        ("POST", "/api/reboot", "", 404, "there is no POST /api/reboot"),
        ("GET", "/api/shutdown", "", 404, "there is no GET /api/shutdown"),
        ("GET", "/api/explain?url=/nowhere", "", 422, "no application claims it"),
    ] {
        let reply = server.call(method, path, body);
        let error = reply.json()["error"].to_string();
        assert!(reply.status == status && error.contains(cause), "{method} {path}: {reply:?}");
    }
}
