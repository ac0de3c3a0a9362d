//! Outages of a real application behind the proxy.

use std::fs;

use super::shop::{FENCES, POOL, Visitors, shop};
use super::*;

const EXPORT: &str = "GET /demo/users/{id}/export";
const PHONE: (u32, u32) = (390, 700);

/// Waits for an open incident with this kind of cause, and returns its id.
fn await_incident(server: &Operated, cause: &str) -> String {
    let mut id = None;
    eventually(&format!("an incident blames the {cause}"), || {
        let incidents = server.view("incidents")["incidents"].take();
        let is_wanted = |it: &&Value| it["cause"]["kind"] == cause && it["ended"].is_null();
        id = incidents.as_array().unwrap().iter().find(is_wanted).map(|it| it["id"].to_string());
        id.is_some()
    });
    id.unwrap()
}

#[test]
fn the_first_screen_names_a_hung_route_and_a_later_freeze_is_another_incident() {
    let browser = Browser::start();
    let (site, _gunicorn, upstream) = shop(FENCES);
    let server = Operated::serve(&site, &[]);
    for id in 0..20 {
        assert_eq!(get(server.web, &format!("/demo/users/{id}/export")).status, 200);
        assert_eq!(get(server.web, "/demo/cart").status, 200);
    }
    let _visitors = Visitors::start(server.web, &["/demo/users/{id}/export", "/demo/cart"]);
    open(&browser, &server);
    browser.await_text("#verdict", "Users are being served");
    assert_eq!(browser.texts(".list h2"), ["Routes", "Upstreams"]);

    let hang = site.write("hang", "");
    let first = await_incident(&server, "route");
    let card = row("open", &first);
    browser.await_text(&card, EXPORT);
    browser.await_text(&card, " well.");
    browser.await_text("#verdict", "requests are being lost");
    browser.await_true("document.querySelector('#traffic path + path').getAttribute('d')");
    let [export, cart] =
        [EXPORT, "GET /demo/cart"].map(|it| row("routes", &format!("{it} in {POOL}")));
    browser.await_text(&export, "fenced");
    browser.await_text(&format!("{export} .bad"), "/s");
    browser.await_text(&format!("{cart} [data-label=Requests]"), "/s");
    for (width, height) in [PHONE, (1280, 800)] {
        browser.set_screen(width, height);
        for part in ["#verdict", "#traffic", &card, &format!("{card} [name=block]")] {
            assert_on_first_screen(&browser, part);
        }
    }

    // A URL from a user's complaint finds its route, its requests and its incident.
    browser.fill("#filter", "https://Shop.test/Demo/USERS/7/export?format=csv");
    browser.await_true("!document.querySelector('#routes').innerText.includes('/cart')");
    browser.await_text("#routes", EXPORT);
    for view in ["requests", "incidents"] {
        show(&browser, view);
        browser.await_text(&format!("#{view}"), "/export");
    }
    browser.fill("#filter", "/nowhere");
    browser.await_text("#nothing", "No match for “/nowhere”");
    show(&browser, "now");

    browser.click(&format!("{card} [name=details]"));
    browser.await_text("dialog", "Since ");
    fs::remove_file(hang).unwrap();
    browser.await_text("dialog", "From ");
    let story = browser.texts("#dialog-content p");
    browser.press(ESCAPE);

    site.write("freeze", "");
    let second = await_incident(&server, "upstream");
    browser.await_text(&row("open", &second), &upstream);
    browser.await_text("#verdict", "Users are not being served");
    show(&browser, "incidents");
    browser.fill("#filter", " ");
    browser.await_text(&row("incidents", &second), "open");
    browser.await_text(&row("incidents", &first), "over");
    assert_eq!(browser.texts(&format!("{} .words > span", row("incidents", &first))), story);
}

#[test]
fn a_phone_shows_whole_names_past_failures_and_that_a_dead_servers_figures_are_old() {
    let browser = Browser::start();
    browser.set_screen(PHONE.0, PHONE.1);
    let (site, _gunicorn, _) = shop(FENCES);
    let identity = site.identity("admin.pem", "127.0.0.1");
    let identity = identity.to_str().unwrap();
    let server = Operated::serve(&site, &["--admin-cert", identity, "--admin-key", identity]);
    let paths = ["import", "export"]
        .map(|end| format!("/demo/admin/organization/settings/notifications/history/{end}"));
    for path in paths.iter().cycle().take(40) {
        assert_eq!(get(server.web, path).status, 200);
    }
    let page = format!("https://{}/#token={TOKEN}", server.admin);
    browser.visit(&page);
    for path in &paths {
        browser.await_text("#routes", path);
    }
    assert_whole(&browser, "#routes tbody .name");
    browser.click("#routes th [name=route]");
    browser.click("#routes th [name=route]");
    browser.await_text("#routes tbody tr", &paths[0]);
    browser.click("#routes th [name=route]");

    let fail = site.write("fail", "");
    eventually("the failures are an incident", || {
        assert_eq!(get(server.web, &paths[0]).status, 500);
        !browser.texts("#open tbody tr").is_empty()
    });
    fs::remove_file(fail).unwrap();
    eventually("the incident ends", || {
        assert_eq!(get(server.web, &paths[0]).status, 200);
        browser.texts("#open tbody tr:not(.gone)").is_empty()
    });

    // A page that is opened afterwards has the incident, and the chart that leads up to it.
    browser.visit("about:blank");
    browser.visit(&page);
    browser.await_true("document.querySelector('#traffic path + path').getAttribute('d')");
    browser.tab_to("nav [href='#/incidents']");
    browser.press(ENTER);
    browser.await_text("#incidents", "over");
    assert_whole(&browser, "#incidents tbody .words");
    browser.tab_to("#incidents [name=details]");
    browser.press(ENTER);
    browser.await_text("dialog", "/import: 500");
    browser.press(ESCAPE);

    drop(server);
    browser.await_text("#state", "Old figures, from ");
    browser.evaluate("scrollTo(0, document.body.scrollHeight)");
    assert_on_first_screen(&browser, "#state");
    browser.await_true(
        "!document.querySelector('main button:enabled') && document.title.includes('Old')",
    );
    browser
        .await_true("getComputedStyle(document.querySelector('main')).filter === 'grayscale(1)'");
}
