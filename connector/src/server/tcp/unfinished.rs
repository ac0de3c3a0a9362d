//! Holds a frame that is still arriving to the listener's limits of pace and memory.

use std::mem;
use std::task::Poll;

use bytes::BytesMut;

use super::BadFrame;
use crate::net::Pace;
use crate::server::listener::ConnectionLimits;
use crate::{BodyError, Charge};

pub(super) struct Unfinished {
    pace: Pace,
    charge: Charge,
    received: usize,
}

impl Unfinished {
    pub(super) fn new(terms: &ConnectionLimits) -> Self {
        Self { pace: terms.limits.pace(), charge: terms.budget.charge(), received: 0 }
    }

    /// Notes that `input` holds the frame so far, and charges its memory.
    pub(super) fn update(&mut self, input: &BytesMut) -> Result<(), BadFrame> {
        let more = input.len() - mem::replace(&mut self.received, input.len());
        if more == 0 {
            return Ok(());
        }
        self.pace.moved(more);
        let fits = self.charge.resize(input.capacity());
        if fits { Ok(()) } else { Err(BadFrame::new(BodyError::OverBudget)) }
    }

    /// Call it while waiting for the client.
    pub(super) fn poll_too_slow(&mut self) -> Poll<BadFrame> {
        self.pace.poll_spent().map(|()| BadFrame::new("the client sends a frame too slowly"))
    }
}
