//! Decides whether a route may take a free place. All times are in seconds.
//!
//! A place cannot be taken back, and a hang looks like a burst until it is too late. So the rule
//! lets a route take only what the others could do without if it never came back. It reads one
//! route and the running totals, so its cost does not depend on the number of routes.

use std::ops::{AddAssign, Sub};

use super::route::{Expiries, Route};

/// The pause before a probe. It is short enough for a route to recover within five seconds.
const PROBE_PAUSE: f64 = 3.0;
/// The pause between probes that the pool cannot afford to lose. It doubles up to the longest.
const RARE_PROBE_PAUSE: f64 = 30.0;
const LONGEST_PROBE_PAUSE: f64 = 120.0;

/// What one route adds to the running totals, or the totals themselves.
#[derive(Clone, Copy, Default)]
pub(super) struct Demand {
    /// The places that answering routes usually keep busy.
    usual_places: f64,
    /// The answers that they usually give in a second.
    usual_rate: f64,
    /// The places that they hold now, leaving out what each holds beyond its usual.
    held: f64,
    /// The places of routes that are silent or not well known. These may not come back.
    doubtful: f64,
    /// Expired requests whose work may still go on.
    expired: f64,
}

impl Demand {
    pub(super) fn of(route: &Route, now: f64) -> Self {
        let running = route.running as f64;
        let expired = route.expiries.map_or(0.0, |expiries| expiries.count as f64);
        if route.history.usual_time().is_none() || route.is_overdue(now) {
            return Self { doubtful: running, expired, ..Self::default() };
        }
        let (usual_places, usual_rate) = (route.history.usual_places, route.history.usual_rate());
        let is_silent = route.is_silent(now);
        let counted = if is_silent {
            usual_places
        } else if route.history.is_slow() {
            usual_places + usual_places.sqrt()
        } else {
            usual_places.max(1.0)
        };
        let doubtful = if is_silent || !route.history.is_well_known() { running } else { 0.0 };
        Self { usual_places, usual_rate, held: running.min(counted), doubtful, expired }
    }

    /// The places on which this demand would seldom wait for long: the usual ones and a margin.
    /// Quick requests need less of a margin, since a queue of them soon drains.
    fn places_needed(&self) -> f64 {
        let usual = self.usual_places.max(0.0);
        let mean_time = usual / self.usual_rate.max(f64::EPSILON);
        usual + usual.sqrt().min(usual / 5.0 + 5.0 * mean_time)
    }
}

impl AddAssign for Demand {
    fn add_assign(&mut self, other: Self) {
        self.usual_places += other.usual_places;
        self.usual_rate += other.usual_rate;
        self.held += other.held;
        self.doubtful += other.doubtful;
        self.expired += other.expired;
    }
}

impl Sub for Demand {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self {
            usual_places: self.usual_places - other.usual_places,
            usual_rate: self.usual_rate - other.usual_rate,
            held: self.held - other.held,
            doubtful: self.doubtful - other.doubtful,
            expired: self.expired - other.expired,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Verdict {
    Admit,
    /// Not until more places are free.
    AwaitRoom,
    /// Not until the route answers, or time passes.
    AwaitAnswer,
}

/// One route's request for a place, in a pool that has at least one free.
pub(super) struct Claim<'a> {
    pub(super) route: &'a Route,
    /// The totals, without this route.
    pub(super) others: Demand,
    pub(super) places: usize,
    pub(super) free: usize,
    pub(super) now: f64,
}

impl Claim<'_> {
    pub(super) fn judge(&self) -> Verdict {
        let route = self.route;
        if let Some(expiries) = route.expiries {
            let is_due =
                route.running == 0 && self.now - expiries.last >= self.probe_pause(expiries);
            return if is_due { Verdict::Admit } else { Verdict::AwaitAnswer };
        }
        if route.running == 0 {
            return Verdict::Admit;
        }
        let is_silent = route.is_silent(self.now);
        if is_silent && !self.silent_route_may_try() {
            return Verdict::AwaitAnswer;
        }
        let has_room = if is_silent {
            self.may_take_second_place() || self.may_borrow()
        } else if route.history.usual_time().is_none() {
            self.may_take_second_place() || (self.may_add_doubt() && self.may_grow())
        } else {
            route.running < self.own_places() || self.may_grow()
        };
        if has_room && !self.takes_last_places() { Verdict::Admit } else { Verdict::AwaitRoom }
    }

