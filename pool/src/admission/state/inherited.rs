//! Hung requests that an earlier process left in the application. All times are in seconds.

use std::sync::Arc;

use super::State;
use crate::admission::record::Arrival;
use crate::admission::request::{LabelIds, Request, Risk, Stage};
use crate::admission::{Label, LabelKind};

/// The first probe waits this much longer than usual, so that a loop of restarts takes no workers.
const QUIET: f64 = 5.0;

impl State {
    pub(in crate::admission) fn inherit(
        &mut self,
        label: Label,
        name: Option<Arc<str>>,
        route: u64,
        count: usize,
    ) {
        let (now, route) = (self.now, Label::new(LabelKind::Route, route));
        let count = count.min(self.settings.places.most().saturating_sub(1));
        if !self.settings.auto_fence || count == 0 {
            return;
        }
        for _ in 0..count {
            let mut labels = LabelIds::default();
            labels.push(self.labels.refer_to(route, now));
            if label != route {
                labels.push(self.labels.refer_to(label, now));
            }
            self.latest_start += 1;
            let id = self.requests.add(Request {
                stage: Stage::Abandoned,
                labels,
                timed_by: labels[0],
                start: self.latest_start,
                started_at: now,
                late_at: now - QUIET,
                ended_at: now,
                is_predictable: true,
                is_singled_out: true,
                ..Request::default()
            });
            self.set_risk(id, Risk::Late);
            self.abandoned.push_back(id);
            let blamed = &mut self.labels[labels[labels.len() - 1]];
            (blamed.started_at, blamed.name) = (now + QUIET, name.clone());
            if label != route {
                self.labels[labels[0]].proved = self.latest_start;
            }
        }
        // Other requests were being answered, so there is a worker for them, and they will be back.
        self.capacity.prove(self.abandoned.len() + 1);
        self.latest_arrival = Arrival { number: self.latest_arrival.number + 1, at: now };
        self.review();
    }

    pub(in crate::admission) fn forget_oldest_abandoned(&mut self) {
        self.limit_abandoned(self.abandoned.len().saturating_sub(1));
    }
}
