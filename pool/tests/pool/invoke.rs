//! `invoke_all` and `invoke_any`, beside those of the JDK. It needs `java`.

use std::time::Duration;

use cofferdam_pool::{InvokeError, JoinError, Policy, Pool, Queue, task};

use crate::jdk::run_java;
use crate::support::{PATIENCE, finish, outcome, sized};

/// Each is the call, the number of workers, the limit or the circumstance, and the tasks. The
/// queue holds three. A task fails, hangs until it is interrupted, or returns its name.
const CASES: [&str; 19] = [
    "all 2 untimed a b c",
    "all 1 untimed a fail1 c",
    "all 2 untimed",
    "all 2 30000 a b",
    "all 2 1000 hang b fail1",
    "all 1 1000 a hang c",
    "all 1 0 a b",
    "all 1 untimed hang b c d e",
    "all 1 interrupted hang b",
    "all 1 shutdown a",
    "any 2 untimed hang b",
    "any 1 untimed fail1 b hang",
    "any 1 untimed fail1 fail2 fail3",
    "any 2 30000 fail1 hang c",
    "any 1 untimed",
    "any 2 50 hang fail1",
    "any 1 untimed hang b c d e",
    "any 1 interrupted hang b",
    "any 1 shutdown a",
];

fn named(name: &'static str) -> impl FnOnce() -> Result<&'static str, &'static str> {
    move || {
        if name == "hang" {
            task::sleep(Duration::MAX).map_err(|_| "stopped")?;
        }
        if name.starts_with("fail") { Err(name) } else { Ok(name) }
    }
}

fn describe<E: ToString>(error: InvokeError<E>) -> String {
    match error {
        InvokeError::Rejected(_) => "rejected".into(),
        InvokeError::Interrupted => "interrupted".into(),
        InvokeError::NoTasks => "no-tasks".into(),
        InvokeError::TimedOut => "timed-out".into(),
        InvokeError::Failed(error) => error.to_string(),
        _ => "unexpected".into(),
    }
}

fn invoke(pool: &Pool, call: &str, limit: &str, names: &[&'static str]) -> String {
    let (tasks, timeout) = (names.iter().copied().map(named), limit.parse().ok());
    match limit {
        "interrupted" => _ = task::interrupter().unwrap().interrupt(),
        "shutdown" => pool.shutdown(),
        _ => {}
    }
    let results = match (call, timeout.map(Duration::from_millis)) {
        ("any", None) => return pool.invoke_any(tasks).map_or_else(describe, str::to_owned),
        ("any", Some(timeout)) => {
            return pool.invoke_any_timeout(tasks, timeout).map_or_else(describe, str::to_owned);
        }
        (_, None) => pool.invoke_all(tasks),
        (_, Some(timeout)) => pool.invoke_all_timeout(tasks, timeout),
    };
    results.map_or_else(describe, |results| {
        let words = results.into_iter().map(|result| match result {
            Ok(Ok(word) | Err(word)) => word,
            Err(JoinError::TimedOut) => "timed-out",
            Err(_) => "unexpected",
        });
        format!("[{}]", Vec::from_iter(words).join(" "))
    })
}

fn on_ours(case: &'static str) -> String {
    let words: Vec<_> = case.split(' ').collect();
    let workers = words[1].parse().unwrap();
    let pool = sized(workers..=workers, Queue::Bounded(3)).build().unwrap();
    let (caller, callee) = (sized(1..=1, Queue::None).build().unwrap(), pool.clone());
    let result =
        outcome(caller.submit(move || invoke(&callee, words[0], words[2], &words[3..])).unwrap());
    // This fails if a task that hangs was neither cancelled nor interrupted.
    finish(&pool);
    result.unwrap()
}

#[test]
fn batches_have_the_same_outcomes_as_on_the_jdk() {
    let expected = run_java("Invoke.java", CASES.into_iter().map(str::to_owned));
    assert_eq!(expected.len(), CASES.len());
    for (case, expected) in CASES.into_iter().zip(expected) {
        assert_eq!(on_ours(case), expected, "{case}");
    }
}

#[test]
fn a_panic_is_one_failure_among_the_others() {
    let pool = sized(1..=1, Queue::Unbounded).build().unwrap();
    let halve = |number: u32| move || Ok::<_, String>(8 / number);
    assert_eq!(pool.invoke_any([0, 2].map(halve)).unwrap(), 4);
    let error = pool.invoke_any([0].map(halve)).unwrap_err();
    assert!(matches!(error, InvokeError::Join(JoinError::Panicked(_))), "{error}");
    let results = pool.invoke_all([0, 2].map(halve)).unwrap();
    assert!(matches!(results[..], [Err(JoinError::Panicked(_)), Ok(Ok(4))]));
}

#[test]
fn a_task_that_the_policy_drops_is_not_waited_for() {
    let pool = sized(1..=1, Queue::None).rejection(Policy::Discard).build().unwrap();
    pool.execute(|| _ = task::sleep(PATIENCE)).unwrap();
    let results = pool.invoke_all([named("a")]).unwrap();
    assert!(matches!(results[..], [Err(JoinError::Rejected)]));
    pool.shutdown_now();
}

#[test]
fn a_large_batch_keeps_its_order() {
    let pool = sized(4..=4, Queue::Bounded(8)).rejection(Policy::CallerRuns).build().unwrap();
    let results = pool.invoke_all((0..10_000).map(|number| move || number)).unwrap();
    assert!(results.into_iter().map(Result::unwrap).eq(0..10_000));
}
