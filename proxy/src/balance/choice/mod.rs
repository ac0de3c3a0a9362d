//! Which upstream a request goes to, and how many of a pool's places each upstream may have.
//!
//! It is told the time and plain facts about the upstreams, and changes nothing.

#[cfg(test)]
mod tests;

use std::time::{Duration, Instant};

use super::upstream::STALL;

/// For each `STALL` that an upstream has been silent, up to two, it counts as having this many more
/// requests. It is not passed over altogether: one slow request on a quiet upstream looks the same.
const STALL_HANDICAP: usize = 8;
/// An upstream that has been silent on one request for this long gets a second. Only that shows
/// whether the request hangs or the upstream does.
const TRIAL_AFTER: Duration = STALL.saturating_mul(2);

/// How a request failed at an upstream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Failure {
    /// It took the request and gave no answer. Its own clients stay, since it has their sessions.
    Silent,
    Unreachable,
}

impl Failure {
    /// How long the pool then passes the upstream over, unless it is heard from.
    fn cooldown(self) -> Duration {
        Duration::from_secs(if self == Self::Silent { 4 } else { 10 })
    }
}

/// A request goes to an upstream of the first rank that has any.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rank {
    Working,
    Backup,
    Silent,
    Down,
}

/// What one pool knows of one upstream.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Facts {
    pub(super) is_backup: bool,
    pub(super) is_drained: bool,
    /// It fails its health check, or a reload has removed it.
    pub(super) is_out: bool,
    /// The pool's last failure at it, unless it has been heard from since.
    pub(super) failure: Option<(Failure, Instant)>,
    /// For how long it has owed an answer and said nothing.
    pub(super) silence: Duration,
    pub(super) workers: Option<usize>,
    /// The requests that it is working on, for all pools.
    pub(super) outstanding: usize,
    /// How many of the pool's places it has.
    pub(super) places: usize,
}

impl Facts {
    pub(super) fn rank(&self, now: Instant) -> Rank {
        match self.failure.filter(|(failure, at)| now < *at + failure.cooldown()) {
            _ if self.is_out => Rank::Down,
            Some((Failure::Unreachable, _)) => Rank::Down,
            Some((Failure::Silent, _)) => Rank::Silent,
            None if self.is_backup => Rank::Backup,
            None => Rank::Working,
        }
    }

    pub(super) fn keeps_clients(&self, now: Instant) -> bool {
        self.rank(now) != Rank::Down
    }

    fn is_stalled(&self) -> bool {
        self.silence >= STALL
    }

    fn is_due_for_trial(&self) -> bool {
        self.outstanding == 1 && self.silence >= TRIAL_AFTER && !self.is_full()
    }

    fn is_full(&self) -> bool {
        self.workers.is_some_and(|workers| self.outstanding >= workers)
    }
}

/// A request that needs an upstream.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Criteria<'a> {
    /// The upstream that has the client's session.
    pub(crate) home: Option<usize>,
    pub(crate) tried: &'a [usize],
    pub(crate) waiting_since: Instant,
}

/// The upstreams of one proxy in one pool, at one moment. Each is named by its index.
#[derive(Clone, Debug)]
pub(super) struct Choice {
    pub(super) now: Instant,
    pub(super) upstreams: Vec<Facts>,
    /// The pool's places.
    pub(super) max: usize,
    /// Where the turn among equally busy upstreams begins.
    pub(super) next: usize,
}

impl Choice {
    /// Returns the upstreams that the request may go to, the best first.
    pub(super) fn candidates(&self, request: &Criteria<'_>) -> Vec<usize> {
        if let Some(home) = self.home(request) {
            return vec![home];
        }
        let all = &self.upstreams;
        let in_turn = (self.next..all.len()).chain(0..self.next);
        let mut open: Vec<_> =
            in_turn.filter(|it| !request.tried.contains(it) && !all[*it].is_drained).collect();
        let best = open.iter().map(|it| self.rank_for_new_clients(*it)).min();
        open.retain(|it| Some(self.rank_for_new_clients(*it)) == best);
        // A short wait for an upstream that answers is better than a free worker that may be frozen.
        if !self.has_waited(request) && open.iter().any(|it| !all[*it].is_stalled()) {
            let stays =
                |it: &Facts| !it.is_stalled() || it.workers.is_none() || it.is_due_for_trial();
            open.retain(|it| stays(&all[*it]));
        }
        open.sort_by_key(|it| {
            let (own, stalls) = (&all[*it], all[*it].silence.div_duration_f32(STALL) as usize);
            (!own.is_due_for_trial(), own.outstanding + stalls.min(2) * STALL_HANDICAP)
        });
        open
    }

