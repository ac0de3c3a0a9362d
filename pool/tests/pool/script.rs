//! Scripts of operations, and a runner that plays them on a real pool with tasks that block.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::thread;

use cofferdam_pool::{Growth, Handle, JoinError, Policy, Pool, Queue};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::support::{Gate, eventually, finish, outcome, sized};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Op {
    Submit,
    /// Lets the nth running task end, counting round from the oldest.
    Finish(usize),
    /// Cancels the nth queued task, counting round from the oldest.
    Cancel(usize),
    Resize(usize, usize),
    SetQueue(Queue),
    Shutdown,
    ShutdownNow,
}

#[derive(Clone, Debug)]
pub(crate) struct Script {
    pub(crate) core: usize,
    pub(crate) max: usize,
    pub(crate) queue: Queue,
    pub(crate) growth: Growth,
    pub(crate) policy: Policy,
    pub(crate) ops: Vec<Op>,
}

pub(crate) fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        max_shrink_time: 20_000,
        ..Config::default()
    }
}

fn sizes() -> impl Strategy<Value = (usize, usize)> {
    (0..4_usize, 0..4_usize).prop_map(|(core, more)| (core, (core + more).max(1)))
}

fn queues() -> impl Strategy<Value = Queue> {
    prop_oneof![1 => Just(Queue::None), 1 => Just(Queue::Unbounded), 4 => (1..5_usize).prop_map(Queue::Bounded)]
}

pub(crate) fn scripts() -> impl Strategy<Value = Script> {
    let op = prop_oneof![
        50 => Just(Op::Submit),
        20 => (0..8_usize).prop_map(Op::Finish),
        8 => (0..8_usize).prop_map(Op::Cancel),
        4 => sizes().prop_map(|(core, max)| Op::Resize(core, max)),
        3 => queues().prop_map(Op::SetQueue),
        1 => Just(Op::Shutdown),
        1 => Just(Op::ShutdownNow),
    ];
    let growth = prop::sample::select(&[Growth::QueueFirst, Growth::ThreadsFirst][..]);
    let policies = vec![Policy::Abort, Policy::CallerRuns, Policy::Discard, Policy::DiscardOldest];
    let parts = (sizes(), queues(), growth, prop::sample::select(policies));
    (parts, prop::collection::vec(op, 0..40)).prop_map(
        |(((core, max), queue, growth, policy), ops)| Script {
            core,
            max,
            queue,
            growth,
            policy,
            ops,
        },
    )
}

/// What became of a task in the end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum TaskOutcome {
    Ran,
    RanInCaller,
    Refused,
    Dropped,
    Cancelled,
}

/// Tasks are numbered from 0 in the order of their submits.
pub(crate) struct ScriptRunner {
    pub(crate) pool: Pool,
    tasks: Vec<(Gate, Option<Handle<TaskOutcome>>)>,
    /// How often each task has started.
    starts: Arc<Mutex<BTreeMap<usize, usize>>>,
}

impl ScriptRunner {
    pub(crate) fn new(script: &Script) -> Self {
        let builder = sized(script.core..=script.max, script.queue).growth(script.growth);
        let pool = builder.rejection(script.policy.clone()).build().unwrap();
        Self { pool, tasks: Vec::new(), starts: Arc::default() }
    }

    /// Returns once every task that has a worker is blocked in it.
    pub(crate) fn play(&mut self, op: Op) {
        match op {
            Op::Submit => self.submit(),
            Op::Finish(nth) => {
                if let Some(task) = pick(&self.running(), nth) {
                    self.tasks[task].0.open();
                    eventually("the task ends", || !self.is_pending(task));
                }
            }
            Op::Cancel(nth) => {
                if let Some(task) = pick(&self.queued(), nth) {
                    assert!(self.tasks[task].1.as_ref().unwrap().cancel());
                }
            }
            Op::Resize(core, max) => self.pool.resize(core..=max).unwrap(),
            Op::SetQueue(queue) => self.pool.set_queue(queue),
            Op::Shutdown => self.pool.shutdown(),
            Op::ShutdownNow => drop(self.pool.shutdown_now()),
        }
        eventually("the pool settles", || {
            let stats = self.pool.stats();
            let kept = if self.pool.is_shutdown() { 0 } else { stats.max };
            stats.active == self.running().len() && stats.workers <= kept.max(stats.active)
        });
    }

    fn submit(&mut self) {
        let (number, gate, caller) = (self.tasks.len(), Gate::default(), thread::current().id());
        let (starts, block) = (Arc::clone(&self.starts), gate.task());
        let handle = self.pool.submit(move || {
            *starts.lock().unwrap().entry(number).or_default() += 1;
            if thread::current().id() == caller {
                return TaskOutcome::RanInCaller;
            }
            block();
            TaskOutcome::Ran
        });
        self.tasks.push((gate, handle.ok()));
    }

    fn is_pending(&self, task: usize) -> bool {
        self.tasks[task].1.as_ref().is_some_and(|handle| !handle.is_finished())
    }

    fn pending(&self, started: bool) -> Vec<usize> {
        let has_started = |task: usize| self.tasks[task].0.arrivals() > 0;
        (0..self.tasks.len()).filter(|&n| self.is_pending(n) && has_started(n) == started).collect()
    }

    pub(crate) fn running(&self) -> Vec<usize> {
        self.pending(true)
    }

    pub(crate) fn queued(&self) -> Vec<usize> {
        self.pending(false)
    }

    /// Lets everything end, and checks that each task ran once or was reported and never ran.
    pub(crate) fn fates(mut self) -> Vec<TaskOutcome> {
        self.tasks.iter().for_each(|(gate, _)| gate.open());
        finish(&self.pool);
        let fates =
            Vec::from_iter(self.tasks.drain(..).map(|(_, handle)| match handle.map(outcome) {
                None => TaskOutcome::Refused,
                Some(Ok(fate)) => fate,
                Some(Err(JoinError::Rejected)) => TaskOutcome::Dropped,
                Some(Err(JoinError::Cancelled)) => TaskOutcome::Cancelled,
                Some(Err(error)) => panic!("{error}"),
            }));
        let ran =
            |&task: &usize| matches!(fates[task], TaskOutcome::Ran | TaskOutcome::RanInCaller);
        let once_each = (0..fates.len()).filter(ran).map(|task| (task, 1)).collect();
        assert_eq!(*self.starts.lock().unwrap(), once_each);
        fates
    }
}

pub(crate) fn pick(tasks: &[usize], nth: usize) -> Option<usize> {
    nth.checked_rem(tasks.len()).map(|index| tasks[index])
}
