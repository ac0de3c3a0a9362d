//! The application behind admission: its workers, their queues and its processor.

use std::collections::{BTreeSet, HashMap, VecDeque};

use fastrand::Rng;

#[derive(Clone, Copy)]
pub(crate) struct Workers {
    /// Each process has a queue of its own, as gunicorn's threaded workers do.
    pub(crate) processes: usize,
    pub(crate) threads: usize,
    /// With more requests at work than cores, all of them are slowed.
    pub(crate) cores: f64,
}

impl Workers {
    pub(crate) fn threads(threads: usize) -> Self {
        Self { processes: 1, threads, cores: f64::INFINITY }
    }
}

#[derive(Clone, Default)]
struct Process {
    busy: usize,
    backlog: VecDeque<usize>,
}

pub(crate) struct Application {
    pub(crate) workers: Workers,
    processes: Vec<Process>,
    process_of: HashMap<usize, usize>,
    /// The work that one request has had since the start, as of `now`.
    progress: f64,
    now: f64,
    /// The requests at work, by the bits of the progress at which they are done.
    working: BTreeSet<(u64, usize)>,
    rng: Rng,
}

impl Application {
    pub(crate) fn new(workers: Workers) -> Self {
        Self {
            workers,
            processes: vec![Process::default(); workers.processes],
            process_of: HashMap::new(),
            progress: 0.0,
            now: 0.0,
            working: BTreeSet::new(),
            rng: Rng::with_seed(0),
        }
    }

    fn speed(&self) -> f64 {
        (self.workers.cores / self.working.len() as f64).min(1.0)
    }

    pub(crate) fn advance(&mut self, now: f64) {
        self.progress += (now - self.now) * self.speed();
        self.now = now;
    }

    pub(crate) fn send(&mut self, request: usize) {
        let process = self.rng.usize(..self.processes.len());
        self.process_of.insert(request, process);
        self.processes[process].backlog.push_back(request);
    }

    /// A request that a free worker takes.
    pub(crate) fn take(&mut self) -> Option<usize> {
        let threads = self.workers.threads;
        let process =
            self.processes.iter_mut().find(|it| it.busy < threads && !it.backlog.is_empty())?;
        process.busy += 1;
        process.backlog.pop_front()
    }

    pub(crate) fn work(&mut self, request: usize, time: f64) {
        self.working.insert(((self.progress + time).to_bits(), request));
    }

    pub(crate) fn next_done_at(&self) -> Option<f64> {
        let left = f64::from_bits(self.working.first()?.0) - self.progress;
        Some(self.now + left.max(0.0) / self.speed())
    }

    pub(crate) fn take_done(&mut self) -> usize {
        self.working.pop_first().expect("a request is at work").1
    }

    pub(crate) fn free_worker(&mut self, request: usize) {
        if let Some(process) = self.process_of.remove(&request) {
            self.processes[process].busy -= 1;
        }
    }
}
