//! The mail server and the webhook that a spec names. A reload can replace them.

use std::sync::Arc;

use cofferdam_engine::ServerError;
use cofferdam_engine::lifecycle::{Change, Commit, Extension, SharedSink};
use cofferdam_engine::spec::{MailSpec, Problems, ServerSpec, WebhookFormat, WebhookSpec};
use cofferdam_monitor::{Alert, Mail, Sink, SinkError};
use parking_lot::Mutex;

use crate::Webhook;

/// Sends alerts where the running spec says.
#[derive(Default)]
pub struct ConfiguredAlerts {
    mail: Replaceable,
    webhook: Replaceable,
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

impl ConfiguredAlerts {
    /// Returns the sinks to give to the watchdog.
    pub fn sinks(&self) -> [SharedSink; 2] {
        [&self.mail, &self.webhook].map(|sink| SharedSink::new(sink.clone()))
    }
}

impl Extension for ConfiguredAlerts {
    fn dry_run(&self, spec: &ServerSpec, problems: &mut Problems) {
        if let Some(spec) = &spec.mail {
            problems.check("smtp-handler", &spec.host, mail(spec));
        }
        if let Some(spec) = &spec.webhook {
            problems.check("setting", "alert-webhook", webhook(spec));
        }
    }

    fn prepare<'a>(
        &'a self,
        Change { old, new, .. }: Change<'a>,
    ) -> Result<Commit<'a>, ServerError> {
        if old.mail == new.mail && old.webhook == new.webhook {
            return Ok(Box::new(|| ()));
        }
        let mail = new.mail.as_ref().map(|spec| {
            mail(spec).map_err(|cause| ServerError::part("smtp-handler", &spec.host, cause))
        });
        let (mail, webhook) = (mail.transpose()?, new.webhook.as_ref().map(webhook).transpose()?);
        Ok(Box::new(move || {
            *self.mail.0.lock() = mail.map(SharedSink::new);
            *self.webhook.0.lock() = webhook.map(SharedSink::new);
        }))
    }
}

/// Reads the roots and parses the addresses. It connects to nothing.
fn mail(spec: &MailSpec) -> Result<Mail, String> {
    let mut mail = Mail::builder(&spec.host, &spec.from).port(spec.port).security(spec.security);
    if let Some((user, password)) = &spec.login {
        mail = mail.login(user, password.expose());
    }
    if let Some(file) = &spec.ca_file {
        mail = mail.ca_file(&file.path);
    }
    for address in &spec.to {
        mail = mail.to(address);
    }
    for address in &spec.cc {
        mail = mail.cc(address);
    }
    for address in &spec.bcc {
        mail = mail.bcc(address);
    }
    mail.build().map_err(|cause| cause.to_string())
}

fn webhook(spec: &WebhookSpec) -> Result<Webhook, ServerError> {
    let webhook = Webhook::new(spec.url.expose())?;
    Ok(match &spec.format {
        WebhookFormat::Json => webhook,
        WebhookFormat::Slack => webhook.slack(),
        WebhookFormat::Teams => webhook.teams(),
        WebhookFormat::PagerDuty { routing_key } => webhook.pagerduty(routing_key.expose()),
    })
}
