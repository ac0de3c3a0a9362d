//! A path that is let through reaches the same handler however an upstream reads it.
#![no_main]

use std::sync::LazyLock;

use cofferdam_fuzz::Get;
use cofferdam_router::{BlockedPatterns, Connection, Context, Router, path_to_forward};

static ROUTER: LazyLock<Router<(), (), &str>> = LazyLock::new(|| {
    let context = Context::new("/", ()).handler(["/"], "site").handler(["/a/admin"], "admin");
    Router::builder().context(context).build().unwrap()
});

libfuzzer_sys::fuzz_target!(|raw: &str| {
    if raw.contains('?') {
        return;
    }
    let blocked = BlockedPatterns::new().decoded("/a/secret");
    let Ok(found) = ROUTER.resolve(Connection::new(&()), &blocked, "", raw, &Get(""), |_| true)
    else {
        return;
    };
    let forwarded = path_to_forward(raw);
    assert!(forwarded.starts_with('/') && !forwarded.starts_with("//"));
    for separators in [&[][..], &["%2F", "%2f"], &["%5C", "%5c"], &["%2F", "%2f", "%5C", "%5c"]] {
        let mut path = forwarded.to_string();
        for separator in separators {
            path = path.replace(separator, "/");
        }
        let segments = segments(&path);
        assert!(!segments.iter().any(|it| it == b"." || it == b".."));
        let is_below = |name: &str| segments.starts_with(&[b"a".into(), name.into()]);
        assert!(!is_below("secret"));
        assert_eq!(is_below("admin"), found.route.handler() == Some(&"admin"));
    }
});

/// The decoded segments, with no parameters and no empty ones.
fn segments(path: &str) -> Vec<Vec<u8>> {
    let names = path.split('/').filter_map(|it| it.split(';').next()).filter(|it| !it.is_empty());
    names.map(|name| percent_encoding::percent_decode_str(name).collect()).collect()
}
