//! Two spare routes, each lent to one unknown word until that word is answered.
//!
//! Unknown paths share a route. If one of them hangs, the others get no place, so they are never
//! answered and never learned. With a spare route, either the hung word or the others are elsewhere.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::key::Key;
use super::parts::Part;
use super::template::Label;

/// A word that is neither asked for nor answered for this many seconds loses its route. A request
/// that hangs may hold its place for nearly as long.
const IDLE_SECONDS: u32 = 360;

#[derive(Debug)]
pub(super) struct Trial {
    /// The known prefix, and the word that follows it.
    pub(super) prefix: Key,
    pub(super) label: Label,
    pub(super) key: Key,
    last_asked: u32,
    asked_again: bool,
    /// Its requests that were neither answered nor cancelled.
    waiting: u32,
}

#[derive(Debug)]
pub(super) struct Trials {
    /// Fixed, so that junk cannot invent routes.
    pub(super) routes: [Key; 2],
    trials: [Option<Trial>; 2],
}

impl Trials {
    pub(super) fn new() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let route = || Key::ROOT.then(u8::MAX, &NEXT.fetch_add(1, Relaxed).to_le_bytes());
        Self { routes: [route(), route()], trials: [None, None] }
    }

    /// The spare route for the unknown `part` with the key `key`, if it has one or can get one.
    pub(super) fn route(&mut self, prefix: Key, part: Part<'_>, key: Key, now: u32) -> Option<Key> {
        for (trial, route) in self.trials.iter_mut().zip(self.routes) {
            if let Some(trial) = trial.as_mut().filter(|it| it.key == key && it.is_running(now)) {
                (trial.last_asked, trial.asked_again) = (now, true);
                trial.waiting = trial.waiting.saturating_add(1);
                return Some(route);
            }
        }
        let running = self.trials.each_ref().map(|it| it.as_ref().filter(|it| it.is_running(now)));
        // Every hung route costs a place. If many different words hang, none of them repeats, and
        // the second route stays unused.
        let free = match running {
            [None, None] => 0,
            [None, Some(other)] if other.asked_again => 0,
            [Some(other), None] if other.asked_again => 1,
            _ => return None,
        };
        let label = Label::of(part);
        self.trials[free] =
            Some(Trial { prefix, label, key, last_asked: now, asked_again: false, waiting: 1 });
        Some(self.routes[free])
    }

    /// Ends the trial of the word with this key, if it has one.
    pub(super) fn end(&mut self, key: Key) {
        for trial in self.trials.iter_mut().flatten().filter(|trial| trial.key == key) {
            trial.waiting = 0;
        }
    }

    /// Stops waiting for one request on the spare route with this index.
    pub(super) fn cancel(&mut self, index: usize) {
        if let Some(trial) = &mut self.trials[index] {
            trial.waiting = trial.waiting.saturating_sub(1);
        }
    }

    /// The spare route that the word with this key has.
    pub(super) fn route_of(&self, key: Key, now: u32) -> Option<Key> {
        let is_its_trial = |trial: &Trial| trial.key == key && trial.is_running(now);
        let index = self.trials.iter().position(|it| it.as_ref().is_some_and(is_its_trial))?;
        Some(self.routes[index])
    }

    /// The latest trial on a spare route.
    pub(super) fn on_route(&self, route: Key) -> Option<&Trial> {
        self.trials[self.routes.iter().position(|&spare| spare == route)?].as_ref()
    }
}

impl Trial {
    fn is_running(&self, now: u32) -> bool {
        self.waiting > 0 && now.saturating_sub(self.last_asked) < IDLE_SECONDS
    }
}
