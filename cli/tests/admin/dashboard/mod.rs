//! The dashboard, in Chromium.

mod levers;
mod outage;
mod requests;
mod shop;

use super::browser::{Browser, ENTER, ESCAPE};
use super::*;

const WATCH: &str = "<thread-state-notify><max-thread-active-time>50</max-thread-active-time></thread-state-notify>";

fn row(list: &str, key: &str) -> String {
    format!("#{list} [data-key='{key}']")
}

fn open(browser: &Browser, server: &Operated) {
    browser.visit(&format!("http://{}/#token={TOKEN}", server.admin));
    browser.await_text("#summary", "version");
    browser.evaluate("performance.setResourceTimingBufferSize(1e6)");
}

fn show(browser: &Browser, view: &str) {
    browser.click(&format!("nav [href='#/{view}']"));
}

/// Counts the page's finished calls to `/api/ROUTE`, after one more refresh.
fn calls(browser: &Browser, route: &str) -> Value {
    browser.evaluate(&format!(
        "const calls = () => performance.getEntriesByName(`${{location.origin}}/api/{route}`);
         return refresh().then(() => calls().length)"
    ))
}

#[track_caller]
fn assert_on_first_screen(browser: &Browser, selector: &str) {
    let [left, top, right, bottom] = browser.edges(selector);
    let screen =
        browser.evaluate("return [innerWidth, innerHeight, document.documentElement.scrollWidth]");
    let [width, height, page_width]: [f64; 3] = serde_json::from_value(screen).unwrap();
    assert!(
        left >= 0.0 && top >= 0.0 && right <= width && bottom <= height,
        "{selector}: {bottom}"
    );
    assert!(page_width <= width, "the page scrolls sideways");
}

/// Nothing of the elements' text is cut off, or beyond the edge of the screen.
#[track_caller]
fn assert_whole(browser: &Browser, selector: &str) {
    let fits = browser.evaluate(&format!(
        "const fits = it => it.scrollWidth <= it.clientWidth + 1 && it.scrollHeight <= it.clientHeight + 1
           && it.getBoundingClientRect().right <= innerWidth;
         const all = Array.from(document.querySelectorAll({selector:?}));
         return all.length > 0 && all.every(fits) && document.documentElement.scrollWidth <= innerWidth"
    ));
    assert_eq!(fits, true, "{selector} is cut off");
}

