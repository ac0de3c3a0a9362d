//! Applies the listener's minimum rate and memory budget to a frame that is still arriving.

use std::mem;
use std::task::Poll;

use bytes::BytesMut;

use super::BadFrame;
use crate::net::MinRate;
use crate::server::limits::ConnectionLimits;
use crate::{BodyError, Charge};

pub(super) struct PartialFrame {
    min_rate: MinRate,
    charge: Charge,
    received: usize,
}

impl PartialFrame {
    pub(super) fn new(settings: &ConnectionLimits) -> Self {
        Self {
            min_rate: settings.limits.upload_min_rate(),
            charge: settings.budget.charge(),
            received: 0,
        }
    }

    /// Notes that `input` holds the frame so far, and charges its memory.
    pub(super) fn update(&mut self, input: &BytesMut) -> Result<(), BadFrame> {
        let more = input.len() - mem::replace(&mut self.received, input.len());
        if more == 0 {
            return Ok(());
        }
        self.min_rate.moved(more);
        let fits = self.charge.resize(input.capacity());
        if fits { Ok(()) } else { Err(BadFrame::new(BodyError::OverBudget)) }
    }

    /// Call it while waiting for the client.
    pub(super) fn poll_too_slow(&mut self) -> Poll<BadFrame> {
        self.min_rate.poll_spent().map(|()| BadFrame::new("the client sends a frame too slowly"))
    }
}
