//! The mail sink against a real SMTP server, and against servers that fail.

mod support;

use std::net::TcpListener;
use std::time::Duration;

use cofferdam_monitor::{Mail, MailBuilder, Policy, Security, Threshold, Watch, Watchdog};
use serde_json::json;
use support::smtp::SmtpServer;
use support::{FakePool, Log, eager_policy, eventually};

fn mail(port: u16) -> MailBuilder {
    Mail::builder("127.0.0.1", "cofferdam@example.com").port(port).to("ops@example.com")
}

fn raise(pool: &str, mail: MailBuilder, policy: Policy, url: &str) -> (Watch, Watchdog) {
    let watchdog = Watchdog::builder().sink(mail.build().unwrap()).start().unwrap();
    (watchdog.watch(pool, FakePool::stuck_on(url), policy), watchdog)
}

fn only_notify(subject: &str) -> Policy {
    let threshold = Threshold::new(0.5).unwrap().subject(subject);
    eager_policy().mail_timeouts(false).notify_threshold(threshold)
}

#[test]
fn a_korean_subject_reaches_every_recipient_intact() {
    let subject =
        "주문 서비스의 작업 스레드가 멈췄습니다. [운영] 담당자는 pool 상태를 확인해 주세요";
    let server = SmtpServer::start(&[]);
    let settings = mail(server.port).cc("a@example.com, 김 <b@example.com>").bcc("c@example.com");
    let _running = raise("korean", settings, only_notify(subject), "GET /주문");

    let mail = server.next_mail();
    assert_eq!(mail["headers"]["Subject"], subject);
    assert_eq!(mail["headers"]["Cc"], "a@example.com, 김 <b@example.com>");
    assert_eq!(mail["headers"].get("Bcc"), None);
    let everyone = ["ops@example.com", "a@example.com", "b@example.com", "c@example.com"];
    assert_eq!(mail["recipients"], json!(everyone));
    assert!(mail["body"].as_str().unwrap().contains("on GET /주문"), "{mail}");
    assert_eq!(server.finish(), [""; 0], "the policy asks for no timeout mail");
}

#[test]
fn no_text_can_forge_a_header_or_end_the_mail() {
    let forgery = "x\r\nX-Forged: yes\r\n\r\n.\r\nQUIT";
    let server = SmtpServer::start(&[]);
    let policy = only_notify(forgery).mail_timeouts(true);
    let _running = raise(forgery, mail(server.port), policy, forgery);
    for mail in [server.next_mail(), server.next_mail()] {
        let escaped = r"x\r\nX-Forged: yes\r\n\r\n.\r\nQUIT";
        assert_eq!(mail["headers"].get("X-Forged"), None);
        assert!(mail["headers"]["Subject"].as_str().unwrap().ends_with(escaped), "{mail}");
        assert!(mail["body"].as_str().unwrap().trim_end().ends_with(escaped), "{mail}");
    }
}

#[test]
fn it_logs_in_over_starttls_and_over_tls() {
    for (option, security) in [("starttls", Security::StartTls), ("tls", Security::Tls)] {
        let server = SmtpServer::start(&[option, "login"]);
        let settings = mail(server.port).security(security).ca_file(server.certificate());
        let _running = raise(option, settings.login("ops", "sesame"), eager_policy(), "GET /");
        let mail = server.next_mail();
        assert_eq!((&mail["tls"], &mail["logged_in"]), (&json!(true), &json!(true)), "{option}");
    }
}

#[test]
fn whatever_the_server_does_the_alert_and_the_cause_are_in_the_log() {
    let log = Log::capture();
    let (plain, secure) = (SmtpServer::start(&[]), SmtpServer::start(&["starttls", "login"]));
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let starttls = |server: &SmtpServer| mail(server.port).security(Security::StartTls);
    let bad_login = starttls(&secure).ca_file(secure.certificate()).login("ops", "hunter2");
    let impatient = mail(silent.local_addr().unwrap().port()).timeout(Duration::from_millis(100));
    let cases = [
        ("no-starttls", starttls(&plain), "STARTTLS is not supported"),
        ("untrusted", starttls(&secure), "invalid peer certificate"),
        ("bad-login", bad_login, "535"),
        ("no-login", mail(secure.port), "530"),
        ("silent", impatient, "mail server 127.0.0.1:"),
    ];
    for (pool, settings, cause) in cases {
        let _running = raise(pool, settings, eager_policy(), "GET /stuck");
        log.wait_for(&[pool, "has 1 of 1 workers blocked"]);
        log.wait_for(&[pool, "was not delivered", cause]);
    }
    assert_eq!([plain.finish(), secure.finish(), log.lines_with(&["hunter2"])].concat(), [""; 0]);
}

#[test]
fn a_refused_recipient_does_not_cost_the_others_their_mail() {
    let (log, server) = (Log::capture(), SmtpServer::start(&[]));
    let _running =
        raise("stale", mail(server.port).cc("gone@example.com"), eager_policy(), "GET /");
    assert_eq!(server.next_mail()["recipients"], json!(["ops@example.com"]));
    log.wait_for(&["pool stale", "No such user", "not sent to gone@example.com"]);
    assert_eq!(server.finish(), [""; 0]);
}

#[test]
fn mail_that_is_put_off_is_sent_again_in_order_and_to_nobody_twice() {
    for others in [&[][..], &["ops@example.com"]] {
        let server = SmtpServer::start(&[]);
        let mail = Mail::builder("127.0.0.1", "cofferdam@example.com").port(server.port);
        let mail = others.iter().fold(mail.to("busy@example.com"), |mail, it| mail.to(*it));
        let watchdog = Watchdog::builder().sink(mail.build().unwrap()).start().unwrap();
        for alert in support::alerts_of_a_hang("busy", "GET /") {
            watchdog.alert_sender().send(alert);
        }
        for recipient in [others, &["busy@example.com"]].concat() {
            let mail = server.next_mail();
            assert_eq!(mail["recipients"], json!([recipient]));
            assert_eq!(mail["headers"]["Subject"], "Incident 1: requests hang in pool busy");
        }
        assert_eq!(
            server.next_mail()["recipients"],
            json!([&["busy@example.com"], others].concat())
        );
        assert_eq!(server.finish(), [""; 0]);
    }
}

#[test]
fn a_mail_server_that_breaks_off_is_tried_again() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let _running =
        raise("away", mail(server.local_addr().unwrap().port()), eager_policy(), "GET /");
    for _ in 0..2 {
        eventually("a connection", || server.accept().is_ok());
    }
}

#[test]
fn settings_that_cannot_work_are_refused_with_their_cause() {
    let remote = || Mail::builder("smtp.example.com", "cofferdam@example.com");
    let cases = [
        (remote(), "no recipient"),
        (remote().to("ops"), r#""ops" is not a mail address"#),
        (remote().to("a@example.com\r\nBcc: b@example.com"), "is not a mail address"),
        (remote().to("\"a\r\nX-Forged: yes\" <a@example.com>"), "is not a mail address"),
        (Mail::builder("smtp.example.com", "me").to("a@example.com"), r#""me" is not a mail"#),
        (remote().to("a@example.com").login("ops", "sesame"), "password in plain text"),
        (mail(25).ca_file("absent.pem"), r#"cannot use the CA file "absent.pem""#),
        (mail(25).ca_file("Cargo.toml"), r#"cannot use the CA file "Cargo.toml""#),
    ];
    for (settings, cause) in cases {
        assert!(!format!("{settings:?}").contains("sesame"));
        let message = settings.build().unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}
