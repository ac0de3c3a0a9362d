//! The elements of JEUS 7 and 8, and the forms in which they write targets.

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
fn wrong_values_are_refused() {
    for (engine, words) in [
        (&*header("X Y", "1"), "is not a header's name"),
        (&header("Content-Length", "1"), "the server sets for each response"),
        (&header("X", "${UNSET}"), "which is not set"),
        (&header("X", ""), "<field-value> is empty"),
        ("<default-host-fallback>yes</default-host-fallback>", "is not a boolean"),
        ("<access-log/><access-log/>", "more than once"),
        ("<access-log><ssl/></access-log>", "has no setting <ssl>"),
    ] {
        Domain { engine, ..PLAIN }.refuses(words);
    }
    for (http, words) in [
        ("<postdata-read-timeout>30s</postdata-read-timeout>", "not a whole number"),
        ("<compression/>", "has no <mime-type>"),
        ("<compression><mime-type>html</mime-type></compression>", "is not a media type"),
    ] {
        Domain { http, ..PLAIN }.refuses(words);
    }
}

#[test]
fn what_is_valid_in_jeus_and_harmless_here_is_a_warning() {
    let two_files = "<access-log><handler><file-handler/><file-handler/></handler></access-log>";
    Domain { engine: two_files, ..PLAIN }.warns("only the first <file-handler>");
    let engine = "<access-log><format>%h %t</format></access-log>";
    Domain { engine, ..PLAIN }.warns("in the combined format");
    let http = "<postdata-read-timeout>0</postdata-read-timeout>";
    Domain { http, ..PLAIN }.warns("cannot be switched off");
}

#[test]
fn a_missing_error_page_stops_a_server_but_not_a_check() {
    let domain = Domain { engine: "<default-error-page>/none.html</default-error-page>", ..PLAIN };
    assert_only(&domain.check().warnings, "`/none.html` is missing on this machine");
    assert!(domain.loader().load("etc/domain.xml", None).is_err());
}

#[test]
fn log_home_is_read_only_for_a_log_that_names_no_file() {
    let server = "<log-home>${JEUS_HOME}/logs</log-home>";
    Domain { server, engine: "<access-log/>", ..PLAIN }.refuses("which is not set");
    let engine = "<access-log><enable>false</enable></access-log>";
    assert_eq!(Domain { server, engine, ..PLAIN }.model().access_log, None);
}

#[test]
fn a_sender_that_cannot_log_in_is_an_error_that_quotes_no_password() {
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
        let domain = Domain { server: &server, ..PLAIN };
        domain.refuses(words);
        assert!(!format!("{:?}", domain.check()).contains("hunter2"));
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
fn a_wrong_target_of_jeus_7_is_refused() {
    let nowhere = "<virtual-host><name>stor</name></virtual-host>";
    for (deployment, words) in [
        ("<targets><server><name>other</name></server></targets>", "is not a server"),
        (&format!("<targets><all-target>{nowhere}</all-target></targets>"), "not a virtual host"),
    ] {
        Domain { engine: HOST, deployment, ..PLAIN }.refuses(words);
    }
    let deployments = "<deployed-application><id>b</id><path>static</path>
        <options><context-path>/shop</context-path></options></deployed-application>";
    Domain { deployments, ..PLAIN }
        .refuses("the context path `/shop` of application `b` is already used");
}

/// Each path of the schemas, alone in a file that reaches it.
#[test]
fn no_element_of_jeus_is_called_unknown() {
    let elements = std::fs::read_to_string(fixture("jeus-elements.tsv")).unwrap();
    let listener = "<listeners><listener><name>spare</name>";
    for path in elements.lines().skip(1).filter_map(|line| line.split('\t').next()) {
        let xml = path.rsplit('/').fold(String::new(), |inner, name| {
            let needs = match name {
                "server" | "cluster" => "<name>a</name>",
                "deployed-application" => "<id>a</id><path>.</path>",
                _ => "",
            };
            format!("<{name}>{needs}{inner}</{name}>")
        });
        // A listener is read only if a connection names it, and a deployment only if a server runs.
        let engine = "<web-engine><web-connections><http-listener>
            <server-listener-ref>spare</server-listener-ref></http-listener></web-connections></web-engine>";
        let xml = match path.split('/').nth(3) {
            Some("listeners" | "system-logging") => {
                xml.replace("</server>", &format!("{engine}</server>"))
            }
            _ if path.contains("deployed") => xml.replace(
                "<domain>",
                &format!("<domain><servers><server><name>a</name>{engine}</server></servers>"),
            ),
            _ => xml,
        };
        let report = format!("{:?}", check(xml.replace("<listeners><listener>", listener)));
        assert!(
            !report.contains("has no setting") && !report.contains("is inside"),
            "{path}: {report}"
        );
    }
}

#[test]
fn a_file_of_another_format_is_named() {
    for (xml, words) in [
        ("<jeus-system><node/></jeus-system>", "JEUSMain.xml of JEUS 6 or older"),
        ("<!DOCTYPE jeus-system SYSTEM 'a.dtd'>\n<jeus-system/>", ":2: this is a JEUSMain.xml"),
        ("<Server port='8005'/>", "server.xml of Tomcat"),
        ("<web-app/>", "a web.xml"),
    ] {
        assert_only(&check(xml).errors, words);
    }
}

#[test]
fn every_skipped_name_is_listed() {
    let server: String = (100..200).map(|number| format!("<java{number}/>")).collect();
    let notes = Domain { server: &server, ..PLAIN }.check().notes;
    assert!(notes.iter().any(|note| note.cause.matches("<java").count() == 100), "{notes:#?}");
}
