//! The dashboard's running requests, and their groups by route.

use std::collections::HashMap;
use std::time::Duration;

use cofferdam_engine::{RunningRequest, ThreadInfo};
use serde_json::{Value, json};

use super::Query;
use super::threads::describe_thread;

const PAGE_SIZE: usize = 20;

struct Group<'a> {
    pool: &'a str,
    route: String,
    count: usize,
    blocked: usize,
    oldest: Duration,
}

/// Returns a page of groups and a page of requests. Both keep the order of `threads`.
pub(super) fn pages(threads: &[ThreadInfo], query: &Query) -> (Value, Value) {
    let (mut groups, mut positions, mut shown) = (Vec::new(), HashMap::new(), Vec::new());
    for thread in threads {
        let Some(request) = &thread.request else { continue };
        let (pool, route) = (thread.pool.as_str(), route_of(request));
        if !query.matches(&[pool, &route, &request.url, &request.id]) {
            continue;
        }
        let key = group_key(pool, &route);
        if query.allows("requests_of", pool) || query.allows("requests_of", &key) {
            shown.push(thread);
        }
        let position = *positions.entry(key).or_insert_with(|| {
            groups.push(Group { pool, route, count: 0, blocked: 0, oldest: Duration::ZERO });
            groups.len() - 1
        });
        let group = &mut groups[position];
        group.count += 1;
        group.blocked += usize::from(request.blocked);
        group.oldest = group.oldest.max(request.age);
    }
    (
        query.page("groups", PAGE_SIZE, &groups, describe_group),
        query.page("requests", PAGE_SIZE, &shown, |thread| describe_thread(thread)),
    )
}

/// Until its route is learned, it is the method and the path, with numbers as `{id}`.
fn route_of(request: &RunningRequest) -> String {
    if let Some(route) = request.route.as_ref().filter(|route| !route.starts_with('*')) {
        return route.clone();
    }
    let without_query = request.url.split('?').next().unwrap_or_default();
    let is_number = |segment: &str| segment.parse::<u64>().is_ok();
    let segments = without_query.split('/').skip(1);
    let segments: Vec<_> = segments.map(|it| if is_number(it) { "{id}" } else { it }).collect();
    format!("{} /{}", request.method, segments.join("/"))
}

fn group_key(pool: &str, route: &str) -> String {
    format!("{route} in {pool}")
}

fn describe_group(group: &Group<'_>) -> Value {
    json!({
        "key": group_key(group.pool, &group.route),
        "pool": group.pool,
        "route": group.route,
        "count": group.count,
        "blocked": group.blocked,
        "oldest_ms": group.oldest.as_millis() as u64,
    })
}
