//! Decides whether the words seen at one position are routes or data.
//!
//! An application has a fixed set of routes, so new words soon stop arriving. Names and junk keep
//! arriving. A vocabulary with many recent words is therefore *open*: they count as one parameter.
//! After a long run of answers with no new word it *settles*: its proven words become routes, and
//! stay routes if it opens again. One with too many names to be routes stays open for good.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::shape::Kind;

/// The run of answers that settles a vocabulary is as long as it has words, within these limits.
const SHORTEST_RUN: u32 = 16;
const LONGEST_RUN: u32 = 2048;

/// More proven operations than this, none of them settled, open a vocabulary.
const MOST_RECENT_OPERATIONS: u32 = 32;
/// An open vocabulary records no more operations than this, so junk cannot fill the table.
const MOST_RECORDED_OPERATIONS: u32 = 2048;

/// More new names than this open a vocabulary. Names count by [`weight`].
const MOST_NEW_NAMES: u32 = 8;
/// More new names, or more proven ones, keep it open for good.
const MOST_NEW_NAMES_TO_SETTLE: u32 = 256;
const MOST_PROVEN_NAMES: u32 = 16;

fn weight(kind: Kind) -> u32 {
    match kind {
        Kind::Operation | Kind::Word => 1,
        Kind::Phrase => 3,
        Kind::Title => 6,
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
enum State {
    #[default]
    Closed,
    Open,
    AlwaysOpen,
}

/// How many times a vocabulary had settled when a word was proven.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Round(u32);

/// The operations, or the names, that have been answered well at one position.
#[derive(Debug, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(default))]
pub(super) struct Vocabulary {
    state: State,
    /// Many words that look like data were asked for again and again, which junk is not.
    has_popular_titles: bool,
    round: Round,
    /// Words first seen in this round.
    new: u32,
    /// Words proven in this round.
    recent: u32,
    /// Words proven in any round.
    proven: u32,
    /// Good answers since the last new word. Counted only while there is something to settle.
    run: AtomicU32,
}

impl Clone for Vocabulary {
    fn clone(&self) -> Self {
        Self { run: self.run.load(Relaxed).into(), ..*self }
    }
}

impl Vocabulary {
    pub(super) fn is_open(&self) -> bool {
        self.state != State::Closed
    }

    pub(super) fn is_learning(&self) -> bool {
        self.state != State::AlwaysOpen
    }

    /// Whether a word that was proven in `round` is a route of its own.
    pub(super) fn is_route(&self, kind: Kind, round: Round) -> bool {
        let is_settled = round < self.round;
        if kind.looks_like_data() {
            is_settled && !self.has_popular_titles
        } else {
            is_settled || !self.is_open()
        }
    }

    pub(super) fn is_unsettled(&self) -> bool {
        self.is_learning() && self.new + self.recent > 0
    }

    /// Counts a good answer for a word seen before. Returns whether it is time to settle.
    pub(super) fn count_repeat(&self) -> bool {
        if !self.is_unsettled() {
            return false;
        }
        self.run.fetch_add(1, Relaxed);
        self.is_ready_to_settle()
    }

    /// Counts the first good answer for a word.
    pub(super) fn count_new(&mut self, kind: Kind) {
        *self.run.get_mut() = 0;
        self.new = (self.new + weight(kind)).min(LONGEST_RUN);
        if kind != Kind::Operation && self.new > MOST_NEW_NAMES_TO_SETTLE {
            self.state = State::AlwaysOpen;
        } else if kind != Kind::Operation && self.new > MOST_NEW_NAMES {
            self.state = State::Open;
        }
    }

    /// Counts a word that has had enough good answers. `None` if it is not worth recording.
    pub(super) fn prove(&mut self, kind: Kind) -> Option<Round> {
        if !self.is_learning() || self.recent >= MOST_RECORDED_OPERATIONS {
            return None;
        }
        self.proven = self.proven.saturating_add(weight(kind));
        if kind != Kind::Operation && self.proven > MOST_PROVEN_NAMES {
            if self.state == State::Closed && self.recent == 0 {
                // The names came one at a time, unlike junk, so the settled ones are data too.
                self.round = Round(0);
            }
            self.has_popular_titles = kind.looks_like_data();
            self.state = State::AlwaysOpen;
            return None;
        }
        self.recent += 1;
        if self.recent > MOST_RECENT_OPERATIONS {
            self.state = State::Open;
        }
        Some(self.round)
    }

    pub(super) fn settle_if_ready(&mut self) {
        if self.is_unsettled() && self.is_ready_to_settle() {
            self.state = State::Closed;
            self.round = Round(self.round.0.saturating_add(1));
            (self.new, self.recent) = (0, 0);
        }
    }

    fn is_ready_to_settle(&self) -> bool {
        self.run.load(Relaxed) >= self.new.max(self.proven).clamp(SHORTEST_RUN, LONGEST_RUN)
    }
}
