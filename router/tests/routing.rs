//! The five steps, what a route tells, and the builder's errors.

use allocation_counter::measure;
use cofferdam_router::{
    BlockedPatterns, CanonicalPath, Connection, Context, Route, Router, RouterBuilder, Step,
    VirtualHost, canonical_host,
};

type Name = &'static str;

fn context(path: Name) -> Context<Name, Name, Name> {
    Context::new(path, path)
}

fn shop() -> Router<Name, Name, Name> {
    let groups = context("/app").base("base").group(["/a"], "a").group(["/a/b/*", "/{c}/"], "b");
    Router::builder()
        .context(groups.clone().handler(["/a/"], "api").host("shop"))
        .context(groups.handler(["/*"], "all"))
        .context(context("/app/inner/"))
        .context(context("/").host("shop"))
        .host(
            VirtualHost::new("shop").host_name("Shop.Test").host_name("shop.test:80").pool("host"),
        )
        .build()
        .unwrap()
}

fn route<'r>(
    router: &'r Router<Name, Name, Name>,
    host: &str,
    path: &str,
) -> Option<Route<'r, Name, Name, Name>> {
    let (host, path) = (canonical_host(host).unwrap(), CanonicalPath::parse(path).unwrap());
    router.route(Connection::new(&"listener"), &host, &path)
}

#[test]
fn the_first_level_with_a_pool_decides() {
    let cases = [
        ("localhost", "/app/a/b", Some(("b", 2))),
        ("localhost", "/app/a/b/c", Some(("b", 2))),
        ("localhost", "/app/%61/b", Some(("b", 2))),
        ("localhost", "/app/x/..//a;v=1/./b", Some(("b", 2))),
        ("localhost", "/app/%7Bc%7D", Some(("b", 2))),
        ("localhost", "/app/a/bc", Some(("a", 2))),
        ("localhost", "/app/a/", Some(("a", 2))),
        ("localhost", "/app/ab", Some(("base", 3))),
        ("localhost", "/app", Some(("base", 3))),
        ("localhost", "/app/inner/a", Some(("listener", 5))),
        ("localhost", "/apple", None),
        ("shop.test:8080", "/apple", Some(("host", 4))),
        ("SHOP.Test", "/", Some(("host", 4))),
        ("shop.test", "/app/inner/a", Some(("base", 3))),
    ];
    let router = shop();
    for (host, path, expected) in cases {
        let found = route(&router, host, path).map(|route| (*route.pool(), route.step().number()));
        assert_eq!(found, expected, "{host}{path}");
    }
}

#[test]
fn a_pinned_connection_keeps_its_pool_and_shows_what_it_passed_over() {
    let (router, path) = (shop(), CanonicalPath::parse("/app/a/b").unwrap());
    let route = router.route(Connection::new(&"tmax").pinned(true), "shop.test", &path).unwrap();
    assert_eq!((*route.pool(), route.step()), ("tmax", Step::PinnedConnection));
    let offers: Vec<_> = Step::ALL.iter().map(|&step| *route.candidate(step).unwrap()).collect();
    assert_eq!(offers, ["tmax", "b", "base", "host", "tmax"]);
    assert_eq!(route.handler(), Some(&"api"));
}

#[test]
fn a_route_says_where_each_prefix_ends() {
    let router = shop();
    let api = route(&router, "shop.test", "/app/a/b/c").unwrap();
    assert_eq!((api.virtual_host(), api.context_path()), (Some("shop"), "/app"));
    assert_eq!((api.group_prefix(), api.handler_prefix()), (Some("/a/b"), Some("/a")));
    assert_eq!((api.context_end(), api.handler_end()), (4, 6));

    let all = route(&router, "", "/app").unwrap();
    assert_eq!((all.virtual_host(), all.handler_prefix(), all.handler_end()), (None, Some("/"), 4));

    let root = route(&router, "shop.test", "/x").unwrap();
    assert_eq!((root.context_path(), root.handler(), root.handler_end()), ("/", None, 0));
}

#[test]
fn an_error_names_the_culprit() {
    let host = |name: Name, host_name: Name| VirtualHost::new(name).host_name(host_name);
    let new = RouterBuilder::default;
    let cases = [
        (new().host(host("a", "x")).host(host("a", "y")), r#"two virtual hosts are named "a""#),
        (
            new().host(host("a", "x")).host(host("b", "X.")),
            r#""a" and "b" both have host name "x""#,
        ),
        (new().host(host("a", "*.x")), r#""a" has a bad host name "*.x": the host may hold only"#),
        (new().host(host("a", "")), r#"bad host name "": the host has an empty label"#),
        (new().context(context("/c").host("a")), r#""/c" is on virtual host "a", which is not"#),
        (new().context(context("c")), r#"bad context path "c": the path does not start with"#),
        (new().context(context("/c")).context(context("/%63/")), r#"host have the path "/c""#),
        (new().context(context("/c").group(["/*.jsp"], "p")), r#"bad uri "/*.jsp": `*` may only"#),
        (new().context(context("/c").handler(["/a?b"], "h")), r#"bad uri "/a?b": a query"#),
        (
            new().context(context("/c").group(["/a"], "p").group(["/a/*"], "q")),
            r#"context "/c" has the prefix "/a" in two service groups"#,
        ),
        (
            new().context(context("/c").handler(["/"], "h").handler(["/*"], "i")),
            r#"context "/c" has two handlers for the prefix "/""#,
        ),
    ];
    for (builder, expected) in cases {
        let message = builder.build().unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_canonical_request_is_routed_without_allocating() {
    let router = shop();
    let blocked = BlockedPatterns::new().deny_null(true).encoded("%2e").decoded("::");
    let allocations = measure(|| {
        for host in ["shop.test:8080", "127.0.0.1", "[::1]:8080"] {
            for path in ["/app/a/b/c.html", "/app/a/bc", "/app/.well-known/"] {
                assert!(route(&router, host, path).is_some() && !blocked.blocks(path));
            }
        }
    });
    assert_eq!(allocations.count_total, 0);
}

#[test]
fn ten_thousand_uris_take_memory_in_proportion_and_all_route() {
    let build = |count: usize| {
        let add = |context: Context<_, _, ()>, n| context.group([format!("/api/{n}/items")], n);
        Router::builder().context((0..count).fold(Context::new("/", ()), add)).build().unwrap()
    };
    let bytes = |count| measure(|| drop(build(count))).bytes_total;
    assert!(bytes(10_000) < 150 * bytes(100));

    let router = build(10_000);
    for n in 0..10_000 {
        let raw = format!("/api/{n}/items/7");
        let path = CanonicalPath::parse(&raw).unwrap();
        assert_eq!(*router.route(Connection::new(&usize::MAX), "", &path).unwrap().pool(), n);
    }
}
