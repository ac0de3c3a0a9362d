//! The counters of a pool's routes, for the metrics. Clients cannot add series without bound.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::Counts;

const MOST_NAMED: usize = 100;
/// A route that has not been asked for this long leaves its place to another.
const IDLE: Duration = Duration::from_secs(3600);
/// No template is spelt like this.
const OTHER: &str = "other";

#[derive(Default)]
pub(super) struct RouteTotals {
    named: HashMap<u64, Named>,
    other: Counts,
    next_sweep: Option<Instant>,
}

struct Named {
    name: String,
    counts: Counts,
    last_asked: Instant,
}

impl RouteTotals {
    pub(super) fn add(
        &mut self,
        route: u64,
        counts: &Counts,
        now: Instant,
        name: impl FnOnce() -> Option<String>,
    ) {
        if let Some(named) = self.named.get_mut(&route) {
            named.counts += counts;
            named.last_asked = now;
        } else if let Some(name) = self.has_room(now).then(name).flatten() {
            self.named.insert(route, Named { name, counts: *counts, last_asked: now });
        } else {
            self.other += counts;
        }
    }

    fn has_room(&mut self, now: Instant) -> bool {
        if self.named.len() >= MOST_NAMED && self.next_sweep.is_none_or(|at| now >= at) {
            self.named.retain(|_, it| now < it.last_asked + IDLE);
            self.next_sweep = self.named.values().map(|it| it.last_asked + IDLE).min();
        }
        self.named.len() < MOST_NAMED
    }

    /// Two routes may have one name, if their words were cut short.
    pub(super) fn by_name(&self) -> Vec<(String, Counts)> {
        let mut sums = BTreeMap::<_, Counts>::new();
        let other = (self.other.load.requests > 0).then_some((OTHER, &self.other));
        for (name, counts) in self.named.values().map(|it| (&*it.name, &it.counts)).chain(other) {
            *sums.entry(name.to_owned()).or_default() += counts;
        }
        sums.into_iter().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::traffic::Load;

    #[test]
    fn routes_past_the_bound_count_as_other_until_one_falls_idle() {
        let (mut totals, start) = (RouteTotals::default(), Instant::now());
        let one = Counts { load: Load::of_one(None), ..Counts::default() };
        let mut ask = |routes: std::ops::Range<u64>, now| {
            routes.for_each(|route| totals.add(route, &one, now, || Some(format!("/{route}"))));
            Vec::from_iter(totals.by_name().into_iter().map(|it| (it.0, it.1.load.requests)))
        };
        let flooded = ask(0..5000, start);
        assert_eq!((flooded.len(), &flooded[100]), (101, &(OTHER.into(), 4900)));
        ask(7..8, start + IDLE / 2);
        let later = [("/4000", 1), ("/7", 2), (OTHER, 4900)].map(|it| (it.0.to_owned(), it.1));
        assert_eq!(ask(4000..4001, start + IDLE), later);
    }
}
