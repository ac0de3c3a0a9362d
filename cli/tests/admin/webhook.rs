//! Alerts over HTTP.

use std::sync::mpsc;

use cofferdam::{App, Listener, Server, Webhook, Workers, handler_fn};
use serde_json::json;

use super::*;
use crate::support::PATIENCE;

/// A server that takes posts at `/token`, and gives them these statuses and then 202.
struct Receiver {
    server: Server,
    posts: mpsc::Receiver<Value>,
}

impl Receiver {
    fn start(statuses: &[u16]) -> Self {
        let (sender, posts) = mpsc::channel();
        let statuses = std::sync::Mutex::new(Vec::from(statuses).into_iter());
        let receive = handler_fn(move |mut request| {
            assert_eq!(request.headers()["content-type"], "application/json");
            _ = sender.send(serde_json::from_reader(request.body_mut())?);
            let status = statuses.lock().unwrap().next().unwrap_or(202);
            Ok(http::Response::builder().status(status).body("".into())?)
        });
        let listener = Listener::http("hook", "127.0.0.1:0", Workers::new(1..=1));
        let app = App::new("hook", "/").handler("/token", receive);
        Self { server: Server::builder().listener(listener).app(app).start().unwrap(), posts }
    }

    /// Starts a server that alerts this receiver, and blocks one of its workers.
    fn alerted_by(&self, attributes: &str) -> (Site, Operated, Client) {
        let site = Site::with_pool("");
        let pool = "<min>1</min><max>2</max><thread-state-notify>
            <max-thread-active-time>100</max-thread-active-time></thread-state-notify>";
        let url = format!("http://{}/token", self.server.address("hook").unwrap());
        let element = format!("<web-engine><alert-webhook {attributes}>{url}</alert-webhook>");
        site.write_domain(&Site::http_server(pool).replace("<web-engine>", &element), &["demo"]);
        let server = Operated::serve(&site, &[]);
        let blocked = Client::asking(server.web, "/demo/sleep?ms=60000");
        (site, server, blocked)
    }

    fn next(&self) -> Value {
        self.posts.recv_timeout(PATIENCE).unwrap()
    }
}

fn host_name() -> String {
    rustix::system::uname().nodename().to_str().unwrap().to_owned()
}

#[test]
fn an_alert_is_posted_as_json_and_a_refusal_is_logged_without_the_url() {
    let receiver = Receiver::start(&[403]);
    let (_site, server, _blocked) = receiver.alerted_by("");
    let alert = receiver.next();
    assert_eq!(
        ["pool", "kind", "phase", "host"].map(|key| &alert[key]),
        ["connection/http1", "timeout", "raised", &host_name()]
    );
    let origin = format!("({} on {})", alert["server"].as_str().unwrap(), host_name());
    assert_eq!(alert["text"], format!("Blocked workers in pool connection/http1 {origin}"));
    assert!(alert["reports"][0]["request"].as_str().unwrap().contains("/demo/sleep"), "{alert}");

    server.process.await_log("the webhook answered 403");
    assert!(!server.process.log().contains("/token"));
}

#[test]
fn an_alert_that_gets_503_is_posted_again_and_does_not_hold_up_the_exit() {
    let receiver = Receiver::start(&[503; 100]);
    let (_site, mut server, _blocked) = receiver.alerted_by("");
    assert_eq!(receiver.next(), receiver.next());
    let request = &server.view("threads")["threads"][0]["request_id"];
    server.command(&format!("interrupt {}", request.as_str().unwrap()));
    server.command("shutdown");
    assert_eq!(server.process.exit_code(), Some(0));
}

#[test]
fn slack_and_teams_get_their_own_forms_with_the_request_and_the_host() {
    for (format, path, expected) in [
        ("slack", "/blocks/1/text/type", "plain_text"),
        ("teams", "/attachments/0/contentType", "application/vnd.microsoft.card.adaptive"),
    ] {
        let receiver = Receiver::start(&[]);
        let _running = receiver.alerted_by(&format!("format='{format}'"));
        let message = receiver.next();
        assert_eq!(message.pointer(path), Some(&json!(expected)), "{message}");
        let text = message.to_string();
        assert!(text.contains("/demo/sleep") && text.contains(&host_name()), "{text}");
    }
}

#[test]
fn pagerduty_is_asked_again_when_it_is_busy_and_its_incident_resolves_on_recovery() {
    let receiver = Receiver::start(&[429]);
    let (_site, server, _blocked) = receiver.alerted_by("format='pagerduty' routing-key='k3y'");
    let trigger = receiver.next();
    assert_eq!(receiver.next(), trigger);
    assert_eq!(["event_action", "routing_key"].map(|key| &trigger[key]), ["trigger", "k3y"]);
    let payload = &trigger["payload"];
    assert_eq!(["source", "severity"].map(|key| &payload[key]), [&host_name(), "warning"]);

    let request = &server.view("threads")["threads"][0]["request_id"];
    server.command(&format!("interrupt {}", request.as_str().unwrap()));
    let key = trigger["dedup_key"].as_str().unwrap();
    let resolve = json!({ "routing_key": "k3y", "dedup_key": key, "event_action": "resolve" });
    assert_eq!(receiver.next(), resolve);
}

#[test]
fn an_unusable_url_is_refused_without_being_shown() {
    for url in ["hooks.test/token", "ftp://hooks.test/token", "http://me:token@hooks.test/"] {
        let error = Webhook::new(url).unwrap_err().to_string();
        assert!(error.contains("http or https URL") && !error.contains("token"), "{error}");
    }
}
