//! What is forwarded, and which lenient URLs are let through.

mod common;

use std::sync::LazyLock;

use cofferdam_router::{
    BlockedPatterns, Connection, Context, Group, PathError, ResolveError, Router, path_to_forward,
};
use common::{GET, seeded};
use percent_encoding::percent_decode_str;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

static BLOCKED: LazyLock<BlockedPatterns> =
    LazyLock::new(|| BlockedPatterns::new().decoded("/b/secret"));

/// A group's pool is named after its URI. Every handler but `strict` is lenient.
static ROUTER: LazyLock<Router<&str, (), &str>> = LazyLock::new(|| {
    let mut root = Context::new("/", ()).handler(["/"], "site");
    root = root.handler(["/a/admin"], "admin").handler(["/strict"], "strict");
    for uri in ["/a", "/a/b", "/b/{x}/a", "/b/a/b"] {
        root = root.service_group(Group::new([uri]), uri);
    }
    let other = Context::new("/b/admin", ()).handler(["/"], "other");
    Router::builder().context(root).context(other).build().unwrap()
});

/// The handler and the pool.
fn resolve(raw: &str) -> Result<(&'static str, &'static str), ResolveError> {
    let is_lenient = |handler: &&str| *handler != "strict";
    let found =
        ROUTER.resolve(Connection::new(&"base"), &BLOCKED, "a.test", raw, &GET, is_lenient)?;
    Ok((*found.route.handler().unwrap(), *found.route.pool()))
}

#[test]
fn a_path_is_forwarded_as_it_came_unless_an_upstream_might_climb_or_see_a_host() {
    for raw in ["/report;old", "/img/https://a.test/b.png", "/a%2Bb", "/a[1]", "/@a%2fb", "/.a/..b"]
    {
        assert_eq!(path_to_forward(raw), raw);
    }
    for (raw, forwarded) in [
        ("/a/./b%20c;v=1", "/a/b%20c"),
        ("/a;jsessionid=7F/x/..", "/a;jsessionid=7F"),
        ("//a.test//b", "/a.test/b"),
        ("///@a%2Fb", "/@a%2Fb"),
    ] {
        assert_eq!(path_to_forward(raw), forwarded);
    }
}

#[test]
fn a_lenient_path_is_taken_only_if_its_readings_agree() {
    for (raw, expected) in [
        ("/@acme%2flib", Ok(("site", "base"))),
        ("/files/%C7%D1%C0%AF.pdf", Ok(("site", "base"))),
        ("/dom%5Cuser", Ok(("site", "base"))),
        ("/a%2Fx", Ok(("site", "/a"))),
        ("/a/b%2Fx", Ok(("site", "/a/b"))),
        ("/b/x%2Fy/a", Ok(("site", "/b/{x}/a"))),
        ("/b%2Fx%5Cy/a", Ok(("site", "/b/{x}/a"))),
        ("/b/a%2Fb/a", Err(ResolveError::AmbiguousGroup)),
        ("/a%2Fadmin", Err(ResolveError::AmbiguousHandler)),
        ("/b%5Cadmin", Err(ResolveError::AmbiguousHandler)),
        ("/a;v%2Fadmin", Err(ResolveError::AmbiguousHandler)),
        ("/b%5C%5Csecret", Err(ResolveError::Blocked)),
        ("/b;v/secret%FF", Err(ResolveError::Blocked)),
        ("/x/..%2Fy", Err(ResolveError::LenientDotSegment)),
        ("/x/..%C0%AFy", Err(ResolveError::LenientDotSegment)),
        ("/x/../y%FF", Err(ResolveError::LenientDotSegment)),
        ("/x/%2e%2e%2Fy", Err(PathError::EncodedDotSegment.into())),
        ("/strict/a%2Fb", Err(PathError::EncodedSlash.into())),
        ("/strict/%FF", Err(PathError::NotUtf8.into())),
        ("/x\\y", Err(PathError::Backslash.into())),
        ("/%FF%00", Err(PathError::ControlCharacter.into())),
        ("/%FF/;old/x", Err(PathError::EmptySegmentWithParameter.into())),
        ("/%2F%", Err(PathError::BadEscape.into())),
    ] {
        assert_eq!(resolve(raw), expected, "{raw}");
    }
}

#[test]
fn a_plain_path_is_resolved_and_forwarded_without_allocating() {
    resolve("/").unwrap();
    let allocations = allocation_counter::measure(|| {
        assert_eq!(resolve("/a/b/c.html"), Ok(("site", "/a/b")));
        assert_eq!(path_to_forward("/a/b/c.html"), "/a/b/c.html");
    });
    assert_eq!(allocations.count_total, 0);
}

/// The plain spelling of the resource that an upstream serves. It takes the characters in
/// `separators` for `/` once they are decoded, and then removes parameters and dot segments.
fn as_upstream_reads(forwarded: &str, separators: &[char]) -> String {
    let mut segments = Vec::new();
    for raw in forwarded.split('/') {
        let decoded = percent_decode_str(raw).decode_utf8_lossy();
        for segment in decoded.split(separators) {
            match segment.split(';').next().unwrap() {
                "" | "." => {}
                ".." => drop(segments.pop()),
                name => segments.push(name.replace(['/', '\\', '%', '\u{FFFD}'], "_")),
            }
        }
    }
    format!("/{}", segments.join("/"))
}

const NAMES: &[&str] = &[
    "a", "a", "b", "b", "%61", "admin", "secret", "strict", "", ".", "..", "%2e%2E", "%FF", "%252F",
];
const JOINTS: &[&str] = &["/", "/", "/", "/", "%2F", "%2f", "%5C", ";v/", ";v%2F", ";", "//"];

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_spelling_reaches_a_handler_or_blocked_path_that_the_plain_spelling_could_not(
        paths in vec(vec((select(JOINTS), select(NAMES)), 1..5), 100),
    ) {
        for pieces in paths {
            let raw: String = ["/"].into_iter().chain(pieces.iter().flat_map(|it| [it.0, it.1]).skip(1)).collect();
            let Ok((handler, pool)) = resolve(&raw) else { continue };
            let forwarded = path_to_forward(&raw);
            prop_assert!(!forwarded.starts_with("//"), "{}", raw);
            for separators in [&[][..], &['/'], &['\\'], &['/', '\\']] {
                let plain = as_upstream_reads(&forwarded, separators);
                let (plain_handler, plain_pool) = resolve(&plain).map_err(|cause| {
                    TestCaseError::fail(format!("{raw} reaches {plain}: {cause}"))
                })?;
                prop_assert_eq!(plain_handler, handler, "{} reaches {}", raw, plain);
                prop_assert!(plain_pool == "base" || pool.starts_with(plain_pool), "{} reaches {}", raw, plain);
            }
        }
    }
}