    /// Returns the upstream that the request is still tied to.
    pub(super) fn home(&self, request: &Criteria<'_>) -> Option<usize> {
        let untried = request.home.filter(|home| !request.tried.contains(home));
        untried.filter(|home| self.upstreams[*home].keeps_clients(self.now))
    }

    /// Returns whether the request has waited long for its stalled home, in a place that another
    /// upstream could use.
    pub(super) fn hinders_others(&self, request: &Criteria<'_>) -> bool {
        let has_room = |it: &Facts| it.rank(self.now) <= Rank::Backup && !it.is_full();
        let hinders =
            |home: usize| self.upstreams[home].is_stalled() && self.all_but(home).any(has_room);
        self.has_waited(request) && self.home(request).is_some_and(hinders)
    }

    /// Returns how many of the pool's places one upstream may have.
    pub(super) fn most_places(&self, index: usize) -> usize {
        let (own, max) = (&self.upstreams[index], self.max);
        let all_workers =
            self.upstreams.iter().try_fold(0_usize, |sum, it| sum.checked_add(it.workers?));
        if all_workers.is_some_and(|all| all <= max) {
            return own.workers.unwrap_or(max);
        }
        let rivals = self.all_but(index).filter(|it| it.keeps_clients(self.now)).count();
        if rivals == 0 {
            return usize::MAX;
        }
        // Beyond an equal part it borrows, but only while it answers and a quarter stays free.
        let mut most = max / (rivals + 1);
        let free = max.saturating_sub(self.all_but(index).map(|it| it.places).sum());
        if !own.is_stalled() {
            most = most.max(free.saturating_sub(max.div_ceil(4)));
        }
        // What others have borrowed may leave less than an equal part. A rival with none needs one.
        let is_idle_rival = |it: &&Facts| it.keeps_clients(self.now) && it.places == 0;
        if let idle @ 1.. = self.all_but(index).filter(is_idle_rival).count() {
            most = most.min(free.saturating_sub(idle));
        }
        most.clamp(1, own.workers.unwrap_or(usize::MAX))
    }

    /// Returns how soon time alone can change the choice: by a stall, or by the end of a cooldown.
    pub(super) fn until_next_change(&self, request: &Criteria<'_>) -> Option<Duration> {
        let of_upstream = |it: &Facts| {
            let cooldown = it.failure.map(|(failure, at)| at + failure.cooldown() - self.now);
            let [stall, trial] = [STALL, TRIAL_AFTER].map(|limit| limit.saturating_sub(it.silence));
            [stall, trial, cooldown.unwrap_or_default()]
        };
        let patience = request.waiting_since + STALL - self.now;
        let times = self.upstreams.iter().flat_map(of_upstream).chain([patience]);
        times.filter(|left| self.upstreams.len() > 1 && !left.is_zero()).min()
    }

    /// An upstream that has stalled with all the places that it may have gives way to a backup.
    fn rank_for_new_clients(&self, index: usize) -> Rank {
        let own = &self.upstreams[index];
        let is_stuck = own.is_stalled()
            && self.upstreams.iter().any(|it| it.is_backup)
            && own.places >= self.most_places(index);
        if is_stuck { own.rank(self.now).max(Rank::Silent) } else { own.rank(self.now) }
    }

    fn has_waited(&self, request: &Criteria<'_>) -> bool {
        self.now >= request.waiting_since + STALL
    }

    fn all_but(&self, index: usize) -> impl Iterator<Item = &Facts> {
        self.upstreams[..index].iter().chain(&self.upstreams[index + 1..])
    }
}
