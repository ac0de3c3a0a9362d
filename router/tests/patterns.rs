//! Which requests a pattern names.

use cofferdam_router::{
    BlockedPatterns, Candidate, Connection, Context, RequestLabels, RequestPattern, Router, Target,
};
use http::request::Parts;

fn head(line: &str) -> Parts {
    let (method, target) = line.split_once(' ').unwrap();
    let request = http::Request::builder().method(method).uri(target);
    let request =
        request.header("authorization", "Bearer a").header("user-agent", "A ExampleBot/2");
    request.body(()).unwrap().into_parts().0
}

/// Returns whether the request from `address` plainly matches, and whether it may.
fn compare(pattern: &str, line: &str, address: &str) -> (bool, bool) {
    let router =
        Router::builder().context(Context::new("/", ()).handler(["/"], ())).build().unwrap();
    let (head, blocked) = (head(line), BlockedPatterns::new());
    let (connection, path) = (Connection::new(&()), head.uri.path());
    let found =
        router.resolve(connection, &blocked, "Shop.test:80", path, &head, |()| true).unwrap();
    let request =
        Candidate::new(&head, (&found.host, found.path.as_str()), address.parse().unwrap(), None);
    let pattern: RequestPattern = pattern.parse().unwrap();
    (pattern.matches(&request), pattern.may_match(&request))
}

const PLAINLY: (bool, bool) = (true, true);
const PERHAPS: (bool, bool) = (false, true);
const NOT: (bool, bool) = (false, false);

#[test]
fn every_spelling_may_match_and_only_the_plain_ones_do() {
    for (pattern, line, expected) in [
        ("GET /orders/7/export", "GET /orders/7/export?a=b", PLAINLY),
        ("GET /orders/7/export", "GET //orders/x/../%37;a/./export/", PLAINLY),
        ("GET /orders/7/export", "HEAD /orders/7/export", PERHAPS),
        ("GET /orders/7/export", "GET /Orders/7/EXPORT", PERHAPS),
        ("GET /orders/7/export", "GET /orders%2f7%5Cexport", PERHAPS),
        ("GET /orders/7/export", "GET /orders/+007/export.csv", PERHAPS),
        ("GET /orders/7/export", "GET /orders/7/export%20", PERHAPS),
        ("GET /orders/7/export", "POST /orders/7/export", NOT),
        ("GET /orders/7/export", "GET /orders/70/export", NOT),
        ("GET /orders/7/export", "GET /orders/7/exports", NOT),
        ("GET /orders/7/export", "GET /orders/7/export/1", NOT),
        ("/orders/0", "GET /orders/000", PERHAPS),
        ("/orders/{id}/export", "PUT /orders/a%2Fb/export", PLAINLY),
        ("/orders/{id}/export", "PUT /orders/export", NOT),
        ("/caf%C3%A9", "GET /CAF%C3%89", PERHAPS),
        ("* /reports/*", "GET /reports", PLAINLY),
        ("/reports/*", "GET /reports/a/b", PLAINLY),
        ("/reports/*", "GET /reportsa", NOT),
        ("/", "GET /a", NOT),
        ("/index.php?do=a b", "GET /index.php?x=1&%64o=a+b", PLAINLY),
        ("/index.php?do=a", "GET /index.php?do=b&do=a", PERHAPS),
        ("/index.php?do=a", "GET /index.php/x?x=1;DO=A", PERHAPS),
        ("/index.php?do=a", "GET /index.php?do=ab", NOT),
        ("do=a", "GET /any/path?do=a", PLAINLY),
        ("https://shop.test/cart", "GET /cart", PLAINLY),
        ("https://blog.test/cart", "GET /cart", NOT),
        ("host SHOP.test", "GET /cart", PLAINLY),
    ] {
        assert_eq!(compare(pattern, line, "10.0.0.7"), expected, "{pattern} and {line}");
    }
}

#[test]
fn a_client_is_named_by_its_address_its_network_or_its_agent() {
    for (pattern, address, expected) in [
        ("10.0.0.7", "::ffff:10.0.0.7", PLAINLY),
        ("client 10.0.0.7", "10.0.0.8", NOT),
        ("10.0.0.9/24", "10.0.0.8", PLAINLY),
        ("2001:db8::1", "2001:db8::2", PLAINLY),
        ("2001:db8::1", "2001:db8:0:1::1", NOT),
        ("client #000000000000", "10.0.0.7", NOT),
        ("user agent examplebot", "10.0.0.7", PLAINLY),
        ("user agent other", "10.0.0.7", NOT),
    ] {
        assert_eq!(compare(pattern, "GET /", address), expected, "{pattern} and {address}");
    }
}

#[test]
fn the_words_of_a_label_name_its_request_even_where_they_hide_a_secret() {
    let (path, query) = ("/reset/Zk3xQ9vLp2Tb8sWd", "action=export&user=a%40b");
    let line = format!("GET {path}?{query}");
    let labels = RequestLabels::new(&head(&line), "10.0.0.7".parse().ok(), None);
    let target = Target { method: "GET", host: "shop.test", path, query, ..Target::default() };
    let mut all = Vec::new();
    labels.for_each(&target, |_, number| all.extend(labels.describe(&target, number)));
    assert!(all.len() >= 8 && all[0] == labels.client().unwrap().to_string(), "{all:?}");
    for words in &all {
        assert_eq!(compare(words, &line, "10.0.0.7"), PLAINLY, "{words}");
    }
    assert_eq!(compare(&all[1], &line.replace("Zk3x", "Yk3x"), "10.0.0.7"), NOT, "{all:?}");
}

#[test]
fn a_text_that_names_nothing_is_told_why() {
    for (text, cause) in [
        ("", "write a path"),
        ("export", "write a path"),
        ("operation Cart", "write a path"),
        ("user agent ...", "write a path"),
        ("/report*", "whole segment"),
        ("/a/../b", "above the root"),
        ("/100%", "two hexadecimal digits"),
        ("GET /orders [x-tenant: #5f1c09]", "cannot name a header"),
        ("client 10.0.0", "not an address"),
        ("client #5f1c09", "12 hex digits"),
        ("/a\nb", "one line"),
    ] {
        let error = text.parse::<RequestPattern>().unwrap_err().to_string();
        assert!(error.contains(cause), "{text}: {error}");
    }
}
