//! Chromium, driven over WebDriver.

use std::net::{Ipv4Addr, SocketAddr};
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Client, Process, Site, eventually};

pub(crate) struct Browser {
    address: SocketAddr,
    /// The session's path.
    session: String,
    _driver: Process,
    _profile: Site,
}

impl Browser {
    pub(crate) fn open(url: &str) -> Self {
        let (driver, profile) =
            (Process::spawn(Command::new("chromedriver").arg("--port=0")), Site::empty());
        let port = driver.await_log("started successfully on port ").trim_end_matches('.').parse();
        let address = (Ipv4Addr::LOCALHOST, port.unwrap()).into();
        let flags = "--headless --disable-gpu --disable-quic --no-first-run --no-proxy-server \
            --disable-background-networking --disable-component-update --disable-sync \
            --disable-dev-shm-usage --window-size=1400,1000";
        let mut flags: Vec<_> = flags.split(' ').map(str::to_owned).collect();
        flags.push(format!("--user-data-dir={}", profile.path("").display()));
        flags.push("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1".into());
        // Its sandbox refuses to run as root.
        flags.extend(rustix::process::geteuid().is_root().then(|| "--no-sandbox".into()));

        let mut browser =
            Self { address, session: "/session".into(), _driver: driver, _profile: profile };
        let wishes = json!({ "goog:chromeOptions": { "args": flags } });
        let session =
            browser.post("", json!({ "capabilities": { "alwaysMatch": wishes } })).unwrap();
        browser.session += &format!("/{}", session["sessionId"].as_str().unwrap());
        browser.visit(url);
        browser
    }

    pub(crate) fn visit(&self, url: &str) {
        self.post("/url", json!({ "url": url })).unwrap();
    }

    /// Runs the body of a function in the page, and waits for any promise that it returns.
    pub(crate) fn evaluate(&self, script: &str) -> Value {
        self.post("/execute/sync", json!({ "script": script, "args": [] })).unwrap()
    }

    #[track_caller]
    pub(crate) fn await_text(&self, selector: &str, text: &str) {
        let script = format!(
            "const it = document.querySelector({selector:?}); return it?.checkVisibility() && it.innerText"
        );
        eventually(&format!("{selector} shows {text:?}"), || {
            self.evaluate(&script).as_str().is_some_and(|shown| shown.contains(text))
        });
    }

    #[track_caller]
    pub(crate) fn click(&self, selector: &str) {
        self.act_on(selector, "click", json!({}));
    }

    #[track_caller]
    pub(crate) fn fill(&self, selector: &str, text: &str) {
        self.act_on(selector, "clear", json!({}));
        self.act_on(selector, "value", json!({ "text": text }));
    }

    /// Tries again while the element is missing, hidden or being replaced.
    #[track_caller]
    fn act_on(&self, selector: &str, action: &str, body: Value) {
        let attempt = || {
            let found =
                self.post("/element", json!({ "using": "css selector", "value": selector }))?;
            let id = found.as_object().and_then(|it| it.values().next()?.as_str()).unwrap();
            self.post(&format!("/element/{id}/{action}"), body.clone())
        };
        eventually(&format!("{selector} takes a {action}"), || attempt().is_ok());
    }

    fn post(&self, path: &str, body: Value) -> Result<Value, Value> {
        let reply = self.send("POST", path, &body.to_string()).reply();
        let value = reply.json()["value"].take();
        if reply.status == 200 { Ok(value) } else { Err(value) }
    }

    fn send(&self, method: &str, path: &str, body: &str) -> Client {
        let head = format!("{method} {}{path} HTTP/1.1\r\nHost: {}", self.session, self.address);
        let mut client = Client::connect(self.address);
        client.send(format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len()));
        client
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        _ = self.send("DELETE", "", "").try_reply();
    }
}