#[test]
fn a_flood_shows_first_and_can_be_answered_with_the_advised_sizes() {
    let browser = Browser::start();
    let server = Operated::start(&["--port", "0"]);
    open(&browser, &server);
    browser.await_text("#verdict", "No requests are arriving");
    assert_eq!(browser.evaluate("return location.hash"), "");
    assert_eq!(browser.texts(".list h2"), [""; 0], "an empty panel is shown");
    let [slow, base] = ["slow", "base"].map(|name| format!("context/demo/{name}"));

    browser.double_click("#buttons button");
    browser.await_text("#notice", "started");
    assert_eq!(calls(&browser, "press"), 1);
    let keep_flooding =
        || server.call("POST", "/api/press", r#"{"button": "Flood /slow for 30 s"}"#);
    browser.await_text(&row("trouble", &slow), "/s refused");
    browser.await_text("#open", "lost");
    browser.await_true("document.title.startsWith('⚠')");
    keep_flooding();
    show(&browser, "pools");
    browser.await_text(&row("pools", &slow), "8 of 8 busy");
    browser.await_text(&row("pools", &base), "well");
    keep_flooding();

    let advice = || server.view(&format!("advice?pool={slow}"))["advice"][0].take();
    eventually("there is advice", || advice()["suggested"].is_object());
    browser.click(&format!("{} button", row("pools", &slow)));
    browser.await_text("#use-advice", "Use the advice");
    browser.fill("dialog [name=max]", "1");
    browser.click("#confirm");
    browser.await_text("#dialog-error", "min 2 is above max 1");
    browser.click("#use-advice");
    browser.fill("dialog [name=max_queue]", "");
    browser.click("#confirm");
    show(&browser, "changes");
    browser.await_text("#changes", "resized context/demo/slow");
    let resized = server.pool(&slow);
    assert!(resized["max"].as_u64() > Some(8) && resized["max_queue"].is_null(), "{resized}");

    show(&browser, "pools");
    browser.fill("#url", "/demo/%73low/x");
    browser.click("#explain button");
    browser.await_text("#explanation .decides", &slow);
    let elsewhere = "return performance.getEntriesByType('resource').filter(it => !it.name.startsWith(location.origin))";
    assert_eq!(browser.evaluate(elsewhere), serde_json::json!([]));
}

#[test]
fn markup_stays_text_and_another_site_can_do_nothing() {
    let browser = Browser::start();
    let site = Site::with_pool(&format!("<min>2</min><max>2</max>{WATCH}"));
    let server = Operated::serve(&site, &["--show-query-values"]);
    browser.visit(&format!("http://{}/", server.admin));
    browser.fill("#token", "wrong");
    browser.click("#login button");
    browser.await_text("#state", "the token is wrong");
    browser.fill("#token", &format!("{TOKEN} "));
    browser.click("#login button");

    // A target cannot hold a raw `<`, so an entity shows whether it is taken for markup.
    let _blocked = Client::asking(server.web, "/demo/sleep?ms=600000&lt;b&gt;");
    browser.click("#open [name=details]");
    server.command("add-host <img/src=x> a.test --min 1 --max 1");
    browser.await_text("dialog", "add-host <img/src=x>");
    browser.press(ESCAPE);
    show(&browser, "requests");
    browser.await_text("#requests", "/demo/sleep?ms=600000&lt;b&gt;");
    browser.click("#stacks [name=stack]");
    browser.await_text("dialog", "as cofferdam_engine::handler::Handler>::handle");
    browser.press(ESCAPE);
    show(&browser, "changes");
    browser.await_text("#record", "add-host <img/src=x>");
    browser.fill("#filter", "<img src=y>");
    browser.await_text("#nothing", "<img src=y>");
    browser.fill("#filter", "<IMG");
    show(&browser, "pools");
    browser.await_text("#pools", "host/<img/src=x>");
    browser.fill("#url", "/<img src=x>");
    browser.click("#explain button");
    browser.await_text("#explanation", "<img src=x>");
    assert_eq!(browser.evaluate("return document.images.length"), 0);

    // Even a page that knows the token gets no change through the operator's browser.
    browser.visit(&format!("http://{}/demo/hello", server.web));
    let outcomes = browser.evaluate(&format!(
        "const request = {{ method: 'POST', body: '{{\"id\":\"demo\"}}', headers: {{ authorization: 'Bearer {TOKEN}' }} }};
         const attempt = (mode) => fetch('http://{}/api/undeploy', {{ ...request, mode }}).then(it => it.type, it => it.name);
         return Promise.all(['cors', 'no-cors'].map(attempt))",
        server.admin
    ));
    assert_eq!(outcomes, serde_json::json!(["TypeError", "opaque"]));
    assert_eq!(get(server.web, "/demo/hello").status, 200);
    let policy = server.call("GET", "/", "").header("content-security-policy").unwrap().to_owned();
    assert!(policy.contains("frame-ancestors 'none'"), "{policy}");
}

#[test]
fn with_a_thousand_pools_a_refresh_is_under_200_kilobytes_and_each_pool_can_be_found() {
    let browser = Browser::start();
    let site = Site::with_pool("<min>1</min><max>1</max>");
    let group = |n| {
        format!(
            "<service-group><name>g{n}</name><uri>/g{n}</uri><min>0</min><max>1</max>{WATCH}</service-group>"
        )
    };
    let groups: String = (0..1000).map(group).collect();
    let handler = |n| format!("<handler><uri>/g{n}</uri><name>demo</name></handler>");
    let handlers: String = (960..1000).map(handler).collect();
    site.write_app("demo", &format!("<thread-pool>{groups}</thread-pool>{handlers}"));
    let server = Operated::serve(&site, &[]);
    let long = "x".repeat(400);
    let block = |n| Client::asking(server.web, &format!("/demo/g{n}/sleep?ms=600000&{long}=1"));
    let _blocked: Vec<_> = (960..1000).map(block).collect();

    open(&browser, &server);
    browser.await_text("#remarks", "40 open incidents");
    browser.await_text("#trouble .pager", "1–20 of 40");
    browser.click("#trouble .pager button:last-child");
    browser.await_text(&row("trouble", "context/demo/g999"), "stuck");
    show(&browser, "pools");
    browser.await_text("#pools tbody tr", "context/demo/g960");
    browser.double_click("#pools th [name=id]");
    browser.await_text("#pools tbody tr", "context/demo/g999");
    browser.fill("#filter", "G777");
    browser.await_text(&row("pools", "context/demo/g777"), "serves /g777");

    // After an hour every chart is full: 20 pools, 5 series and 60 numbers of up to 10 bytes.
    let charts = 20 * 5 * 60 * 10;
    let size = |view| server.call("GET", &format!("/api/{view}"), "").body.len();
    let refresh = size("overview") + size("stacks");
    println!("a refresh takes {refresh} bytes, and full charts add at most {charts}");
    assert!(refresh + charts < 200_000, "{refresh}");
}
