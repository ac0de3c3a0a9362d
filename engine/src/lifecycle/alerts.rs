//! Starts the watchdog, with the sinks that its alerts go to.

use std::sync::Arc;

use cofferdam_monitor::{Alert, Sink, SinkError, Watchdog};
use parking_lot::Mutex;

use super::Settings;
use crate::ServerError;

/// A sink that copies of a builder can share.
#[derive(Clone)]
pub struct SharedSink(Arc<Mutex<dyn Sink>>);

impl SharedSink {
    pub fn new(sink: impl Sink) -> Self {
        Self(Arc::new(Mutex::new(sink)))
    }
}

impl Sink for SharedSink {
    fn send(&mut self, alert: &Alert) -> Result<(), SinkError> {
        self.0.lock().send(alert)
    }
}

pub(super) fn start_watchdog(settings: &Settings) -> Result<Watchdog, ServerError> {
    let builder =
        settings.sinks.iter().cloned().fold(Watchdog::builder(), |it, sink| it.sink(sink));
    #[cfg(feature = "stack-traces")]
    let builder = builder.stack_traces(settings.stack_traces);
    builder.start().map_err(ServerError::server)
}

pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}
