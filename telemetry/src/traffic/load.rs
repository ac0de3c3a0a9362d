//! Some requests, and what they cost.

use std::ops::{AddAssign, Sub};
use std::time::Duration;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Load {
    pub(crate) requests: u64,
    /// Those of them that got a place.
    pub(crate) served: u64,
    pub(crate) worker_time: Duration,
}

impl Load {
    pub(crate) fn of_one(service: Option<Duration>) -> Self {
        let (served, worker_time) = (service.is_some().into(), service.unwrap_or_default());
        Self { requests: 1, served, worker_time }
    }

    /// Returns the mean service time in seconds.
    pub(crate) fn service_time(&self) -> f64 {
        self.worker_time.as_secs_f64() / self.served.max(1) as f64
    }

    /// Returns its part of the worker time of `all`, from 0 to 1.
    pub(crate) fn share_of(&self, all: Self) -> f64 {
        self.worker_time.as_secs_f64() / all.worker_time.as_secs_f64().max(f64::MIN_POSITIVE)
    }
}

impl AddAssign for Load {
    fn add_assign(&mut self, other: Self) {
        self.requests += other.requests;
        self.served += other.served;
        self.worker_time += other.worker_time;
    }
}

impl Sub for Load {
    type Output = Self;

    fn sub(self, part: Self) -> Self {
        Self {
            requests: self.requests.saturating_sub(part.requests),
            served: self.served.saturating_sub(part.served),
            worker_time: self.worker_time.saturating_sub(part.worker_time),
        }
    }
}
