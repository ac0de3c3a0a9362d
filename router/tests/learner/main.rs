//! The route learner, on the traffic of real kinds of application.

mod names;

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use cofferdam_router::{FenceBy, Learner, RouteId, Template};

/// A learner with a clock and a seeded source of numbers. A request is `METHOD /path` or `/path`,
/// then perhaps `?` and its `fence-by` value.
struct App {
    learner: Learner,
    now: Instant,
    seed: u64,
}

fn split(request: &str) -> (&str, &str, Option<&[u8]>) {
    let (method, target) = request.split_once(' ').unwrap_or(("GET", request));
    match target.split_once('?') {
        Some((path, value)) => (method, path, Some(value.as_bytes())),
        None => (method, target, None),
    }
}

/// A different lower-case word for each number.
fn word(number: usize) -> String {
    let letters = number.to_string().into_bytes();
    letters.iter().map(|digit| char::from(digit - b'0' + b'k')).chain("ung".chars()).collect()
}

impl App {
    fn new() -> Self {
        Self::with(Learner::new())
    }

    fn with(learner: Learner) -> Self {
        Self { learner, now: Instant::now(), seed: 1 }
    }

    fn below(&mut self, limit: usize) -> usize {
        self.seed = self.seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.seed >> 33) as usize % limit
    }

    /// A rank below 65,536, with the low ones far more likely.
    fn popular_rank(&mut self) -> usize {
        let bits = self.below(17);
        self.below(1 << bits)
    }

    /// Sends a request that is not answered.
    fn ask(&self, request: &str) -> RouteId {
        let (method, path, value) = split(request);
        self.learner.classify(method, path, value, self.now)
    }

    fn answer(&self, request: &str, status: u16) -> RouteId {
        let (route, (method, path, value)) = (self.ask(request), split(request));
        if status != 504 {
            self.learner.release(route, method, path, value);
        }
        self.learner.observe(method, path, value, status, self.now);
        route
    }

    fn serve(&self, rounds: usize, requests: &[impl AsRef<str>]) {
        for _ in 0..rounds {
            for request in requests {
                self.answer(request.as_ref(), 200);
            }
        }
    }

    fn template(&self, request: &str) -> String {
        let (method, path, value) = split(request);
        let route = self.learner.peek(method, path, value);
        self.learner.template(route).unwrap().to_string()
    }

    /// How many routes the requests take if none is answered.
    fn routes(&self, requests: impl IntoIterator<Item = impl AsRef<str>>) -> usize {
        requests.into_iter().map(|it| self.ask(it.as_ref())).collect::<BTreeSet<_>>().len()
    }
}

#[test]
fn ids_and_assets_are_parameters_at_first_sight() {
    let cases = [
        ("/users/17/export", "GET /users/{id}/export"),
        ("/users/17.json", "GET /users/{id}"),
        ("/jobs/0b0e7f6c-52d1-4c53-a2b7-9f3f0c1d2e4a", "GET /jobs/{id}"),
        ("/commit/0a76ff6", "GET /commit/{id}"),
        ("/day/2024-05-01T10:00:00Z", "GET /day/{id}"),
        ("/orders/ORD-2024-0001/", "GET /orders/{id}"),
        ("/static/js/vendor/app.3f2a.js", "GET /static/{file}"),
        ("/favicon.ico", "GET /{file}"),
        ("/api/v2/oauth2/sha256", "GET /api/v2/oauth2/sha256"),
        ("POST /reports.json", "POST /reports.json"),
        ("/", "GET /"),
        ("/a/{b}\n*,", "GET /a/%7Bb%7D%0A%2A%2C"),
    ];
    for (request, template) in cases {
        let app = App::new();
        app.serve(25, &[request]);
        assert_eq!(app.template(request), template);
    }
}

#[test]
fn only_several_good_answers_make_a_route() {
    let app = App::new();
    for status in [404, 401, 500, 503, 504, 200, 302] {
        app.answer("/reports", status);
        assert!(!app.learner.peek("GET", "/reports", None).is_learned());
    }
    app.answer("/reports", 200);
    assert_eq!(app.template("/reports"), "GET /reports");
}

