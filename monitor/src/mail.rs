//! A sink that sends alerts through an SMTP server.

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fmt, slice};

use lettre::address::Envelope;
use lettre::message::header::ContentType;
use lettre::message::{Mailbox, Mailboxes};
use lettre::transport::smtp::Error as SmtpError;
use lettre::transport::smtp::authentication::Credentials;
use lettre::transport::smtp::client::{Certificate, Tls, TlsParameters};
use lettre::{Address, Message, SmtpTransport, Transport};
use rustls_pki_types::CertificateDer;
use rustls_pki_types::pem::PemObject;

use crate::{Alert, Security, Sink, SinkError, TemporaryError};

/// Attempts for recipients whom the server puts off while it takes the others' mail. They are few,
/// because the others' next alert waits meanwhile.
const ATTEMPTS_FOR_THE_REST: usize = 5;

/// Why mail settings cannot work.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum MailError {
    /// An address is malformed.
    #[error("{address:?} is not a mail address; write it as ops@example.com")]
    #[non_exhaustive]
    BadAddress {
        /// The address, or list of them, as given.
        address: String,
    },
    /// There is nobody to send to.
    #[error("the mail has no recipient; add a to, cc or bcc address")]
    NoRecipient,
    /// The password would cross the network unprotected.
    #[error("a login to {host:?} would send the password in plain text; use STARTTLS or TLS")]
    #[non_exhaustive]
    LoginInPlainText {
        /// The mail server.
        host: String,
    },
    /// The CA file cannot be read, or holds no PEM certificate.
    #[error("cannot use the CA file {path:?}: {cause}")]
    #[non_exhaustive]
    BadCaFile {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        cause: SinkError,
    },
}

#[derive(Clone, PartialEq, Eq)]
struct Login {
    user: String,
    password: String,
}

impl fmt::Debug for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Login").field("user", &self.user).finish_non_exhaustive()
    }
}

/// The settings of a [`Mail`] sink.
///
/// An address is `ops@example.com` or `Name <ops@example.com>`. Recipients may come as a list,
/// with commas.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct MailBuilder {
    host: String,
    port: Option<u16>,
    security: Security,
    login: Option<Login>,
    ca_file: Option<PathBuf>,
    timeout: Duration,
    from: String,
    to: Vec<String>,
    cc: Vec<String>,
    bcc: Vec<String>,
}

impl MailBuilder {
    /// Sets the server's port. The default depends on the [`Security`].
    pub fn port(self, port: u16) -> Self {
        Self { port: Some(port), ..self }
    }

    /// Sets how the connection is protected. Default: not at all.
    pub fn security(self, security: Security) -> Self {
        Self { security, ..self }
    }

    /// Logs in. Unless the server is on loopback, that needs STARTTLS or TLS.
    pub fn login(self, user: impl Into<String>, password: impl Into<String>) -> Self {
        Self { login: Some(Login { user: user.into(), password: password.into() }), ..self }
    }

    /// Trusts the certificates in a PEM file, as well as the system's.
    pub fn ca_file(self, path: impl Into<PathBuf>) -> Self {
        Self { ca_file: Some(path.into()), ..self }
    }

    /// Sets how long to wait for a connection, and for each read or write. Default: 10 s.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Adds recipients.
    pub fn to(mut self, addresses: impl Into<String>) -> Self {
        self.to.push(addresses.into());
        self
    }

    /// Adds recipients of a copy.
    pub fn cc(mut self, addresses: impl Into<String>) -> Self {
        self.cc.push(addresses.into());
        self
    }

    /// Adds recipients that the others do not see.
    pub fn bcc(mut self, addresses: impl Into<String>) -> Self {
        self.bcc.push(addresses.into());
        self
    }

    /// Checks the settings and reads the CA file. It does not contact the server.
    ///
    /// # Errors
    /// The first setting that cannot work.
    pub fn build(self) -> Result<Mail, MailError> {
        let from = self.from.parse().map_err(|_| bad_address(&self.from))?;
        let (to, cc, bcc) = (mailboxes(&self.to)?, mailboxes(&self.cc)?, mailboxes(&self.bcc)?);
        if to.is_empty() && cc.is_empty() && bcc.is_empty() {
            return Err(MailError::NoRecipient);
        }
        if self.login.is_some() && self.security == Security::None && !is_loopback(&self.host) {
            return Err(MailError::LoginInPlainText { host: self.host });
        }
        let roots = self.ca_file.as_deref().map(read_ca_file).transpose()?.unwrap_or_default();
        Ok(Mail { settings: self, roots, from, to, cc, bcc, rest: None })
    }
}

fn bad_address(address: &str) -> MailError {
    MailError::BadAddress { address: address.to_owned() }
}

fn mailboxes(lists: &[String]) -> Result<Vec<Mailbox>, MailError> {
    let mut all = Vec::new();
    for list in lists {
        all.extend(list.parse::<Mailboxes>().map_err(|_| bad_address(list))?);
    }
    Ok(all)
}

fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host.parse().is_ok_and(|ip: IpAddr| ip.to_canonical().is_loopback())
}

fn read_ca_file(path: &Path) -> Result<Vec<CertificateDer<'static>>, MailError> {
    let certificates =
        CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let cause = match certificates {
        Ok(certificates) if certificates.is_empty() => "it holds no PEM certificate".into(),
        Ok(certificates) => return Ok(certificates),
        Err(error) => error.into(),
    };
    Err(MailError::BadCaFile { path: path.to_owned(), cause })
}

