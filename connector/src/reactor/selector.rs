//! The loop of one selector thread: wait for events, fire alarms, run tasks.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};
use std::{io, mem, thread};

use slab::Slab;

use super::inbox::{Inbox, Message, TaskWaker};
use super::{LocalFuture, local, outbox, time};

/// A yield that takes this long has given a time slice to a busy neighbour, ahead of which a sleeping
/// selector would have been woken. So spinning pauses.
const LOST_SLICE: Duration = Duration::from_millis(1);
const SPIN_PAUSE: Duration = Duration::from_millis(100);
/// Tasks that wake each other run this many times at most before the next look at the sockets.
const ROUNDS_A_TURN: usize = 8;

struct Task {
    future: LocalFuture<()>,
    signal: Arc<TaskWaker>,
    waker: Waker,
    counts_as_load: bool,
    alarm: Option<Instant>,
    /// The turn in which it last ran, and the system calls that it has left in that turn.
    turn: u64,
    calls_left: u8,
}

pub(super) struct Selector {
    poll: mio::Poll,
    events: mio::Events,
    inbox: Arc<Inbox>,
    tasks: Slab<Task>,
    alarms: BTreeSet<(Instant, usize)>,
    turn: u64,
    /// Empty between rounds. They are kept for their allocations.
    runnable: Vec<usize>,
    spawned: Vec<LocalFuture<()>>,
    /// Woken tasks that have used up this turn's system calls.
    deferred: Vec<usize>,
    spin: Duration,
    /// Whether the last wait was short enough for a spin to have spared the sleep.
    spin_pays: bool,
    spin_resumes: Instant,
    select_interval: Option<Duration>,
}

impl Selector {
    pub(super) fn new(
        poll: mio::Poll,
        inbox: Arc<Inbox>,
        spin: Duration,
        select_interval: Option<Duration>,
    ) -> Self {
        let events = mio::Events::with_capacity(1024);
        Self {
            poll,
            events,
            inbox,
            tasks: Slab::new(),
            alarms: BTreeSet::new(),
            turn: 0,
            runnable: Vec::new(),
            spawned: Vec::new(),
            deferred: Vec::new(),
            spin,
            spin_pays: false,
            spin_resumes: Instant::now(),
            select_interval,
        }
    }

    pub(super) fn run(mut self) {
        while !self.inbox.is_closed() {
            self.wait_for_work();
            let now = time::advance();
            self.inbox.polled(now);
            self.events.iter().for_each(local::deliver);
            self.fire_alarms(now);
            self.read_inbox();
            self.run_turn();
        }
        // Sockets deregister through thread-locals, so they must go before the thread does.
        self.tasks.clear();
        while local::has_work() {
            local::take_spawned(&mut Vec::new());
            local::take_scheduled(&mut Vec::new());
        }
        self.inbox.discard();
    }

    fn wait_for_work(&mut self) {
        if local::has_work() || !self.inbox.messages.is_empty() {
            return self.select(Some(Duration::ZERO));
        }
        let began = Instant::now();
        if self.spin_pays && began >= self.spin_resumes && self.spin_from(began) {
            return;
        }
        let next_alarm = self.alarms.first().map(|(at, _)| at.saturating_duration_since(began));
        let limit = next_alarm.into_iter().chain(self.select_interval).min();
        self.select(if self.inbox.may_sleep() { limit } else { Some(Duration::ZERO) });
        self.spin_pays = began.elapsed() < self.spin;
    }

    /// Returns whether work came.
    fn spin_from(&mut self, began: Instant) -> bool {
        loop {
            thread::yield_now();
            self.select(Some(Duration::ZERO));
            let spent = began.elapsed();
            if spent > self.spin.saturating_add(LOST_SLICE) {
                self.spin_resumes = began + SPIN_PAUSE;
            }
            let work_came = !self.events.is_empty() || !self.inbox.messages.is_empty();
            if work_came || spent >= self.spin {
                return work_came;
            }
        }
    }