#[test]
fn a_method_is_part_of_the_route_whether_or_not_it_was_seen() {
    let app = App::new();
    app.serve(3, &["/orders"]);
    assert_eq!(app.routes(["/orders", "POST /orders", "POST /orders"]), 2);
    assert_eq!(app.template("POST /orders"), "POST /orders");
    assert_eq!(app.routes((0..100).map(|n| format!("M{n} /orders"))), 1);
}

#[test]
fn a_route_that_hangs_at_first_sight_is_one_route_apart_from_other_unknown_paths() {
    let hung: [fn(usize) -> String; 4] = [
        |_| "/reports".to_owned(),
        |n| format!("/api/users/{n}/export"),
        |n| format!("/wiki/{}", word(n)),
        |n| format!("/the-{}-post", word(n)),
    ];
    for (hung, known) in hung.iter().flat_map(|hung| [(hung, 0), (hung, 20)]) {
        let app = App::new();
        app.serve(known, &["/api/users/1", "/hello"]);
        assert_eq!(app.routes((0..100).map(hung)), 1, "{}", hung(0));
        let route = app.ask(&hung(0));
        for healthy in ["/cart", "/api/cart", "/api/users/7"].repeat(5) {
            assert_ne!(app.answer(healthy, 200), route);
            assert_eq!(app.ask(&hung(0)), route);
        }
        assert_eq!(app.template("/cart"), "GET /cart");
    }
}

#[test]
fn healthy_paths_that_are_caught_behind_a_hung_one_move_away_from_it() {
    let app = App::new();
    let shared = app.ask("/first");
    assert_eq!(app.routes(["/hung", "/second", "/second"]), 1);
    app.learner.release(shared, "GET", "/first", None);
    assert_eq!(app.ask("/hung"), shared);
    assert_eq!(app.template("/hung"), "GET /hung");
    for healthy in ["/first", "/second", "/third"].repeat(4) {
        assert_ne!(app.answer(healthy, 200), shared);
        assert_eq!(app.ask("/hung"), shared);
    }
}

#[test]
fn a_route_hangs_until_its_last_request_is_released() {
    let app = App::new();
    let [shared, _] = ["/slow"; 2].map(|request| app.ask(request));
    for _ in 0..2 {
        assert_ne!(app.answer("/other", 404), shared);
        app.learner.release(shared, "GET", "/slow", None);
    }
    assert_eq!(app.ask("/other"), shared);
}

#[test]
fn junk_that_hangs_is_one_route() {
    assert_eq!(App::new().routes((0..1000).map(|n| format!("/{}", word(n)))), 1);
}

#[test]
fn popular_names_do_not_become_routes() {
    let pages: [fn(usize) -> String; 6] = [
        |n| format!("/wiki/{}", word(n)),
        |n| format!("/wiki/{}/history", word(n)),
        |n| format!("/blog/post-{}", n % 8),
        |n| format!("/how-to-{}", word(n)),
        |n| format!("/files/{}.pdf", word(n)),
        |n| format!("/{}/issues", word(n)),
    ];
    for page in pages {
        let mut app = App::new();
        for _ in 0..3000 {
            let rank = app.popular_rank();
            app.answer(&page(rank), 200);
        }
        assert_eq!(app.routes((0..500).map(page)), 1, "{}", page(0));
    }
}

#[test]
fn a_fixed_set_of_slugs_is_one_route_in_whatever_order_it_is_read() {
    for (count, slug) in [(30, "/tags/"), (6, "/shop/red-"), (3, "/blog/my-first-")] {
        let pages: Vec<_> = (0..count).map(|n| format!("{slug}{}", word(n))).collect();
        let (in_turn, one_by_one) = (App::new(), App::new());
        in_turn.serve(40, &pages);
        for page in &pages {
            one_by_one.serve(40, &[page]);
        }
        assert_eq!((in_turn.routes(&pages), one_by_one.routes(&pages)), (1, 1), "{slug}");
    }
}

