//! The dashboard's running requests, and their groups by route.

use std::collections::HashMap;
use std::time::Duration;

use cofferdam_engine::{RunningRequest, ThreadInfo};
use serde_json::{Value, json};

use super::Query;
use super::threads::{describe_thread, slow_thread_id};

const PAGE_SIZE: usize = 20;

struct Group<'a> {
    pool: &'a str,
    route: String,
    count: usize,
    blocked: usize,
    oldest: Duration,
}

/// Returns a page of groups and a page of requests. Both keep the order of `threads`.
pub(super) fn requests(threads: &[ThreadInfo], query: &Query) -> Value {
    let (mut groups, mut positions, mut shown) = (Vec::new(), HashMap::new(), Vec::new());
    for thread in threads {
        let Some(request) = &thread.request else { continue };
        let (pool, route) = (thread.pool.as_str(), route_of(request));
        let upstream = request.upstream.as_deref().unwrap_or_default();
        if !query.matches(&[pool, &route, &request.url, &request.id, upstream]) {
            continue;
        }
        shown.push(thread);
        let position = *positions.entry(group_key(pool, &route)).or_insert_with(|| {
            groups.push(Group { pool, route, count: 0, blocked: 0, oldest: Duration::ZERO });
            groups.len() - 1
        });
        let group = &mut groups[position];
        group.count += 1;
        group.blocked += usize::from(request.blocked);
        group.oldest = group.oldest.max(request.age);
    }
    json!({
        "groups": query.page("groups", PAGE_SIZE, &groups, describe_group),
        "requests": query.page("requests", PAGE_SIZE, &shown, |thread| describe_thread(thread)),
        "request": opened(threads, query),
        "has_slow_workers": threads.iter().any(|thread| slow_thread_id(thread).is_some()),
    })
}

/// Returns the request whose dialog is open, while it runs.
fn opened(threads: &[ThreadInfo], query: &Query) -> Option<Value> {
    let id = query.get("request")?;
    threads.iter().find(|it| it.request.as_ref().is_some_and(|it| it.id == id)).map(describe_thread)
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
