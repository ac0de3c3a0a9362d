//! `<thread-state-notify>`, `<smtp-handler>` and `<alert-webhook>`.

use cofferdam_config::{Smtp, SmtpSecurity, Watchdog};
use cofferdam_engine::spec::{MailSpec, PemFile, Secret, WebhookFormat, WebhookSpec};
use cofferdam_monitor::{Policy, RatioError, Security, Threshold};

pub(super) fn policy(model: &Watchdog) -> Result<Policy, RatioError> {
    let mut policy = Policy::new(model.max_thread_active_time)
        .interrupt(model.interrupt_thread)
        .mail_timeouts(model.active_timeout_notification);
    if let Some(ratio) = model.notify_threshold_ratio {
        // A threshold must be exceeded, and only "every worker" exceeds the last number below 1.
        let ratio = ratio.min(1.0f64.next_down());
        policy = policy.notify_threshold(threshold(ratio, model.notify_subject.as_deref())?);
    }
    if let Some(ratio) = model.restart_threshold_ratio {
        policy = policy.restart_threshold(threshold(ratio, model.restart_subject.as_deref())?);
    }
    if let Some(count) = model.max_replacements {
        policy = policy.max_replacements(count);
    }
    Ok(policy)
}

fn threshold(ratio: f64, subject: Option<&str>) -> Result<Threshold, RatioError> {
    let threshold = Threshold::new(ratio)?;
    Ok(match subject {
        Some(subject) => threshold.subject(subject),
        None => threshold,
    })
}

pub(super) fn mail(model: &Smtp) -> MailSpec {
    let login = model.login.as_ref();
    MailSpec {
        host: model.host.clone(),
        port: model.port,
        security: match model.security {
            SmtpSecurity::None => Security::None,
            SmtpSecurity::StartTls => Security::StartTls,
            _ => Security::Tls,
        },
        ca_file: model.ca_file.as_ref().map(PemFile::new),
        login: login.map(|it| (it.username.clone(), Secret::new(it.password.expose()))),
        from: model.from.clone(),
        to: model.to.clone(),
        cc: model.cc.clone(),
        bcc: model.bcc.clone(),
    }
}

pub(super) fn webhook(url: &str, format: &cofferdam_config::WebhookFormat) -> WebhookSpec {
    use cofferdam_config::WebhookFormat::{PagerDuty, Slack, Teams};

    let format = match format {
        Slack => WebhookFormat::Slack,
        Teams => WebhookFormat::Teams,
        PagerDuty(key) => WebhookFormat::PagerDuty { routing_key: Secret::new(key.expose()) },
        _ => WebhookFormat::Json,
    };
    WebhookSpec { url: Secret::new(url), format }
}
