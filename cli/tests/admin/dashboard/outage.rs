//! Outages of a real application behind the proxy, seen on a phone over TLS.

use std::fs;
use std::process::Command;

use super::*;

const POOL: &str = "connection/http1";
const PLACES: usize = 8;

/// Starts gunicorn, and writes the files that put it behind a pool with no watchdog.
fn shop(pool: &str) -> (Site, Process, String) {
    let site = Site::with_pool(&format!("<min>1</min><max>{PLACES}</max>{pool}"));
    site.write("shop.py", include_str!("shop.py"));
    let mut command = Command::new("gunicorn");
    command.args(["--bind", "127.0.0.1:0", "--threads", &PLACES.to_string(), "shop:app"]);
    let gunicorn = Process::spawn(command.current_dir(site.path("")));
    let address = gunicorn.await_log("Listening at: ").split(' ').next().unwrap().to_owned();
    let proxy = format!("<proxy workers='{PLACES}'>{address}</proxy>");
    site.write_app("demo", &format!("<handler><uri>/</uri>{proxy}</handler>"));
    (site, gunicorn, address)
}

#[test]
fn failure_and_a_hang_are_shown_then_remembered_and_a_dead_servers_figures_look_old() {
    let browser = Browser::start();
    browser.set_screen(390, 700);
    let (site, _gunicorn, upstream) = shop("");
    let identity = site.identity("admin.pem", "127.0.0.1");
    let identity = identity.to_str().unwrap();
    let server = Operated::serve(&site, &["--admin-cert", identity, "--admin-key", identity]);
    let page = format!("https://{}/#token={TOKEN}", server.admin);
    browser.visit(&page);
    browser.await_text("#state", "all well");
    browser.await_text(&row("upstreams", &upstream), "0 of 8 busy");

    let fail = site.write("fail", "");
    for _ in 0..10 {
        assert_eq!(get(server.web, "/demo/cart").status, 500);
    }
    browser.await_text(&row("trouble", POOL), "failing");
    fs::remove_file(fail).unwrap();
    browser.await_text(&row("incidents", "1"), "was failing");

    let hang = site.write("hang", "");
    let hung = [(); PLACES].map(|()| Client::asking(server.web, "/demo/7/export"));
    browser.await_text(&row("trouble", POOL), "full, and nothing finishes");
    browser.await_text(&row("trouble", POOL), &upstream);
    browser.await_true("document.title.startsWith('⚠ stuck: connection/http1')");
    assert_on_first_screen(&browser, &row("trouble", POOL));
    browser.await_text("#groups", "GET /demo/{id}/export");
    fs::remove_file(hang).unwrap();
    assert_eq!(hung.map(|mut client| client.reply().status), [200; PLACES]);

    // A page that is opened afterwards has both incidents, and the charts that lead up to them.
    server.process.await_log("Incident 2 ended");
    browser.visit("about:blank");
    browser.visit(&page);
    browser.await_text("#state", "all well");
    browser.await_text(&row("incidents", "1"), "cost 10 requests");
    browser.await_true(
        "document.querySelector('#pools .use path').getAttribute('d').split('M').length > 4",
    );
    browser.tab_to(&format!("{} button", row("incidents", "2")));
    browser.press(ENTER);
    browser.await_text("dialog", "/demo/7/export: was running");
    browser.press(ESCAPE);

    drop(server);
    browser.await_text("#state", "old figures, from ");
    browser.evaluate("scrollTo(0, document.body.scrollHeight)");
    assert_on_first_screen(&browser, "#state");
    browser.await_true(
        "!document.querySelector('main button:enabled') && document.title.includes('old')",
    );
    browser
        .await_true("getComputedStyle(document.querySelector('main')).filter === 'grayscale(1)'");
}

#[test]
fn a_fenced_route_is_named_in_the_trouble_the_routes_and_the_incidents() {
    let browser = Browser::start();
    let (site, _gunicorn, _) = shop("<auto-fence>true</auto-fence>");
    let server = Operated::serve(&site, &[]);
    for id in 0..20 {
        assert_eq!(get(server.web, &format!("/demo/users/{id}/export")).status, 200);
        assert_eq!(get(server.web, "/demo/cart").status, 200);
    }
    open(&browser, &server);
    site.write("hang", "");
    let mut hung = Vec::new();
    eventually("the route is fenced", || {
        hung.push(Client::asking(server.web, &format!("/demo/users/{}/export", hung.len())));
        assert_eq!(get(server.web, "/demo/cart").status, 200);
        std::thread::sleep(std::time::Duration::from_millis(100));
        server.pool(POOL)["health"] == "fenced"
    });

    let route = "GET /demo/users/{id}/export";
    browser.await_text(&row("trouble", POOL), route);
    browser.await_text("#routes li", "fenced");
    browser.await_text("#routes li", route);
    browser.await_text("#incidents li", route);
    assert!(server.command("routes").lines().nth(1).unwrap().contains(route));
    let incident = server.view("incidents")["incidents"][0].take();
    assert_eq!(["kind", "route"].map(|key| &incident[key]), ["fenced", route]);
}
