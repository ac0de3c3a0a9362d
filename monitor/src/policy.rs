//! What to do about a pool's blocked workers: the settings of `<thread-state-notify>`.

use std::time::Duration;

/// When a worker counts as blocked, and what follows.
///
/// ```
/// # use {cofferdam_monitor::{Policy, Threshold}, std::time::Duration};
/// let policy = Policy::new(Duration::from_secs(10))
///     .interrupt(true)
///     .notify_threshold(Threshold::new(0.1)?.subject("Workers are blocked"))
///     .restart_threshold(Threshold::new(0.5)?);
/// # Ok::<(), cofferdam_monitor::RatioError>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Policy {
    pub(crate) limit: Duration,
    pub(crate) interrupt: bool,
    pub(crate) mail_timeouts: bool,
    pub(crate) notify: Threshold,
    pub(crate) restart: Threshold,
    pub(crate) max_replacements: Option<usize>,
    pub(crate) window: Duration,
    pub(crate) reminder_interval: Duration,
    pub(crate) max_reminders: u32,
}

impl Policy {
    /// A worker is blocked once its task has run for longer than `limit`
    /// (`max-thread-active-time`). A limit of zero turns everything off.
    pub fn new(limit: Duration) -> Self {
        Self {
            limit,
            interrupt: false,
            mail_timeouts: false,
            notify: Threshold::OFF,
            restart: Threshold::OFF,
            max_replacements: None,
            window: Duration::from_millis(500),
            reminder_interval: Duration::from_secs(600),
            max_reminders: 3,
        }
    }

    /// Whether to interrupt a blocked task (`interrupt-thread`). Default: no.
    pub fn interrupt(self, interrupt: bool) -> Self {
        Self { interrupt, ..self }
    }

    /// Whether timeout alerts ask for mail (`active-timeout-notification`). Default: no.
    pub fn mail_timeouts(self, mail_timeouts: bool) -> Self {
        Self { mail_timeouts, ..self }
    }

    /// Alerts past this share of blocked workers (`notify-threshold-ratio`). Default: off.
    pub fn notify_threshold(self, notify: Threshold) -> Self {
        Self { notify, ..self }
    }

    /// Recommends a restart past this share (`restart-threshold-ratio`). Default: off.
    pub fn restart_threshold(self, restart: Threshold) -> Self {
        Self { restart, ..self }
    }

    /// The most workers to add in place of blocked ones (`max-replacements`), and so how far
    /// above its max the pool may grow. Default: the pool's max.
    pub fn max_replacements(self, count: usize) -> Self {
        Self { max_replacements: Some(count), ..self }
    }

    /// How long an alert waits, so that workers that block together are reported together.
    /// Interrupts, replacements and each worker's log line do not wait. Default: 500 ms.
    pub fn window(self, window: Duration) -> Self {
        Self { window, ..self }
    }

    /// Repeats an alert every `interval` while its episode lasts, at most `count` times.
    /// Default: every 10 minutes, 3 times.
    pub fn reminders(self, interval: Duration, count: u32) -> Self {
        Self { reminder_interval: interval, max_reminders: count, ..self }
    }
}

/// A share of blocked workers that raises an alert once it is exceeded.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Threshold {
    ratio: f64,
    pub(crate) subject: Option<String>,
}

impl Threshold {
    const OFF: Self = Self { ratio: 0.0, subject: None };

    /// A threshold for blocked ÷ live workers, replacements left out. Zero or less is off.
    ///
    /// # Errors
    /// If `ratio` is not below 1.
    pub fn new(ratio: f64) -> Result<Self, RatioError> {
        if ratio < 1.0 { Ok(Self { ratio, subject: None }) } else { Err(RatioError(ratio)) }
    }

    /// Sets the alert's subject (`notify-subject`, `restart-subject`). The default names the pool.
    pub fn subject(self, subject: impl Into<String>) -> Self {
        Self { subject: Some(subject.into()), ..self }
    }

    pub(crate) fn is_exceeded(&self, blocked: usize, workers: usize) -> bool {
        self.ratio > 0.0 && blocked as f64 / workers.max(1) as f64 > self.ratio
    }
}

/// A ratio that is not below 1.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[error("a threshold ratio must be below 1, and {0} is not; write 0.5 for half of the workers")]
pub struct RatioError(f64);
