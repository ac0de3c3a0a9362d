//! What the operator can do from the page, and what its users then get.

use super::shop::{FENCES, POOL, shop};
use super::*;

#[test]
fn draining_the_only_upstream_warns_and_a_resize_sends_only_what_was_changed() {
    let browser = Browser::start();
    let (site, _gunicorn, upstream) = shop("");
    let server = Operated::serve(&site, &[]);
    let state = || server.view("upstreams")["upstreams"][0]["state"].take();
    open(&browser, &server);
    browser.double_click("#upstreams [name=drain]");
    browser.await_text("dialog", "No other upstream");
    browser.press(ENTER);
    assert_eq!((calls(&browser, "drain"), state()), (1.into(), "up".into()));
    browser.press(ESCAPE);

    browser.click("#upstreams [name=drain]");
    browser.click("#confirm");
    browser.await_text("#verdict", "No upstream takes new clients");
    assert_eq!(state(), "draining");
    show(&browser, "changes");
    browser.await_text("#record", &upstream);
    browser.click("#record [name=undo]");
    eventually("the upstream is back", || state() == "up");
    assert_eq!(get(server.web, "/demo/cart").status, 200);

    show(&browser, "pools");
    browser.click(&format!("{} [name=resize]", row("pools", POOL)));
    browser.await_text("#pool-state", "of 8 busy");
    browser.fill("dialog [name=min]", "2");
    server.command(&format!("resize {POOL} --min 1 --max 6"));
    browser.await_true("document.querySelector('dialog [name=max]').value === '6'");
    // The form is submitted before it can learn of the next change.
    browser.evaluate("clearTimeout(refreshTimer); refreshes += 1");
    server.command(&format!("resize {POOL} --min 1 --max 5"));
    browser.double_click("#confirm");
    server.await_pool(POOL, "min", 2);
    browser.await_true("!document.querySelector('dialog').open");
    assert_eq!((calls(&browser, "resize"), server.pool(POOL)["max"].take()), (1.into(), 5.into()));
}

#[test]
fn rules_are_made_and_undone_and_fences_switched_to_observing_and_back() {
    let browser = Browser::start();
    let (site, _gunicorn, _) = shop(FENCES);
    let server = Operated::serve(&site, &[]);
    let status = || get(server.web, "/demo/cart").status;
    assert_eq!([(); 20].map(|()| status()), [200; 20]);
    open(&browser, &server);

    browser.click(&format!("{} [name=rule]", row("routes", &format!("GET /demo/cart in {POOL}"))));
    browser.click("dialog [value=block]");
    browser.double_click("#confirm");
    browser.await_text("#rules", "GET /demo/cart");
    assert_eq!(calls(&browser, "block"), 1);
    assert_ne!(status(), 200);
    browser.double_click("#rules [name=undo]");
    eventually("the route is served again", || status() == 200);
    browser.await_text("#rules .gone", "block");
    assert_eq!(calls(&browser, "undo"), 1);

    for action in ["limit", "exempt", "prefer"] {
        browser.click("#add-rule");
        browser.click(&format!("dialog [value={action}]"));
        browser.fill("dialog [name=subject]", &format!("/demo/{action}/*{ENTER}"));
        browser.await_text("#rules", &format!("/demo/{action}/*"));
        let rules = server.view("rules")["rules"].take();
        let rule = rules.as_array().unwrap().iter().find(|it| it["action"] == action).unwrap();
        assert_eq!(rule["at_once"].as_u64(), (action == "limit").then_some(2), "{rule}");
        assert!(rule["until"].is_string(), "{rule}");
    }
    browser.click("#add-rule");
    browser.fill("dialog [name=subject]", &format!("new clients{ENTER}"));
    browser.await_text("#dialog-error", "new clients");
    browser.press(ESCAPE);

    show(&browser, "clients");
    eventually("the client is listed", || status() == 200 && !browser.texts("#clients").is_empty());
    browser.await_text("#clients", "127.0.0.1");

    show(&browser, "now");
    browser.click("#observe");
    browser.click("#confirm");
    browser.await_text("#observing", "Fences only observe");
    assert_eq!(server.view("rules")["observe"], true);
    browser.click("#enforce");
    browser.await_text("#observe", "Only observe");
    assert_eq!(server.view("rules")["observe"], false);
}
