//! The lines that the watchdog logs.

use std::sync::Arc;

use tracing::{error, info, warn};

use crate::report::{distinct_stacks, one_line};
use crate::{Alert, AlertKind, Phase, Report};

/// The `tracing` target of every alert. It is the name of the logger that JEUS uses.
pub const LOG_TARGET: &str = "jeus.servlet.threadpool.notify";

/// Something to log, on a thread that may wait for the log.
pub(crate) enum Entry {
    Blocked { pool: Arc<str>, reports: Vec<Report>, interrupted: bool },
    Alert(Arc<Alert>),
    Error(String),
}

impl Entry {
    pub(crate) fn write(self) {
        match self {
            Entry::Blocked { pool, reports, interrupted } => {
                let action = if interrupted { "; interrupting it" } else { "" };
                for report in &reports {
                    warn!(target: LOG_TARGET, "Blocked worker in pool {pool}: {report}{action}");
                }
                write_stacks(&pool, &reports);
            }
            Entry::Alert(alert) => write_alert(&alert),
            Entry::Error(text) => error!(target: LOG_TARGET, "{}", one_line(&text)),
        }
    }
}

/// One line for each stack, so that a search of the log finds it whole.
fn write_stacks(pool: &str, reports: &[Report]) {
    for (heading, stack) in distinct_stacks(reports) {
        let frames = match stack.frames() {
            Ok(frames) => frames.join(" <- "),
            Err(cause) => format!("no stack trace: {cause}"),
        };
        warn!(target: LOG_TARGET, "{heading} in pool {pool}: {frames}");
    }
}

fn write_alert(alert: &Alert) {
    match alert.incident() {
        Some(incident) if incident.ended.is_some() => {
            return info!(target: LOG_TARGET, "{incident}");
        }
        Some(incident) => return warn!(target: LOG_TARGET, "{incident}"),
        None => {}
    }
    let line = format!("{}: {}", alert.subject(), alert.summary());
    match (alert.kind(), alert.phase()) {
        (_, Phase::Recovered) => info!(target: LOG_TARGET, "{line}"),
        (AlertKind::Restart, _) => error!(target: LOG_TARGET, "{line}"),
        _ => warn!(target: LOG_TARGET, "{line}"),
    }
    // Each worker was logged when it blocked; only a reminder has anything newer to say.
    if (alert.kind(), alert.phase()) == (AlertKind::Timeout, Phase::Reminder) {
        for report in alert.reports() {
            warn!(target: LOG_TARGET, "Reminder for pool {}: {report}", alert.pool());
        }
    }
}
