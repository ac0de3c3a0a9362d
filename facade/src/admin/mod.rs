//! The admin listener.

#[derive(Clone, Default)]
pub(crate) struct Options {}
