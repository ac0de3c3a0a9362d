//! Warnings and notes about the pools of a server.

use super::watchdog;
use crate::read::{LocatedPool, Reader};
use crate::{Pool, PoolSummary};

/// Whether an SMTP handler gets the alerts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mail {
    Present,
    Absent,
    /// An application is read without its server.
    Unknown,
}

pub(super) fn review(reader: &Reader<'_>, server: Option<&str>, sites: &[LocatedPool], mail: Mail) {
    for LocatedPool { pool, location } in sites {
        reader.list_pool(PoolSummary {
            id: pool.id.clone(),
            min: pool.settings.min,
            max: pool.settings.max,
            max_queue: pool.settings.queue_limit(),
            watched: pool.settings.thread_state_notify.is_some(),
            server: server.map(str::to_owned),
        });
        if mail == Mail::Absent
            && pool.settings.thread_state_notify.as_ref().is_some_and(watchdog::sends_mail)
        {
            reader.warn(location.diagnostic(
                format!(
                    "pool `{}` asks for mail, but there is no SMTP handler, so its alerts go to \
                     the log only",
                    pool.id
                ),
                "add an <smtp-handler> to the <system-logging> named `jeus` or \
                 `jeus.servlet.threadpool.notify`",
            ));
        }
    }
    if let Some((first, ids)) = select(sites, |pool| pool.settings.thread_state_notify.is_none()) {
        reader.note(first.location.diagnostic(
            format!("nothing watches {ids}"),
            "give each a <thread-state-notify> with a <max-thread-active-time>: it is not inherited",
        ));
    }
    if let Some((first, ids)) = select(sites, |pool| pool.settings.queue_limit().is_none()) {
        reader.note(first.location.diagnostic(
            format!(
                "a pool with an unbounded queue still holds at most a quarter of a listener's \
                 connection limit: {ids}"
            ),
            "set <max-queue> to choose the bound",
        ));
    }
}

/// The first pool that is `wanted`, and the ids of them all.
fn select(sites: &[LocatedPool], wanted: impl Fn(&Pool) -> bool) -> Option<(&LocatedPool, String)> {
    let chosen: Vec<&LocatedPool> = sites.iter().filter(|site| wanted(&site.pool)).collect();
    let ids: Vec<String> = chosen.iter().map(|site| format!("`{}`", site.pool.id)).collect();
    Some((chosen.first()?, ids.join(", ")))
}
