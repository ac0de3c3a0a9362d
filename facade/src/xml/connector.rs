//! `<webtob-connector>` and `<tmax-connector>`.

use cofferdam_config::Reverse;

use crate::plan::ConnectionPlan;
use crate::{ServerError, Workers};

pub(super) fn webtob(name: &str, _: &Reverse, _: Workers) -> Result<ConnectionPlan, ServerError> {
    Err(ServerError::part("webtob-connector", name, "this build cannot serve it"))
}

pub(super) fn tmax(name: &str, _: &Reverse, _: Workers) -> Result<ConnectionPlan, ServerError> {
    Err(ServerError::part("tmax-connector", name, "this build cannot serve it"))
}
