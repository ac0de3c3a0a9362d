//! The watchdog, and the sinks that a reload can replace under it.

use std::sync::Arc;

use cofferdam_monitor::{Alert, Sink, SinkError, Watchdog};
use parking_lot::Mutex;

use crate::ServerError;
use crate::spec::Plan;

/// A sink that copies of a plan can share.
#[derive(Clone)]
pub(crate) struct SharedSink(Arc<Mutex<dyn Sink>>);

impl SharedSink {
    pub(crate) fn new(sink: impl Sink) -> Self {
        Self(Arc::new(Mutex::new(sink)))
    }
}

impl Sink for SharedSink {
    fn send(&mut self, alert: &Alert) -> Result<(), SinkError> {
        self.0.lock().send(alert)
    }
}

#[derive(Clone, Default)]
struct Replaceable(Arc<Mutex<Option<SharedSink>>>);

impl Sink for Replaceable {
    fn send(&mut self, alert: &Alert) -> Result<(), SinkError> {
        // Not under the lock: a hung mail server must not hold up a reload.
        let current = self.0.lock().clone();
        current.map_or(Ok(()), |mut sink| sink.send(alert))
    }
}

pub(super) struct Alerts {
    pub(super) watchdog: Watchdog,
    mail: Replaceable,
    webhook: Replaceable,
}

impl Alerts {
    pub(super) fn start(sinks: &[SharedSink]) -> Result<Self, ServerError> {
        let (mail, webhook) = (Replaceable::default(), Replaceable::default());
        let builder = Watchdog::builder().sink(mail.clone()).sink(webhook.clone());
        let builder = sinks.iter().cloned().fold(builder, |builder, sink| builder.sink(sink));
        Ok(Self { watchdog: builder.start().map_err(ServerError::server)?, mail, webhook })
    }

    pub(super) fn follow(&self, plan: &Plan) {
        self.mail.0.lock().clone_from(&plan.mail);
        self.webhook.0.lock().clone_from(&plan.webhook);
    }
}
