//! Elements that release 0.1.0 skipped, and the forms in which JEUS 7 and 8 write targets.

use crate::support::*;

const HOST: &str = "<virtual-host><virtual-host-name>store</virtual-host-name>
    <host-name>store.test</host-name></virtual-host>";

fn header(name: &str, value: &str) -> String {
    format!(
        "<response-header><custom-header><header-field><field-name>{name}</field-name>
        <field-value>{value}</field-value></header-field></custom-header></response-header>"
    )
}

#[test]
fn a_mistake_in_what_used_to_be_skipped_is_only_a_warning() {
    for (engine, words) in [
        (&*header("X Y", "1"), "is not a header's name, so it is ignored"),
        (&header("Content-Length", "1"), "the server sets for each response"),
        (&header("X", "${UNSET}"), "which is not set"),
        (&header("X", ""), "<field-value> is empty"),
        ("<default-error-page>/none.html</default-error-page>", "cannot be opened"),
        ("<default-host-fallback>yes</default-host-fallback>", "is not a boolean"),
        ("<access-log/><access-log/>", "more than once"),
        ("<access-log><format>%h %t</format></access-log>", "in the combined format"),
        ("<access-log><ssl/></access-log>", "has no setting <ssl>"),
    ] {
        Domain { engine, ..PLAIN }.warns(words);
    }
    for (http, words) in [
        ("<postdata-read-timeout>30s</postdata-read-timeout>", "not a whole number"),
        ("<postdata-read-timeout>0</postdata-read-timeout>", "cannot be switched off"),
        ("<compression/>", "has no <mime-type>"),
        ("<compression><mime-type>html</mime-type></compression>", "is not a media type"),
        ("<allowed-server>any.test</allowed-server>", "so every peer may connect"),
    ] {
        Domain { http, ..PLAIN }.warns(words);
    }
    for (descriptor, words) in [
        ("<deny-download><files>/a</files></deny-download>", "change it to <file>"),
        ("<deny-download><file>*.bak</file></deny-download>", "`*` is no wildcard"),
        ("<deny-downloads/>", "change it to <deny-download>"),
        (
            "<deny-download><file>/a</file></deny-download>
             <handler><uri>/</uri><proxy>http://127.0.0.1:1</proxy></handler>",
            "not what a <proxy> serves",
        ),
    ] {
        Domain { descriptor, ..PLAIN }.warns(words);
    }
}

#[test]
fn a_sender_that_cannot_log_in_is_a_warning_that_quotes_no_password() {
    for (host, password, words) in [
        ("localhost", "{AES}hunter2", "is encrypted"),
        ("localhost", "", "has no <sender-password>"),
        ("mail.test", "hunter2", "in plain text"),
    ] {
        let server = format!(
            "<system-logging><handler><smtp-handler><smtp-host-address>{host}</smtp-host-address>
            <from-address>a@a.test</from-address><to-address>b@a.test</to-address>
            <sender-id>a</sender-id><sender-password>{password}</sender-password>
            </smtp-handler></handler></system-logging>"
        );
        let loaded = Domain { server: &server, ..PLAIN }.load();
        assert_only(&loaded.warnings, words);
        assert!(!format!("{loaded:?}").contains("hunter2"));
        assert_eq!(loaded.model.smtp.unwrap().login, None);
    }
}

#[test]
fn every_form_of_a_target_reaches_its_host() {
    let (text, child) =
        ("<virtual-host>store</virtual-host>", "<virtual-host><name>store</name></virtual-host>");
    let cluster = "<clusters><cluster><name>farm</name><servers><server-name>server1</server-name>
        </servers></cluster></clusters></domain>";
    for deployment in [
        format!("<target-server><name>server1</name>{text}</target-server>"),
        format!("<target-server><name>server1</name>{child}</target-server>"),
        format!("<target-cluster><name>farm</name>{text}</target-cluster>"),
        format!("<target-all-servers>true</target-all-servers>{text}"),
        format!("<targets><server><name>server1</name>{child}</server></targets>"),
        format!("<targets><cluster><name>farm</name>{child}</cluster></targets>"),
        format!("<targets><all-target>{child}</all-target></targets>"),
    ] {
        let xml = Domain { engine: HOST, deployment: &deployment, ..PLAIN }.xml();
        let files = [("domain.xml", xml.replace("</domain>", cluster)), ("shop/a", String::new())];
        let loaded = loader().in_memory(files).load("domain.xml", None).unwrap();
        assert_eq!(loaded.warnings, [], "{deployment}");
        let [shop] = &loaded.model.applications[..] else { panic!("{deployment}") };
        assert_eq!(shop.virtual_host.as_deref(), Some("store"), "{deployment}");
    }
    let deployment = "<options><context-path>/seven</context-path></options>";
    let descriptor = "<context-path>/descriptor</context-path>";
    let model = Domain { deployment, descriptor, ..PLAIN }.model();
    assert_eq!(model.applications[0].context_path, "/seven");
}

#[test]
fn a_wrong_target_of_jeus_7_starts_and_exposes_nothing() {
    let nowhere = "<virtual-host><name>stor</name></virtual-host>";
    for (deployment, words) in [
        ("<targets><server><name>other</name></server></targets>", "is not a server"),
        (&format!("<targets><all-target>{nowhere}</all-target></targets>"), "not deployed"),
    ] {
        let loaded = Domain { engine: HOST, deployment, ..PLAIN }.load();
        assert_any(&loaded.warnings, words);
        assert_eq!(loaded.model.applications, []);
    }
    let deployments = "<deployed-application><id>b</id><path>static</path>
        <options><context-path>/shop</context-path></options></deployed-application>";
    Domain { deployments, ..PLAIN }
        .warns("the context path `/shop` of application `b` is already used");
}

#[test]
fn a_guess_in_a_listener_is_said_to_do_nothing() {
    let listener = "<listen-port>1</listen-port><allow>10.0.0.1</allow>";
    Domain { listener, ..PLAIN }.warns("no setting <allow>, so it is ignored; remove it");
    Domain { http: "<rate-limit>5</rate-limit>", ..PLAIN }.warns("it does nothing");
    let listener = "<listen-prot>1</listen-prot>";
    Domain { listener, ..PLAIN }.refuses("has no <listen-port>");
}

#[test]
fn every_skipped_name_is_listed() {
    let server: String = (100..200).map(|number| format!("<java{number}/>")).collect();
    let notes = Domain { server: &server, ..PLAIN }.check().notes;
    assert!(notes.iter().any(|note| note.cause.matches("<java").count() == 100), "{notes:#?}");
}
