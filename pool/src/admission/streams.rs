//! Streams that may never end, and whether each holds a worker. All times are in seconds.
//!
//! They are taken to hold none. If requests stall just when more streams are open than any answer
//! has overtaken, they do. So they do if the application works on as many fewer requests as there
//! are streams. The newest are then closed, and their number is limited.

use std::collections::BTreeMap;

use super::record::NEVER;
use super::request::RequestId;
use super::rule::reserve;
use super::settings::Places;

/// Streams are suspected once nothing has been answered for this long. A shorter pause of the
/// application closes none.
const STALL: f64 = 2.0;
/// With no number given, an application with more streams than this has no thread for each.
const MOST_THREADS: usize = 512;
/// At least this share of the streams is closed, for the pages of `streams_take_threads`.
const CLOSED_SHARE: usize = 4;
/// A pause can look the same, so the limit lasts only this long. That doubles each time.
const FIRST_LIMIT: f64 = 60.0;

/// What the other requests are doing.
pub(super) struct Load {
    pub(super) running: usize,
    pub(super) has_waiters: bool,
    /// The places that they usually keep busy.
    pub(super) usual: f64,
    /// How long nothing has been answered, although they wait for that.
    pub(super) stall: f64,
}

/// Since when requests have waited, and the most workers that an answer has shown since then.
#[derive(Default)]
struct Backlog {
    since: f64,
    at_once: usize,
    workers: usize,
}

pub(super) struct Streams {
    /// By start number.
    open: BTreeMap<u64, RequestId>,
    /// The most that were open throughout a request that was answered.
    most_overtaken: usize,
    /// The most workers that an answer has shown: for requests, and with one for each stream.
    most_at_once: usize,
    most_workers: usize,
    backlog: Backlog,
    limit: Option<usize>,
    limited_at: f64,
    limit_lasts: f64,
}

impl Streams {
    pub(super) fn new() -> Self {
        Self {
            open: BTreeMap::new(),
            most_overtaken: 0,
            most_at_once: 0,
            most_workers: 0,
            backlog: Backlog::default(),
            limit: None,
            limited_at: NEVER,
            limit_lasts: FIRST_LIMIT / 2.0,
        }
    }

    pub(super) fn len(&self) -> usize {
        self.open.len()
    }

    pub(super) fn requests(&self) -> impl Iterator<Item = RequestId> {
        self.open.values().copied()
    }

    pub(super) fn take_places(&self) -> bool {
        self.limit.is_some()
    }

    pub(super) fn is_full(&self) -> bool {
        self.limit.is_some_and(|limit| self.len() >= limit)
    }

    pub(super) fn add(&mut self, start: u64, id: RequestId) {
        self.open.insert(start, id);
    }

    pub(super) fn remove(&mut self, start: u64) {
        self.open.remove(&start);
    }

    /// `at_once` counts the answer and the earlier requests that it has overtaken.
    pub(super) fn note_answer(&mut self, start: u64, at_once: usize) {
        self.most_at_once = self.most_at_once.max(at_once);
        self.most_workers = self.most_workers.max(at_once + self.len());
        self.backlog.at_once = self.backlog.at_once.max(at_once);
        self.backlog.workers = self.backlog.workers.max(at_once + self.len());
        let is_after_all = || self.open.last_key_value().is_some_and(|(&last, _)| last < start);
        if self.len() > self.most_overtaken && is_after_all() {
            self.most_overtaken = self.len();
        }
    }

    pub(super) fn review(&mut self, places: Places, load: &Load, now: f64) {
        self.limit.take_if(|_| now - self.limited_at > self.limit_lasts);
        let has_lasted = now - self.backlog.since >= STALL;
        let are_guilty = load.stall >= STALL && self.may_hold_every_worker(places, load)
            || has_lasted && load.has_waiters && self.may_hold_most_workers(places, load);
        if has_lasted || !load.has_waiters {
            self.backlog = Backlog { since: now, ..Backlog::default() };
        }
        if are_guilty && !self.take_places() {
            let open = self.len();
            let closed = open.div_ceil(CLOSED_SHARE).max(reserve(load.usual, open));
            self.limit = Some(open - closed);
            (self.limited_at, self.limit_lasts) = (now, 2.0 * self.limit_lasts);
        }
    }

    fn may_hold_every_worker(&self, places: Places, load: &Load) -> bool {
        let is_possible = match places {
            Places::Exactly(_) => false,
            Places::AtMost(places) => self.len() <= places && self.len() + load.running > places,
            Places::Unknown(_) => (2..=MOST_THREADS).contains(&self.len()),
        };
        is_possible && self.len() > self.most_overtaken
    }

    /// Whether the application works on under half of what it did, and the streams make up the rest.
    fn may_hold_most_workers(&self, places: Places, load: &Load) -> bool {
        let most = match places {
            Places::Exactly(_) => 0,
            Places::AtMost(places) => places,
            Places::Unknown(_) => 2 * self.most_at_once,
        };
        let Backlog { at_once, workers, .. } = self.backlog;
        (1..=self.most_at_once.min(load.running) / 2).contains(&at_once)
            && (self.most_workers..=most).contains(&workers)
            && self.len() > at_once
    }

    /// Takes out the newest stream, if there are too many.
    pub(super) fn evict(&mut self) -> Option<RequestId> {
        self.limit.filter(|&limit| self.len() > limit)?;
        self.open.pop_last().map(|(_, id)| id)
    }
}
