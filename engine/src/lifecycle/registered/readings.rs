//! A registered pool or layer, as the metrics and the journal see it.

use std::mem;
use std::sync::atomic::Ordering::Relaxed;

use cofferdam_monitor::journal::{Health, Reading};

use super::Registered;
use crate::lifecycle::Engine;
use crate::lifecycle::PoolSnapshot;

#[derive(Default)]
pub(super) struct LastReading {
    /// `None` before the first reading.
    totals: Option<Reading>,
    health: Health,
}

impl Registered {
    pub fn snapshot(&self) -> PoolSnapshot {
        let (snapshot, status) = (self.source.snapshot(), self.status());
        // The watchdog's last check may be older than a return.
        let blocked = status.blocked_tasks().len().min(snapshot.busy);
        PoolSnapshot {
            id: self.id.clone(),
            health: if blocked > 0 { Health::Stuck } else { self.last_reading.lock().health },
            busy: snapshot.busy - blocked,
            blocked,
            watched: self.watch.is_some(),
            restart_recommended: status.restart_recommended(),
            ..snapshot
        }
    }

    /// Returns what has become of its requests since the last call.
    pub fn take_counts(&self) -> Reading {
        let mut totals = self.source.totals();
        let (losses, mut lost_requests) =
            (mem::take(&mut totals.losses), mem::take(&mut totals.lost_requests));
        for request in &mut lost_requests {
            request.id = self.request_id(&request.id);
        }
        // What it did before it was registered is no part of the first second.
        let before = self.last_reading.lock().totals.replace(totals.clone());
        let before = before.as_ref().unwrap_or(&totals);
        Reading {
            losses,
            lost_requests,
            finished: totals.finished.saturating_sub(before.finished),
            answered: totals.answered.saturating_sub(before.answered),
            failed: totals.failed.saturating_sub(before.failed),
            refused: totals.refused.saturating_sub(before.refused),
            abandoned: totals.abandoned.saturating_sub(before.abandoned),
            answer_time: totals.answer_time.saturating_sub(before.answer_time),
            ..Reading::default()
        }
    }

    pub fn set_health(&self, health: Health) {
        self.last_reading.lock().health = health;
    }
}

impl Engine {
    /// Counts the requests of the registered layers with the server's own.
    pub fn in_flight_anywhere(&self) -> usize {
        let layers = self.registered.iter().filter(|it| it.is_layer());
        let in_layers = layers.map(|it| it.source.snapshot()).map(|it| it.busy + it.queued);
        self.shared.in_flight.load(Relaxed) + in_layers.sum::<usize>()
    }
}
