//! A setting that is misspelt, misplaced or matches nothing never leaves a server unprotected.

use std::collections::BTreeSet;
use std::fs;

use crate::support::*;

/// The texts of a valid domain and descriptor that have every element.
fn every_element() -> [String; 2] {
    ["domain.xml", "jeus-web-dd.xml"]
        .map(|it| fs::read_to_string(fixture("every-element").join(it)).unwrap())
}

fn errors([domain, descriptor]: &[String; 2]) -> String {
    let others = ["etc/tls.pem", "etc/static/a", "etc/password"].map(|it| (it, "text"));
    let files = [("etc/domain.xml", &**domain), (DESCRIPTOR, descriptor)];
    let report = loader().in_memory(files.into_iter().chain(others)).check("etc/domain.xml", None);
    report.errors.iter().map(|error| format!("{error}\n")).collect()
}

/// Changes, drops or doubles one letter.
fn misspell(name: &str, kind: usize, random: &mut fastrand::Rng) -> String {
    let mut letters = name.as_bytes().to_vec();
    let at = random.usize(..letters.len());
    match kind {
        0 => letters[at] = random.lowercase() as u8,
        1 => drop(letters.remove(at)),
        _ => letters.insert(at, letters[at]),
    }
    String::from_utf8(letters).unwrap()
}

#[test]
fn any_element_with_one_wrong_letter_is_refused_with_its_name() {
    let originals = every_element();
    assert_eq!(errors(&originals), "");
    let mut random = fastrand::Rng::with_seed(1);
    let mut names = BTreeSet::new();
    for (file, text) in originals.iter().enumerate() {
        let document = roxmltree::Document::parse(text).unwrap();
        let elements =
            || document.root_element().descendants().skip(1).filter(|it| it.is_element());
        let valid: BTreeSet<_> = elements().map(|it| it.tag_name().name()).collect();
        for (element, kind) in elements().flat_map(|it| [(it, 0), (it, 1), (it, 2)]) {
            let (name, range) = (element.tag_name().name(), element.range());
            let wrong = misspell(name, kind, &mut random);
            if valid.contains(&*wrong) {
                continue;
            }
            let mut files = originals.clone();
            files[file].replace_range(range.end - 1 - name.len()..range.end - 1, &wrong);
            files[file].replace_range(range.start + 1..range.start + 1 + name.len(), &wrong);
            let (errors, right) = (errors(&files), format!("<{name}>"));
            assert!(errors.contains(&right), "<{wrong}> for {right} gave:\n{errors}");
            names.insert(name.to_owned());
        }
    }
    assert!(names.len() > 120, "{names:?}");
}

#[test]
fn a_misspelt_name_is_one_error() {
    for (domain, name) in [
        (
            Domain { listener: "<listen-adress>127.0.0.1</listen-adress>", ..PLAIN },
            "listen-address",
        ),
        (Domain { listener: "<listen-prot>1</listen-prot>", ..PLAIN }, "listen-port"),
        (Domain { http: "<redirect-to-http>443</redirect-to-http>", ..PLAIN }, "redirect-to-https"),
        (
            Domain { http: "<server-acess-control/><allowed-server>::1</allowed-server>", ..PLAIN },
            "server-access-control",
        ),
        (Domain { deployment: "<target-sever/>", ..PLAIN }, "target-server"),
        (Domain { descriptor: "<handlr/>", ..PLAIN }, "handler"),
        (Domain { descriptor: "<handler><uri>/</uri><proxi/></handler>", ..PLAIN }, "proxy"),
        (Domain { descriptor: "<deny-downlaod/>", ..PLAIN }, "deny-download"),
        (
            Domain { descriptor: "<deny-download><extention/></deny-download>", ..PLAIN },
            "extension",
        ),
    ] {
        domain.refuses(&format!("change it to <{name}>"));
    }
}

#[test]
fn a_misplaced_setting_is_refused_with_its_place() {
    for (domain, words) in [
        (Domain { http: "<listen-address>::1</listen-address>", ..PLAIN }, "into a <listener>"),
        (Domain { http: "<thread-state-notify/>", ..PLAIN }, "move it into a pool"),
        (Domain { listener: "<allowed-server>::1</allowed-server>", ..PLAIN }, "that listens"),
        (Domain { listener: "<client-auth>Need</client-auth>", ..PLAIN }, "the <ssl> of"),
        (
            Domain { engine: "<deny-downloads/>", ..PLAIN },
            "<deny-download>, and move it into <jeus",
        ),
        (Domain { server: "<redirect-to-https/>", ..PLAIN }, "into an <http-listener>"),
        (Domain { deployment: "<host-name>a</host-name>", ..PLAIN }, "into a <virtual-host>"),
        (
            Domain { deployment: "<virtual-host>a</virtual-host>", ..PLAIN },
            "into a <target-server>",
        ),
        (Domain { descriptor: "<extension>.sql</extension>", ..PLAIN }, "into <deny-download>"),
        (Domain { descriptor: "<context><deny-download/></context>", ..PLAIN }, "inside <context>"),
        (Domain { http: "<http2><a><max-post-size/></a></http2>", ..PLAIN }, "is not read"),
    ] {
        domain.refuses(words);
    }
}