    fn select(&mut self, limit: Option<Duration>) {
        match self.poll.poll(&mut self.events, limit) {
            Err(error) if error.kind() != io::ErrorKind::Interrupted => {
                panic!("a selector cannot wait for its sockets: {error}")
            }
            _ => {}
        }
    }

    fn fire_alarms(&mut self, now: Instant) {
        while let Some(&(_, slot)) = self.alarms.first().filter(|(at, _)| *at <= now) {
            self.alarms.pop_first();
            self.tasks[slot].alarm = None;
            self.tasks[slot].waker.wake_by_ref();
        }
    }

    /// Takes only what is there now, so that other threads cannot keep sockets waiting.
    fn read_inbox(&mut self) {
        for _ in 0..self.inbox.messages.len() {
            match self.inbox.messages.pop() {
                Some(Message::Wake(slot)) => local::schedule(slot),
                Some(Message::Spawn(make)) => match contain(make) {
                    Some(future) => self.add_task(future, true),
                    None => _ = self.inbox.load.fetch_sub(1, Relaxed),
                },
                None => break,
            }
        }
    }

    fn run_turn(&mut self) {
        self.turn += 1;
        for _ in 0..ROUNDS_A_TURN {
            if !local::has_work() {
                break;
            }
            self.run_round();
        }
        outbox::send_all();
        self.deferred.drain(..).for_each(local::schedule);
    }

    /// Runs each task that is new or woken now, once.
    fn run_round(&mut self) {
        let (mut spawned, mut runnable) =
            (mem::take(&mut self.spawned), mem::take(&mut self.runnable));
        local::take_spawned(&mut spawned);
        for future in spawned.drain(..) {
            self.add_task(future, false);
        }
        local::take_scheduled(&mut runnable);
        for slot in runnable.drain(..) {
            self.run_task(slot);
        }
        (self.spawned, self.runnable) = (spawned, runnable);
    }

    fn add_task(&mut self, future: LocalFuture<()>, counts_as_load: bool) {
        let signal = TaskWaker::new(self.tasks.vacant_key(), Arc::clone(&self.inbox));
        let waker = Waker::from(Arc::clone(&signal));
        waker.wake_by_ref();
        self.tasks.insert(Task {
            future,
            signal,
            waker,
            counts_as_load,
            alarm: None,
            turn: self.turn,
            calls_left: local::CALLS_A_TURN,
        });
    }

    fn run_task(&mut self, slot: usize) {
        let Some(task) = self.tasks.get_mut(slot) else { return };
        if mem::replace(&mut task.turn, self.turn) != self.turn {
            task.calls_left = local::CALLS_A_TURN;
        }
        if task.calls_left == 0 {
            return self.deferred.push(slot);
        }
        task.signal.rearm();
        let poll = || task.future.as_mut().poll(&mut Context::from_waker(&task.waker));
        let outcome = local::with_calls(&mut task.calls_left, || contain(poll));
        let earliest = time::take_earliest();
        if outcome != Some(Poll::Pending) {
            let task = self.tasks.remove(slot);
            if let Some(at) = task.alarm {
                self.alarms.remove(&(at, slot));
            }
            if task.counts_as_load {
                self.inbox.load.fetch_sub(1, Relaxed);
            }
            contain(|| drop(task));
        } else if let Some(earliest) = earliest
            // An alarm that fires too early costs one poll, which is cheaper than moving it each time.
            && task.alarm.is_none_or(|at| earliest < at)
        {
            if let Some(at) = task.alarm.replace(earliest) {
                self.alarms.remove(&(at, slot));
            }
            self.alarms.insert((earliest, slot));
        }
    }
}

fn contain<T>(step: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(step))
        .inspect_err(|_| tracing::error!("a task on a selector panicked, and was dropped"))
        .ok()
}
