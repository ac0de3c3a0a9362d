//! Finds, in bounded memory, the path prefixes that take most of a pool's worker time.
//!
//! This is the Space-Saving summary: a newcomer to a full table takes the lightest entry's place and
//! inherits its weight. So a prefix with over a 64th of all the weight is never lost.

use std::ops::{AddAssign, Sub};
use std::time::Duration;

const CAPACITY: usize = 64;
const DEEPEST: usize = 3;
const LONGEST: usize = 128;

/// Some requests, and what they cost.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Load {
    pub(super) requests: u64,
    /// Those of them that reached a worker.
    pub(super) served: u64,
    pub(super) worker_time: Duration,
}

impl Load {
    pub(super) fn of_one(service: Option<Duration>) -> Self {
        let (served, worker_time) = (service.is_some().into(), service.unwrap_or_default());
        Self { requests: 1, served, worker_time }
    }

    /// Returns the mean service time in seconds.
    pub(super) fn service_time(&self) -> f64 {
        self.worker_time.as_secs_f64() / self.served.max(1) as f64
    }

    fn has_share(&self, share: f64, of: &Self) -> bool {
        self.worker_time >= of.worker_time.mul_f64(share)
    }
}

impl AddAssign for Load {
    fn add_assign(&mut self, other: Self) {
        self.requests += other.requests;
        self.served += other.served;
        self.worker_time += other.worker_time;
    }
}

impl Sub for Load {
    type Output = Self;

    fn sub(self, part: Self) -> Self {
        Self {
            requests: self.requests.saturating_sub(part.requests),
            served: self.served.saturating_sub(part.served),
            worker_time: self.worker_time.saturating_sub(part.worker_time),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Entry {
    pub(super) app: String,
    /// Canonical, and relative to the context path.
    pub(super) prefix: String,
    /// Since it entered the table, so never too much.
    pub(super) load: Load,
    /// Its worker time, with what it inherited.
    weight: Duration,
}

#[derive(Clone, Default)]
pub(super) struct Prefixes(Vec<Entry>);

impl Prefixes {
    /// Counts `load` for each of the path's first segments.
    pub(super) fn add_path(&mut self, app: &str, path: &str, load: Load) {
        let mut end = 0;
        for segment in path.split('/').skip(1).take(DEEPEST) {
            end += 1 + segment.len();
            if segment.is_empty() || end > LONGEST {
                break;
            }
            self.add(app, &path[..end], load);
        }
    }

    pub(super) fn absorb(&mut self, other: &Self) {
        other.0.iter().for_each(|entry| self.add(&entry.app, &entry.prefix, entry.load));
    }

    fn add(&mut self, app: &str, prefix: &str, load: Load) {
        let known = self.0.iter().position(|it| it.prefix == prefix && it.app == app);
        let entry = match known {
            Some(position) => &mut self.0[position],
            None => self.vacate(app, prefix),
        };
        entry.load += load;
        entry.weight += load.worker_time;
    }

    fn vacate(&mut self, app: &str, prefix: &str) -> &mut Entry {
        let entry = if self.0.len() < CAPACITY {
            self.0.push(Entry::default());
            self.0.last_mut()
        } else {
            self.0.iter_mut().min_by_key(|it| it.weight)
        };
        let entry = entry.expect("the table is not empty");
        app.clone_into(&mut entry.app);
        prefix.clone_into(&mut entry.prefix);
        entry.load = Load::default();
        entry
    }

    /// Returns the prefix that has most of the worker time of `all`, and is far slower than the rest.
    pub(super) fn crowding(&self, all: Load) -> Option<&Entry> {
        let is_crowding = |it: &&Entry| {
            let rest = all - it.load;
            rest.requests > 0
                && it.load.has_share(0.5, &all)
                && it.load.service_time() > 4.0 * rest.service_time()
        };
        let mut candidates: Vec<_> = self.0.iter().filter(is_crowding).collect();
        candidates.sort_by_key(|it| it.prefix.len());
        // A longer prefix is better only if it keeps the slow requests and lets quick ones go.
        candidates.into_iter().reduce(|best, longer| {
            let let_go = best.load - longer.load;
            let is_better =
                let_go.requests > 0 && longer.load.service_time() > 4.0 * let_go.service_time();
            if is_better { longer } else { best }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each path is asked for a thousand times, with the number in place of `#`.
    fn crowding(paths: &[(&str, u64)]) -> Option<String> {
        let (mut prefixes, mut all) = (Prefixes::default(), Load::default());
        for number in 0..1000 {
            for (path, millis) in paths {
                let load = Load::of_one(Some(Duration::from_millis(*millis)));
                prefixes.add_path("shop", &path.replace('#', &number.to_string()), load);
                all += load;
            }
        }
        assert!(prefixes.0.len() <= CAPACITY);
        prefixes.crowding(all).map(|entry| entry.prefix.clone())
    }

    #[test]
    fn the_shortest_prefix_that_parts_slow_from_quick_is_named() {
        let cases: [(&[_], _); 7] = [
            (&[("/reports/#", 900), ("/#/#/#", 2)], Some("/reports")),
            (&[("/reports/2026", 900), ("/cart", 2)], Some("/reports")),
            (&[("/api/reports/#", 900), ("/api/cart", 2), ("/login", 2)], Some("/api/reports")),
            (&[("/api/a", 900), ("/api/b", 400), ("/login", 2)], Some("/api")),
            (&[("/reports/#", 900)], None),
            (&[("/reports", 900), ("/cart", 700)], None),
            (&[("/", 900), ("/cart", 2)], None),
        ];
        for (paths, expected) in cases {
            assert_eq!(crowding(paths).as_deref(), expected, "{paths:?}");
        }
    }
}
