//! The settings that pools share on every level.

use cofferdam_router::{ClientBy, RequestPattern};

use super::{fence, watchdog};
use crate::jeus::table;
use crate::read::{LocatedPool, Node, Unknown, Value};
use crate::{Pool, PoolSettings};

/// The pool crate has the same limit.
pub(super) const MAX_WORKERS: i64 = 1_000_000;
const MAX_REQUESTS: i64 = i32::MAX as i64;

pub(super) const SETTINGS: &[&str] = &[
    "min",
    "max",
    "max-idle-time",
    "max-queue",
    "max-queue-wait",
    "max-per-client",
    "thread-state-notify",
    "auto-fence",
    "fence-by",
    "observe",
    "client-by",
    "important",
];

/// Reads the pool `level/name`. The caller reads the children in `extra`, and `size` stands in for
/// a min or max that is left out.
pub(super) fn read(
    node: Node<'_>,
    level: &str,
    name: &str,
    extra: &[&'static str],
    size: Option<usize>,
) -> Option<Pool> {
    node.check_children_as(&table::THREAD_POOL, &[SETTINGS, extra].concat(), Unknown::Refuse);
    let id = format!("{level}/{name}");
    let workers = |setting, least| match node.child(setting) {
        Some(child) => child.value()?.integer(least..=MAX_WORKERS),
        None => size.or_else(|| missing(node, &format!("pool `{id}`"), setting, "10")),
    };
    let (min, max) = (workers("min", 0), workers("max", 1));
    let mode = node.get("auto-fence");
    let is_observe = |it: &Value<'_>| it.text.eq_ignore_ascii_case("observe");
    let observe = mode.as_ref().is_some_and(is_observe) | node.flag("observe").unwrap_or(false);
    let auto_fence = mode.and_then(|it| if is_observe(&it) { Some(true) } else { it.flag() });
    let auto_fence = auto_fence.unwrap_or(false);
    let fence_by = fence::read(node, auto_fence || observe);
    let settings = PoolSettings {
        max_idle_time: node.get("max-idle-time").and_then(|it| it.whole_millis(0)),
        max_queue: node.get("max-queue").and_then(|it| it.integer(-1..=MAX_REQUESTS)),
        max_queue_wait: node.get("max-queue-wait").and_then(|it| it.whole_millis(1)),
        max_per_client: node.get("max-per-client").and_then(|it| it.integer(1..=MAX_REQUESTS)),
        thread_state_notify: node.child("thread-state-notify").and_then(watchdog::read),
        auto_fence,
        observe,
        client_by: node.get("client-by").and_then(client_by),
        important: node.all("important").filter_map(|it| important(it.value()?)).collect(),
        fence_by_header: fence_by.header,
        fence_by_query: fence_by.query,
        ..PoolSettings::default()
    };
    let (min, max) = min.zip(max)?;
    if min > max {
        let cause = format!("pool `{id}` has min {min}, which is above its max {max}");
        node.all("min").next().unwrap_or(node).error(cause, "lower <min> or raise <max>");
        return None;
    }
    Some(found(node, level, name, PoolSettings { min, max, ..settings }))
}

fn client_by(value: Value<'_>) -> Option<String> {
    match value.text.parse::<ClientBy>() {
        Ok(_) => Some(value.text),
        Err(_) => value
            .refuse("names no header or cookie", "write `header:NAME`, `cookie:NAME` or `address`"),
    }
}

fn important(value: Value<'_>) -> Option<String> {
    match value.text.parse::<RequestPattern>() {
        Ok(_) => Some(value.text),
        Err(_) => value.refuse(
            "names no requests",
            "write a path, such as `/health` or `POST /carts/{id}/pay`",
        ),
    }
}

/// A pool of `size` workers, for a connector that gives nothing but its `<number>`.
pub(super) fn fixed(node: Node<'_>, level: &str, name: &str, size: usize) -> Pool {
    found(node, level, name, PoolSettings { min: size, max: size, ..PoolSettings::default() })
}

/// Reports that a pool lacks a setting, unless a misspelling of it is already an error.
pub(super) fn missing<T>(pool: Node<'_>, owner: &str, setting: &str, example: &str) -> Option<T> {
    if !pool.has_misspelt(setting) {
        let fix = format!("add one, such as <{setting}>{example}</{setting}>");
        pool.error(format!("{owner} has no <{setting}>"), fix);
    }
    None
}

fn found(node: Node<'_>, level: &str, name: &str, settings: PoolSettings) -> Pool {
    let pool = Pool { id: format!("{level}/{name}"), name: name.to_owned(), settings };
    node.reader.record_pool(LocatedPool { pool: pool.clone(), location: node.location().clone() });
    pool
}
