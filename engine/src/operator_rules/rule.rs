//! One rule, and its counts.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant, SystemTime};

use cofferdam_router::{Candidate, RequestPattern};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::bulkhead::Refusal;

const SECOND: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "lowercase")]
pub enum Action {
    Block,
    /// The limits are for all of its requests together.
    Limit {
        at_once: Option<NonZeroU32>,
        per_second: Option<NonZeroU32>,
    },
    /// No fence holds its requests back.
    Exempt,
    /// Its requests go first, and are given up last.
    Prefer,
}

pub struct Rule {
    pub id: u64,
    pub action: Action,
    pub target: RequestPattern,
    pub since: SystemTime,
    pub until: Option<SystemTime>,
    pub matched: AtomicU64,
    pub refused: AtomicU64,
    /// Its requests that run or wait.
    at_once: AtomicU32,
    /// When the requests so far would have passed, had they come evenly at the allowed rate.
    rate_spent_until: Mutex<Option<Instant>>,
}

/// Counts a request against a limit until it is dropped.
pub(crate) struct Permit(Arc<Rule>);

impl Rule {
    pub fn new(
        id: u64,
        action: Action,
        target: RequestPattern,
        since: SystemTime,
        until: Option<SystemTime>,
    ) -> Arc<Self> {
        let (matched, refused, at_once, rate_spent_until) = Default::default();
        Arc::new(Self {
            id,
            action,
            target,
            since,
            until,
            matched,
            refused,
            at_once,
            rate_spent_until,
        })
    }

    pub(super) fn has_ended(&self, now: SystemTime) -> bool {
        self.until.is_some_and(|until| now >= until)
    }

    /// An odd spelling must neither escape a restriction nor gain a favour.
    pub(super) fn takes(&self, request: &Candidate<'_>) -> bool {
        let is_taken = match self.action {
            Action::Block | Action::Limit { .. } => self.target.may_match(request),
            Action::Exempt | Action::Prefer => self.target.matches(request),
        };
        if is_taken {
            self.matched.fetch_add(1, Relaxed);
        }
        is_taken
    }

    pub(super) fn refuse(&self) -> Refusal {
        self.refused.fetch_add(1, Relaxed);
        match self.action {
            Action::Block if self.target.is_client() => Refusal::BlockedClient,
            Action::Block => Refusal::Blocked,
            _ => Refusal::Limited,
        }
    }

    /// One second's worth of requests may come in a burst.
    pub(super) fn spend_rate(&self, now: Instant) -> Result<(), Refusal> {
        let Action::Limit { per_second: Some(rate), .. } = self.action else { return Ok(()) };
        let mut spent_until = self.rate_spent_until.lock();
        let next = spent_until.map_or(now, |it| it.max(now)) + SECOND / rate.get();
        if next > now + SECOND {
            return Err(self.refuse());
        }
        *spent_until = Some(next);
        Ok(())
    }

    /// Undoes [`spend_rate`](Self::spend_rate), for a request that another rule has refused.
    pub(super) fn refund_rate(&self) {
        if let Action::Limit { per_second: Some(rate), .. } = self.action
            && let Some(spent_until) = &mut *self.rate_spent_until.lock()
        {
            *spent_until -= SECOND / rate.get();
        }
    }

    pub(super) fn permit(self: &Arc<Self>) -> Result<Permit, Refusal> {
        let before = self.at_once.fetch_add(1, Relaxed);
        let permit = Permit(Arc::clone(self));
        match self.action {
            Action::Limit { at_once: Some(most), .. } if before >= most.get() => Err(self.refuse()),
            _ => Ok(permit),
        }
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.0.at_once.fetch_sub(1, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_allows_one_burst_and_then_an_even_flow() {
        let action = Action::Limit { at_once: None, per_second: NonZeroU32::new(10) };
        let rule = Rule::new(1, action, "/".parse().unwrap(), SystemTime::now(), None);
        let start = Instant::now();
        let passed_at = |millis| {
            let now = start + Duration::from_millis(millis);
            (0..50).filter(|_| rule.spend_rate(now).is_ok()).count()
        };
        assert_eq!([0, 50, 100, 400, 60_000].map(passed_at), [10, 0, 1, 3, 10]);
        rule.refund_rate();
        assert_eq!(passed_at(60_000), 1);
    }
}
