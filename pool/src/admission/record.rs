//! What is known of one label. All times are in seconds.

use std::sync::Arc;

use super::Label;
use super::request::Risk;
use super::timing::Timing;
use super::usage::{SLOW, Usage};

/// The time of something that has not happened.
pub(super) const NEVER: f64 = f64::NEG_INFINITY;

/// A client is a newcomer until it has been around for this long, or has sent this many requests.
/// So a made-up identity gains nothing, as in `crawler`.
const KNOWN_AFTER: f64 = 10.0;
const KNOWN_AFTER_REQUESTS: u32 = 20;

/// What the late requests say about a label.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Standing {
    #[default]
    Clear,
    /// A late request has it, and no other label explains that request.
    Suspected,
    /// It explains several late requests, although others that have it are answered.
    Unreliable,
    /// It explains several late requests, and none has been answered in time since.
    Blamed,
}

/// The latest request to arrive, of all or of one label.
#[derive(Clone, Copy)]
pub(super) struct Arrival {
    pub(super) number: u64,
    pub(super) at: f64,
}

pub(super) struct Record {
    pub(super) label: Label,
    pub(super) name: Option<Arc<str>>,
    /// The requests and cases that refer to it. It is not evicted while there are any.
    pub(super) references: u32,
    pub(super) requests: u32,
    first_seen: f64,
    pub(super) last_arrival: Arrival,
    /// When a request without this label had last arrived, as of `last_arrival`.
    others_seen_at: f64,
    pub(super) is_forgotten: bool,

    pub(super) running: u32,
    pub(super) waiting: u32,
    /// Its requests that are late, whether running or abandoned.
    pub(super) late: u32,
    /// Its requests that were started in doubt, and are not late yet.
    pub(super) doubted: u32,
    /// Its requests on slow routes that are in time, and have no answer yet.
    pub(super) slow: u32,
    /// Its requests whose answers have begun.
    pub(super) answering: u32,
    pub(super) unanswered: Unanswered,
    /// Since when it has had unanswered requests, and no timely answer.
    pub(super) silent_since: f64,
    /// The start number of the latest request that was answered in time.
    pub(super) proved: u64,
    pub(super) timely_in_a_row: u32,
    pub(super) started_at: f64,
    pub(super) answered_at: f64,
    pub(super) held_at: f64,
    /// How many unanswered requests it has earned by answering at its limit, and until when.
    pub(super) window: (u32, f64),
    /// Until when it may have any number of slow ones, as far as there is room.
    pub(super) unlimited_until: f64,
    pub(super) usage: Usage,
    pub(super) refused: u64,

    pub(super) standing: Standing,
    pub(super) is_fenced: bool,
    /// A route has one, and so has a narrower label that was found slow on `timed_route`.
    pub(super) timing: Timing,
    pub(super) timed_route: u64,
    /// When an answer last took far longer than usual.
    pub(super) slowed_at: f64,

    // Only a route has the rest.
    /// When a request that had run for long last sent more of its answer, while others waited.
    pub(super) long_answer_at: f64,
    pub(super) opens_streams: bool,
    pub(super) is_mixed: bool,
}

impl Record {
    pub(super) fn new(label: Label, now: f64) -> Self {
        Self {
            label,
            name: None,
            references: 0,
            requests: 0,
            first_seen: now,
            last_arrival: Arrival { number: 0, at: now },
            others_seen_at: NEVER,
            is_forgotten: false,
            running: 0,
            waiting: 0,
            late: 0,
            doubted: 0,
            slow: 0,
            answering: 0,
            silent_since: now,
            unanswered: Unanswered::default(),
            proved: 0,
            timely_in_a_row: 0,
            started_at: NEVER,
            answered_at: NEVER,
            held_at: NEVER,
            window: (0, NEVER),
            unlimited_until: NEVER,
            usage: Usage::default(),
            refused: 0,
            standing: Standing::Clear,
            is_fenced: false,
            timing: Timing::default(),
            timed_route: 0,
            long_answer_at: NEVER,
            slowed_at: NEVER,
            opens_streams: false,
            is_mixed: false,
        }
    }

