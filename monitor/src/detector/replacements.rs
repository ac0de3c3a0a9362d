//! How many replacements a pool needs, and how many of its workers are not replacements.

use super::Blocked;
use crate::{Policy, PoolSample};

/// Tells replacements from ordinary workers by counting, since a pool need not mark them.
#[derive(Debug, Default)]
pub(super) struct ReplacementPlanner {
    ordinary: usize,
    /// The most replacements asked for since workers began to block. One that is no longer
    /// needed may be slow to retire, and must not count as an ordinary worker meanwhile.
    most_replacements: usize,
}

pub(super) struct Plan {
    pub(super) replacements: usize,
    /// The workers that are not replacements: the denominator of the ratios. It is at least the
    /// pool's min, which a pool that starts its workers lazily reaches once one is replaced.
    pub(super) ordinary: usize,
}

impl ReplacementPlanner {
    pub(super) fn plan(&mut self, policy: &Policy, pool: &PoolSample, blocked: &[Blocked]) -> Plan {
        if blocked.is_empty() {
            self.most_replacements = 0;
        }
        let live = pool.workers.len();
        // Workers that end are taken to be the replacements first.
        let still_there = if self.most_replacements == 0 { 0 } else { self.ordinary.min(live) };
        let ordinary = live.saturating_sub(self.most_replacements).max(still_there);
        self.ordinary = ordinary.max(pool.min).min(pool.max);

        let replaceable = blocked.iter().filter(|blocked| blocked.task.replaceable).count();
        let spare = self.ordinary.saturating_sub(pool.min);
        // A pool whose min is 0 asks for no unblocked worker.
        let allowed = if pool.min == 0 { 0 } else { policy.max_replacements.unwrap_or(pool.max) };
        let replacements = replaceable.saturating_sub(spare).min(allowed);
        self.most_replacements = self.most_replacements.max(replacements);
        Plan { replacements, ordinary: self.ordinary }
    }
}
