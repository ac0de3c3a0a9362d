//! The labels of requests, and their words.

use std::time::Instant;

use cofferdam_router::{
    ClientBy, LabelKind, Learner, Parameters, RequestHead, RequestLabels, Target, mask_path,
};
use proptest::prelude::*;

#[derive(Clone, Copy)]
struct Request<'a> {
    method: &'a str,
    target: &'a str,
    template: Option<&'a str>,
    headers: &'a [(&'a str, &'a str)],
    address: &'a str,
    client_by: Option<&'a ClientBy>,
    body: &'a [u8],
}

const GET: Request = Request {
    method: "GET",
    target: "/",
    template: None,
    headers: &[],
    address: "10.0.0.7",
    client_by: None,
    body: b"",
};
const POST: Request = Request { method: "POST", ..GET };

impl RequestHead for Request<'_> {
    fn method(&self) -> &str {
        self.method
    }

    fn query(&self) -> &str {
        self.target.split_once('?').map_or("", |it| it.1)
    }

    fn header_values(&self, name: &str) -> impl Iterator<Item = &[u8]> {
        self.headers.iter().filter(move |it| it.0 == name).map(|it| it.1.as_bytes())
    }
}

impl Request<'_> {
    fn read(&self) -> (RequestLabels, Target<'_>) {
        let mut labels = RequestLabels::new(self, self.address.parse().ok(), self.client_by);
        labels.read_body(self.body);
        let path = self.target.split('?').next().unwrap();
        let parameters = Parameters::of(self.template, path);
        (labels, Target { method: self.method, host: "", path, query: self.query(), parameters })
    }

    fn labels(&self) -> Vec<(LabelKind, u64, String)> {
        let ((labels, target), mut all) = (self.read(), Vec::new());
        labels.for_each(&target, |kind, number| {
            all.push((kind, number, labels.describe(&target, number).unwrap()));
        });
        all
    }

    fn number(&self, kind: LabelKind) -> u64 {
        self.labels().iter().find(|it| it.0 == kind).unwrap().1
    }

    fn words(&self, kind: LabelKind) -> Vec<String> {
        self.labels().into_iter().filter(|it| it.0 == kind).map(|it| it.2).collect()
    }
}

#[test]
fn a_client_is_its_credential_wherever_it_comes_from() {
    let cookies = [
        "JSESSIONID",
        "PHPSESSID",
        "sessionid",
        "_shop_session",
        "connect.sid",
        "ASP.NET_SessionId",
        "wordpress_logged_in_0a1b",
        "i_like_gitea",
    ];
    let lines = cookies.map(|name| ("cookie", format!("had_session=1; {name}=0123456789abcde")));
    for (name, start) in lines.into_iter().chain([("authorization", "Bearer ".into())]) {
        let client = |end: &str, address| {
            let headers = &[(name, &*format!("{start}{end}"))];
            Request { headers, address, ..GET }.number(LabelKind::Client)
        };
        assert_eq!(client("a", "10.0.0.1"), client("a", "10.9.9.9"), "{start}");
        assert_ne!(client("a", "10.0.0.1"), client("b", "10.0.0.1"), "{start}");
    }
}

#[test]
fn without_a_credential_a_client_is_its_address_or_its_64() {
    let client = |address| Request { address, ..GET }.number(LabelKind::Client);
    assert_eq!(client("2001:db8:1:2::1"), client("2001:db8:1:2:ffff::2"));
    assert_ne!(client("2001:db8:1:2::1"), client("2001:db8:1:3::1"));
    assert_eq!(client("::ffff:10.0.0.7"), client("10.0.0.7"));
    assert_ne!(client("::ffff:10.0.0.7"), client("::ffff:10.0.0.8"));

    let pretender = Request { headers: &[("authorization", "10.0.0.7")], ..GET };
    assert_ne!(pretender.number(LabelKind::Client), client("10.0.0.7"));
    assert_eq!(pretender.words(LabelKind::Address), ["clients at 10.0.0.7"]);
}

