//! The detector on a clock that the tests move by hand.

use std::collections::HashSet;
use std::ops::Range;
use std::time::{Duration, Instant};

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{Decision, Detector};
use crate::AlertKind::{Notify, Restart, Timeout};
use crate::Phase::{Raised, Recovered, Reminder};
use crate::{Alert, AlertKind, Phase, Policy, PoolSample, TaskSample, Threshold, WorkerSample};

const TICK: Duration = Duration::from_millis(50);
const LIMIT: Duration = Duration::from_millis(500);

struct Fixture {
    detector: Detector,
    policy: Policy,
    now: Instant,
    alerts: Vec<Alert>,
}

impl Fixture {
    fn new(policy: Policy) -> Self {
        let detector = Detector::new("orders", |id| Some(format!("wait {id}")));
        Self { detector, policy, now: Instant::now(), alerts: Vec::new() }
    }

    fn check(&mut self, sample: &PoolSample) -> Decision {
        self.now += TICK;
        let decision = self.detector.check(&self.policy, sample, self.now);
        self.alerts.extend(decision.alerts.iter().cloned());
        decision
    }

    /// The alerts of `ticks` checks that all see `sample`.
    fn run(&mut self, ticks: usize, sample: &PoolSample) -> Vec<(AlertKind, Phase)> {
        let alerts = (0..ticks).flat_map(|_| self.check(sample).alerts);
        alerts.map(|alert| (alert.kind(), alert.phase())).collect()
    }
}

fn stuck(id: u64) -> TaskSample {
    TaskSample::new(id, LIMIT + TICK).subject(format!("GET /stuck/{id}"))
}

fn pool_of(
    bounds: (usize, usize),
    live: usize,
    tasks: impl Iterator<Item = TaskSample>,
) -> PoolSample {
    let mut tasks = tasks.fuse();
    let workers = (0..live).map(|n| WorkerSample::new(format!("w{n}")).task(tasks.next()));
    PoolSample::new(bounds.0, bounds.1, workers)
}

fn pool(bounds: (usize, usize), live: usize, blocked: Range<u64>) -> PoolSample {
    pool_of(bounds, live, blocked.map(stuck))
}

fn with_ratios(notify: f64, restart: f64) -> Policy {
    Policy::new(LIMIT)
        .notify_threshold(Threshold::new(notify).unwrap())
        .restart_threshold(Threshold::new(restart).unwrap())
}

#[test]
fn a_long_blockage_gives_one_alert_a_few_reminders_and_a_recovery() {
    let mut fixture = Fixture::new(Policy::new(LIMIT).reminders(100 * TICK, 2));
    let (blocked, clear) = (pool((20, 20), 20, 0..20), pool((20, 20), 20, 0..0));
    assert_eq!(fixture.run(100, &blocked), [(Timeout, Raised)]);
    assert_eq!(fixture.run(100, &blocked), [(Timeout, Reminder)]);
    assert_eq!(fixture.run(900, &blocked), [(Timeout, Reminder)]);
    assert!(fixture.alerts.iter().all(|alert| alert.reports().len() == 20));
    assert_eq!(fixture.run(100, &clear), [(Timeout, Recovered)]);
    assert_eq!(fixture.run(100, &pool((20, 20), 20, 20..21)), [(Timeout, Raised)]);
}

#[test]
fn one_alert_names_the_timeouts_of_a_window_even_those_that_returned() {
    let mut fixture = Fixture::new(Policy::new(LIMIT));
    for id in 0..4 {
        assert_eq!(fixture.run(2, &pool((4, 4), 4, id..id + 1)), []);
    }
    let later = TaskSample::new(3, 2 * LIMIT).activity("waiting for the ledger");
    let worker = WorkerSample::new("w3").os_thread_id(7).task(later);
    assert_eq!(fixture.run(10, &PoolSample::new(4, 4, [worker])), [(Timeout, Raised)]);
    assert_eq!(
        fixture.alerts[0].body(),
        "Pool orders has 1 of 4 workers blocked (busy for over 500 ms).\n\n\
         - thread w0 has spent 550 ms on GET /stuck/0\n\n\
         - thread w0 has spent 550 ms on GET /stuck/1\n\n\
         - thread w0 has spent 550 ms on GET /stuck/2\n\n\
         - thread w3 has spent 1000 ms on task 3; activity: waiting for the ledger; kernel: wait 7\n"
    );
}

#[test]
fn each_ratio_has_its_own_episode_and_must_be_exceeded() {
    let mut fixture = Fixture::new(with_ratios(0.1, 0.5));
    let blocked = |count| pool((10, 10), 10, 0..count);
    assert_eq!(fixture.run(40, &blocked(1)), [(Timeout, Raised)]);
    assert_eq!(fixture.run(40, &blocked(5)), [(Notify, Raised)]);
    assert_eq!(fixture.run(40, &blocked(6)), [(Restart, Raised)]);
    assert_eq!(fixture.run(40, &blocked(5)), [(Restart, Recovered)]);
    assert_eq!(fixture.run(40, &blocked(0)), [(Timeout, Recovered), (Notify, Recovered)]);
    assert!(fixture.alerts.iter().all(|alert| alert.wants_mail() == (alert.kind() != Timeout)));
}

#[test]
fn replacements_neither_hide_an_incident_nor_fake_a_recovery() {
    for max in [4, 16] {
        let mut fixture = Fixture::new(with_ratios(0.0, 0.6));
        assert_eq!(fixture.check(&pool((4, max), 4, 0..4)).status.replacements(), 4);
        assert_eq!(
            fixture.run(99, &pool((4, max), 8, 0..4)),
            [(Timeout, Raised), (Restart, Raised)]
        );
        assert_eq!(
            fixture.run(99, &pool((4, max), 8, 0..3)),
            [],
            "max {max}: one is slow to retire"
        );
        assert_eq!(fixture.run(99, &pool((4, max), 6, 0..2)), [(Restart, Recovered)]);
    }
}