    pub(super) fn is_newcomer(&self, now: f64) -> bool {
        now - self.first_seen < KNOWN_AFTER && self.requests < KNOWN_AFTER_REQUESTS
    }

    /// Whether it is known how long a request of this route should take.
    pub(super) fn is_predictable(&self) -> bool {
        !self.is_mixed && self.timing.usual().is_some()
    }

    /// Whether a request of this route is expected to hold its place for long.
    pub(super) fn is_slow(&self) -> bool {
        self.timing.is_slow() || self.answering > 0 && !self.is_mixed && !self.timing.is_known()
    }

    /// The running requests that are neither late nor doubted.
    pub(super) fn undoubted(&self) -> usize {
        self.unanswered.members as usize
    }

    /// Counts the request that arrives after `latest`.
    pub(super) fn arrive(&mut self, latest: Arrival, now: f64) {
        self.others_seen_at = self.others_seen_at(latest);
        self.last_arrival = Arrival { number: latest.number + 1, at: now };
        self.requests = self.requests.saturating_add(1);
        self.is_forgotten = false;
    }

    /// When a request without this label last arrived.
    pub(super) fn others_seen_at(&self, latest: Arrival) -> f64 {
        if self.last_arrival.number == latest.number { self.others_seen_at } else { latest.at }
    }

    /// Notes a part or the end of an answer, this long after its request started.
    pub(super) fn note_output(&mut self, time: f64, now: f64) {
        if time >= SLOW && self.waiting > 0 {
            self.long_answer_at = now;
        }
    }

    pub(super) fn count(&mut self, risk: Risk) {
        self.slow += u32::from(risk == Risk::Slow);
        match risk {
            Risk::Safe | Risk::Slow => self.unanswered.add(),
            Risk::Doubted => self.doubted += 1,
            Risk::Late => self.late += 1,
            Risk::Answering => self.answering += 1,
            Risk::None => {}
        }
    }

    pub(super) fn uncount(&mut self, risk: Risk, start: u64) {
        self.slow -= u32::from(risk == Risk::Slow);
        match risk {
            Risk::Safe | Risk::Slow => self.unanswered.remove(start > self.proved),
            Risk::Doubted => self.doubted -= 1,
            Risk::Late => self.late -= 1,
            Risk::Answering => self.answering -= 1,
            Risk::None => {}
        }
    }

    /// Notes a timely answer to the request with this start number and this mark of `Unanswered`.
    pub(super) fn prove(&mut self, start: u64, mark: u32) {
        self.timely_in_a_row = self.timely_in_a_row.saturating_add(1);
        if start > self.proved {
            self.proved = start;
            self.unanswered.keep_those_after(mark);
        }
    }
}

/// Counts the requests that started after the latest one to be answered in time. If the label has
/// just begun to hang, these are lost. Those that are late or doubted are counted elsewhere.
#[derive(Clone, Copy, Default)]
pub(super) struct Unanswered {
    count: u32,
    /// All that were added and not removed, which bounds `count`.
    members: u32,
    added: u32,
}

impl Unanswered {
    pub(super) fn count(&self) -> usize {
        self.count as usize
    }

    pub(super) fn mark(&self) -> u32 {
        self.added
    }

    fn add(&mut self) {
        self.count += 1;
        self.members += 1;
        self.added = self.added.wrapping_add(1);
    }

    fn remove(&mut self, was_unanswered: bool) {
        self.members -= 1;
        self.count = self.count.saturating_sub(was_unanswered.into()).min(self.members);
    }

    fn keep_those_after(&mut self, mark: u32) {
        self.count = self.count.min(self.added.wrapping_sub(mark));
    }
}
