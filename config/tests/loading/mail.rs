//! The SMTP handler that gets the alerts.

use cofferdam_config::{Smtp, SmtpSecurity};

use crate::support::*;

const LOGIN: &str = "<username>alerts</username><password>${PASSWORD}</password>";

fn logging(logger: &str, host: &str, settings: &str) -> String {
    format!(
        "<system-logging><name>{logger}</name><handler><smtp-handler>
        <smtp-host-address>{host}</smtp-host-address>
        <from-address>Engine &lt;engine@example.com&gt;</from-address>
        <to-address>a@example.com, b@example.com</to-address>{settings}
        </smtp-handler></handler></system-logging>"
    )
}

fn smtp(server: &str) -> Smtp {
    Domain { server, ..PLAIN }.model().smtp.unwrap()
}

#[test]
fn the_nearest_logger_with_a_handler_wins() {
    let root = logging("jeus", "root", "");
    let parent = logging("jeus.servlet", "parent", "");
    let own = logging("jeus.servlet.threadpool.notify", "own", "");
    let no_handler = "<system-logging><name>jeus.servlet.threadpool</name></system-logging>";
    assert_eq!(smtp(&root.replace("<name>jeus</name>", "")).host, "root");
    assert_eq!(smtp(&format!("{root}{parent}{no_handler}")).host, "parent");
    assert_eq!(smtp(&format!("{parent}{own}{root}")).host, "own");

    let unrelated = Domain { server: &logging("jeus.serv", "other", ""), ..PLAIN };
    unrelated.warns("a logger that gets no alerts");
    assert_eq!(unrelated.model().smtp, None);
}

#[test]
fn the_port_follows_the_security_unless_given() {
    for (address, word, security, host, port) in [
        ("mail", "none", SmtpSecurity::None, "mail", 25),
        ("mail", "STARTTLS", SmtpSecurity::StartTls, "mail", 587),
        ("::1", "tls", SmtpSecurity::Tls, "::1", 465),
        ("[::1]:2525", "tls", SmtpSecurity::Tls, "::1", 2525),
    ] {
        let smtp = smtp(&logging("jeus", address, &format!("<security>{word}</security>")));
        assert_eq!((smtp.security, smtp.host.as_str(), smtp.port), (security, host, port));
    }
}

#[test]
fn addresses_and_logins_are_read() {
    let copies = "<cc-address>c@example.com</cc-address><bcc-address>d@example.com</bcc-address>";
    let local = smtp(&logging("jeus", "127.0.0.1:2525", &format!("{copies}{LOGIN}")));
    assert_eq!(local.from, "Engine <engine@example.com>");
    assert_eq!(local.to, ["a@example.com", "b@example.com"]);
    assert_eq!([local.cc, local.bcc], [["c@example.com"], ["d@example.com"]]);
    assert_eq!(local.login.unwrap().password.expose(), PASSWORD);

    let settings = "<security>tls</security><ca-file>cert.pem</ca-file>
        <username>alerts</username><password-file>password</password-file>";
    let remote = smtp(&logging("jeus", "mail", settings));
    assert_eq!(remote.ca_file, Some("etc/cert.pem".into()));
    assert_eq!(remote.login.unwrap().password.expose(), "from a file");
}

#[test]
fn mail_with_no_handler_is_a_warning() {
    let pool = "<min>1</min><max>1</max><thread-state-notify>
        <max-thread-active-time>9</max-thread-active-time>
        <active-timeout-notification>true</active-timeout-notification></thread-state-notify>";
    Domain { pool, ..PLAIN }.warns("its alerts go to the log only");
    assert_eq!(Domain { pool, server: &logging("jeus", "mail", ""), ..PLAIN }.load().warnings, []);
}

#[test]
fn wrong_handlers_are_refused() {
    let local = |settings: &str| logging("jeus", "localhost", settings);
    for (server, words) in [
        (logging("jeus", "mail", LOGIN), "off this machine in plain text"),
        (logging("jeus", "mail:smtp", ""), "is not a host or host:port"),
        (local("") + &local(""), "more than one <smtp-handler>"),
        (local("<security>ssl</security>"), "`none`, `starttls`, `tls`"),
        (local("<securty>tls</securty>"), "change it to <security>"),
        (local("<property/>"), "may ask for TLS"),
        (local("<ca-file>cert.pem</ca-file>"), "mail would go in plain text"),
        (local("<username>a</username>"), "no password"),
        (local("<password>a</password>"), "no <username>"),
        (local(&format!("{LOGIN}<password-file>password</password-file>")), "has both"),
        (local("<username>a</username><password-file>key.pem</password-file>"), "not one line"),
        (local("<cc-address>a@x;b@x</cc-address>"), "is not a mail address"),
        (local("<cc-address>a\nBcc: &lt;b@x&gt;</cc-address>"), "`a\\nBcc: <b@x>`"),
    ] {
        Domain { server: &server, ..PLAIN }.refuses(words);
    }
}
