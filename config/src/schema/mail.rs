//! `<system-logging>` and its `<smtp-handler>`.

use super::{address, tls};
use crate::read::{Node, Unknown, Value, misspelt};
use crate::{Login, Secret, Smtp, SmtpSecurity};

/// The logger that alerts go to, then its parents.
const LOGGERS: [&str; 4] =
    ["jeus.servlet.threadpool.notify", "jeus.servlet.threadpool", "jeus.servlet", "jeus"];

pub(super) const SETTINGS: &[&str] = &[
    "smtp-host-address",
    "from-address",
    "to-address",
    "cc-address",
    "bcc-address",
    "security",
    "ca-file",
    "username",
    "password",
    "password-file",
    "sender-id",
    "sender-password",
    "property",
];

/// The `<smtp-handler>` of the alerts' logger, or of its nearest parent that has one.
pub(super) fn effective_handler(server: Node<'_>) -> Option<Node<'_>> {
    let mut found: Vec<(usize, Node<'_>)> = Vec::new();
    for logging in server.all("system-logging") {
        logging.check_children(&["name", "handler"], Unknown::Skip);
        logging
            .all("handler")
            .for_each(|list| list.check_children(&["smtp-handler"], Unknown::Skip));
        let mut handlers = logging.all("handler").flat_map(|it| it.all("smtp-handler")).peekable();
        let Some(first) = handlers.peek() else { continue };
        let logger = logging.get("name").map_or_else(|| "jeus".to_owned(), |name| name.text);
        match LOGGERS.iter().position(|name| *name == logger) {
            Some(distance) => found.extend(handlers.map(|handler| (distance, handler))),
            None if let Some(meant) = misspelt(&logger, LOGGERS).first() => {
                logging.error(
                    "the name of this logger is misspelt, so it gets no alerts",
                    format!("change it to `{meant}`"),
                );
            }
            None => first.warn(
                "this <smtp-handler> belongs to a logger that gets no alerts",
                format!("name the logger `{}`, or a parent such as `jeus`", LOGGERS[0]),
            ),
        }
    }
    let &(nearest, handler) = found.iter().min_by_key(|(distance, _)| distance)?;
    for (_, conflicting) in found.iter().filter(|(distance, _)| *distance == nearest).skip(1) {
        let cause = format!("the logger `{}` has more than one <smtp-handler>", LOGGERS[nearest]);
        conflicting.error(cause, "keep one, and list every recipient in its <to-address>");
    }
    Some(handler)
}

pub(super) fn read(node: Node<'_>) -> Option<Smtp> {
    node.check_children(SETTINGS, Unknown::Warn);
    let address = node.require("smtp-host-address", "mail.example.com:587");
    let address = address.and_then(|it| address::host_and_port(&it));
    let security = security(node);
    let ca_file = node.get("ca-file").and_then(tls::pem_file);
    let login = login(node).or_else(|| sender_login(node));
    let from = node.require("from-address", "cofferdam@example.com").and_then(mailbox);
    node.expect("to-address", "ops@example.com");
    let mailboxes = |name| node.list(name).into_iter().filter_map(mailbox).collect();
    let (to, cc, bcc) =
        (mailboxes("to-address"), mailboxes("cc-address"), mailboxes("bcc-address"));
    let ((host, port), security) = address.zip(security)?;
    node.reader.record_part("smtp-handler", &host, node.location());
    if security == SmtpSecurity::None {
        refuse_plain_text(node, &host);
    }
    let port = port.unwrap_or(match security {
        SmtpSecurity::None => 25,
        SmtpSecurity::StartTls => 587,
        SmtpSecurity::Tls => 465,
    });
    Some(Smtp { host, port, security, ca_file, login, from: from?, to, cc, bcc })
}

fn security(node: Node<'_>) -> Option<SmtpSecurity> {
    if let Some(security) = node.child("security") {
        return security.value()?.keyword(&[
            ("none", SmtpSecurity::None),
            ("starttls", SmtpSecurity::StartTls),
            ("tls", SmtpSecurity::Tls),
        ]);
    }
    if let Some(property) = node.all("property").next() {
        property.apply_decision();
    }
    Some(SmtpSecurity::None)
}

/// Refuses the settings that make no sense without TLS.
fn refuse_plain_text(node: Node<'_>, host: &str) {
    const FIX: &str = "set <security> to `starttls` or `tls`";
    let username = node.all("username").chain(node.all("sender-id")).find(|it| !it.is_blank());
    if let Some(username) = username.filter(|_| !address::is_loopback(host)) {
        let fix = format!("{FIX}, or remove the login if the server needs none");
        username.error("the login would send its password off this machine in plain text", fix);
    }
    if let Some(ca_file) = node.all("ca-file").next() {
        ca_file.error("<ca-file> is set, but mail would go in plain text", FIX);
    }
}

fn login(node: Node<'_>) -> Option<Login> {
    let password = match (node.child("password"), node.child("password-file")) {
        (None, None) if !node.has("username") => return None,
        (None, None) => {
            let fix = "add <password>${SMTP_PASSWORD}</password> or a <password-file>";
            node.error("<smtp-handler> has a <username> but no password", fix);
            None
        }
        (Some(password), None) => password.secret(),
        (None, Some(file)) => file.value().and_then(password_file),
        (Some(_), Some(file)) => {
            file.error(
                "<smtp-handler> has both <password> and <password-file>",
                "keep one of them",
            );
            None
        }
    };
    Some(Login { username: node.require("username", "alerts")?.text, password: password? })
}

/// JEUS's own login.
fn sender_login(node: Node<'_>) -> Option<Login> {
    let id = node.get_if_filled("sender-id")?;
    let cause = match node.child("sender-password").filter(|it| !it.is_blank()) {
        None => "<sender-id> has no <sender-password>",
        Some(it) if is_encrypted(it.raw_text()) => {
            "<sender-password> is encrypted with a key of JEUS's"
        }
        Some(password) => return Some(Login { password: password.secret()?, username: id.text }),
    };
    let fix = "write <sender-password>${SMTP_PASSWORD}</sender-password>, or remove the login";
    id.node.error(cause, fix);
    None
}

/// JEUS writes such a password as `{ALGORITHM}ciphertext`.
fn is_encrypted(password: &str) -> bool {
    let algorithm = password.strip_prefix('{').and_then(|rest| rest.split_once('}'));
    algorithm.is_some_and(|(name, _)| name.starts_with(|c: char| c.is_ascii_alphabetic()))
}

fn password_file(value: Value<'_>) -> Option<Secret> {
    let bytes = match value.node.reader.files().read(&value.existing_file()?) {
        Ok(bytes) => bytes,
        Err(error) => return value.refuse(&format!("cannot be read: {error}"), "check the file"),
    };
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    let password = text.trim_end_matches(['\r', '\n']);
    if is_malformed || password.is_empty() || password.contains('\n') {
        return value
            .refuse("is not one line of UTF-8", "put the password in it, and nothing else");
    }
    Some(Secret(password.to_owned()))
}

/// `user@host` or `Name <user@host>`.
fn mailbox(value: Value<'_>) -> Option<String> {
    let named = value.text.strip_suffix('>').and_then(|rest| rest.split_once('<'));
    let address = named.map_or(value.text.as_str(), |(_, address)| address);
    let is_part = |part: &str| {
        !part.is_empty() && !part.contains(|c: char| c.is_whitespace() || "@<>,;:".contains(c))
    };
    if address.split_once('@').is_some_and(|(user, host)| is_part(user) && is_part(host))
        && !value.text.contains(char::is_control)
    {
        return Some(value.text);
    }
    value.refuse("is not a mail address", "write `user@example.com`, with commas between several")
}
