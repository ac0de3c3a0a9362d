//! Describing a pool before it runs.

use std::fmt::{self, Debug};
use std::ops::RangeInclusive;
use std::time::Duration;
use std::{io, thread};

use crate::limits::Sizes;
use crate::shared::Shared;
use crate::{BuildError, Growth, Panic, Policy, Pool, Queue};

type Hook = Box<dyn Fn() + Send + Sync>;
type AfterHook = Box<dyn Fn(Option<&Panic>) + Send + Sync>;
type Factory = Box<dyn Fn(usize) -> io::Result<thread::Builder> + Send + Sync>;

/// The settings that are fixed once the pool is built.
pub(crate) struct Settings {
    pub(crate) name: String,
    pub(crate) policy: Policy,
    pub(crate) prestart: bool,
    pub(crate) timing: bool,
    pub(crate) spin: Duration,
    pub(crate) hooks: Hooks,
    stack_size: Option<usize>,
    factory: Option<Factory>,
}

#[derive(Default)]
pub(crate) struct Hooks {
    pub(crate) thread_start: Vec<Hook>,
    pub(crate) thread_stop: Vec<Hook>,
    pub(crate) before_task: Vec<Hook>,
    pub(crate) after_task: Vec<AfterHook>,
}

impl Settings {
    pub(crate) fn thread(&self, number: usize) -> io::Result<thread::Builder> {
        let thread = match &self.factory {
            Some(factory) => factory(number)?,
            None => thread::Builder::new().name(format!("{}-{number}", self.name)),
        };
        Ok(match self.stack_size {
            Some(bytes) => thread.stack_size(bytes),
            None => thread,
        })
    }
}

/// The settings of a pool, from [`Pool::builder`].
///
/// Hooks of one kind run in the order that they were added. A panic in one costs neither the
/// worker nor the task.
#[must_use]
pub struct Builder {
    workers: Option<RangeInclusive<usize>>,
    queue: Queue,
    growth: Growth,
    keep_alive: Duration,
    core_timeout: bool,
    settings: Settings,
}

impl Builder {
    pub(crate) fn new(name: String) -> Self {
        Self {
            workers: None,
            queue: Queue::Bounded(1024),
            growth: Growth::default(),
            keep_alive: Duration::from_secs(60),
            core_timeout: false,
            settings: Settings {
                name,
                policy: Policy::default(),
                prestart: false,
                timing: false,
                spin: Duration::from_micros(50),
                hooks: Hooks::default(),
                stack_size: None,
                factory: None,
            },
        }
    }

    /// The core size and the max, as `core..=max`. Both default to the number of processors.
    pub fn workers(mut self, workers: RangeInclusive<usize>) -> Self {
        self.workers = Some(workers);
        self
    }

    /// Where tasks wait. The default is `Queue::Bounded(1024)`.
    pub fn queue(mut self, queue: Queue) -> Self {
        self.queue = queue;
        self
    }

    /// Whether to queue or to grow first. The default is [`Growth::QueueFirst`].
    pub fn growth(mut self, growth: Growth) -> Self {
        self.growth = growth;
        self
    }

    /// What to do with a task when the pool is full. The default is [`Policy::Abort`].
    pub fn rejection(mut self, policy: Policy) -> Self {
        self.settings.policy = policy;
        self
    }

    /// How long a worker above the core size may idle before it ends. The default is a minute.
    pub fn keep_alive(mut self, keep_alive: Duration) -> Self {
        self.keep_alive = keep_alive;
        self
    }

    /// Lets core workers end after the keep-alive too. Off by default.
    pub fn core_timeout(mut self, allow: bool) -> Self {
        self.core_timeout = allow;
        self
    }

    /// Starts the core workers at once, and after a resize, not as tasks come. Off by default.
    pub fn prestart(mut self, prestart: bool) -> Self {
        self.settings.prestart = prestart;
        self
    }

    /// How long one worker that has run out of tasks may yield before it sleeps, which spares the
    /// next task a wake-up. The default is 50 µs, and zero turns it off.
    ///
    /// It spins only while tasks have been coming about that soon and the machine has processor
    /// time to spare, and never on one processor. A join spins likewise, for up to 20 µs.
    pub fn spin(mut self, spin: Duration) -> Self {
        self.settings.spin = spin;
        self
    }

    /// Reads the clock as each task is queued, starts and ends. That fills the histograms in
    /// [`Stats`](crate::Stats) and makes the ages of running tasks exact. Off by default.
    pub fn timing(mut self, timing: bool) -> Self {
        self.settings.timing = timing;
        self
    }

    /// The size of each worker's stack. The default is that of [`std::thread`].
    pub fn stack_size(mut self, bytes: usize) -> Self {
        self.settings.stack_size = Some(bytes);
        self
    }

    /// Describes each new thread, given its number from 1. An error counts as the system refusing
    /// the thread. It may be called under the pool's lock, so it must not use the pool.
    pub fn thread_factory(
        mut self,
        factory: impl Fn(usize) -> io::Result<thread::Builder> + Send + Sync + 'static,
    ) -> Self {
        self.settings.factory = Some(Box::new(factory));
        self
    }

    /// Runs `hook` on each new worker, before its first task.
    pub fn on_thread_start(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
        self.settings.hooks.thread_start.push(Box::new(hook));
        self
    }

    /// Runs `hook` on each worker as it ends. The pool is not terminated until it returns.
    pub fn on_thread_stop(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
        self.settings.hooks.thread_stop.push(Box::new(hook));
        self
    }

    /// Runs `hook` on the worker before each task, as a part of that task.
    pub fn before_task(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
        self.settings.hooks.before_task.push(Box::new(hook));
        self
    }

    /// Runs `hook` on the worker after each task, with its panic if any, before its handle
    /// resolves.
    pub fn after_task(mut self, hook: impl Fn(Option<&Panic>) + Send + Sync + 'static) -> Self {
        self.settings.hooks.after_task.push(Box::new(hook));
        self
    }

    /// Makes the pool.
    ///
    /// # Errors
    /// The sizes or the name are impossible, or a thread that was to start at once was refused.
    pub fn build(self) -> Result<Pool, BuildError> {
        let Self { workers, queue, growth, keep_alive, core_timeout, settings } = self;
        let (core, max) = Sizes::check(&workers.unwrap_or_else(one_per_processor))?;
        if settings.name.contains('\0') {
            return Err(BuildError::Name(settings.name));
        }
        let sizes = Sizes {
            core,
            max,
            queue,
            growth,
            keep_alive,
            core_timeout,
            replacements: 0,
            replaced: 0,
        };
        let pool = Pool::new(Shared::new(settings, sizes));
        pool.shared().start_missing_workers().map_err(BuildError::Spawn)?;
        Ok(pool)
    }
}

fn one_per_processor() -> RangeInclusive<usize> {
    let processors = thread::available_parallelism().map_or(1, usize::from);
    processors..=processors
}

impl Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("name", &self.settings.name)
            .field("workers", &self.workers)
            .field("queue", &self.queue)
            .finish_non_exhaustive()
    }
}
