//! Numbers in the JSON of a change.

use std::num::NonZeroU32;
use std::time::Duration;

use serde::Deserialize;

/// A number of requests, or -1 for no limit.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "serde_json::Number")]
pub(crate) struct MaxQueue(pub(crate) Option<usize>);

impl TryFrom<serde_json::Number> for MaxQueue {
    type Error = &'static str;

    fn try_from(number: serde_json::Number) -> Result<Self, Self::Error> {
        match number.as_u64().and_then(|it| usize::try_from(it).ok()) {
            None if number.as_i64() != Some(-1) => {
                Err("max_queue is 0 or more, or -1 for no limit")
            }
            limit => Ok(Self(limit)),
        }
    }
}

#[derive(Clone, Copy, Deserialize)]
pub(crate) struct Millis(NonZeroU32);

impl From<Millis> for Duration {
    fn from(millis: Millis) -> Self {
        Self::from_millis(millis.0.get().into())
    }
}
