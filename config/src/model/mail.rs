use std::path::PathBuf;

use super::Secret;

/// An `<smtp-handler>`: where alerts are mailed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Smtp {
    /// The mail server's name or IP address, with no brackets.
    pub host: String,
    /// Its port: the one given, or else 25, 587 or 465, by `security`.
    pub port: u16,
    /// How the link is protected.
    pub security: SmtpSecurity,
    /// Roots to trust in place of the system's, in PEM.
    pub ca_file: Option<PathBuf>,
    /// The account to log in with.
    pub login: Option<Login>,
    /// The sender.
    pub from: String,
    /// The recipients. There is at least one.
    pub to: Vec<String>,
    /// Recipients of copies.
    pub cc: Vec<String>,
    /// Recipients of blind copies.
    pub bcc: Vec<String>,
}

/// How the link to a mail server is protected.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SmtpSecurity {
    /// Plain text.
    None,
    /// Plain text that must be upgraded with STARTTLS.
    StartTls,
    /// TLS from the first byte.
    Tls,
}

/// An account on a mail server.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Login {
    /// `<username>` or `<sender-id>`.
    pub username: String,
    /// `<password>`, `<sender-password>`, or the line in `<password-file>`.
    pub password: Secret,
}
