//! Chromium, driven over WebDriver.

use std::net::{Ipv4Addr, SocketAddr};
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::{Client, PATIENCE, Process, Site, eventually, free_port};

const POLL: Duration = Duration::from_millis(100);

/// WebDriver's codes for keys.
const TAB: &str = "\u{e004}";
pub(crate) const ENTER: &str = "\u{e007}";
pub(crate) const ESCAPE: &str = "\u{e00c}";

/// Chromium is heavy, so the tests take turns.
static TURN: Mutex<()> = Mutex::new(());

pub(crate) struct Browser {
    address: SocketAddr,
    /// The session's path.
    session: String,
    _driver: Process,
    _profile: Site,
    _turn: MutexGuard<'static, ()>,
}

impl Browser {
    pub(crate) fn start() -> Self {
        let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        // With port 0 it would take a free IPv6 port, and fail if IPv4's of that number is in use.
        let (port, profile) = (free_port(), Site::empty());
        let driver = Process::spawn(Command::new("chromedriver").arg(format!("--port={port}")));
        driver.await_log("started successfully");
        let address = (Ipv4Addr::LOCALHOST, port).into();
        let flags = "--headless --disable-gpu --disable-quic --no-first-run --no-proxy-server \
            --disable-background-networking --disable-component-update --disable-sync \
            --disable-dev-shm-usage --window-size=1400,1000";
        let mut flags: Vec<_> = flags.split(' ').map(str::to_owned).collect();
        flags.push(format!("--user-data-dir={}", profile.path("").display()));
        flags.push("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1".into());
        // Its sandbox refuses to run as root.
        flags.extend(rustix::process::geteuid().is_root().then(|| "--no-sandbox".into()));

        let mut browser =
            Self { address, session: "/session".into(), _driver: driver, _profile: profile, _turn };
        let wishes =
            json!({ "acceptInsecureCerts": true, "goog:chromeOptions": { "args": flags } });
        let session =
            browser.post("", json!({ "capabilities": { "alwaysMatch": wishes } })).unwrap();
        browser.session += &format!("/{}", session["sessionId"].as_str().unwrap());
        browser.set_screen(1280, 800);
        browser
    }

    pub(crate) fn visit(&self, url: &str) {
        self.post("/url", json!({ "url": url })).unwrap();
    }

    pub(crate) fn set_screen(&self, width: u32, height: u32) {
        let screen =
            json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        self.command("Emulation.setDeviceMetricsOverride", screen);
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
        let deadline = Instant::now() + PATIENCE;
        while let shown = self.evaluate(&script)
            && !shown.as_str().is_some_and(|shown| shown.contains(text))
        {
            assert!(Instant::now() < deadline, "{selector} shows {shown}, and not {text:?}");
            thread::sleep(POLL);
        }
    }

    /// Returns the text of each visible element that `selector` finds.
    pub(crate) fn texts(&self, selector: &str) -> Vec<String> {
        let texts = self.evaluate(&format!(
            "const all = Array.from(document.querySelectorAll({selector:?}));
             return all.filter(it => it.checkVisibility()).map(it => it.innerText)"
        ));
        serde_json::from_value(texts).unwrap()
    }

    /// Waits until a JavaScript expression is true.
    #[track_caller]
    pub(crate) fn await_true(&self, expression: &str) {
        eventually(expression, || {
            thread::sleep(POLL);
            self.evaluate(&format!("return Boolean({expression})")) == true
        });
    }

    /// Returns an element's left, top, right and bottom on the screen.
    pub(crate) fn edges(&self, selector: &str) -> [f64; 4] {
        let edges = self.evaluate(&format!(
            "const it = document.querySelector({selector:?}).getBoundingClientRect();
             return [it.left, it.top, it.right, it.bottom]"
        ));
        serde_json::from_value(edges).unwrap()
    }

    /// Moves the mouse to the middle of an element, and leaves it there.
    pub(crate) fn point_at(&self, selector: &str) {
        self.scroll_to(selector);
        let [left, top, right, bottom] = self.edges(selector).map(|edge| edge as i64);
        let (x, y) = ((left + right) / 2, (top + bottom) / 2);
        self.perform("pointer", json!([{ "type": "pointerMove", "x": x, "y": y }]));
    }

    /// Clicks wherever the mouse is.
    pub(crate) fn click_in_place(&self) {
        let steps = ["pointerDown", "pointerUp"].map(|step| json!({ "type": step, "button": 0 }));
        self.perform("pointer", json!(steps));
    }

    /// Chromium counts the clicks as it does a user's, however slowly the machine delivers them.
    pub(crate) fn double_click(&self, selector: &str) {
        self.await_text(selector, "");
        self.scroll_to(selector);
        let [left, top, right, bottom] = self.edges(selector);
        let (x, y) = ((left + right) / 2.0, (top + bottom) / 2.0);
        for count in [1, 2] {
            for step in ["mousePressed", "mouseReleased"] {
                let event =
                    json!({ "type": step, "x": x, "y": y, "button": "left", "clickCount": count });
                self.command("Input.dispatchMouseEvent", event);
            }
        }
    }

    fn command(&self, name: &str, parameters: Value) {
        self.post("/goog/cdp/execute", json!({ "cmd": name, "params": parameters })).unwrap();
    }

    pub(crate) fn press(&self, key: &str) {
        self.perform(
            "key",
            json!(["keyDown", "keyUp"].map(|step| json!({ "type": step, "value": key }))),
        );
    }

    /// Presses Tab until the focus is on `selector`.
    #[track_caller]
    pub(crate) fn tab_to(&self, selector: &str) {
        eventually(&format!("Tab reaches {selector}"), || {
            self.press(TAB);
            self.has_focus(selector)
        });
    }

    pub(crate) fn has_focus(&self, selector: &str) -> bool {
        self.evaluate(&format!("return document.activeElement.matches({selector:?})")) == true
    }

    /// WebDriver's own scrolling may leave an element under the page's header.
    fn scroll_to(&self, selector: &str) {
        self.evaluate(&format!(
            "document.querySelector({selector:?})?.scrollIntoView({{ block: 'center' }})"
        ));
    }

    fn perform(&self, device: &str, steps: Value) {
        let actions = json!([{ "type": device, "id": device, "actions": steps }]);
        self.post("/actions", json!({ "actions": actions })).unwrap();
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
            self.scroll_to(selector);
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
        // On a loaded machine, Chromium can take over a minute to start.
        client.0.get_ref().set_read_timeout(Some(5 * PATIENCE)).unwrap();
        client.send(format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len()));
        client
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        _ = self.send("DELETE", "", "").try_reply();
    }
}
