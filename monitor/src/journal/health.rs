//! Decides a pool's health from its last few readings.

use std::collections::VecDeque;
use std::fmt;
use std::time::Duration;

use super::Reading;

/// A full pool that finishes nothing for this long is stuck.
const STUCK_AFTER: Duration = Duration::from_secs(10);
/// Older answers are never recent.
const RECENT: Duration = Duration::from_secs(10);
/// A busy pool is judged on fewer seconds, as soon as they hold this many answers.
const ENOUGH_ANSWERS: u64 = 20;
/// One or two errors in a quiet pool do not make it a failing one.
const FEWEST_FAILURES: u64 = 3;
/// A refusal keeps a pool `refusing` for this long, so that the verdict does not flicker.
const REFUSING_FOR: Duration = Duration::from_secs(3);

/// The verdict on a pool, from best to worst. The worst one that applies is given.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
pub enum Health {
    /// None of the others applies.
    #[default]
    Well,
    /// Requests wait for a place.
    Queueing,
    /// Requests are being turned away.
    Refusing,
    /// A route is fenced.
    Fenced,
    /// Most recent answers are 5xx of the handler or upstream.
    Failing,
    /// Workers are blocked, or the pool is full and has finished nothing for 10 s.
    Stuck,
}

impl Health {
    /// Every verdict, from best to worst.
    pub const ALL: [Self; 6] =
        [Self::Well, Self::Queueing, Self::Refusing, Self::Fenced, Self::Failing, Self::Stuck];

    /// Its name in lower case.
    pub fn label(self) -> &'static str {
        match self {
            Self::Well => "well",
            Self::Queueing => "queueing",
            Self::Refusing => "refusing",
            Self::Fenced => "fenced",
            Self::Failing => "failing",
            Self::Stuck => "stuck",
        }
    }
}

impl fmt::Display for Health {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.label())
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Verdict {
    pub(super) health: Health,
    /// When the trouble began, which may be before it could be recognised.
    pub(super) since: Duration,
}

#[derive(Clone, Copy, Debug)]
struct Counts {
    at: Duration,
    answered: u64,
    failed: u64,
}

#[derive(Debug)]
pub(super) struct HealthTracker {
    /// Newest first.
    recent: VecDeque<Counts>,
    /// When the pool last finished a request, had a free place, or became full.
    last_progress: Duration,
    was_full: bool,
    last_refusal: Option<Duration>,
    was_fenced: bool,
}

impl HealthTracker {
    pub(super) fn new(now: Duration) -> Self {
        Self {
            recent: VecDeque::new(),
            last_progress: now,
            was_full: false,
            last_refusal: None,
            was_fenced: false,
        }
    }

    pub(super) fn judge(&mut self, now: Duration, reading: &Reading) -> Verdict {
        self.remember(now, reading);
        let (health, since) = if now.saturating_sub(self.last_progress) >= STUCK_AFTER {
            (Health::Stuck, self.last_progress)
        } else if reading.blocked > 0 {
            (Health::Stuck, now)
        } else if let Some(since) = self.failing_since() {
            (Health::Failing, since)
        } else if reading.is_fenced() {
            (Health::Fenced, now)
        } else if self.last_refusal.is_some_and(|at| now.saturating_sub(at) < REFUSING_FOR) {
            (Health::Refusing, now)
        } else if reading.queued > 0 {
            (Health::Queueing, now)
        } else {
            (Health::Well, now)
        };
        Verdict { health, since }
    }

    fn remember(&mut self, now: Duration, reading: &Reading) {
        let Reading { answered, failed, refused, .. } = *reading;
        self.recent.push_front(Counts { at: now, answered, failed });
        self.recent.retain(|counts| now.saturating_sub(counts.at) <= RECENT);

        let is_full = reading.running >= reading.places.max(1);
        if reading.finished > 0 || !is_full || !self.was_full {
            self.last_progress = now;
        }
        self.was_full = is_full;

        // A fence's refusals belong to the fence, even those counted just after it lifts.
        let is_fenced = reading.is_fenced();
        if is_fenced || self.was_fenced {
            self.last_refusal = None;
        } else if refused > 0 {
            self.last_refusal = Some(now);
        }
        self.was_fenced = is_fenced;
    }

    fn failing_since(&self) -> Option<Duration> {
        let (mut answered, mut failed, mut since) = (0, 0, None);
        for counts in &self.recent {
            answered += counts.answered;
            failed += counts.failed;
            if counts.failed > 0 {
                since = Some(counts.at);
            }
            if answered >= ENOUGH_ANSWERS {
                break;
            }
        }
        since.filter(|_| failed >= FEWEST_FAILURES && 2 * failed > answered)
    }
}
