//! The health, incidents and history of every pool, made from one [`Reading`] a second.
//!
//! Nothing here reads a clock. Every `now` is a time since the Unix epoch that never goes back.

mod health;
mod history;
mod incident;
mod incident_log;
mod reading;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::time::Duration;

pub use health::Health;
use health::HealthTracker;
pub use history::{History, Point};
pub use incident::{Action, Incident, Peak};
use incident_log::IncidentLog;
pub use reading::{Fence, Reading, RequestSample};

/// A pool that has had no reading for this long has been removed. A redeploy takes less.
const FORGET_AFTER: Duration = Duration::from_secs(60);

/// What is known about the recent past of a server's pools.
#[derive(Debug, Default)]
pub struct Journal {
    pools: HashMap<String, PoolRecord>,
    incidents: IncidentLog,
}

#[derive(Debug)]
struct PoolRecord {
    health: HealthTracker,
    history: History,
    last_read: Duration,
}

impl Journal {
    /// Takes in one pool's reading, and returns the pool's health.
    pub fn record(&mut self, now: Duration, pool: &str, reading: &Reading) -> Health {
        let record = self.pools.entry(pool.to_owned()).or_insert_with(|| PoolRecord {
            health: HealthTracker::new(now),
            history: History::default(),
            last_read: now,
        });
        record.last_read = now;
        let verdict = record.health.judge(now, reading);
        record.history.add(now, reading, verdict.health);
        self.incidents.record(now, pool, reading, verdict);
        verdict.health
    }

    /// Call this after each round of readings. It ends the incidents that are over, and returns
    /// a copy of each one that has begun or ended since the last call.
    pub fn finish_round(&mut self, now: Duration) -> Vec<Incident> {
        self.pools.retain(|_, record| now.saturating_sub(record.last_read) < FORGET_AFTER);
        self.incidents.finish_round(now)
    }

    /// Adds what an operator did to the open incidents of `pool`, or of every pool.
    pub fn note_action(&mut self, now: Duration, pool: Option<&str>, description: &str) {
        self.incidents.note_action(now, pool, description);
    }

    /// The last 1,000 incidents, newest first.
    pub fn incidents(&self) -> impl Iterator<Item = &Incident> {
        self.incidents.newest_first()
    }

    /// The last hour of a pool's figures.
    pub fn history(&self, pool: &str) -> Option<&History> {
        self.pools.get(pool).map(|record| &record.history)
    }
}
