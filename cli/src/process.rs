//! What `serve` and `gateway` owe to the system that runs them.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// An exit status.
pub(crate) const REQUESTS_CUT_OFF: u8 = 3;

/// The usual soft limit of 1,024 exists for programs that use `select`.
pub(crate) fn allow_all_descriptors() {
    let limit = getrlimit(Resource::Nofile);
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }) {
        tracing::warn!(%error, "cannot raise the limit on open files");
    }
}

pub(crate) fn announce_readiness() {
    if let Err(error) = sd_notify::notify(false, &[sd_notify::NotifyState::Ready]) {
        tracing::warn!(%error, "cannot tell systemd that this process is ready");
    }
}