#[test]
fn retries_of_one_hung_page_stay_in_its_route() {
    let app = App::new();
    app.serve(1, &(0..20).map(|n| format!("/wiki/{}", word(n))).collect::<Vec<_>>());
    let route = app.ask("/wiki/other");
    for status in [504, 502, 500, 503].repeat(10) {
        assert_eq!(app.answer("/wiki/hung", status), route);
    }
}

#[test]
fn a_thousand_sibling_routes_stay_apart() {
    let routes: [fn(usize) -> String; 5] = [
        |n| format!("/r{n}"),
        |n| format!("/api/v1/get-all-{}", word(n)),
        |n| format!("/api/{}/7/items", word(n)),
        |n| format!("/board/{}.do", word(n)),
        |n| format!("/shop/{}", word(n)),
    ];
    for route in routes {
        let routes: Vec<_> = (0..1000).map(route).collect();
        let (in_turn, mut at_random) = (App::new(), App::new());
        in_turn.learner.add_context("/shop");
        at_random.learner.add_context("/shop");
        in_turn.serve(6, &routes);
        for _ in 0..20_000 {
            let index = at_random.below(1000);
            at_random.answer(&routes[index], 200);
        }
        assert_eq!(
            (in_turn.routes(&routes), at_random.routes(&routes)),
            (1000, 1000),
            "{}",
            route(0)
        );
    }
}

#[test]
fn a_few_routes_below_any_word_stay_apart() {
    let (app, routes) = (App::new(), Vec::from_iter((0..16).map(|n| format!("/work/{}", word(n)))));
    app.serve(5, &routes);
    assert_eq!(app.routes(&routes), 16);
}

const IN_USE: [&str; 5] = ["/hello", "/api/orders", "/shop/cart", "/shop/7", "/shop/gift-cards"];

#[test]
fn junk_neither_merges_nor_evicts_routes_and_its_memory_is_bounded() {
    for (status, repeats, count) in [(404, 1, 5000), (200, 1, 20_000), (200, 3, 10_000)] {
        let mut app = App::new();
        app.serve(20, &IN_USE);
        let before = IN_USE.map(|request| app.ask(request));
        let mut routes = BTreeSet::new();
        let memory = allocation_counter::measure(|| {
            for n in 0..count {
                let prefix = ["", "/api", "/shop", "/api/v1/v2"][n % 4];
                let junk = format!("{prefix}/{}{}", word(n), "/v1/deep".repeat(n % 7));
                for _ in 0..repeats {
                    routes.insert(app.answer(&junk, status));
                }
                if n % 100 == 0 {
                    app.now += Duration::from_secs(5);
                    assert_eq!(IN_USE.map(|request| app.answer(request, 200)), before);
                }
            }
        });
        assert!(memory.bytes_max < 10_000_000, "{memory:?}");
        assert!(routes.len() < 200, "{} routes from junk with {status}", routes.len());
    }
}

#[test]
fn routes_are_learned_while_a_crawler_is_answered_200() {
    let app = App::new();
    for n in 0..5000 {
        app.answer(&format!("/{}", word(n)), 200);
        if n % 1000 == 0 {
            app.serve(1, &["/hello", "/reports"]);
        }
    }
    assert_eq!(app.template("/reports"), "GET /reports");
}

#[test]
fn a_full_table_keeps_the_routes_in_use_and_forgets_idle_ones() {
    let mut app = App::new();
    app.serve(20, &IN_USE);
    let before = IN_USE.map(|request| app.ask(request));
    let memory = allocation_counter::measure(|| {
        for n in 0..8000 {
            let digits = format!("{n:04}");
            let path: String =
                digits.chars().map(|it| format!("/v{it}{}", "x".repeat(60))).collect();
            app.serve(3, &[path]);
        }
    });
    assert!(memory.bytes_max < 10_000_000, "{memory:?}");
    app.serve(3, &["/late"]);
    assert_eq!(app.template("/late"), "* /*");

    for _ in 0..2 {
        app.now += Duration::from_secs(400);
        app.serve(1, &IN_USE);
    }
    app.serve(3, &["/late"]);
    assert_eq!(app.template("/late"), "GET /late");
    assert_eq!(IN_USE.map(|request| app.ask(request)), before);
}