#[test]
fn a_guess_at_a_protection_is_refused() {
    let handler = "<handler><uri>/</uri><name>demo</name><log/></handler>";
    for (domain, words) in [
        (Domain { listener: "<bind>127.0.0.1</bind>", ..PLAIN }, "would protect nothing"),
        (Domain { http: "<rate-limit>5</rate-limit>", ..PLAIN }, "would protect nothing"),
        (Domain { descriptor: "<basic-auth/>", ..PLAIN }, "would protect nothing"),
        (Domain { descriptor: handler, ..PLAIN }, "no setting <log>"),
        (Domain { descriptor: "<deny-download>.sql</deny-download>", ..PLAIN }, "holds text"),
        (Domain { descriptor: "<deny-download file='/a'/>", ..PLAIN }, "no attribute `file`"),
        (
            Domain { listener: "<listen-port on='::1'>1</listen-port>", ..PLAIN },
            "no attribute `on`",
        ),
        (Domain { engine: "<access-log><format>jsno</format></access-log>", ..PLAIN }, "to `json`"),
    ] {
        domain.refuses(words);
    }
    let xml = PLAIN.xml().replacen("<listener>", "<listener listen-address='::1'>", 1);
    assert_only(&check(xml).errors, "no attribute `listen-address`");
    Domain { http: "<of-a-later-jeus/>", ..PLAIN }.warns("it does nothing");
}

#[test]
fn allowed_servers_need_their_control_on_or_plainly_off() {
    let alone = "<allowed-server>10.0.0.1</allowed-server>";
    Domain { http: alone, ..PLAIN }.refuses("add <server-access-control>true");
    let off = format!("{alone}<server-access-control>false</server-access-control>");
    Domain { http: &off, ..PLAIN }.warns("every peer may connect");
}

#[test]
fn a_rule_that_would_match_nothing_is_refused() {
    let denying = |rule| format!("<deny-download>{rule}</deny-download>");
    for (rule, words) in [
        ("<file>*.sql</file>", "not read as a pattern"),
        ("<file>/a.txt, /b.txt</file>", "not read as a pattern"),
        ("<directory>^/private</directory>", "not read as a pattern"),
        ("<file>/shop/plan.txt</file>", "start at the application's folder"),
        ("<file>/etc/shop/plan.txt</file>", "start at the application's folder"),
        ("<extension>.sql .bak</extension>", "is not an extension"),
        ("<extension>\\.sql$</extension>", "is not an extension"),
    ] {
        Domain { descriptor: &denying(rule), ..PLAIN }.refuses(words);
    }
    let descriptor = &denying("<file>/a%2A</file><directory>/shopping/*</directory>");
    let denied = Domain { descriptor, ..PLAIN }.model().applications.remove(0).deny_download;
    assert_eq!((&*denied.files[0], &*denied.directories[0]), ("/a*", "/shopping"));

    let blocking = |text| {
        format!(
            "<blocked-url-patterns><decoded-pattern>{text}</decoded-pattern></blocked-url-patterns>"
        )
    };
    for text in ["*.php", "^/admin", "\\.git", "/a,/b"] {
        Domain { engine: &blocking(text), ..PLAIN }.refuses("matches nothing");
    }
    assert!(Domain { engine: &blocking("/*"), ..PLAIN }.check().ok);
}

#[test]
fn a_rule_for_what_a_proxy_serves_is_refused() {
    for (uri, rule, is_valid) in [
        ("/", "<extension>sql</extension>", false),
        ("/api", "<directory>/api/private</directory>", false),
        ("/api", "<file>/apis.txt</file><extension>sql</extension>", true),
    ] {
        let descriptor = &format!(
            "<deny-download>{rule}</deny-download>
            <handler><uri>{uri}</uri><proxy>http://a</proxy></handler>"
        );
        match is_valid {
            true => assert_eq!(Domain { descriptor, ..PLAIN }.load().warnings, []),
            false => Domain { descriptor, ..PLAIN }.refuses("hides nothing"),
        }
    }
}

#[test]
fn a_descriptor_under_a_wrong_name_is_refused() {
    let load =
        |path| loader().in_memory([(path, "<jeus-web-dd/>")]).load_application("a", "a", None);
    for path in ["a/jeus-web-dd.xml", "a/web-inf/jeus-web-dd.xml", "a/WEB-INF/jeus-web-d.xml"] {
        assert_only(&load(path).unwrap_err().errors, "move it to `a/WEB-INF/jeus-web-dd.xml`");
    }
    assert!(load("a/WEB-INF/web.xml").is_ok());
}
