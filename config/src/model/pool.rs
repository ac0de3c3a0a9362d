use std::time::Duration;

/// A pool of workers, on any level.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Pool {
    /// `connection/NAME`, `host/NAME` or `context/APP/NAME`.
    pub id: String,
    /// The `NAME` in the id.
    pub name: String,
    /// Workers that are kept when idle. At most `max`.
    pub min: usize,
    /// The most workers. At least 1.
    pub max: usize,
    /// How long a worker above `min` may idle.
    pub max_idle_time: Option<Duration>,
    /// How many requests may wait. `None` is unbounded, and 0 is no queue.
    pub max_queue: Option<usize>,
    /// How long a request may wait.
    pub max_queue_wait: Option<Duration>,
    /// How many requests of one client may run or wait.
    pub max_per_client: Option<usize>,
    /// `<thread-state-notify>`. `None` if it is absent or its time limit is off.
    pub watchdog: Option<Watchdog>,
    /// `<auto-fence>`: learn the routes, and keep one that hangs from taking the others' places.
    pub auto_fence: bool,
    /// `<fence-by>`.
    pub fence_by: Option<FenceBy>,
}

/// The header or query parameter whose value is part of a route. A bare name sets both, and the
/// header counts if a request has it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FenceBy {
    /// A valid header name.
    pub header: Option<String>,
    /// The name of a query parameter.
    pub query: Option<String>,
}

/// A `<thread-state-notify>` that is switched on.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Watchdog {
    /// A worker that has run one handler for longer is blocked. Above zero.
    pub max_thread_active_time: Duration,
    /// Interrupt the blocked task.
    pub interrupt_thread: bool,
    /// Mail about each timeout.
    pub active_timeout_notification: bool,
    /// Mail when this share of the workers is exceeded. Above 0, and at most 1 for all of them.
    pub notify_threshold_ratio: Option<f64>,
    /// The subject of that mail, on one line.
    pub notify_subject: Option<String>,
    /// Recommend a restart when this share is exceeded. Between 0 and 1, both excluded.
    pub restart_threshold_ratio: Option<f64>,
    /// The subject of that mail, on one line.
    pub restart_subject: Option<String>,
    /// How many workers may start above `max`, in place of blocked ones.
    pub max_replacements: Option<usize>,
}
