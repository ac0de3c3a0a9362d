//! Where alerts are sent.

use cofferdam_monitor::{Mail, Security};

use super::{PemFile, Secret};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct WebhookSpec {
    /// Such URLs often hold a token.
    pub(crate) url: Secret,
    pub(crate) format: WebhookFormat,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum WebhookFormat {
    Json,
    Slack,
    Teams,
    PagerDuty { routing_key: Secret },
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct MailSpec {
    pub(crate) host: String,
    pub(crate) port: u16,
    pub(crate) security: Security,
    pub(crate) ca_file: Option<PemFile>,
    /// A user name and its password.
    pub(crate) login: Option<(String, Secret)>,
    pub(crate) from: String,
    pub(crate) to: Vec<String>,
    pub(crate) cc: Vec<String>,
    pub(crate) bcc: Vec<String>,
}

impl MailSpec {
    /// Reads the roots and parses the addresses. It connects to nothing.
    pub(crate) fn load(&self) -> Result<Mail, String> {
        let mut mail =
            Mail::builder(&self.host, &self.from).port(self.port).security(self.security);
        if let Some((user, password)) = &self.login {
            mail = mail.login(user, password.expose());
        }
        if let Some(file) = &self.ca_file {
            mail = mail.ca_file(&file.path);
        }
        for address in &self.to {
            mail = mail.to(address);
        }
        for address in &self.cc {
            mail = mail.cc(address);
        }
        for address in &self.bcc {
            mail = mail.bcc(address);
        }
        mail.build().map_err(|cause| cause.to_string())
    }
}