#[test]
fn client_by_replaces_the_usual_credentials() {
    let client = |by: &str, token, tenant: &str| {
        let cookie = format!("org={tenant}");
        let headers = &[("authorization", token), ("x-tenant", tenant), ("cookie", &cookie)];
        Request { headers, client_by: Some(&by.parse().unwrap()), ..GET }.number(LabelKind::Client)
    };
    for by in ["header:X-Tenant", "cookie:org", "X-Tenant", "org"] {
        assert_eq!(client(by, "one", "acme"), client(by, "two", "acme"));
        assert_ne!(client(by, "one", "acme"), client(by, "one", "other"));
    }
    assert_eq!(client("address", "one", "acme"), GET.number(LabelKind::Client));
    for text in ["", "X Tenant", "header:", "cookie:a b", "query:a"] {
        let error = text.parse::<ClientBy>().unwrap_err().to_string();
        assert_eq!(
            error,
            format!("`{text}` is not a name, `header:NAME`, `cookie:NAME` or `address`")
        );
    }
}

#[test]
fn each_label_is_put_in_words() {
    let agent = "Mozilla/5.0 (compatible; ExampleBot/2.1; +http://bot.test)";
    let request = Request {
        target: "/shop/orders/7/notes/edit?action=export",
        headers: &[("user-agent", agent)],
        ..POST
    };
    let words: Vec<_> = request.labels().into_iter().map(|it| it.2).collect();
    let expected = [
        "client 10.0.0.7",
        "POST /shop/orders/7/notes/edit?action=export",
        "/shop/orders/7/*",
        "action=export",
        "/shop/orders/*",
        "POST|PUT|PATCH|DELETE /*",
        "user agent ExampleBot/2.1",
        "/shop/orders/{id}/notes/*",
        "network 10.0.0.0/24",
    ];
    assert_eq!(words, expected);
}

#[test]
fn an_owner_is_one_label_on_every_route_but_an_id_is_not() {
    let parameter = |template, target| {
        Request { target, template: Some(template), ..GET }.number(LabelKind::Parameter)
    };
    assert_eq!(parameter("/{o}/{r}/issues", "/alice/a/issues"), parameter("/u/{u}", "/u/alice"));
    assert_eq!(parameter("/orders/{id}", "/orders/7"), parameter("/orders/{id}/a", "/orders/7/a"));
    assert_ne!(parameter("/orders/{id}", "/orders/7"), parameter("/users/{id}", "/users/7"));
}

#[test]
fn the_learner_knows_the_parameters_of_known_and_unknown_routes() {
    let (learner, now, path) = (Learner::new(), Instant::now(), "/users/alice/keys/7");
    let parameters = || learner.classify_fully("GET", path, None, now).parameters;
    assert_eq!(parameters(), Parameters::of(None, path));
    for name in ["bob", "carol", "dave"] {
        learner.observe("GET", &path.replace("alice", name), None, 200, now);
    }
    assert_eq!(parameters(), Parameters::of(Some("/users/{name}/keys/{id}"), path));
}

