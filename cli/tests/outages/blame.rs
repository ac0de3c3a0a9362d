//! What the hung requests have in common is fenced and named, and all other requests are served.

use crate::front::{Front, request};
use crate::support::eventually;

const PAGES: [&str; 4] = ["/", "/cart", "/search", "/settings"];

#[test]
fn a_locked_row_is_fenced_and_the_other_rows_are_saved() {
    let front = Front::start(8, "--workers 8");
    let save = |row| request(format!("POST /orders/{row}/change"));
    let mut culprits = front.assert_blames("/orders/7/", |number| save(100 + number), |_| save(7));

    let mut replies = culprits.iter_mut().rev().map(|it| it.reply());
    let refusal = replies.next().unwrap();
    assert!(refusal.status == 503 && refusal.body.contains("/orders/7/"), "{refusal:?}");

    front.app.change(|it| it.is_sick = false);
    eventually("the row is saved again", || front.send(save(7)).reply().status == 200);
    front.process.await_log("The fence has lifted");
}

#[test]
fn writes_that_hang_on_every_route_are_fenced_together() {
    let page = |method, number: usize| request(format!("{method} {}", PAGES[number % 4]));
    let front = Front::start(8, "--workers 8");
    front.assert_blames("PUT|PATCH", |number| page("GET", number), |number| page("POST", number));
}

#[test]
fn one_action_of_a_script_is_fenced_with_no_fence_by() {
    let page = |action: &str, id| request(format!("GET /index.php?action={action}&id={id}"));
    let front = Front::start(8, "--workers 8");
    front.assert_blames("action=export", |id| page("view", id), |id| page("export", 5000 + id));
}

#[test]
fn one_graphql_operation_is_fenced() {
    let query = |field: &str, id| {
        request("POST /graphql").json(format!(r#"{{"query":"{{ {field}(id: {id}) {{ id }} }}"}}"#))
    };
    let front = Front::start(8, "--workers 8");
    front.assert_blames("operation report", |id| query("cart", id), |id| query("report", id));
}

#[test]
fn one_grpc_method_is_fenced_and_the_others_of_its_service_answer() {
    let call = |method: &str| request(format!("POST /shop.Orders/{method}"));
    let healthy = |number: usize| call(["Get", "List", "Place", "Cancel", "Track"][number % 5]);
    Front::start(8, "--workers 8")
        .assert_blames("/shop.Orders/Export", healthy, |_| call("Export"));
}

#[test]
fn a_session_that_hangs_on_every_route_is_fenced_and_is_not_shown() {
    let page = |session: &str, number: usize| {
        let cookie = format!("sessionid={session}-0123456789abcdef");
        request(format!("GET {}", PAGES[number % 4])).header("Cookie", cookie)
    };
    let front = Front::start(8, "--workers 8");
    front.assert_blames("lient #", |number| page("alice", number), |number| page("bob", number));
    assert!(!front.process.log().contains("0123456789abcdef"));
}

#[test]
fn client_by_fences_a_tenant_whose_users_each_have_a_session() {
    let page = |tenant: &str, number: usize| {
        let page = request(format!("GET {}", PAGES[number % 4])).header("X-Tenant", tenant);
        page.header("Authorization", format!("Bearer {tenant}{number}"))
    };
    let front = Front::start(8, "--workers 8 --client-by X-Tenant");
    front.assert_blames("lient #", |number| page("acme", number), |number| page("zenith", number));
}

#[test]
fn a_greedy_address_does_not_keep_a_slow_page_from_others() {
    let front = Front::start(4, "--workers 4");
    let report = |address| request("GET /report").act("sleep 200").sent_by(address);
    for _ in 0..25 {
        front.assert_serves(request("GET /").sent_by("192.0.2.1"));
        front.assert_serves(request("GET /").sent_by("198.51.100.1"));
    }
    // It is neither the oldest request nor the newest, and yet few go before it.
    let flood = || Vec::from_iter((0..300).map(|_| front.send(report("192.0.2.1"))));
    let (_before, mut other, _after) = (flood(), front.send(report("198.51.100.1")), flood());
    assert_eq!(other.reply().status, 200);
    assert!(front.app.state().finished < 50 + 100);
    front.process.await_log("Most of the waiting requests are from `client 192.0.2.1`");
}
