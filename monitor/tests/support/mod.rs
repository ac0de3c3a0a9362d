//! A pool that does as it is told, the log, and a patient wait.

#![allow(dead_code, reason = "each test program uses a part")]

pub(crate) mod smtp;

use std::sync::{Arc, Mutex, Once};
use std::time::{Duration, Instant};
use std::{io, thread};

use cofferdam_monitor::journal::{BlamedLabel, Journal, Reading};
use cofferdam_monitor::{LOG_TARGET, Policy, PoolSample, TaskSample, Watched, WorkerSample};

pub(crate) const PATIENCE: Duration = Duration::from_secs(20);

#[track_caller]
pub(crate) fn eventually(what: &str, mut is_true: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !is_true() {
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(5));
    }
}

/// Alerts on the tasks of a [`FakePool`] at the first check.
pub(crate) fn eager_policy() -> Policy {
    Policy::new(Duration::from_secs(1)).window(Duration::ZERO).mail_timeouts(true)
}

/// One worker, which has been on task 7 for a minute.
#[derive(Default)]
pub(crate) struct FakePool {
    pub(crate) subject: String,
    pub(crate) samples: Mutex<usize>,
    pub(crate) interrupts: Mutex<Vec<u64>>,
    pub(crate) replacements: Mutex<usize>,
}

impl FakePool {
    pub(crate) fn stuck_on(subject: &str) -> Arc<Self> {
        Arc::new(Self { subject: subject.to_owned(), ..Self::default() })
    }
}

impl Watched for FakePool {
    fn sample(&self, _now: Instant) -> PoolSample {
        *self.samples.lock().unwrap() += 1;
        let task = TaskSample::new(7, Duration::from_secs(60)).subject(self.subject.clone());
        PoolSample::new(1, 1, [WorkerSample::new("worker-1").task(task)])
    }

    fn interrupt(&self, task: u64) {
        self.interrupts.lock().unwrap().push(task);
    }

    fn set_replacements(&self, count: usize) {
        *self.replacements.lock().unwrap() = count;
    }
}

static LOGGED: Mutex<Vec<u8>> = Mutex::new(Vec::new());

/// The log of the whole test program. Tests find their own lines by the pool's id.
pub(crate) struct Log;

impl Log {
    pub(crate) fn capture() -> Self {
        static INSTALL: Once = Once::new();
        INSTALL.call_once(|| tracing_subscriber::fmt().with_writer(|| Log).init());
        Log
    }

    pub(crate) fn lines_with(&self, words: &[&str]) -> Vec<String> {
        let text = String::from_utf8(LOGGED.lock().unwrap().clone()).unwrap();
        let has_all = |line: &&str| words.iter().all(|word| line.contains(word));
        text.lines().filter(has_all).map(str::to_owned).collect()
    }

    #[track_caller]
    pub(crate) fn wait_for(&self, words: &[&str]) {
        let words = [words, &[LOG_TARGET]].concat();
        eventually(&format!("a line with {words:?}"), || !self.lines_with(&words).is_empty());
    }
}

impl io::Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        LOGGED.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The alerts of an incident in which `route` hangs: for its start, and for its end.
pub(crate) fn alerts_of_a_hang(pool: &str, route: &str) -> [cofferdam_monitor::Alert; 2] {
    let (mut journal, second) = (Journal::default(), Duration::from_secs(1));
    let blamed =
        BlamedLabel { value: route.into(), route: route.into(), age: second, ..Default::default() };
    journal.record(second, pool, &Reading { blamed: vec![blamed], ..Reading::default() });
    let mut changes = (1..10).flat_map(|round| journal.finish_round(round * second));
    [(); 2].map(|()| cofferdam_monitor::Alert::of_incident(changes.next().unwrap()))
}
