//! A setting of mail that a configuration can hold without the `mail` feature.

/// How the connection to the mail server is protected.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Security {
    /// Plain text, by default on port 25.
    #[default]
    None,
    /// STARTTLS, by default on port 587. A server that does not offer it gets no mail.
    StartTls,
    /// TLS from the first byte, by default on port 465.
    Tls,
}
