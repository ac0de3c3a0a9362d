//! Whole files: the example, a domain as JEUS keeps it, and the fragments that manuals print.

use cofferdam_config::{ConnectionKind, HandlerTarget};
use serde_json::json;

use crate::support::*;

#[test]
fn the_example_loads_from_disk() {
    let loaded = loader().load(example("domain.xml"), None).unwrap();
    assert_only(&loaded.warnings, "domain.xml:19: pool `connection/http1` asks for mail");
    let server = loaded.model;
    let ConnectionKind::Http(listener) = &server.connections[0].kind else { panic!("{server:?}") };
    assert_eq!(listener.address.to_string(), "127.0.0.1:8080");
    assert_eq!(server.hosts[0].host_names, ["shop.test"]);

    let [shop, plain, on_host] = &server.applications[..] else { panic!("{server:?}") };
    assert_eq!(shop.context_path, "/testContext");
    assert_eq!(shop.service_groups[0].uris, ["/index.html", "/index.jsp", "/myServlet"]);
    let watchdog = shop.service_groups[1].pool.settings.thread_state_notify.as_ref().unwrap();
    assert_eq!(watchdog.max_thread_active_time, 3000);
    assert!(watchdog.interrupt_thread);
    assert_eq!(shop.handlers[0].target, HandlerTarget::Named("demo".into()));
    assert_eq!(plain.folder, example("apps/plain"));
    assert_eq!(plain.virtual_host, None);
    assert_eq!(on_host.virtual_host.as_deref(), Some("testHost"));
}

#[test]
fn a_relative_path_gives_absolute_folders() {
    let server = loader().load("../example/domain.xml", None).unwrap().model;
    assert!(server.applications[0].folder.is_absolute());
}

#[test]
fn check_lists_the_pools_and_those_that_nothing_watches() {
    let report = loader().check(example("domain.xml"), None);
    assert_eq!(
        pool_ids(&report),
        [
            "connection/http1",
            "host/testHost",
            "context/shop/baseThreadPool",
            "context/shop/service1",
            "context/shop/service2",
        ]
    );
    assert_any(
        &report.notes,
        "nothing watches `host/testHost`, `context/shop/baseThreadPool`, `context/shop/service1`;",
    );
}

#[test]
fn a_report_serializes_for_scripts() {
    let report = Domain { listener: "<listen-port>x</listen-port>", ..PLAIN }.check();
    let json = serde_json::to_value(report).unwrap();
    assert_eq!(json["ok"], false);
    assert_eq!(json["warnings"], json!([]));
    assert_eq!(json["errors"][0]["file"], "etc/domain.xml");
    assert_eq!(json["errors"][0]["line"], 2);
    assert_eq!(
        json["errors"][0]["message"],
        "<listen-port> has `x`, which is not a whole number; write a whole number from 0 to 65535, \
         in digits only"
    );
    let pool = json!({
        "id": "connection/http1", "min": 2, "max": 4, "max_queue": null,
        "watched": false, "server": "server1",
    });
    assert_eq!(json["pools"], json!([pool]));
}

#[test]
fn a_merged_report_is_ok_only_if_both_were() {
    let mut report = cofferdam_config::Report::default();
    report.merge(PLAIN.check());
    assert!(report.ok);
    report.merge(check("<oops/>"));
    report.merge(PLAIN.check());
    assert_eq!((report.ok, report.errors.len(), report.pools.len()), (false, 1, 2));
}

#[test]
fn a_jeus_domain_checks_with_one_note_for_java() {
    let report = loader().check(fixture("jeus/domain.xml"), None);
    assert_eq!(report.errors, []);
    assert_only(&report.warnings, "application `billing` is a Java archive");
    assert_eq!(pool_ids(&report), ["connection/http1", "connection/webtob1"]);
    assert_any(&report.notes, "not TmaxSoft's");
    assert_any(&report.notes, "server `admin` has no web connection");
    assert_any(&report.notes, "listener `BASE` is not bound");
    let skipped: Vec<_> = report.notes.into_iter().filter(|it| it.cause.contains("Java")).collect();
    assert_only(&skipped, "<jms-engine>, <jsp-engine>, <jvm-config>");
}