#[test]
fn an_operation_is_found_in_a_header_or_a_body() {
    let bodies = [
        (r#"{"variables":{"method":"no"},"operationName":"Cart"}"#, Some("Cart")),
        (r#"{"query":"query Other { a }", "operationName" : "Cart"}"#, Some("Cart")),
        (r#"{"operationName":null,"query":"mutation Pay($a: Int) { pay }"}"#, Some("Pay")),
        (
            r#"{"query":"query($a: In = {b: 1}) {\n  __typename mine: orders { id } }"}"#,
            Some("orders"),
        ),
        (r##"{"query":"# report\n{ report(name: \"a\") }"}"##, Some("report")),
        (r#"{"query":"fragment F on A { b { c } } query Feed { ...F }"}"#, Some("Feed")),
        (
            r#" [{"id":"\\","params":["method"],"method":"eth_getLogs"},{"method":"b"}]"#,
            Some("eth_getLogs"),
        ),
        (r#"{"method":"orders.list","params":{"cut":"sho"#, Some("orders.list")),
        (r#"{"query":"red shoes"}"#, None),
        (r#"{"name":"method","other":"value"}"#, None),
        ("method=a", None),
    ];
    for (body, name) in bodies {
        let words = Request { body: body.as_bytes(), ..POST }.words(LabelKind::Operation);
        assert_eq!(words, Vec::from_iter(name.map(|it| format!("operation {it}"))), "{body}");
    }
    let headers = [
        ("soapaction", "\"http://shop.test/GetOrder\""),
        ("content-type", "application/soap+xml; charset=utf-8; action=\"urn:GetOrder\""),
    ];
    for header in headers {
        let words = Request { headers: &[header], ..POST }.words(LabelKind::Operation);
        assert_eq!(words, ["operation GetOrder"]);
    }
}

#[test]
fn no_label_shows_a_secret() {
    let targets = [
        "/reset/MQ/sunshine/7",
        "/a?password=sunshine",
        "/a?p=sunshine",
        "/a?sunshine",
        "/a?sunshine==",
        "/a?route=/invite/sunshine",
    ];
    for target in targets {
        let headers = &[("authorization", "sunshine")];
        for template in [None, Some("/{all}")] {
            let labels = Request { target, template, headers, ..GET }.labels();
            assert!(labels.iter().all(|it| !it.2.contains("sunshine")), "{labels:?}");
        }
    }
}

#[test]
fn random_tokens_are_masked_and_words_are_not() {
    const LOWER: &str = "abcdefghijklmnopqrstuvwxyz";
    let (upper, digits, mut seed) = (LOWER.to_uppercase(), "0123456789", 1u64);
    let kinds = [
        (format!("{LOWER}{upper}{digits}-_"), 22),
        (format!("{LOWER}{upper}"), 16),
        (format!("{upper}234567"), 26),
        (format!("{LOWER}{digits}"), 24),
        (format!("abcdef{digits}"), 16),
        (LOWER.into(), 20),
        (digits.into(), 12),
    ];
    for (alphabet, length) in kinds.iter().flat_map(|kind| [kind; 1000]) {
        let mut next = || {
            seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            char::from(alphabet.as_bytes()[(seed >> 33) as usize % alphabet.len()])
        };
        let token: String = (0..*length).map(|_| next()).collect();
        assert!(mask_path(&token).to_string().starts_with('#'), "{token}");
    }
    let plain = [
        "/api/v1beta1/oauth2/getUserByID/1234567",
        "/wiki/Main_Page/2024-05-01/index.php",
        "/google.longrunning.Operations/ListOperations",
        "/bestellungen/my-first-post/%ED%95%9C%EA%B8%80/healthz",
        "/password/reset/confirm",
    ];
    for path in plain {
        assert_eq!(mask_path(path).to_string(), path);
    }
}

#[test]
fn labels_cost_no_allocation() {
    let request = Request {
        target: "/users/alice/orders/7?a=1&b=2",
        template: Some("/users/{name}/orders/{id}"),
        headers: &[("cookie", "a=1; sessionid=0123456789abcdef"), ("user-agent", "curl/8")],
        body: br#"{"query":"{ cart }"}"#,
        ..POST
    };
    let mut count = 0;
    let allocations = allocation_counter::measure(|| {
        let (labels, target) = request.read();
        labels.for_each(&target, |_, _| count += 1);
    });
    assert_eq!((allocations.count_total, count), (0, 11));
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_words_for_any_request_are_short_and_printable(
        target in "(/|7|a|é|\\?|&|=|%0A|\n|<|id=){0,60}",
        template in prop::option::of("(/|a|\\{x\\}){0,8}"),
        header in ".{0,80}",
        body in r##"\{("query":"|"method":"|query|fragment|[{}()\[\]:,"#a \\é]){0,30}"##,
    ) {
        let headers = &["user-agent", "cookie", "soapaction"].map(|name| (name, &*header));
        let (template, body) = (template.as_deref(), body.as_bytes());
        for (_, _, words) in (Request { target: &target, template, headers, body, ..POST }).labels() {
            let is_plain = |byte: u8| (b' '..=b'~').contains(&byte) && byte != b'<';
            prop_assert!(words.len() < 3000 && words.bytes().all(is_plain), "{words}");
        }
    }
}

#[test]
fn only_a_route_with_nothing_left_to_learn_is_settled() {
    let (learner, now) = (Learner::new(), Instant::now());
    let is_settled = |path| learner.classify_fully("GET", path, None, now).is_settled;
    let answer =
        |path, count| (0..count).for_each(|_| learner.observe("GET", path, None, 200, now));
    answer("/cart", 3);
    assert!(!is_settled("/cart"));
    answer("/cart", 50);
    assert_eq!([is_settled("/cart"), is_settled("/search")], [true, false]);
    answer("/search", 1);
    assert!(!is_settled("/cart"));
}
