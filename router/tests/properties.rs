//! The router against a plain linear matcher, and the laws of a canonical path.

use std::collections::BTreeMap;

use cofferdam_router::{CanonicalPath, Connection, Context, Router, VirtualHost, canonical_host};
use proptest::collection::{btree_map, btree_set, vec};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

type Segments = Vec<&'static str>;

/// Few enough that prefixes often overlap, with the syntax of matchit among them.
const SEGMENTS: &[&str] = &["a", "a", "a", "ab", "b", "{x}", "{", "}}", "한", "할"];
const PATH_PIECES: &[&str] = &[
    "/",
    "/",
    "/",
    "/",
    "a",
    "b",
    ".",
    "..",
    ";",
    ";jsessionid=",
    "%2e",
    "%25",
    "%3B",
    "%3F",
    "%2F",
    "%",
    "2",
    "F",
    " ",
    "한",
    "\\",
    "?",
    "\n",
    "\x7f",
];

#[derive(Clone, Debug)]
struct App {
    has_base: bool,
    groups: Vec<Segments>,
    handlers: Vec<Segments>,
}

/// By whether they are on the virtual host, and by their path.
type Apps = BTreeMap<(bool, Segments), App>;

fn segments(most: usize) -> impl Strategy<Value = Segments> {
    vec(select(SEGMENTS), 0..=most)
}

fn apps() -> impl Strategy<Value = Apps> {
    let prefixes = || btree_set(segments(3), 0..8).prop_map(Vec::from_iter).prop_shuffle();
    let app = (any::<bool>(), prefixes(), prefixes())
        .prop_map(|(has_base, groups, handlers)| App { has_base, groups, handlers });
    btree_map((any::<bool>(), segments(2)), app, 0..8)
}

fn join(segments: &[&str]) -> String {
    format!("/{}", segments.join("/"))
}

fn build(apps: &Apps, host_has_pool: bool) -> Router<String, String, String> {
    let host = VirtualHost::new("shop").host_name("shop.test");
    let mut router =
        Router::builder().host(if host_has_pool { host.pool("host".into()) } else { host });
    for ((on_shop, path), app) in apps {
        let mut context = Context::new(join(path), join(path));
        if *on_shop {
            context = context.host("shop");
        }
        if app.has_base {
            context = context.base("base".into());
        }
        for uri in app.groups.iter().map(|prefix| join(prefix)) {
            context = context.group([format!("{uri}/*"), uri.clone()], uri);
        }
        for uri in app.handlers.iter().map(|prefix| join(prefix)) {
            context = context.handler([format!("{uri}/")], uri);
        }
        router = router.context(context);
    }
    router.build().unwrap()
}

#[derive(Debug, PartialEq)]
struct Outcome {
    step_and_pool: (u8, String),
    context: String,
    handler: Option<String>,
    rest: String,
}

fn longest<'a>(all: impl IntoIterator<Item = &'a Segments>, path: &[&str]) -> Option<&'a Segments> {
    all.into_iter().filter(|prefix| path.starts_with(prefix)).max_by_key(|prefix| prefix.len())
}

fn route_linearly(apps: &Apps, switches: [bool; 3], path: &[&str]) -> Option<Outcome> {
    let [pinned, on_shop, host_has_pool] = switches;
    let context = longest(apps.keys().filter(|key| key.0 == on_shop).map(|key| &key.1), path)?;
    let (app, below) = (&apps[&(on_shop, context.clone())], &path[context.len()..]);
    let handler = longest(&app.handlers, below);
    let step_and_pool = match longest(&app.groups, below) {
        _ if pinned => (1, "listener".into()),
        Some(group) => (2, join(group)),
        None if app.has_base => (3, "base".into()),
        None if on_shop && host_has_pool => (4, "host".into()),
        None => (5, "listener".into()),
    };
    let rest = below[handler.map_or(0, Vec::len)..].iter().flat_map(|name| ["/", name]).collect();
    Some(Outcome { step_and_pool, context: join(context), handler: handler.map(|h| join(h)), rest })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_router_agrees_with_a_linear_matcher(
        apps in apps(),
        switches: [bool; 3],
        requests in vec((segments(6), select(&["", "/", "/.", "//", ";v=1"][..])), 40),
    ) {
        let [pinned, on_shop, host_has_pool] = switches;
        let (router, listener) = (build(&apps, host_has_pool), "listener".to_owned());
        let host = if on_shop { "shop.test" } else { "other.test" };
        for (segments, ending) in requests {
            let raw = join(&segments) + ending;
            let path = CanonicalPath::parse(&raw).unwrap();
            let found = router.route(Connection::new(&listener).pinned(pinned), host, &path);
            let found = found.map(|route| Outcome {
                step_and_pool: (route.step().number(), route.pool().clone()),
                context: route.context().clone(),
                handler: route.handler().cloned(),
                rest: path.as_str()[route.handler_end()..].trim_end_matches('/').to_owned(),
            });
            prop_assert_eq!(found, route_linearly(&apps, switches, &segments), "{}", raw);
        }
    }

    #[test]
    fn an_upstream_reads_the_path_that_was_routed(paths in vec(vec(select(PATH_PIECES), 0..8), 40)) {
        for raw in paths.iter().map(|pieces| format!("/{}", pieces.concat())) {
            // An empty query changes nothing, but takes the parser off its fast path.
            let with_query = format!("{raw}?");
            prop_assert_eq!(CanonicalPath::parse(&raw), CanonicalPath::parse(&with_query));

            let Ok(path) = CanonicalPath::parse(&raw) else { continue };
            let session = path.session_id().map(|id| format!(";jsessionid={id}"));
            let forwarded = path.encoded().into_owned() + &session.unwrap_or_default();
            prop_assert!(forwarded.bytes().all(|byte| byte.is_ascii_graphic()));
            prop_assert_eq!(CanonicalPath::parse(&forwarded), Ok(path));
        }
    }

    #[test]
    fn a_canonical_host_is_its_own_canonical_form(
        hosts in vec(r"[aB1.:%46한\[\]]{0,8}|\[[0aF:]{2,9}\]", 40),
    ) {
        for host in hosts.iter().filter_map(|raw| canonical_host(raw).ok()) {
            prop_assert_eq!(canonical_host(&host), Ok(host.clone()));
        }
    }
}