#[test]
fn one_of_several_servers_is_picked_by_name() {
    let load = |name| loader().load(fixture("jeus/domain.xml"), name);
    assert_only(&load(None).unwrap_err().errors, "several servers: `admin`, `web1`; pick one");
    assert_only(&load(Some("web2")).unwrap_err().errors, "no server `web2`; change it to `web1`");
    assert_only(&load(Some("admin")).unwrap_err().errors, "`admin` has no web connection");

    let server = load(Some("web1")).unwrap().model;
    let [pages] = &server.applications[..] else { panic!("{server:?}") };
    assert_eq!((pages.id.as_str(), pages.context_path.as_str()), ("pages", "/"));
    let blocked = server.blocked_url_patterns;
    assert!(blocked.deny_last_space_character && blocked.deny_null_character);
    assert_eq!(blocked.encoded, ["%2e", "%5c"]);
    assert_eq!(blocked.decoded, ["::"]);
}

#[test]
fn a_descriptor_for_java_has_no_request_pools() {
    let report = loader().check(fixture("jeus/jeus-web-dd.xml"), None);
    assert!(report.ok && report.pools.is_empty(), "{report:#?}");
    assert_only(&report.warnings, ":5: <context-root> is ignored");
    assert_only(&report.notes, "<async-config>");
}

#[test]
fn a_lone_descriptor_takes_its_id_from_its_folder() {
    let report = loader().check(example("apps/shop/WEB-INF/jeus-web-dd.xml"), None);
    assert!(report.ok);
    assert_eq!(pool_ids(&report)[0], "context/shop/baseThreadPool");
}

#[test]
fn a_fragment_has_its_pools_judged_and_its_gaps_named() {
    let listener = format!("<http-listener>{POOL}</http-listener>");
    let connections = format!("<web-connections>{listener}</web-connections>");
    let engine = format!("<web-engine>{connections}</web-engine>");
    for fragment in [listener, connections, engine] {
        let report = check(fragment.as_str());
        assert!(report.ok, "{report:#?}");
        assert_eq!(pool_ids(&report), ["connection/http-listener-1"]);
        assert_any(&report.warnings, "has no <name>; in a server, add one");
        assert_any(&report.warnings, "has no <server-listener-ref>");
        assert_only(&check(fragment.replace(">2<", ">9<")).errors, "min 9");
        let failure = loader().in_memory([("f", fragment)]).load("f", None).unwrap_err();
        assert_only(&failure.errors, "can only be checked");
    }
}

#[test]
fn a_fragment_of_a_blocking_connector_has_its_sizes_judged() {
    let fragment = format!(
        "<web-connections><webtob-connector><use-nio>false</use-nio>
        <connection-count>3</connection-count>{POOL}</webtob-connector></web-connections>"
    );
    assert_only(&check(fragment).errors, "connection-count 3, min 2 and max 4");
}

#[test]
fn a_domain_needs_a_named_server_with_a_connection() {
    assert_only(&check("<domain/>").errors, "has no server");
    assert_only(&check("<oops/>").errors, "the root element is <oops>");
    let idle = "<domain><servers><server><name>a</name></server></servers></domain>";
    assert_only(&check(idle).errors, "server `a` has no web connection");
    assert_only(&check(PLAIN.xml().replace("<name>server1</name>", "")).errors, "no <name>");
    let twice =
        PLAIN.xml().replace("</servers>", "<server><name>server1</name></server></servers>");
    assert_only(&check(twice).errors, "the server name `server1` is already used on line 1");
}

#[test]
fn one_run_reports_every_mistake_in_order() {
    let domain = Domain {
        listener: "<listen-port>80800</listen-port>",
        pool: "<min>5</min><max>4</max><max-queu>1</max-queu>",
        descriptor: "\n<handler><uri>api</uri><name>dmeo</name></handler>",
        ..PLAIN
    };
    let places: Vec<String> = domain
        .check()
        .errors
        .iter()
        .map(|it| format!("{}:{}", it.file.display(), it.line))
        .collect();
    let (port, pool) = ("etc/domain.xml:2", "etc/domain.xml:6");
    let handler = format!("{DESCRIPTOR}:2");
    assert_eq!(places, [port, pool, pool, &handler, &handler]);
}
