//! The hung requests that stay in an application when the server in front of it restarts.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use cofferdam_engine::bulkhead::Bulkhead;
use cofferdam_pool::admission::{Label, LabelKind};
use serde::{Deserialize, Serialize};

const KINDS: [(LabelKind, &str); 10] = [
    (LabelKind::Url, "url"),
    (LabelKind::Operation, "operation"),
    (LabelKind::Parameter, "parameter"),
    (LabelKind::Route, "route"),
    (LabelKind::Client, "client"),
    (LabelKind::Address, "address"),
    (LabelKind::Prefix, "prefix"),
    (LabelKind::Host, "host"),
    (LabelKind::Network, "network"),
    (LabelKind::Agent, "agent"),
];

/// Room for a probe is made after this long, or after the longer time if it may take the last worker.
const PROBE_AFTER: Duration = Duration::from_secs(10);
const RISKY_PROBE_AFTER: Duration = Duration::from_secs(60);

/// The late requests of one blamed label.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct HungRequests {
    kind: String,
    number: u64,
    name: Option<String>,
    route: u64,
    count: usize,
}

impl HungRequests {
    /// A handler's own threads end with the process, so only proxied requests count.
    pub(super) fn of(bulkhead: &Bulkhead) -> Vec<Self> {
        let most = bulkhead.held.all().len() + bulkhead.admission.stats().abandoned;
        let hung = bulkhead.admission.blamed(Instant::now()).into_iter().filter_map(|blame| {
            Some(Self {
                kind: KINDS.iter().find(|(kind, _)| *kind == blame.label.kind)?.1.into(),
                number: blame.label.number,
                name: blame.name.as_deref().map(str::to_owned),
                route: blame.route,
                count: blame.late.min(most),
            })
        });
        hung.filter(|it| it.count > 0).collect()
    }

    /// `renumber` gives the number that a saved route has in this process.
    pub(super) fn restore(
        self,
        bulkhead: &Arc<Bulkhead>,
        renumber: impl Fn(u64) -> u64,
    ) -> Option<Inherited> {
        let (kind, route) = (KINDS.iter().find(|it| it.1 == self.kind)?.0, renumber(self.route));
        let label = Label::new(kind, if kind == LabelKind::Route { route } else { self.number });
        let since = Instant::now();
        bulkhead.admission.inherit(label, self.name.map(Into::into), route, self.count, since);
        Some(Inherited { bulkhead: Arc::downgrade(bulkhead), label, since, refused: 0 })
    }
}

/// A blamed label whose requests no connection of this process leads to. Their end cannot be seen.
pub(super) struct Inherited {
    bulkhead: Weak<Bulkhead>,
    label: Label,
    since: Instant,
    refused: u64,
}

impl Inherited {
    /// Sees to it that one request gets through, since only that can show a cure. Call it once a
    /// second. Returns false when there is no more to do.
    pub(super) fn make_room_for_probe(&mut self) -> bool {
        let Some(bulkhead) = self.bulkhead.upgrade() else { return false };
        let (admission, stats) = (&bulkhead.admission, bulkhead.admission.stats());
        let blamed = admission.blamed(Instant::now());
        let Some(blame) = blamed.iter().find(|it| it.label == self.label) else {
            return stats.abandoned > 0;
        };
        let is_asked = std::mem::replace(&mut self.refused, blame.refused) < blame.refused;
        let is_number_given = stats.places == *bulkhead.settings.load().size.end();
        let has_spare = is_number_given && stats.abandoned + stats.late + 2 <= stats.places;
        let is_due =
            self.since.elapsed() >= if has_spare { PROBE_AFTER } else { RISKY_PROBE_AFTER };
        if is_due && blame.running == 0 && (is_asked || stats.queued > 0) {
            admission.forget_oldest_abandoned();
        }
        true
    }
}
