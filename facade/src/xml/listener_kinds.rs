//! `<ajp13-listener>` and `<tcp-listener>`.

use cofferdam_config::{Ajp13, Tcp};

use crate::{Listener, ServerError, Workers};

pub(super) fn ajp13(name: &str, _: &Ajp13, _: Workers) -> Result<Listener, ServerError> {
    Err(ServerError::part("ajp13-listener", name, "this build cannot serve it"))
}

pub(super) fn tcp(name: &str, _: &Tcp, _: Workers) -> Result<Listener, ServerError> {
    Err(ServerError::part("tcp-listener", name, "this build cannot serve it"))
}
