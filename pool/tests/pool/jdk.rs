//! The same scripts on the JDK's `ThreadPoolExecutor` and on this pool. It needs `java`.

use std::io::{Seek, Write};
use std::process::Command;

use cofferdam_pool::{Growth, Policy, Queue};
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;

use crate::script::{Op, Script, ScriptRunner, scripts, seeded};

/// A line that `Reference.java` reads.
fn encode(Script { core, max, queue, policy, ops, .. }: &Script) -> String {
    let capacity = match queue {
        Queue::Bounded(capacity) => capacity.to_string(),
        other => format!("{other:?}"),
    };
    let ops = ops.iter().map(|op| match op {
        Op::Finish(nth) => format!(" Finish:{nth}"),
        Op::Cancel(nth) => format!(" Cancel:{nth}"),
        Op::Resize(core, max) => format!(" Resize:{core}:{max}"),
        other => format!(" {other:?}"),
    });
    format!("{core} {max} {capacity} {policy:?}{}", ops.collect::<String>())
}

/// For each script, `workers/running/queued/rejected` after each step, and then how many tasks ran.
fn on_the_jdk(scripts: &[Script]) -> Vec<String> {
    run_java("Reference.java", scripts.iter().map(encode))
}

/// Gives `lines` to a program of this folder, and returns the lines that it prints.
pub(crate) fn run_java(program: &str, lines: impl Iterator<Item = String>) -> Vec<String> {
    let mut input = tempfile::tempfile().unwrap();
    lines.for_each(|line| writeln!(input, "{line}").unwrap());
    input.rewind().unwrap();
    let source = format!("{}/tests/pool/{program}", env!("CARGO_MANIFEST_DIR"));
    let java = Command::new("java").arg(source).stdin(input).output();
    let java = java.expect("this test needs a JDK; on Debian, install default-jdk-headless");
    assert!(java.status.success(), "{}", String::from_utf8_lossy(&java.stderr));
    String::from_utf8(java.stdout).unwrap().lines().map(str::to_owned).collect()
}

fn on_ours(script: &Script) -> String {
    let mut runner = ScriptRunner::new(script);
    let mut trace = String::new();
    for &op in &script.ops {
        runner.play(op);
        let stats = runner.pool.stats();
        trace +=
            &format!("{}/{}/{}/{} ", stats.workers, stats.active, stats.queued, stats.rejected);
    }
    let pool = runner.pool.clone();
    runner.fates();
    format!("{trace}ran={}", pool.stats().completed)
}

/// Takes out of a script what Java lacks, and the differences that the manual lists.
fn comparable(mut script: Script) -> Script {
    script.growth = Growth::QueueFirst;
    let unbounded = script.queue == Queue::Unbounded;
    if unbounded {
        script.max = script.core.max(1);
    }
    if script.queue == Queue::None && matches!(script.policy, Policy::DiscardOldest) {
        // Java's handler would recurse until its stack overflowed.
        script.policy = Policy::Discard;
    }
    let mut sizes = (script.core, script.max);
    script.ops.retain(|&op| match op {
        Op::SetQueue(_) => false,
        Op::Resize(core, max) if unbounded || core < sizes.0 || max < sizes.1 => false,
        Op::Resize(core, max) => {
            sizes = (core, max);
            true
        }
        _ => true,
    });
    script
}

fn submits(core: usize, max: usize, queue: Queue, count: usize) -> Script {
    let (growth, policy) = (Growth::QueueFirst, Policy::Abort);
    Script { core, max, queue, growth, policy, ops: vec![Op::Submit; count] }
}

#[test]
fn scripts_have_the_same_outcomes_as_on_the_jdk() {
    let mut runner = TestRunner::new(seeded(0));
    let random = (0..120).map(|_| comparable(scripts().new_tree(&mut runner).unwrap().current()));
    let scripts = Vec::from_iter(random.chain([submits(5, 10, Queue::Bounded(50), 62)]));
    let expected = on_the_jdk(&scripts);
    assert_eq!(expected.len(), scripts.len());
    for (script, expected) in scripts.iter().zip(expected) {
        assert_eq!(on_ours(script), expected, "{}", encode(script));
    }
}

#[test]
fn the_intended_differences_are_real() {
    let mut shrunk = submits(2, 2, Queue::Bounded(1), 2);
    shrunk.ops.extend([Op::Resize(1, 1), Op::Submit]);
    let scripts = [submits(1, 2, Queue::Unbounded, 2), shrunk];
    assert_eq!(
        on_the_jdk(&scripts),
        ["1/1/0/0 1/1/1/0 ran=2", "1/1/0/0 2/2/0/0 2/2/0/0 2/2/1/0 ran=3"]
    );
    assert_eq!(
        scripts.each_ref().map(on_ours),
        ["1/1/0/0 2/2/0/0 ran=2", "1/1/0/0 2/2/0/0 2/2/0/0 2/2/0/1 ran=2"]
    );
}
