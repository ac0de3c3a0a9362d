//! Where alerts are sent.

use cofferdam_monitor::Security;

use super::{PemFile, Secret};

#[derive(Clone, Debug, PartialEq)]
pub struct WebhookSpec {
    /// Such URLs often hold a token.
    pub url: Secret,
    pub format: WebhookFormat,
}

#[derive(Clone, Debug, PartialEq)]
pub enum WebhookFormat {
    Json,
    Slack,
    Teams,
    PagerDuty { routing_key: Secret },
}

#[derive(Clone, Debug, PartialEq)]
pub struct MailSpec {
    pub host: String,
    pub port: u16,
    pub security: Security,
    pub ca_file: Option<PemFile>,
    /// A user name and its password.
    pub login: Option<(String, Secret)>,
    pub from: String,
    pub to: Vec<String>,
    pub cc: Vec<String>,
    pub bcc: Vec<String>,
}
