//! `<proxy>` and `<alert-webhook>`.

use std::sync::Arc;

use crate::engine::SharedSink;
use crate::{Handler, ServerError};

pub(super) fn handler(_: &cofferdam_config::Proxy) -> Result<Arc<dyn Handler>, String> {
    Err("this build has no proxy".into())
}

pub(super) fn webhook(_url: &str) -> Result<SharedSink, ServerError> {
    Err(ServerError::server("this build has no webhook"))
}
