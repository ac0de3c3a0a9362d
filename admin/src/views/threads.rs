//! `/api/threads` and `/api/stacks`: what each worker does, and where the slow ones are.

use std::time::Duration;

use cofferdam_engine::ThreadInfo;
use cofferdam_engine::lifecycle::Engine;
use cofferdam_monitor::{Stack, kernel_wait};
use serde_json::{Value, json};

use super::Query;

/// The kernel is asked about no more threads than this, the longest running ones.
const KERNEL_WAITS: usize = 100;
const MOST_TRACED: usize = 500;
/// A request this old is traced even if no watchdog calls it blocked.
const SLOW: Duration = Duration::from_secs(1);
const STACKS_IN_A_PAGE: usize = 5;

/// Takes traces, and so may take a second.
pub(crate) fn threads(engine: &Engine) -> Value {
    let threads = engine.threads();
    let traced = trace(engine, &threads);
    let stacks: Value = group(&traced).iter().map(describe_stack).collect();
    json!({ "threads": describe_threads(&threads), "stacks": stacks })
}

/// Takes traces, and so may take a second.
pub(crate) fn stacks(engine: &Engine, query: &Query) -> Value {
    let mut threads = engine.threads();
    threads.retain(|it| {
        it.request.as_ref().is_some_and(|request| query.matches(&[&it.pool, &request.url]))
    });
    query.page("stacks", STACKS_IN_A_PAGE, &group(&trace(engine, &threads)), describe_stack)
}

/// Returns the kernel's id for a thread that is worth tracing. A proxied request has no thread.
pub(super) fn slow_thread_id(thread: &ThreadInfo) -> Option<u32> {
    let request = thread.request.as_ref()?;
    thread.os_thread_id.filter(|_| request.blocked || request.age >= SLOW)
}

fn trace<'a>(engine: &Engine, threads: &'a [ThreadInfo]) -> Vec<(Stack, &'a str)> {
    if !engine.settings.stack_traces {
        return Vec::new();
    }
    let slow = threads.iter().filter_map(|it| Some((slow_thread_id(it)?, it.name.as_str())));
    let (ids, names): (Vec<_>, Vec<_>) = slow.take(MOST_TRACED).unzip();
    Stack::capture(&ids).into_iter().zip(names).collect()
}

fn group<'a>(traced: &'a [(Stack, &'a str)]) -> Vec<(&'a Stack, Vec<&'a str>)> {
    Stack::group(traced.iter().map(|(stack, name)| (stack, *name)))
}

fn describe_stack((stack, names): &(&Stack, Vec<&str>)) -> Value {
    json!({
        "count": names.len(),
        "threads": names,
        "frames": stack.frames().unwrap_or_default(),
        "unavailable": stack.frames().err(),
    })
}

pub(super) fn describe_threads(threads: &[ThreadInfo]) -> Value {
    let describe = |(rank, thread): (usize, &ThreadInfo)| {
        let is_worth_asking = thread.request.is_some() && rank < KERNEL_WAITS;
        let mut answer = describe_thread(thread);
        answer["kernel_wait"] =
            thread.os_thread_id.filter(|_| is_worth_asking).and_then(kernel_wait).into();
        answer
    };
    threads.iter().enumerate().map(describe).collect()
}

pub(super) fn describe_thread(thread: &ThreadInfo) -> Value {
    let request = thread.request.as_ref();
    json!({
        "name": thread.name,
        "pool": thread.pool,
        "state": request.map_or("idle", |it| if it.blocked { "blocked" } else { "busy" }),
        "request_id": request.map(|it| &it.id),
        "method": request.map(|it| it.method.as_str()),
        "url": request.map(|it| &it.url),
        "route": request.map(|it| &it.route),
        "upstream": request.map(|it| &it.upstream),
        "activity": request.map(|it| &it.activity),
        "age_ms": request.map(|it| it.age.as_millis() as u64),
        "interrupted": request.map(|it| it.interrupted),
    })
}
