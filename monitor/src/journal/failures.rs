//! Finds the routes that mostly fail.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Loss;
use super::cause::{CauseKind, Certainty, Culprit, Symptom, Trouble};

/// A route fails once its 5xx lead its other answers by this many. Stray errors never do.
const LEAD: u64 = 3;
/// A route that is no longer asked fails for three of its usual gaps, within these bounds.
const SHORTEST_MEMORY: Duration = Duration::from_secs(10);
const LONGEST_MEMORY: Duration = Duration::from_secs(60);

#[derive(Debug, Default)]
pub(super) struct FailingRoutes(BTreeMap<String, Tally>);

#[derive(Debug)]
struct Tally {
    since: Duration,
    last_failure: Duration,
    /// The rounds that had a failure.
    rounds: u32,
    lead: u64,
}

impl FailingRoutes {
    pub(super) fn update<'a>(
        &mut self,
        now: Duration,
        failures: impl Iterator<Item = &'a Loss>,
        successes: &[(String, u64)],
    ) -> impl Iterator<Item = Trouble> {
        for loss in failures {
            let Some(route) = loss.route.clone() else { continue };
            let since = now.saturating_sub(loss.age);
            let first = Tally { since, last_failure: now, rounds: 1, lead: 0 };
            let tally = self.0.entry(route).or_insert(first);
            tally.rounds += u32::from(tally.last_failure != now);
            tally.last_failure = now;
            tally.lead += loss.count;
        }
        for (route, count) in successes.iter().filter(|(_, count)| *count > 0) {
            if let Some(tally) = self.0.get_mut(route) {
                tally.lead = tally.lead.saturating_sub(*count);
            }
        }
        self.0.retain(|_, tally| {
            // So that a few answers show the cure, however long the route has failed.
            tally.lead = tally.lead.min(LEAD);
            tally.lead > 0 && now.saturating_sub(tally.last_failure) < LONGEST_MEMORY
        });
        self.0.iter().filter(move |(_, tally)| tally.is_failing(now)).map(move |(route, tally)| {
            Trouble {
                culprit: Culprit::new(CauseKind::Route, route, now),
                symptom: Symptom::Fail,
                certainty: Certainty::Known,
                since: tally.since,
            }
        })
    }
}

impl Tally {
    fn is_failing(&self, now: Duration) -> bool {
        let gap = self.last_failure.saturating_sub(self.since) / self.rounds;
        self.lead >= LEAD && now.saturating_sub(self.last_failure) < SHORTEST_MEMORY.max(3 * gap)
    }
}
