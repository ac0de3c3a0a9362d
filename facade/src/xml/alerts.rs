//! `<smtp-handler>` and `<alert-webhook>`.

use cofferdam_config::{Smtp, SmtpSecurity};
use cofferdam_engine::spec::{MailSpec, PemFile, Secret, WebhookFormat, WebhookSpec};
use cofferdam_monitor::Security;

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