#[test]
fn a_query_value_is_shown_and_a_header_value_is_hashed() {
    let app = App::with(Learner::new().fence_by(FenceBy::Query("cmd".into())));
    app.serve(3, &["/app.do?report", "/app.do?7", "/app.do"]);
    assert_eq!(app.template("/app.do?report"), "GET /app.do?cmd=report");
    assert_eq!(app.template("/app.do?7"), "GET /app.do?cmd=7");
    assert_eq!(app.template("/app.do?other"), "GET /app.do?cmd=*");
    assert_eq!(app.template("/app.do"), "GET /app.do");

    let app = App::with(Learner::new().fence_by(FenceBy::Header("x-key".into())));
    app.serve(3, &["/a?secret", "/a?other"]);
    let shown = app.template("/a?secret");
    assert!(shown.starts_with("GET /a [x-key: #") && !shown.contains("secret"), "{shown}");
    assert_ne!(shown, app.template("/a?other"));
}

#[test]
fn a_template_shows_no_secret() {
    let secrets = [
        ("/reset/MQ/abcde/", "abcde"),
        ("/reset/MQ/abcde/", "MQ"),
        ("/files/kqzjxwvbnmtrlpsd", "kqzjxw"),
        ("/d/aGVsbGxtWxybGRYeVpq/edit", "aGVsb"),
        ("/login?xKqZ-mWvT-pLrB", "xKqZ"),
    ];
    for (request, secret) in secrets {
        let app = App::with(Learner::new().fence_by(FenceBy::Query("cmd".into())));
        app.routes([request; 2]);
        let unanswered = app.template(request);
        app.serve(40, &[request]);
        for shown in [unanswered, app.template(request)] {
            assert!(!shown.contains(secret), "{shown}");
        }
    }
    let app = App::with(Learner::new().fence_by(FenceBy::Query("api_key".into())));
    app.serve(3, &["/a?sunshine"]);
    assert!(app.template("/a?sunshine").starts_with("GET /a?api_key=#"));
}

#[test]
fn a_grpc_method_is_a_route_of_its_own_before_any_answer() {
    for service in ["shop.v1.Orders", "Orders"] {
        let app = App::new();
        let calls: Vec<_> = (0..100).map(|n| format!("POST /{service}/Get{}", word(n))).collect();
        assert_eq!(app.routes(&calls), 100);
        app.serve(5, &calls);
        assert_eq!(app.routes(&calls), 100);
    }
    let app = App::new();
    app.ask("POST /shop.v1.Orders/ListItems");
    assert_eq!(app.template("POST /shop.v1.Orders/ListItems"), "POST /shop.v1.Orders/ListItems");
}

#[test]
fn made_up_grpc_methods_do_not_fill_the_table() {
    let app = App::new();
    assert!(app.routes((0..20_000).map(|n| format!("POST /a.B/C{}", word(n)))) < 1100);
    app.serve(3, &["/hello", "POST /shop.Orders/Get"]);
    assert_eq!(app.template("/hello"), "GET /hello");
    assert_eq!(app.template("POST /shop.Orders/Get"), "POST /shop.Orders/Get");
}

#[test]
fn a_known_route_allocates_nothing() {
    let app = App::new();
    let requests = ["/api/users/17/export", "/static/app.css", "/hello?tenant"];
    app.serve(3, &requests);
    assert_eq!(allocation_counter::measure(|| app.serve(50, &requests)).count_total, 0);
}

#[test]
fn unknown_paths_are_covered_by_what_they_share() {
    let covering = |paths: &[&str]| Template::covering(paths.iter().copied()).path().to_owned();
    assert_eq!(covering(&["/api/users/7/export"]), "/api/users/{id}/export");
    assert_eq!(covering(&["/wiki/a/pdf/x", "/wiki/b/pdf"]), "/wiki/{name}/pdf");
}
