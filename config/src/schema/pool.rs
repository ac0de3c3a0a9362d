//! The settings that pools share on every level.

use super::{fence, watchdog};
use crate::Pool;
use crate::jeus::table;
use crate::read::{LocatedPool, Node, Unknown};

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
    let max_idle_time = node.get("max-idle-time").and_then(|it| it.millis(0));
    let max_queue = node.get("max-queue").and_then(|it| it.integer::<i64>(-1..=MAX_REQUESTS));
    let max_queue_wait = node.get("max-queue-wait").and_then(|it| it.millis(1));
    let max_per_client = node.get("max-per-client").and_then(|it| it.integer(1..=MAX_REQUESTS));
    let watchdog = node.child("thread-state-notify").and_then(watchdog::read);
    let (auto_fence, fence_by) = fence::read(node);
    let (min, max) = min.zip(max)?;
    if min > max {
        let cause = format!("pool `{id}` has min {min}, which is above its max {max}");
        node.all("min").next().unwrap_or(node).error(cause, "lower <min> or raise <max>");
        return None;
    }
    let pool = Pool {
        max_idle_time,
        max_queue: max_queue.and_then(|length| length.try_into().ok()),
        max_queue_wait,
        max_per_client,
        watchdog,
        auto_fence,
        fence_by,
        ..plain(level, name, min, max)
    };
    Some(found(node, pool))
}

/// A pool of `size` workers, for a connector that gives nothing but its `<number>`.
pub(super) fn fixed(node: Node<'_>, level: &str, name: &str, size: usize) -> Pool {
    found(node, plain(level, name, size, size))
}

/// Reports that a pool lacks a setting, unless a misspelling of it is already an error.
pub(super) fn missing<T>(pool: Node<'_>, owner: &str, setting: &str, example: &str) -> Option<T> {
    if !pool.has_misspelt(setting) {
        let fix = format!("add one, such as <{setting}>{example}</{setting}>");
        pool.error(format!("{owner} has no <{setting}>"), fix);
    }
    None
}

fn plain(level: &str, name: &str, min: usize, max: usize) -> Pool {
    Pool {
        id: format!("{level}/{name}"),
        name: name.to_owned(),
        min,
        max,
        max_idle_time: None,
        max_queue: None,
        max_queue_wait: None,
        max_per_client: None,
        watchdog: None,
        auto_fence: false,
        fence_by: None,
    }
}

fn found(node: Node<'_>, pool: Pool) -> Pool {
    node.reader.record_pool(LocatedPool { pool: pool.clone(), location: node.location().clone() });
    pool
}
