//! When a route counts as fenced off. All times are in seconds.
//!
//! `rule.rs` holds a hung route back long before this. A fence adds only what needs more
//! certainty: the route's requests are refused soon, and the operator is told.

use super::FenceChange;

const RAISE_AFTER: f64 = 1.0;
const LIFT_AFTER: f64 = 2.0;

#[derive(Default)]
pub(super) struct Fence {
    state: FenceState,
    /// The route's count of refusals when the fence last went up.
    pub(super) refused_before: u64,
}

#[derive(Clone, Copy, Default)]
enum FenceState {
    #[default]
    Down,
    /// The route looks hung, and has been denied a free place.
    Rising { since: f64 },
    Up {
        last_hung: f64,
        /// Whether the route has answered in time, or gone idle, since `last_hung`. Without this,
        /// a fence would lift each time that the hung requests were killed and replaced.
        recovered: bool,
        first_late_answer: Option<f64>,
    },
}

impl Fence {
    pub(super) fn is_up(&self) -> bool {
        matches!(self.state, FenceState::Up { .. })
    }

    pub(super) fn note_recovery(&mut self) {
        match &mut self.state {
            FenceState::Up { recovered, .. } => *recovered = true,
            _ => self.state = FenceState::Down,
        }
    }

    /// The requests that were caught in a hang say nothing of the usual time. If those that start
    /// after them are late too, the route has become slow, and that is learned.
    pub(super) fn may_learn_from_late_answer(&mut self, started: f64, now: f64) -> bool {
        match &mut self.state {
            FenceState::Up { first_late_answer, .. } => {
                started >= *first_late_answer.get_or_insert(now)
            }
            _ => true,
        }
    }

    pub(super) fn tick(
        &mut self,
        hung: bool,
        held_back: bool,
        refused: u64,
        now: f64,
    ) -> Option<FenceChange> {
        match &mut self.state {
            FenceState::Down if hung && held_back => self.state = FenceState::Rising { since: now },
            FenceState::Rising { .. } if !hung || !held_back => self.state = FenceState::Down,
            FenceState::Rising { since } if now - *since >= RAISE_AFTER => {
                self.state =
                    FenceState::Up { last_hung: now, recovered: false, first_late_answer: None };
                self.refused_before = refused;
                return Some(FenceChange::Raised);
            }
            FenceState::Up { last_hung, recovered, .. } if hung || !*recovered => {
                (*last_hung, *recovered) = (now, false);
            }
            FenceState::Up { last_hung, .. } if now - *last_hung >= LIFT_AFTER => {
                return self.lift();
            }
            _ => {}
        }
        None
    }

    pub(super) fn lift(&mut self) -> Option<FenceChange> {
        let change = self.is_up().then_some(FenceChange::Lifted);
        self.state = FenceState::Down;
        change
    }
}