#[test]
fn a_pool_that_flaps_for_an_hour_sends_few_alerts() {
    let mut fixture = Fixture::new(Policy::new(LIMIT));
    for id in 0..720 {
        fixture.run(1, &pool((1, 1), 1, id..id + 1));
        fixture.run(99, &pool((1, 1), 1, 0..0));
    }
    assert_eq!(fixture.alerts.len(), 10, "three short episodes, then one with three reminders");
}

#[test]
fn a_zero_limit_is_off_and_a_ratio_must_be_below_one() {
    let mut fixture = Fixture::new(Policy::new(Duration::ZERO));
    assert_eq!(fixture.run(100, &pool((4, 4), 4, 0..4)), []);
    for ratio in [1.0, 50.0, f64::NAN] {
        assert!(Threshold::new(ratio).unwrap_err().to_string().contains("must be below 1"));
    }
}

#[test]
fn an_alert_is_bounded_and_its_text_stays_on_its_line() {
    let mut fixture = Fixture::new(Policy::new(LIMIT));
    let task = |id| stuck(id).subject("x".repeat(9000)).activity("a\r\nb\u{1b}[2J\u{2028}한");
    fixture.run(20, &pool_of((1, 150), 150, (0..150).map(task)));
    let alert = &fixture.alerts[0];
    assert_eq!((alert.blocked(), alert.reports().len()), (150, 100));
    assert!(alert.body().ends_with("The log has 50 more.\n"));
    assert_eq!(alert.reports()[0].subject().unwrap(), "x".repeat(2000) + "…");
    assert_eq!(alert.reports()[0].activity(), Some(r"a\r\nb\u{1b}[2J\u{2028}한"));
}

#[test]
fn a_new_policy_interrupts_tasks_that_are_blocked_already() {
    let (mut fixture, sample) = (Fixture::new(Policy::new(LIMIT)), pool((2, 2), 2, 0..2));
    assert_eq!(fixture.check(&sample).interrupts, []);
    fixture.policy = Policy::new(LIMIT).interrupt(true);
    assert_eq!(fixture.check(&sample).interrupts, [0, 1]);
    assert_eq!(fixture.check(&sample).interrupts, []);
}

#[test]
fn a_subject_that_cannot_be_printed_is_left_out() {
    let task = stuck(0).subject(std::fmt::from_fn(|_| panic!("a broken subject")));
    let decision = Fixture::new(Policy::new(LIMIT)).check(&pool_of((1, 1), 1, [task].into_iter()));
    assert_eq!(decision.newly_blocked[0].to_string(), "thread w0 has spent 550 ms on task 0");
}

/// Tasks by the tick at which they start, how many ticks they take, and whether they are replaceable.
fn workloads() -> impl Strategy<Value = Vec<(u32, u32, bool)>> {
    vec((0..300u32, 0..60u32, prop::bool::weighted(0.8)), 0..30)
}

fn running(workload: &[(u32, u32, bool)], tick: u32) -> Vec<TaskSample> {
    let tasks = (0..).zip(workload).filter(|(_, task)| (task.0..task.0 + task.1).contains(&tick));
    tasks
        .map(|(id, task)| TaskSample::new(id, (tick - task.0) * TICK).replaceable(task.2))
        .collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn min_workers_stay_unblocked_within_the_ceiling(
        workload in workloads(), min in 1..4usize, spare in 0..3usize, allowed in 0..4usize,
    ) {
        let (max, mut fixture) = (min + spare, Fixture::new(Policy::new(LIMIT).max_replacements(allowed)));
        let mut replacements = 0;
        for tick in 0..400 {
            let live = max + replacements;
            let tasks: Vec<_> = running(&workload, tick).into_iter().take(live).collect();
            let blocked = tasks.iter().filter(|task| task.replaceable && task.busy_for > LIMIT).count();
            replacements = fixture.check(&pool_of((min, max), live, tasks.into_iter())).status.replacements();
            prop_assert_eq!(max + replacements, (min + blocked).clamp(max, max + allowed));
        }
    }

    #[test]
    fn each_overdue_task_is_reported_and_interrupted_once_and_episodes_pair_up(workload in workloads()) {
        let mut fixture = Fixture::new(with_ratios(0.1, 0.3).interrupt(true).reminders(20 * TICK, 2));
        let mut interrupted = HashSet::new();
        for tick in 0..800 {
            let tasks = running(&workload, tick);
            let just_due = tasks.iter().filter(|task| task.busy_for == LIMIT + TICK);
            let just_due: Vec<_> = just_due.map(|task| task.id).collect();
            let decision = fixture.check(&pool_of((8, 8), tasks.len().max(8), tasks.into_iter()));
            prop_assert!(decision.newly_blocked.iter().map(|it| it.task_id()).eq(just_due.clone()));
            prop_assert_eq!(&decision.interrupts, &just_due);
            interrupted.extend(just_due);
        }
        prop_assert_eq!(interrupted.is_empty(), fixture.alerts.is_empty());
        for kind in [Timeout, Notify, Restart] {
            let phases: Vec<_> = fixture.alerts.iter().filter(|it| it.kind() == kind).map(Alert::phase).collect();
            for episode in phases.split_inclusive(|&phase| phase == Recovered) {
                let is_whole = matches!(
                    episode,
                    [Raised, Recovered] | [Raised, Reminder, Recovered] | [Raised, Reminder, Reminder, Recovered]
                );
                prop_assert!(is_whole, "{kind}: {phases:?}");
            }
        }
    }
}
