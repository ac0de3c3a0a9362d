//! The health, incidents and history of every pool, made from one [`Reading`] a second.
//!
//! Nothing here reads a clock. Every `now` is a time since the Unix epoch that never goes back.

mod cause;
mod diagnosis;
mod failures;
mod health;
mod history;
mod incident;
mod incident_log;
mod reading;
mod relation;
mod returning;
mod sentence;
#[cfg(test)]
pub(crate) mod tests;

use std::collections::HashMap;
use std::time::Duration;

pub use cause::{CauseKind, Symptom};
use diagnosis::Diagnostician;
pub use health::Health;
use health::HealthTracker;
pub use history::{History, Point};
pub use incident::{Action, Incident, Losses, Peak};
use incident_log::IncidentLog;
pub use reading::{BlamedLabel, Fate, LateRequest, Loss, Reading, RequestSample, UpstreamReading};

/// A pool that has had no reading for this long has been removed. A redeploy takes less.
const FORGET_AFTER: Duration = Duration::from_secs(60);

/// What is known about the recent past of a server's pools.
#[derive(Debug, Default)]
pub struct Journal {
    pools: HashMap<String, PoolRecord>,
    incidents: IncidentLog,
    are_incidents_stopped: bool,
}

#[derive(Debug)]
struct PoolRecord {
    health: HealthTracker,
    diagnostician: Diagnostician,
    history: History,
    last_read: Duration,
}

impl Journal {
    /// Takes in one pool's reading, and returns the pool's health.
    pub fn record(&mut self, now: Duration, pool: &str, reading: &Reading) -> Health {
        let record = self.pools.entry(pool.to_owned()).or_insert_with(|| PoolRecord {
            health: HealthTracker::new(now),
            diagnostician: Diagnostician::default(),
            history: History::default(),
            last_read: now,
        });
        record.last_read = now;
        let verdict = record.health.judge(now, reading);
        record.history.add(now, reading, verdict.health);
        if !self.are_incidents_stopped {
            let diagnosis = record.diagnostician.diagnose(now, pool, reading, verdict);
            self.incidents.record(now, pool, reading, diagnosis);
        }
        verdict.health
    }

    /// Call this after each round of readings. It ends the incidents that are over, and returns
    /// a copy of each one that has begun or ended since the last call.
    pub fn finish_round(&mut self, now: Duration) -> Vec<Incident> {
        self.pools.retain(|_, record| now.saturating_sub(record.last_read) < FORGET_AFTER);
        if self.are_incidents_stopped { Vec::new() } else { self.incidents.finish_round(now) }
    }

    /// From now on no incident begins, changes or ends. Health and history are still kept.
    pub fn stop_incidents(&mut self) {
        self.are_incidents_stopped = true;
    }

    /// Adds what an operator did to the open incidents of `pool`, or of every pool.
    pub fn note_action(&mut self, now: Duration, pool: Option<&str>, description: &str) {
        self.incidents.note_action(now, pool, description);
    }

    /// The last 1,000 incidents, newest first.
    pub fn incidents(&self) -> impl Iterator<Item = &Incident> {
        self.incidents.newest_first()
    }

    /// Takes over the incidents of an earlier process, before the first reading. One that was open
    /// goes on if its trouble is seen again soon, and ends otherwise.
    pub fn restore(&mut self, now: Duration, incidents: impl IntoIterator<Item = Incident>) {
        self.incidents.restore(now, incidents);
    }

    /// The histories of all pools.
    pub fn histories(&self) -> impl Iterator<Item = &History> {
        self.pools.values().map(|record| &record.history)
    }

    /// The last hour of a pool's figures.
    pub fn history(&self, pool: &str) -> Option<&History> {
        self.pools.get(pool).map(|record| &record.history)
    }
}
