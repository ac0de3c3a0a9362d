//! Where alerts go, and the further attempts when one is not delivered.

use std::convert::Infallible;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use crate::Alert;
use crate::log::Entry;

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// An alert this old gets no further attempt. Its time in the queue counts, so that one failing
/// alert after another cannot put a sink ever further behind.
const RETRY_FOR: Duration = Duration::from_secs(15 * 60);

/// Why a sink could not deliver an alert.
pub type SinkError = Box<dyn std::error::Error + Send + Sync>;

/// The error of a [`Sink`] that wants the same alert again, because the cause may pass.
///
/// The pauses double from 1 s to 30 s, until the alert is 15 minutes old. Later alerts wait.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct TemporaryError(pub SinkError);

/// Somewhere for alerts to go, besides the log. Any closure of the same shape is one.
///
/// Each sink has a thread of its own, and may block. Up to 256 alerts wait for it; later ones
/// go only to the log.
pub trait Sink: Send + 'static {
    /// Delivers an alert, whether or not it [asks for mail](Alert::wants_mail).
    ///
    /// # Errors
    /// An error or a panic is logged. Unless it is a [`TemporaryError`], the sink goes on to the
    /// next alert.
    fn send(&mut self, alert: &Alert) -> Result<(), SinkError>;
}

impl<F: FnMut(&Alert) -> Result<(), SinkError> + Send + 'static> Sink for F {
    fn send(&mut self, alert: &Alert) -> Result<(), SinkError> {
        self(alert)
    }
}

/// Returns when the alert is delivered or given up. Once `stop` closes, one attempt is left.
pub(crate) fn deliver(sink: &mut dyn Sink, alert: &Alert, stop: &Receiver<Infallible>) {
    let (mut pause, mut is_stopping) = (FIRST_PAUSE, false);
    loop {
        let outcome = catch_unwind(AssertUnwindSafe(|| sink.send(alert)));
        let Err(cause) = outcome.unwrap_or_else(|_| Err("the sink panicked".into())) else {
            return;
        };
        let is_recent = alert.posted.is_some_and(|posted| posted.elapsed() < RETRY_FOR);
        if is_stopping || !is_recent || !cause.is::<TemporaryError>() {
            return undelivered(alert, &cause.to_string()).write();
        }
        if pause == FIRST_PAUSE {
            undelivered(alert, &format!("{cause}; trying again")).write();
        }
        is_stopping = stop.recv_timeout(pause) == Err(RecvTimeoutError::Disconnected);
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

pub(crate) fn undelivered(alert: &Alert, cause: &str) -> Entry {
    Entry::Error(format!("The alert \"{}\" was not delivered: {cause}", alert.subject()))
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;
    use std::time::Instant;

    use super::*;

    /// Counts the attempts of a sink that always fails, in a watchdog that is stopping.
    fn attempts(age: Duration, error: fn() -> SinkError) -> Option<usize> {
        let mut alert = Alert::of_incident(crate::journal::tests::hung_route("pool", "GET /"));
        alert.posted = Some(Instant::now().checked_sub(age)?);
        let (sender, attempts) = mpsc::channel();
        let mut sink = move |_: &Alert| sender.send(()).map_err(Into::into).and(Err(error()));
        let (_, stopped) = mpsc::channel();
        deliver(&mut sink, &alert, &stopped);
        Some(attempts.try_iter().count())
    }

    #[test]
    fn attempts_end_with_a_lasting_error_a_stop_or_old_age() {
        let busy = || TemporaryError("busy".into()).into();
        assert_eq!(attempts(Duration::ZERO, || "refused".into()), Some(1));
        assert_eq!(attempts(Duration::ZERO, busy), Some(2));
        // Some clocks cannot go back to before the boot.
        assert!(attempts(RETRY_FOR, busy).is_none_or(|count| count == 1));
    }
}
