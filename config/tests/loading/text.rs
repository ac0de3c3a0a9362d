//! Encodings, markup, variables and secrets.

use crate::support::*;

const KOREAN: &str = "<jeus-web-dd><!-- 설명 -->
<thread-pool><base><name>주문</name><min>1</min><max>1</max></base></thread-pool></jeus-web-dd>";

fn declared(encoding: &str) -> String {
    format!("<?xml version='1.0' encoding='{encoding}'?>{KOREAN}")
}

fn euc_kr(text: &str) -> Vec<u8> {
    encoding_rs::EUC_KR.encode(text).0.into_owned()
}

#[test]
fn files_are_read_in_their_own_encoding() {
    let utf16 = format!("\u{feff}{}", declared("UTF-16"));
    for bytes in [
        KOREAN.into(),
        format!("\u{feff}{}", declared("UTF-8")).into(),
        euc_kr(&declared("euc-kr")),
        utf16.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        utf16.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ] {
        assert_eq!(pool_ids(&check(bytes)), ["context/app/주문"]);
    }
}

#[test]
fn an_undeclared_encoding_matters_only_in_a_value() {
    assert_only(&check(euc_kr(KOREAN)).errors, ":2: <name> holds bytes that are not valid");
    assert!(check(euc_kr(&KOREAN.replace("주문", "orders"))).ok);
}

#[test]
fn lines_are_counted_whatever_ends_them() {
    for ending in ["\n", "\r\n", "\r"] {
        let lines = ["<jeus-web-dd>", "", "<context-path>x</context-path>", "</jeus-web-dd>"];
        assert_only(&check(lines.join(ending)).errors, "file.xml:3: ");
    }
}

#[test]
fn prefixes_comments_and_cdata_do_not_change_a_value() {
    let pool = "<j:min xmlns:j='urn:j'>\n 1<!-- was 5 -->0 </j:min><max><![CDATA[2]]>&#48;</max>";
    let pool = Domain { pool, ..PLAIN }.model().connections.remove(0).pool;
    assert_eq!((pool.settings.min, pool.settings.max), (10, 20));
}

#[test]
fn malformed_files_are_explained() {
    for (xml, words) in [
        ("", ":1: the file has no root element: it is empty"),
        ("<?xml version='1.0'?><!-- <jeus-web-dd/> -->", "no root element: its whole content is"),
        ("<domain>\n<servers>\n</domain>", ":3: </domain> does not match <servers> of line 2"),
        ("<domain>\n<servers>", ":2: <servers> is never closed"),
        ("\n<?xml version='1.0'?><domain/>", "not at the very start"),
        ("<!DOCTYPE d [<!ENTITY a 'b'>]><domain/>", "<!DOCTYPE>"),
        ("<domain>\n<!-- a -- b --></domain>", "with no `--` in it"),
        ("<domain version=“8”/>", "straight quotes"),
        ("<domain>\nR&D</domain>", ":2: an `&` starts no entity"),
        ("<domain xsi:a='b'/>", "the prefix `xsi` is not declared"),
        ("<domain/>\n<domain/>", ":2: the file is not well-formed"),
        ("{\"domain\": 1}", "one root element"),
    ] {
        assert_only(&check(xml).errors, words);
    }
}

#[test]
fn a_file_that_cannot_be_read_is_named() {
    assert_only(&loader().check("gone.xml", None).errors, "gone.xml: the file cannot be read");
    assert!(!loader().check(fixture("jeus"), None).ok);
}

#[test]
fn variables_are_filled_in_once() {
    let name = |written: &str| {
        let xml = KOREAN.replace("주문", written);
        check(xml).pools.remove(0).id
    };
    assert_eq!(name("a${PORT}b${EMPTY}$"), "context/app/a9090b$");
    assert_eq!(name("${NESTED}"), "context/app/${PORT}");
    assert_eq!(name("$${PORT}"), "context/app/${PORT}");
}

#[test]
fn only_a_variable_that_is_used_must_be_set() {
    let port = |text| format!("<listen-port>{text}</listen-port>");
    Domain { listener: &port("${HTTP}"), ..PLAIN }.refuses("set the environment variable HTTP");
    Domain { listener: &port("${PORT"), ..PLAIN }.refuses("does not start a `${NAME}`");
    Domain { listener: &port("${PORT:-80}"), ..PLAIN }.refuses("does not start a `${NAME}`");
    assert!(Domain { server: "<jvm-config>${JAVA_HOME}</jvm-config>", ..PLAIN }.check().ok);
}

#[test]
fn secrets_stay_out_of_messages_and_debug() {
    let webhook = |url| format!("<alert-webhook>{url}</alert-webhook>");
    let proxy = |url| format!("<handler><uri>/</uri><proxy>{url}</proxy></handler>");
    for domain in [
        Domain { listener: "<listen-port>${PASSWORD}</listen-port>", ..PLAIN },
        Domain { http: "<trusted-proxies>::1,${PASSWORD}</trusted-proxies>", ..PLAIN },
        Domain { http: "<secret>a&hunter2;</secret>", ..PLAIN },
        Domain { http: "<secret>a<hunter2></secret>", ..PLAIN },
        Domain { http: "<secret>a</hunter2></secret>", ..PLAIN },
        Domain { engine: "<alert-webhook routing-key='hunter2'>http://a</alert-webhook>", ..PLAIN },
        Domain {
            engine: "<alert-webhook format='pagerduty'>http://a/hunter2</alert-webhook>",
            ..PLAIN
        },
        Domain { engine: "<alert-webhook format='irc'>http://a/hunter2</alert-webhook>", ..PLAIN },
        Domain { engine: &webhook("ftp://a/hunter2"), ..PLAIN },
        Domain { descriptor: &proxy("http://me:hunter2,x@a"), ..PLAIN },
    ] {
        let report = domain.check();
        assert!(!report.ok && !format!("{report:?}").contains("hunter2"), "{report:#?}");
    }
    let server = Domain { engine: &webhook("http://a/hunter2"), ..PLAIN }.model();
    assert!(!format!("{server:?}").contains("hunter2"));
}

#[test]
fn moving_a_setting_leaves_the_model_equal() {
    let moved = Domain { server: "\n\n", pool: "<max>4</max>\n<min>2</min>", ..PLAIN };
    assert_eq!(moved.model(), PLAIN.model());
}

#[test]
fn a_name_may_hold_a_joiner_but_no_other_invisible_character() {
    assert!(check(KOREAN.replace("주문", "👩\u{200d}🔧")).ok);
    assert_only(
        &check(KOREAN.replace("주문", "a\u{200b}")).errors,
        "`a\\u{200b}`, which cannot be",
    );
}
