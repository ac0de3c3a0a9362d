//! Metrics, the access log and advice.

#[derive(Clone, Default)]
pub(crate) struct Options {}