/// A [`Sink`] that mails the alerts that [ask for it](Alert::wants_mail), each on a new connection.
///
/// ```
/// use cofferdam_monitor::{Mail, Security, Watchdog};
///
/// let mail = Mail::builder("smtp.example.com", "cofferdam@example.com")
///     .security(Security::StartTls)
///     .to("ops@example.com")
///     .build()?;
/// let watchdog = Watchdog::builder().sink(mail).start()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mail {
    settings: MailBuilder,
    roots: Vec<CertificateDer<'static>>,
    from: Mailbox,
    to: Vec<Mailbox>,
    cc: Vec<Mailbox>,
    bcc: Vec<Mailbox>,
    rest: Option<Rest>,
}

/// The recipients that are still owed an alert which others have been sent or refused.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Rest {
    /// Tells the alert from any other.
    posted: Option<Instant>,
    recipients: Vec<Address>,
    attempts: usize,
}

impl Mail {
    /// Begins the settings for mail from the address `from`, through the server at `host`
    /// (a name or an IP address, with no port).
    pub fn builder(host: impl Into<String>, from: impl Into<String>) -> MailBuilder {
        MailBuilder {
            host: host.into(),
            port: None,
            security: Security::None,
            login: None,
            ca_file: None,
            timeout: Duration::from_secs(10),
            from: from.into(),
            to: Vec::new(),
            cc: Vec::new(),
            bcc: Vec::new(),
        }
    }

    fn port(&self) -> u16 {
        self.settings.port.unwrap_or(match self.settings.security {
            Security::None => 25,
            Security::StartTls => 587,
            Security::Tls => 465,
        })
    }

    fn message(&self, alert: &Alert) -> Result<Message, lettre::error::Error> {
        let mut message = Message::builder().from(self.from.clone()).message_id(None);
        message = self.to.iter().cloned().fold(message, |message, to| message.to(to));
        message = self.cc.iter().cloned().fold(message, |message, cc| message.cc(cc));
        message = self.bcc.iter().cloned().fold(message, |message, bcc| message.bcc(bcc));
        message.subject(alert.subject()).header(ContentType::TEXT_PLAIN).body(alert.body())
    }

    fn tls(&self) -> Result<TlsParameters, SinkError> {
        let mut tls = TlsParameters::builder(self.settings.host.clone());
        for root in &self.roots {
            tls = tls.add_root_certificate(Certificate::from_der(root.to_vec())?);
        }
        Ok(tls.build_rustls()?)
    }

    fn transport(&self, login: Option<Login>) -> Result<SmtpTransport, SinkError> {
        let tls = match self.settings.security {
            Security::None => Tls::None,
            Security::StartTls => Tls::Required(self.tls()?),
            Security::Tls => Tls::Wrapper(self.tls()?),
        };
        let transport = SmtpTransport::builder_dangerous(&self.settings.host)
            .port(self.port())
            .tls(tls)
            .timeout(Some(self.settings.timeout));
        let transport = match login {
            Some(login) => transport.credentials(Credentials::new(login.user, login.password)),
            None => transport,
        };
        Ok(transport.build())
    }

    /// Returns each recipient that did not get the message, and why.
    fn deliver(&self, message: &Message, to: &[Address]) -> Result<Vec<Missed>, SinkError> {
        let text = message.formatted();
        let envelope = |to: &[Address]| Envelope::new(Some(self.from.email.clone()), to.to_vec());
        let mut transport = self.transport(self.settings.login.clone())?;
        let mut outcome = transport.send_raw(&envelope(to)?, &text);
        // lettre gives up if the server offers no login. JEUS's files must name one all the same.
        if self.settings.login.is_some() && outcome.as_ref().is_err_and(|it| it.is_client()) {
            transport = self.transport(None)?;
            outcome = transport.send_raw(&envelope(to)?, &text);
        }
        let Err(error) = outcome else { return Ok(Vec::new()) };
        if error.status().is_none() || to.len() == 1 {
            return Ok(to.iter().map(|it| Missed::new(it, &error)).collect());
        }
        // lettre gives up at the first refused recipient, but the others must still get the alert.
        let mut missed = Vec::new();
        for recipient in to {
            if let Err(error) = transport.send_raw(&envelope(slice::from_ref(recipient))?, &text) {
                missed.push(Missed::new(recipient, &error));
            }
        }
        Ok(missed)
    }
}

struct Missed {
    recipient: Address,
    cause: String,
    /// True for a reply of 4xx, and for a server that is away or breaks off.
    is_temporary: bool,
}

impl Missed {
    fn new(recipient: &Address, error: &SmtpError) -> Self {
        let is_temporary = !(error.is_permanent() || error.is_client() || error.is_tls());
        Self { recipient: recipient.clone(), cause: error.to_string(), is_temporary }
    }
}

impl Sink for Mail {
    fn send(&mut self, alert: &Alert) -> Result<(), SinkError> {
        if !alert.wants_mail() {
            return Ok(());
        }
        let rest = self.rest.take().filter(|rest| rest.posted == alert.posted);
        let message = self.message(alert)?;
        let everyone = message.envelope().to();
        let missed = self.deliver(&message, rest.as_ref().map_or(everyone, |it| &it.recipients))?;
        let Some(Missed { cause, .. }) = missed.first() else { return Ok(()) };
        let (host, port) = (&self.settings.host, self.port());
        let names = missed.iter().map(|it| it.recipient.to_string()).collect::<Vec<_>>().join(", ");
        let error = format!("mail server {host}:{port}: {cause}; not sent to {names}").into();

        let recipients: Vec<_> =
            missed.into_iter().filter(|it| it.is_temporary).map(|it| it.recipient).collect();
        let attempts = rest.map_or(1, |rest| rest.attempts + 1);
        if recipients.is_empty() || attempts == ATTEMPTS_FOR_THE_REST {
            return Err(error);
        }
        if recipients.len() < everyone.len() {
            self.rest = Some(Rest { posted: alert.posted, recipients, attempts });
        }
        Err(TemporaryError(error).into())
    }
}
