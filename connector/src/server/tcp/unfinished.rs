//! Holds a frame that is still arriving to the listener's limits of pace and memory.

use std::mem;
use std::task::Poll;

use super::BadFrame;
use crate::BodyError;
use crate::net::Pace;
use crate::server::listener::ConnectionLimits;

pub(super) struct Unfinished {
    pace: Pace,
    /// Takes more of the budget, if it fits, until this is dropped.
    reserve: Box<dyn FnMut(usize) -> bool>,
    received: usize,
}

impl Unfinished {
    pub(super) fn new(terms: &ConnectionLimits) -> Self {
        let mut charge = terms.budget.charge();
        let reserve = Box::new(move |more| charge.grow(more));
        Self { pace: terms.limits.pace(), reserve, received: 0 }
    }

    pub(super) fn grow_to(&mut self, received: usize) -> Result<(), BadFrame> {
        let more = received - mem::replace(&mut self.received, received);
        if more == 0 {
            return Ok(());
        }
        self.pace.moved(more);
        if (self.reserve)(more) { Ok(()) } else { Err(BadFrame::new(BodyError::OverBudget)) }
    }

    /// Call it while waiting for the client.
    pub(super) fn poll_too_slow(&mut self) -> Poll<BadFrame> {
        self.pace.poll_spent().map(|()| BadFrame::new("the client sends a frame too slowly"))
    }
}
