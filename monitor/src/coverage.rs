//! Finds the watchdog's episodes that an incident has told of already.

use std::collections::{HashMap, HashSet};

use crate::journal::Symptom;
use crate::{Alert, AlertKind, Phase};

#[derive(Default)]
pub(crate) struct Coverage {
    /// The pool of each open incident that has been sent as a hang, by its id.
    hangs: HashMap<u64, String>,
    episodes: HashSet<(String, AlertKind)>,
}

impl Coverage {
    /// Takes in each alert, and returns whether it is covered. All those of one episode are alike.
    pub(crate) fn note(&mut self, alert: &Alert) -> bool {
        if let Some(incident) = alert.incident() {
            if incident.ended.is_some() {
                self.hangs.remove(&incident.id);
            } else if incident.is_announced && incident.symptom == Symptom::Hang {
                self.hangs.insert(incident.id, alert.pool.clone());
            }
            return false;
        }
        let episode = (alert.pool.clone(), alert.kind);
        match alert.phase {
            Phase::Raised => {
                self.episodes.remove(&episode);
                let has_hang = self.hangs.values().any(|pool| *pool == alert.pool);
                has_hang && alert.kind != AlertKind::Restart && self.episodes.insert(episode)
            }
            Phase::Reminder => self.episodes.contains(&episode),
            Phase::Recovered => self.episodes.remove(&episode),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::journal::tests::hung_route;

    #[test]
    fn only_an_episode_that_begins_in_its_pools_hang_is_covered_and_then_to_its_end() {
        let (mut coverage, mut incident) = (Coverage::default(), hung_route("p", "GET /a"));
        let start = Alert::of_incident(incident.clone());
        let watchdogs = |kind, phase| Alert { kind, phase, incident: None, ..start.clone() };
        assert!(!coverage.note(&watchdogs(AlertKind::Notify, Phase::Raised)));
        assert!(!coverage.note(&start));
        assert!(coverage.note(&watchdogs(AlertKind::Timeout, Phase::Raised)));
        assert!(!coverage.note(&watchdogs(AlertKind::Restart, Phase::Raised)));
        incident.ended = Some(incident.began);
        assert!(!coverage.note(&Alert::of_incident(incident)));
        assert!(!coverage.note(&watchdogs(AlertKind::Notify, Phase::Recovered)));
        assert!(coverage.note(&watchdogs(AlertKind::Timeout, Phase::Recovered)));
        assert!(!coverage.note(&watchdogs(AlertKind::Timeout, Phase::Raised)));
    }
}
