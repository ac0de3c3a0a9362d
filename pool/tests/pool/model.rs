//! Random scripts, played on the pool and on a sequential model of its contract.

use cofferdam_pool::{Growth, Policy, Queue};
use proptest::prelude::*;

use crate::script::{Op, Script, ScriptRunner, TaskOutcome, pick, scripts, seeded};

struct Model {
    settings: Script,
    workers: usize,
    running: Vec<usize>,
    queued: Vec<usize>,
    fates: Vec<TaskOutcome>,
    closed: bool,
}

impl Model {
    fn new(settings: Script) -> Self {
        Self { settings, workers: 0, running: vec![], queued: vec![], fates: vec![], closed: false }
    }

    fn play(&mut self, op: Op) {
        match op {
            Op::Submit => {
                let fate = self.submit(self.fates.len());
                self.fates.push(fate);
            }
            Op::Finish(nth) => {
                let ended = pick(&self.running, nth);
                self.running.retain(|&task| Some(task) != ended);
            }
            Op::Cancel(nth) => {
                if let Some(cancelled) = pick(&self.queued, nth) {
                    self.queued.retain(|&task| task != cancelled);
                    self.fates[cancelled] = TaskOutcome::Cancelled;
                }
            }
            Op::Resize(core, max) => (self.settings.core, self.settings.max) = (core, max),
            Op::SetQueue(queue) => self.settings.queue = queue,
            Op::Shutdown => self.closed = true,
            Op::ShutdownNow => {
                self.closed = true;
                self.queued.drain(..).for_each(|task| self.fates[task] = TaskOutcome::Cancelled);
            }
        }
        self.settle();
    }

    fn submit(&mut self, task: usize) -> TaskOutcome {
        if self.closed {
            return TaskOutcome::Refused;
        }
        while !self.make_room() {
            match self.settings.policy {
                Policy::Abort => return TaskOutcome::Refused,
                Policy::CallerRuns => return TaskOutcome::RanInCaller,
                Policy::DiscardOldest if self.capacity() > 0 && !self.queued.is_empty() => {
                    self.fates[self.queued.remove(0)] = TaskOutcome::Dropped;
                }
                _ => return TaskOutcome::Dropped,
            }
        }
        self.queued.push(task);
        TaskOutcome::Ran
    }

    fn make_room(&mut self) -> bool {
        let Script { core, max, .. } = self.settings;
        let held = self.running.len() + self.queued.len();
        let fits = held < self.workers.min(max) + self.capacity();
        let would_wait = held >= self.workers && self.grows_before_queueing();
        let grows = self.workers < max && (self.workers < core || would_wait || !fits);
        self.workers += usize::from(grows);
        grows || fits
    }

    fn capacity(&self) -> usize {
        match self.settings.queue {
            Queue::Bounded(capacity) => capacity,
            Queue::None => 0,
            _ => 1000,
        }
    }

    fn grows_before_queueing(&self) -> bool {
        let Script { core, max, queue, growth, .. } = self.settings;
        let eager = growth == Growth::ThreadsFirst || queue == Queue::Unbounded;
        self.workers < if eager { max } else { core.max(1) }
    }

    fn settle(&mut self) {
        self.workers = self.workers.min(self.settings.max).max(self.running.len());
        while !self.queued.is_empty() {
            if self.running.len() == self.workers {
                if !self.grows_before_queueing() {
                    break;
                }
                self.workers += 1;
            }
            self.running.push(self.queued.remove(0));
        }
        if self.closed {
            self.workers = self.running.len();
        }
    }
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn the_pool_does_what_the_model_does(script in scripts()) {
        let (mut runner, mut model) = (ScriptRunner::new(&script), Model::new(script.clone()));
        let mut largest_max = script.max;
        for (step, &op) in script.ops.iter().enumerate() {
            runner.play(op);
            model.play(op);
            let stats = runner.pool.stats();
            largest_max = largest_max.max(stats.max);
            prop_assert!(stats.peak <= largest_max);
            prop_assert_eq!(
                (stats.workers, stats.queued, &runner.running(), &runner.queued()),
                (model.workers, model.queued.len(), &model.running, &model.queued),
                "after step {}", step
            );
        }
        prop_assert_eq!(runner.fates(), model.fates);
    }
}
