//! A canonical host or path is its own canonical form, and no spelling escapes its pool.
#![no_main]

use std::sync::LazyLock;

use cofferdam_router::{CanonicalPath, Connection, Context, Router, canonical_host};

/// Longest first. Each is a service group, whose pool is named after it.
const PREFIXES: [&str; 5] = ["/a/b/c", "/a/b", "/{x}", "/é", "/a"];

static ROUTER: LazyLock<Router<&str, (), ()>> = LazyLock::new(|| {
    let add = |context: Context<_, _, _>, prefix| context.group([prefix], prefix);
    let context = PREFIXES.into_iter().fold(Context::new("/", ()), add);
    Router::builder().context(context).build().unwrap()
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Ok(text) = str::from_utf8(data) else { return };
    if let Ok(host) = canonical_host(text) {
        assert_eq!(canonical_host(&host).as_ref(), Ok(&host));
        assert_eq!(canonical_host(&text.to_ascii_uppercase()).as_ref(), Ok(&host));
        assert!(
            host.bytes()
                .all(|it| matches!(it, b'a'..=b'z' | b'0'..=b'9') || b"-._~[:]".contains(&it))
        );
    }
    if let Ok(path) = CanonicalPath::parse(text) {
        check_form(&path);
        check_pool(&path);
    }
});

fn check_form(path: &CanonicalPath<'_>) {
    let text = path.as_str();
    assert!(text.starts_with('/') && !text.contains("//") && !text.contains('\\'));
    assert!(!text.contains(char::is_control));
    assert!(text.split('/').all(|segment| segment != "." && segment != ".."));
    // This is what a proxied application is sent.
    let session = path.session_id().map(|id| format!(";jsessionid={id}")).unwrap_or_default();
    assert_eq!(CanonicalPath::parse(&format!("{}{session}", path.encoded())).as_ref(), Ok(path));
}

fn check_pool(path: &CanonicalPath<'_>) {
    let below = format!("{path}/");
    let expected = PREFIXES.into_iter().find(|prefix| below.starts_with(&format!("{prefix}/")));
    let route = ROUTER.route(Connection::new(&"connection"), "", path).unwrap();
    assert_eq!(*route.pool(), expected.unwrap_or("connection"));
}
