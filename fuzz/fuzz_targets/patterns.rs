//! The service group that wins is the one that a linear search finds.
//!
//! The first line is a request's target. Each other line is a group's URI.
#![no_main]

use std::cmp::Reverse;

use cofferdam_fuzz::Get;
use cofferdam_router::{BlockedPatterns, Connection, Context, Group, Router};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Some((target, uris)) = text.split_once('\n') else { return };
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let uris: Vec<_> = uris.lines().collect();
    let mut context = Context::<_, _, ()>::new("/", ());
    for (index, uri) in uris.iter().enumerate() {
        context =
            context.service_group(Group::new([*uri]).ignore_case(index % 2 == 1), Some(index));
    }
    context = context.service_group(Group::new(["/"]).query("a", Some("b c")), None);
    let Ok(router) = Router::builder().context(context).build() else { return };
    let (connection, blocked) = (Connection::new(&None), BlockedPatterns::new());
    let Ok(found) = router.resolve(connection, &blocked, "", path, &Get(query), |()| false) else {
        return;
    };
    if uris.iter().all(|uri| is_simple(uri)) && found.path.as_str().is_ascii() {
        assert_eq!(*found.route.pool(), find_linearly(&uris, found.path.as_str()));
    }
});

/// Whether the URI is canonical as written, and has a segment.
fn is_simple(uri: &str) -> bool {
    let is_word = |it: &str| !it.is_empty() && it.bytes().all(|byte| byte.is_ascii_alphanumeric());
    uri.split('/').skip(1).all(|segment| segment == "{x}" || is_word(segment))
}

fn find_linearly(uris: &[&str], path: &str) -> Option<usize> {
    let matches = |&index: &usize| {
        let mut given = path.split('/').filter(|it| !it.is_empty());
        uris[index].split('/').skip(1).all(|wanted| {
            given.next().is_some_and(|it| {
                wanted == "{x}"
                    || wanted == it
                    || (index % 2 == 1 && wanted.eq_ignore_ascii_case(it))
            })
        })
    };
    (0..uris.len()).filter(matches).max_by_key(|&index| {
        let literals: Vec<_> = uris[index].split('/').map(|it| it != "{x}").collect();
        (literals.len(), literals, Reverse(index))
    })
}
