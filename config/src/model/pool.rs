use serde::{Deserialize, Serialize};

/// A pool of workers, on any level.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Pool {
    /// `connection/NAME`, `host/NAME` or `context/APP/NAME`.
    pub id: String,
    /// The `NAME` in the id.
    pub name: String,
    /// What its element holds.
    pub settings: PoolSettings,
}

/// A pool's settings, as a file, the admin API or the command's flags give them.
///
/// Each field is named after its element, and its comment is the help of its flag. Times are in
/// milliseconds, and `None` leaves the server's default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(feature = "clap", derive(clap::Args), command(about = None, long_about = None))]
// clap finds no members itself in a struct that flattens another.
#[cfg_attr(feature = "clap", group(multiple = true, args = ["min", "max"]))]
#[non_exhaustive]
pub struct PoolSettings {
    /// The workers that the pool always keeps
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", required = false, requires = "max"))]
    pub min: usize,
    /// The most workers
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", required = false, requires = "min"))]
    pub max: usize,
    /// How many requests may wait for a worker. -1 is no limit
    #[cfg_attr(
        feature = "clap",
        arg(long, value_name = "N", requires = "max", allow_negative_numbers = true)
    )]
    pub max_queue: Option<i64>,
    /// How long a request may wait before it gets 503
    #[cfg_attr(feature = "clap", arg(long, value_name = "TIME", requires = "max", value_parser = parse_millis))]
    pub max_queue_wait: Option<u64>,
    /// How long a worker above the min may idle
    #[cfg_attr(feature = "clap", arg(long, value_name = "TIME", requires = "max", value_parser = parse_millis))]
    pub max_idle_time: Option<u64>,
    /// How many requests of one client may run or wait
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", requires = "max"))]
    pub max_per_client: Option<usize>,
    /// Learn the pool's routes, and fence off one that hangs
    #[cfg_attr(feature = "clap", arg(long, requires = "max"))]
    #[serde(default)]
    pub auto_fence: bool,
    /// Make this header's value part of the route
    #[cfg_attr(feature = "clap", arg(long, value_name = "NAME", requires = "auto_fence"))]
    pub fence_by_header: Option<String>,
    /// Make this query parameter's value part of the route, unless the request has that header
    #[cfg_attr(feature = "clap", arg(long, value_name = "NAME", requires = "auto_fence"))]
    pub fence_by_query: Option<String>,
    /// Report what fences would do, and refuse or delay nothing
    #[cfg_attr(feature = "clap", arg(long, requires = "max"))]
    #[serde(default)]
    pub observe: bool,
    /// Tell clients apart by `header:NAME`, `cookie:NAME` or `address`
    #[cfg_attr(feature = "clap", arg(long, value_name = "SOURCE", requires = "max"))]
    pub client_by: Option<String>,
    /// Have these requests, such as `POST /checkout`, go first and be given up last. It may repeat
    #[cfg_attr(feature = "clap", arg(long, value_name = "PATTERN", requires = "max"))]
    #[serde(default)]
    pub important: Vec<String>,
    /// The watchdog, if its time limit is on.
    #[cfg_attr(feature = "clap", command(flatten, next_help_heading = "Watchdog"))]
    pub thread_state_notify: Option<Watchdog>,
}

impl PoolSettings {
    /// How many requests may wait. `None` is unbounded, and 0 is no queue.
    pub fn queue_limit(&self) -> Option<usize> {
        self.max_queue?.try_into().ok()
    }
}

#[cfg(feature = "clap")]
const WATCHED: &str = "max_thread_active_time";

/// `<thread-state-notify>`, in the manner of [`PoolSettings`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(feature = "clap", derive(clap::Args), command(about = None, long_about = None))]
#[non_exhaustive]
pub struct Watchdog {
    /// Watch the pool: a worker is blocked once its handler has run this long
    #[cfg_attr(feature = "clap", arg(long, value_name = "TIME", required = false, requires = "max", value_parser = parse_millis))]
    pub max_thread_active_time: u64,
    /// Interrupt a blocked worker's task
    #[cfg_attr(feature = "clap", arg(long, requires = WATCHED))]
    #[serde(default)]
    pub interrupt_thread: bool,
    /// Mail about each timeout
    #[cfg_attr(feature = "clap", arg(long, requires = WATCHED))]
    #[serde(default)]
    pub active_timeout_notification: bool,
    /// Mail when the share of blocked workers exceeds this. 1 is all of them
    #[cfg_attr(feature = "clap", arg(long, value_name = "RATIO", requires = WATCHED))]
    pub notify_threshold_ratio: Option<f64>,
    /// The subject of that mail
    #[cfg_attr(
        feature = "clap",
        arg(long, value_name = "TEXT", requires = "notify_threshold_ratio")
    )]
    pub notify_subject: Option<String>,
    /// Recommend a restart when the share of blocked workers exceeds this
    #[cfg_attr(feature = "clap", arg(long, value_name = "RATIO", requires = WATCHED))]
    pub restart_threshold_ratio: Option<f64>,
    /// The subject of that mail
    #[cfg_attr(
        feature = "clap",
        arg(long, value_name = "TEXT", requires = "restart_threshold_ratio")
    )]
    pub restart_subject: Option<String>,
    /// How many workers may start above the max, in place of blocked ones
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", requires = WATCHED))]
    pub max_replacements: Option<usize>,
}

/// Reads a flag's time: milliseconds, as in a file, or a time with a unit, such as `5s`.
///
/// # Errors
/// If it is neither.
#[cfg(feature = "clap")]
pub fn parse_millis(text: &str) -> Result<u64, Box<dyn std::error::Error + Send + Sync>> {
    match text.parse() {
        Ok(millis) => Ok(millis),
        Err(_) => Ok(humantime::parse_duration(text)?.as_millis().try_into()?),
    }
}
