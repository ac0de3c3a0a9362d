//! Alerts over HTTP.

use std::io::Read;

use cofferdam::Webhook;

use crate::mock::Upstream;
use crate::support::{Client, Site};

#[test]
fn an_alert_is_posted_as_json_and_a_refusal_is_logged_without_the_url() {
    let (hook, site) = (Upstream::new(), Site::with_pool(""));
    let pool = "<min>1</min><max>2</max>
        <thread-state-notify><max-thread-active-time>100</max-thread-active-time></thread-state-notify>";
    let element = format!("<web-engine><alert-webhook>{}/token</alert-webhook>", hook.url());
    site.write_domain(&Site::http_server(pool).replace("<web-engine>", &element), &["demo"]);
    let server = site.serve(&[]);
    let _stuck = Client::asking(server.address("http1"), "/demo/stuck?ms=30000");

    let (mut connection, head) = hook.accept();
    assert!(head.starts_with("POST /token ") && head.contains("application/json"), "{head}");
    let length = head.lines().find_map(|it| it.strip_prefix("Content-Length: ")?.parse().ok());
    let body = connection.0.by_ref().take(length.unwrap());
    let alert: serde_json::Value = serde_json::from_reader(body).unwrap();
    assert_eq!(
        ["pool", "kind", "phase"].map(|key| &alert[key]),
        ["connection/http1", "timeout", "raised"]
    );
    assert!(alert["reports"][0]["request"].as_str().unwrap().contains("/demo/stuck"), "{alert}");

    connection.send("HTTP/1.1 403 No\r\nContent-Length: 0\r\n\r\n");
    server.await_log("the webhook answered 403");
    assert!(!server.log().contains("token"));
}

#[test]
fn an_unusable_url_is_refused_without_being_shown() {
    for url in ["hooks.test/token", "ftp://hooks.test/token", "http://me:token@hooks.test/"] {
        let error = Webhook::new(url).unwrap_err().to_string();
        assert!(error.contains("http or https URL") && !error.contains("token"), "{error}");
    }
}
