//! `<thread-state-notify>` and `<smtp-handler>`, as the monitor's settings.

use cofferdam_config::{Smtp, SmtpSecurity, Watchdog};
use cofferdam_monitor::{Mail, MailBuilder, Policy, RatioError, Security, Threshold};

use crate::ServerError;
use crate::runtime::SharedSink;

pub(super) fn policy(model: &Watchdog) -> Result<Policy, RatioError> {
    let threshold = |ratio, subject: &Option<String>| {
        Ok(subject.iter().fold(Threshold::new(ratio)?, Threshold::subject))
    };
    let mut policy = Policy::new(model.max_thread_active_time)
        .interrupt(model.interrupt_thread)
        .mail_timeouts(model.active_timeout_notification);
    if let Some(ratio) = model.notify_threshold_ratio {
        policy = policy.notify_threshold(threshold(ratio, &model.notify_subject)?);
    }
    if let Some(ratio) = model.restart_threshold_ratio {
        policy = policy.restart_threshold(threshold(ratio, &model.restart_subject)?);
    }
    Ok(model.max_replacements.into_iter().fold(policy, Policy::max_replacements))
}

pub(super) fn mail(model: &Smtp) -> Result<SharedSink, ServerError> {
    let security = match model.security {
        SmtpSecurity::None => Security::None,
        SmtpSecurity::StartTls => Security::StartTls,
        _ => Security::Tls,
    };
    let mut mail = Mail::builder(&model.host, &model.from).port(model.port).security(security);
    mail = model
        .login
        .iter()
        .fold(mail, |mail, login| mail.login(&login.username, login.password.expose()));
    mail = model.ca_file.iter().fold(mail, MailBuilder::ca_file);
    mail = model.to.iter().fold(mail, MailBuilder::to);
    mail = model.cc.iter().fold(mail, MailBuilder::cc);
    mail = model.bcc.iter().fold(mail, MailBuilder::bcc);
    mail.build()
        .map(SharedSink::new)
        .map_err(|cause| ServerError::part("smtp-handler", &model.host, cause))
}
