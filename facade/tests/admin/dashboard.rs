//! The dashboard, in Chromium.

use super::browser::Browser;
use super::*;

fn row(pool: &str) -> String {
    format!("[data-pool='context/demo/{pool}']")
}

#[test]
fn a_newcomer_floods_one_pool_and_sees_its_neighbour_stay_well() {
    let server = Operated::start(&["--port", "0"]);
    let browser = Browser::open(&format!("http://{}/#token={TOKEN}", server.admin));
    browser.await_text("#state", "ready");
    assert_eq!(browser.evaluate("return location.hash"), "");
    browser.await_text(
        &format!(".level .level .level:has(> {})", row("slow")),
        "Service group for /slow",
    );

    browser.click("#buttons button");
    browser.await_text(&row("slow"), "refusing");
    browser.await_text(&row("slow"), "8 of 8 busy");
    browser.await_text(&row("base"), "well");
    let base = server.pool("context/demo/base");
    assert!(base["answers"]["2xx"].as_u64() > Some(0) && base["answers"]["5xx"] == 0, "{base}");
    let points = browser.evaluate(&format!(
        "return document.querySelector(`{} polyline`).points.length",
        row("slow")
    ));
    assert!(points.as_u64() > Some(1));
    browser.await_text("#advice", "context/demo/slow");

    browser.click(&format!("{} > button", row("slow")));
    browser.fill(&format!("{} [name=max]", row("slow")), "1");
    browser.click(&format!("{} form button", row("slow")));
    browser.await_text("#notice", "min 2 is above max 1");
    browser.fill(&format!("{} [name=max]", row("slow")), "40");
    browser.click(&format!("{} form button", row("slow")));
    browser.await_text("#changes", "resized context/demo/slow to min 2, max 40");

    browser.fill("#url", "/demo/%73low/x");
    browser.click("#explain button");
    browser.await_text("#explanation .decides", "context/demo/slow");
    let elsewhere = "return performance.getEntriesByType('resource').filter(it => !it.name.startsWith(location.origin))";
    assert_eq!(browser.evaluate(elsewhere), serde_json::json!([]));
}

#[test]
fn markup_stays_text_a_blocked_request_is_interrupted_and_another_site_can_do_nothing() {
    let watch = "<thread-state-notify><max-thread-active-time>50</max-thread-active-time></thread-state-notify>";
    let site = Site::with_pool(&format!("<min>2</min><max>2</max>{watch}"));
    let server = Operated::serve(&site, &[]);
    let browser = Browser::open(&format!("http://{}/", server.admin));
    browser.fill("#token", "wrong");
    browser.click("#login button");
    browser.await_text("#state", "the token is wrong");
    browser.fill("#token", TOKEN);
    browser.click("#login button");

    // A target cannot hold a raw `<`, so an entity shows whether it is taken for markup.
    let mut blocked = Client::asking(server.web, "/demo/sleep?ms=60000&lt;b&gt;");
    browser.await_text("#requests", "/demo/sleep?ms=60000&lt;b&gt;");
    server.command("add-host <img/src=x> a.test");
    browser.await_text("#pools", "Virtual host <img/src=x>");
    browser.fill("#url", "/<img src=x>");
    browser.click("#explain button");
    browser.await_text("#explanation", "<img src=x>");
    assert_eq!(browser.evaluate("return document.images.length"), 0);
    browser.click("#requests button");
    assert_eq!(blocked.reply().status, 503);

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
