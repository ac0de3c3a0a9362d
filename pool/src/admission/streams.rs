//! Streams that may never end, and whether each holds a worker. All times are in seconds.
//!
//! They are taken to hold none. If requests stall just when more streams are open than any answer
//! has overtaken, they do: the newest are closed, and their number is limited.

use std::collections::BTreeMap;

use super::record::NEVER;
use super::request::RequestId;
use super::settings::Places;

/// Streams are suspected once nothing has been answered for this long. A shorter pause of the
/// application closes none.
const STALL: f64 = 2.0;
/// With no number given, an application with more streams than this has no thread for each.
const MOST_THREADS: usize = 512;
/// This share of the streams is closed, to leave workers for the pages of `streams_take_threads`.
const CLOSED_SHARE: usize = 4;
/// A pause can look the same, so the limit lasts only this long. That doubles each time.
const FIRST_LIMIT: f64 = 60.0;

pub(super) struct Streams {
    /// By start number.
    open: BTreeMap<u64, RequestId>,
    /// The most that were open throughout a request that was answered.
    most_overtaken: usize,
    limit: Option<usize>,
    limited_at: f64,
    limit_lasts: f64,
}

impl Streams {
    pub(super) fn new() -> Self {
        let (open, limit_lasts) = (BTreeMap::new(), FIRST_LIMIT / 2.0);
        Self { open, most_overtaken: 0, limit: None, limited_at: NEVER, limit_lasts }
    }

    pub(super) fn len(&self) -> usize {
        self.open.len()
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

    pub(super) fn note_answer(&mut self, start: u64) {
        let is_after_all = || self.open.last_key_value().is_some_and(|(&last, _)| last < start);
        if self.len() > self.most_overtaken && is_after_all() {
            self.most_overtaken = self.len();
        }
    }

    /// `stall` is how long nothing has been answered, while `running` requests wait for that.
    pub(super) fn review(&mut self, places: Places, running: usize, stall: f64, now: f64) {
        self.limit.take_if(|_| now - self.limited_at > self.limit_lasts);
        let fill_the_workers = match places {
            Places::Exactly(_) => false,
            Places::AtMost(places) => self.len() <= places && self.len() + running > places,
            Places::Unknown(_) => (2..=MOST_THREADS).contains(&self.len()),
        };
        if stall >= STALL
            && fill_the_workers
            && self.len() > self.most_overtaken
            && !self.take_places()
        {
            self.limit = Some(self.len() - self.len().div_ceil(CLOSED_SHARE));
            (self.limited_at, self.limit_lasts) = (now, 2.0 * self.limit_lasts);
        }
    }

    /// Takes out the newest stream, if there are too many.
    pub(super) fn evict(&mut self) -> Option<RequestId> {
        self.limit.filter(|&limit| self.len() > limit)?;
        self.open.pop_last().map(|(_, id)| id)
    }
}
