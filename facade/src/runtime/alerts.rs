//! The watchdog, and the sinks that a reload can replace under it.

use std::sync::Arc;

use cofferdam_monitor::{Alert, Sink, SinkError, Watchdog};
use parking_lot::Mutex;

use super::Settings;
use crate::ServerError;
#[cfg(feature = "xml")]
use crate::spec::{ServerSpec, WebhookFormat, WebhookSpec};

/// A sink that copies of a builder can share.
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

#[cfg(feature = "xml")]
#[derive(Clone, Default)]
struct Replaceable(Arc<Mutex<Option<SharedSink>>>);

#[cfg(feature = "xml")]
impl Sink for Replaceable {
    fn send(&mut self, alert: &Alert) -> Result<(), SinkError> {
        // Not under the lock: a hung mail server must not hold up a reload.
        let current = self.0.lock().clone();
        current.map_or(Ok(()), |mut sink| sink.send(alert))
    }
}

/// The sinks that the files configure.
#[cfg(feature = "xml")]
pub(super) struct FileSinks {
    mail: Option<SharedSink>,
    webhook: Option<SharedSink>,
}

pub(super) struct Alerts {
    pub(super) watchdog: Watchdog,
    #[cfg(feature = "xml")]
    mail: Replaceable,
    #[cfg(feature = "xml")]
    webhook: Replaceable,
}

impl Alerts {
    pub(super) fn start(settings: &Settings) -> Result<Self, ServerError> {
        let mut builder = Watchdog::builder();
        #[cfg(feature = "stack-traces")]
        {
            builder = builder.stack_traces(settings.stack_traces);
        }
        #[cfg(feature = "xml")]
        let (mail, webhook) = (Replaceable::default(), Replaceable::default());
        #[cfg(feature = "xml")]
        {
            builder = builder.sink(mail.clone()).sink(webhook.clone());
        }
        for sink in &settings.sinks {
            builder = builder.sink(sink.clone());
        }
        Ok(Self {
            watchdog: builder.start().map_err(ServerError::server)?,
            #[cfg(feature = "xml")]
            mail,
            #[cfg(feature = "xml")]
            webhook,
        })
    }

    /// Names this machine and server in every later alert.
    pub(super) fn set_server_name(&self, name: Option<&str>) {
        self.watchdog.set_origin(&host_name(), name);
    }
}

pub(crate) fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

#[cfg(feature = "xml")]
impl Alerts {
    /// Makes the sinks that `new` describes. Returns `None` if they are those of `old`.
    pub(super) fn prepare(
        &self,
        old: &ServerSpec,
        new: &ServerSpec,
    ) -> Result<Option<FileSinks>, ServerError> {
        if old.mail == new.mail && old.webhook == new.webhook {
            return Ok(None);
        }
        let mail = new.mail.as_ref().map(|mail| {
            mail.load().map_err(|cause| ServerError::part("smtp-handler", &mail.host, cause))
        });
        Ok(Some(FileSinks {
            mail: mail.transpose()?.map(SharedSink::new),
            webhook: new.webhook.as_ref().map(webhook).transpose()?.map(SharedSink::new),
        }))
    }

    pub(super) fn commit(&self, sinks: Option<FileSinks>) {
        if let Some(FileSinks { mail, webhook }) = sinks {
            *self.mail.0.lock() = mail;
            *self.webhook.0.lock() = webhook;
        }
    }
}

#[cfg(feature = "xml")]
fn webhook(spec: &WebhookSpec) -> Result<crate::Webhook, ServerError> {
    let webhook = crate::Webhook::new(spec.url.expose())?;
    Ok(match &spec.format {
        WebhookFormat::Json => webhook,
        WebhookFormat::Slack => webhook.slack(),
        WebhookFormat::Teams => webhook.teams(),
        WebhookFormat::PagerDuty { routing_key } => webhook.pagerduty(routing_key.expose()),
    })
}
