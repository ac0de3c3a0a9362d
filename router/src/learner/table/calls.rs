//! A gRPC method is a route from its first call on, even if that call is never answered.

use super::Table;
use crate::learner::key::Key;
use crate::learner::parts::{Part, Parts};
use crate::learner::shape::{Kind, Position};
use crate::learner::vocabulary::Round;

/// Anyone can make up names, so only this many methods enter unanswered in each period. Others
/// enter as any route does. The table forgets idle entries sooner than these could fill it.
const MOST_NEW_CALLS: u32 = 1024;
const PERIOD_SECONDS: u32 = 600;

/// How many methods have entered in one period.
#[derive(Debug, Default)]
pub(super) struct Allowance {
    period: u32,
    used: u32,
}

impl Table {
    /// Whether this call's method is not in the table, and may enter.
    pub(in crate::learner) fn wants_call(&self, parts: Parts<'_>, now: u32) -> bool {
        let key = parts.segments().fold(Key::ROOT, |key, name| Part::Call(name).key(key));
        let Allowance { period, used } = self.new_calls;
        !self.nodes.contains_key(&key) && (used < MOST_NEW_CALLS || period < now / PERIOD_SECONDS)
    }

    pub(in crate::learner) fn add_call(&mut self, mut parts: Parts<'_>, now: u32) {
        if self.new_calls.period < now / PERIOD_SECONDS {
            self.new_calls = Allowance { period: now / PERIOD_SECONDS, used: 0 };
        }
        self.new_calls.used += 1;
        let mut prefix = Key::ROOT;
        while let Some(part) = parts.next(Position::Api) {
            if !self.nodes.contains_key(&part.key(prefix)) && self.has_room(now) {
                let is_word = matches!(part, Part::Literal(..));
                self.insert(
                    prefix,
                    part,
                    is_word.then(|| (Kind::Operation, Round::default())),
                    now,
                );
            }
            prefix = part.key(prefix);
        }
    }
}