    fn half(&self) -> usize {
        self.places.div_ceil(2)
    }

    /// The places that would be lost if this route hung, and those in doubt never came back.
    fn doubtful(&self) -> usize {
        self.route.running + self.others.doubtful as usize
    }

    /// A quarter of the places, and at least two, are never risked on a route that is in doubt.
    fn may_add_doubt(&self) -> bool {
        self.doubtful() + (self.places / 4).max(2) < self.places
    }

    /// The last places are kept for routes that hold little. A small pool cannot afford to keep
    /// one idle, so it only makes sure that some place is held by another route that answers.
    fn takes_last_places(&self) -> bool {
        let (running, is_needed) = (self.route.running, self.needs_place_often());
        let can_keep_one = self.places >= if is_needed { 16 } else { 8 };
        let kept = (running / 12).max(usize::from(can_keep_one));
        let at_risk = if is_needed { running } else { self.doubtful() };
        self.free <= kept || at_risk + 1 >= self.places
    }

    /// Such a route may use what a hung one has left. Keeping that back for fear of a second hang
    /// would cause the outage that it is meant to prevent.
    fn needs_place_often(&self) -> bool {
        let history = &self.route.history;
        let usual_peak = history.usual_places + history.usual_places.sqrt();
        history.usual_rate() >= 2.0 && (self.route.running as f64) < usual_peak
    }

    /// Once the pool is half full, a silent route gets only probes, at doubling intervals. They
    /// find out if new requests work while the old ones stay stuck. A route that is not well
    /// known may be merely slow, so it may go on until half of the pool is in doubt.
    fn silent_route_may_try(&self) -> bool {
        let pause = PROBE_PAUSE.max(self.route.silence(self.now) / 2.0);
        let probe_is_due = self.now - self.route.last_start >= pause && self.may_add_doubt();
        let may_be_slow = !self.route.history.is_well_known() && self.doubtful() < self.half();
        self.free > self.half() || self.route.running == 1 || may_be_slow || probe_is_due
    }

    /// One slow request does not show that its route hangs.
    fn may_take_second_place(&self) -> bool {
        self.route.running == 1 && self.doubtful() < self.half()
    }

    /// What a route may hold whatever the others need. It is at most half of the pool, and one
    /// more during a burst.
    fn own_places(&self) -> usize {
        let route = self.route;
        // After a pool has shrunk, its routes cannot all have what they had.
        let demand = self.others.usual_places + route.history.usual_places;
        let usual = route.history.usual_places * (self.places as f64 / demand).min(1.0);
        let usual_peak = if route.history.is_slow() { usual + 2.0 * usual.sqrt() } else { usual };
        // This lets a route grow, answer by answer, into a pool that another route fills.
        let growth = (route.proven + 1).min(1 + (2.0 * usual) as usize);
        let least = if (self.others.doubtful as usize) < self.half() { 2 } else { 1 };
        let own = (usual_peak.ceil() as usize).max(growth).max(least).min(self.half());
        own + usize::from(route.is_draining_burst(self.now))
    }

    /// Beyond half of the pool, a route grows only as it answers, like a TCP window.
    fn may_grow(&self) -> bool {
        self.route.running < self.half().max(2 * self.route.proven) && self.may_borrow()
    }

    /// A route borrows only places that the others do not usually need.
    fn may_borrow(&self) -> bool {
        (self.free - 1) as f64 >= self.others.places_needed() - self.others.held
    }

    /// Each probe that expires may cost the application a worker for good.
    fn probe_pause(&self, expiries: Expiries) -> f64 {
        let lost = self.others.expired + self.others.doubtful + expiries.count as f64;
        let is_affordable = lost + 2.0 + self.others.places_needed() <= self.places as f64;
        if expiries.probes == 0 || is_affordable {
            return PROBE_PAUSE;
        }
        (RARE_PROBE_PAUSE * 2_f64.powi(expiries.probes - 1)).min(LONGEST_PROBE_PAUSE)
    }
}
