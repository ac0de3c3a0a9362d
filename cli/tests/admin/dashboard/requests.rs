//! Finding a running request, and interrupting that one and no other.

use std::collections::HashSet;

use super::shop::Visitors;
use super::*;

/// Starts a request and waits until it runs. Returns its client, its id and its row.
fn start(server: &Operated, target: &str) -> (Client, String, String) {
    let running = || {
        let threads = server.view("threads")["threads"].take();
        let ids = threads.as_array().unwrap().iter().filter_map(|it| it["request_id"].as_str());
        ids.map(str::to_owned).collect::<Vec<_>>()
    };
    let (before, client) = (running(), Client::asking(server.web, target));
    let newcomer = || running().into_iter().find(|id| !before.contains(id));
    eventually("the request runs", || newcomer().is_some());
    let id = newcomer().unwrap();
    let row = row("requests", &id);
    (client, id, row)
}

#[test]
fn the_request_under_the_pointer_or_the_focus_is_the_one_that_is_interrupted() {
    let browser = Browser::start();
    let site = Site::with_pool("<min>8</min><max>8</max>");
    let server = Operated::serve(&site, &["--no-stack-traces"]);
    let [mut a, mut b, mut c, mut d, e] = [(); 5].map(|()| start(&server, "/demo/sleep?ms=600000"));
    open(&browser, &server);
    show(&browser, "requests");
    browser.await_text("#groups .figure span", "5");

    let await_gone = |row: &str| browser.await_text(&format!("{row}.gone"), "/demo/sleep");

    // By mouse: an older request ends, and then comes a double click.
    browser.point_at(&format!("{} button:last-child", b.2));
    server.command(&format!("interrupt {}", a.1));
    await_gone(&a.2);
    browser.click_in_place();
    await_gone(&b.2);
    browser.click_in_place();
    assert_eq!([a.0.reply().status, b.0.reply().status], [503; 2]);
    browser.await_text("#groups .figure span", "3");
    browser.point_at("h1");
    browser.await_true("document.querySelectorAll('#requests tbody tr').length === 3");

    // By keyboard: the list changes above and below the focus.
    let button = format!("{} button:last-child", d.2);
    browser.tab_to(&button);
    let place = browser.edges(&button);
    server.command(&format!("interrupt {}", c.1));
    await_gone(&c.2);
    let stubborn = start(&server, "/demo/stuck?ms=600000");
    browser.await_text(&stubborn.2, "/demo/stuck");
    assert!(browser.has_focus(&button) && browser.edges(&button) == place);
    browser.press(ENTER);
    assert_eq!([c.0.reply().status, d.0.reply().status], [503; 2]);
    await_gone(&d.2);
    assert!(browser.has_focus(&button));
    browser.await_text(&format!("{}:not(.gone)", e.2), "/demo/sleep");

    browser.tab_to(&format!("{} button:last-child", stubborn.2));
    browser.press(ENTER);
    browser.await_text(&stubborn.2, "Asked to stop; still running");

    browser.click(&format!("{} [name=details]", e.2));
    browser.await_text("dialog", "Running for");
    server.command(&format!("interrupt {}", e.1));
    browser.await_text("dialog", "It has ended.");
}

#[test]
fn in_a_flood_live_rows_stay_in_reach_of_the_pointer_and_tab_leaves_the_list() {
    let browser = Browser::start();
    let site = Site::with_pool("<min>8</min><max>8</max>");
    let server = Operated::serve(&site, &["--no-stack-traces"]);
    let _flood = Visitors::start(server.web, &["/demo/sleep?ms=300"]);
    open(&browser, &server);
    show(&browser, "requests");
    browser.await_text("#requests tbody tr", "/demo/sleep");
    browser.point_at("#requests th [name=url]");
    browser.point_at("#requests tbody tr");
    let mut seen = HashSet::new();
    eventually("the rows have been replaced several times", || {
        let keys = browser.evaluate(
            "return Array.from(document.querySelectorAll('#requests tbody tr'), it => it.dataset.key)",
        );
        let keys: Vec<String> = serde_json::from_value(keys).unwrap();
        assert!(keys.len() <= 9, "8 requests run, and the list has {} rows", keys.len());
        seen.extend(keys);
        seen.len() > 24
    });
    assert_eq!(browser.texts("#requests .gone").len(), 1);
    browser.tab_to("#requests tbody button");
    browser.tab_to("#groups button");
}

#[test]
fn one_hung_pool_does_not_hide_another_and_the_advice_is_the_apis() {
    let browser = Browser::start();
    let site = Site::with_pool(&format!("<min>25</min><max>25</max>{WATCH}"));
    let group = format!("<name>jam</name><uri>/stuck</uri><min>1</min><max>1</max>{WATCH}");
    site.write_app(
        "demo",
        &format!("<thread-pool><service-group>{group}</service-group></thread-pool>{DEMO}"),
    );
    let server = Operated::serve(&site, &["--show-query-values"]);
    let _many = [(); 25].map(|()| Client::asking(server.web, "/demo/sleep?ms=600000"));
    server.await_pool("connection/http1", "blocked", 25);
    let long = format!("/demo/stuck?ms=600000&{}=1", "long".repeat(100));
    let (_first, _, last_row) = start(&server, &long);
    server.await_pool("context/demo/jam", "replacements", 1);
    let _on_the_replacement = start(&server, "/demo/stuck?ms=600000");

    browser.set_screen(390, 700);
    open(&browser, &server);
    let jam = row("trouble", "context/demo/jam");
    browser.await_text(&row("trouble", "connection/http1"), "25 blocked");
    browser.await_text(&jam, "2 busy: 1 + 1 in place of blocked ones");
    show(&browser, "requests");
    browser.await_text("#stacks", "25 workers");
    browser.await_text("#requests .pager", "1–20 of 27");
    browser.click("#requests .pager button:last-child");
    browser.await_text(&last_row, "longlong");
    assert_whole(&browser, &format!("{last_row} .name"));

    browser.click("#groups tbody tr:last-child button");
    browser.await_true("document.querySelectorAll('#requests tbody tr').length === 2");
    browser.await_text(&last_row, "blocked");

    show(&browser, "now");
    browser.fill("#filter", "jam");
    browser.click(&format!("{jam} [name=resize]"));
    let advice = server.view("advice?pool=context/demo/jam")["advice"][0].take();
    let reason = advice["reasons"].as_array().unwrap().last().unwrap().as_str().unwrap();
    assert!(reason.contains("blocked"), "{advice}");
    browser.await_text("#advice", reason);
}
