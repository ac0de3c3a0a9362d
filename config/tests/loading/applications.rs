//! Deployments, descriptors and handlers.

use std::time::Duration;

use cofferdam_config::{Application, HandlerTarget, Proxy, Sticky};

use crate::support::*;

fn group(name: &str, uri: &str) -> String {
    let size = "<min>1</min><max>1</max>";
    format!("<service-group><name>{name}</name><uri>{uri}</uri>{size}</service-group>\n")
}

fn pools(pools: &str) -> String {
    format!("<thread-pool>{pools}</thread-pool>")
}

fn handler(settings: &str) -> String {
    format!("<handler><uri>/</uri>{settings}</handler>")
}

fn deployed(id: &str, path: &str, rest: &str) -> String {
    format!("<deployed-application><id>{id}</id><path>{path}</path>{rest}</deployed-application>")
}

fn shop(descriptor: &str) -> Application {
    Domain { descriptor, ..PLAIN }.model().applications.remove(0)
}

fn proxy(settings: &str) -> Proxy {
    match shop(&handler(settings)).handlers.remove(0).target {
        HandlerTarget::Proxy(proxy) => proxy,
        other => panic!("{other:?}"),
    }
}

#[test]
fn the_context_path_is_the_deployments_else_the_descriptors_else_the_id() {
    let (first, second) = ("<context-path>/1/</context-path>", "<context-path>/</context-path>");
    for (deployment, descriptor, expected) in [
        (first, second, "/1"),
        ("", second, "/"),
        ("", "", "/shop"),
        ("", "<context-root>/root</context-root>", "/shop"),
    ] {
        let server = Domain { deployment, descriptor, ..PLAIN }.model();
        assert_eq!(server.applications[0].context_path, expected);
    }
}

#[test]
fn the_spellings_of_a_prefix_are_one() {
    let application = shop(&pools(&group("g", "/a, /a/,\n/a/*,/%61, /*, /주문,/a%20b,")));
    assert_eq!(application.service_groups[0].uris, ["/a", "/", "/주문", "/a%20b"]);
    for other in ["/a", "/a/", "/a/*", "/%61"] {
        let descriptor = &pools(&(group("one", "/a") + &group("two", other)));
        Domain { descriptor, ..PLAIN }.refuses("already belongs to service group `one` (line 1)");
    }
}

#[test]
fn a_prefix_that_could_never_match_is_refused() {
    for (uri, words) in [
        ("orders", "does not start with `/`"),
        ("/*.jsp", "wildcard"),
        ("/a*", "wildcard"),
        ("/a?b=1", "give only a path"),
        ("/a;/b", "commas between several"),
        ("/a /b", "put commas between paths"),
        ("/a\u{200b}", "`/a\\u{200b}`"),
        ("//", "segment"),
        ("/a/%2e%2e/b", "segment"),
        ("/a%2Fb", "encoded slash"),
        ("/100%", "bad `%` escape"),
        ("/%ff", "bad `%` escape"),
        (",", "lists nothing"),
    ] {
        Domain { descriptor: &pools(&group("g", uri)), ..PLAIN }.refuses(words);
    }
}

#[test]
fn a_prefix_that_repeats_the_context_path_is_a_warning() {
    let descriptor = &pools(&group("g", "/shop/cart,/shopping"));
    Domain { descriptor, ..PLAIN }.warns("`/shop/cart`, which starts with the context path");
}

#[test]
fn wrong_context_pools_are_refused() {
    let base = "<base><name>main</name><min>1</min><max>1</max></base>";
    for (content, words) in [
        (base.repeat(2), "has <base> more than once"),
        (group("main", "/a") + base, "the pool name `main` is already used"),
        (base.replace("<name>main</name>", ""), "<base> has no <name>"),
        (base.replace("<min>", "<uri>/a</uri><min>"), "<base> has no setting <uri>"),
        (group("g", "/a").replace("<uri>/a</uri>", ""), "service group `g` has no <uri>"),
        (group("g", "/a").replace("uri>", "url>"), "change it to <uri>"),
        ("<servicegroup/>".to_owned(), "change it to <service-group>"),
    ] {
        Domain { descriptor: &pools(&content), ..PLAIN }.refuses(words);
    }
}

#[test]
fn every_setting_of_a_handler_is_read() {
    let named = handler("<name>demo</name><max-post-size>5</max-post-size><watch>false</watch>");
    let named = shop(&named).handlers.remove(0);
    assert_eq!((named.max_post_size, named.watch), (Some(5), false));
    assert!(shop(&handler("<name>demo</name>")).handlers[0].watch);

    let proxy = proxy(
        "<proxy route='a'>HTTP://One:81/</proxy><proxy route='b'>https://[::1]</proxy>
        <connect-timeout>1</connect-timeout><response-timeout>2</response-timeout>
        <read-timeout>3</read-timeout><abandon-hold>0</abandon-hold>
        <tunnel-idle-timeout>5</tunnel-idle-timeout><sticky>jvm-route</sticky>",
    );
    let upstreams: Vec<_> =
        proxy.upstreams.iter().map(|it| (&*it.url, it.route.as_deref())).collect();
    assert_eq!(upstreams, [("http://one:81", Some("a")), ("https://[::1]", Some("b"))]);
    let Proxy { connect_timeout, response_timeout, read_timeout, abandon_hold, .. } = proxy;
    assert_eq!(
        [connect_timeout, response_timeout, read_timeout, abandon_hold, proxy.tunnel_idle_timeout],
        [1, 2, 3, 0, 5].map(Duration::from_millis).map(Some)
    );
    assert_eq!(proxy.sticky, Sticky::JvmRoute);
}

#[test]
fn an_upstream_has_settings_of_its_own() {
    let proxy = proxy(
        "<proxy workers='400' protocol='http2'>unix:/run/A.sock</proxy>
        <proxy backup='true'>http://b</proxy><hold-streams>all</hold-streams>
        <health-check><path>/up?full</path><interval>7</interval></health-check>",
    );
    let upstreams: Vec<_> =
        proxy.upstreams.iter().map(|it| (&*it.url, it.workers, it.backup, it.http2)).collect();
    let expected = [("unix:/run/A.sock", Some(400), false, true), ("http://b", None, true, false)];
    assert_eq!(upstreams, expected);
    assert_eq!(proxy.hold_streams, Some(cofferdam_config::HoldStreams::All));
    let check = proxy.health_check.unwrap();
    assert_eq!((&*check.path, check.interval), ("/up?full", Some(Duration::from_millis(7))));
}

#[test]
fn pools_that_add_up_to_more_than_an_upstreams_workers_are_a_warning() {
    let base = "<base><name>base</name><min>1</min><max>3</max></base>";
    let pools = pools(&(group("one", "/a") + &group("local", "/local/b") + base));
    let local = "<handler><uri>/local</uri><name>demo</name></handler>";
    let descriptor = |proxies: &str| format!("{pools}{local}{}", handler(proxies));
    let too_few = &descriptor("<proxy workers='3'>http://a</proxy>");
    Domain { descriptor: too_few, ..PLAIN }.warns("add up to 4 for `http://a`, which has 3");
    for enough in
        ["<proxy workers='4'>http://a</proxy>", "<proxy workers='2'>http://a,http://b</proxy>"]
    {
        let warnings = Domain { descriptor: &descriptor(enough), ..PLAIN }.load().warnings;
        assert!(warnings.is_empty(), "{warnings:?}");
    }
}

#[test]
fn several_upstreams_are_sticky_unless_told_otherwise() {
    assert_eq!(proxy("<proxy>http://a</proxy>").sticky, Sticky::None);
    assert_eq!(proxy("<proxy>http://a, http://b</proxy>").sticky, Sticky::Cookie);
    assert_eq!(proxy("<proxy>http://a,http://b</proxy><sticky>none</sticky>").sticky, Sticky::None);
}

#[test]
fn wrong_handlers_are_refused() {
    for (settings, words) in [
        ("", "neither <name> nor <proxy>"),
        ("<name>demo</name><proxy>http://a</proxy>", "both <name> and <proxy>"),
        ("<name>ordrs</name>", "not a handler that this program registered; change it to `orders`"),
        ("<name>demo</name></handler><handler><uri>/*</uri><name>demo</name>", "another <handler>"),
        ("<proxy>localhost:8081</proxy>", "is not an http or https URL"),
        ("<proxy>ajp://a:8009</proxy>", "is not an http or https URL"),
        ("<proxy>http://a/app</proxy>", "has a path or a query"),
        ("<proxy>http://a?x</proxy>", "has a path or a query"),
        ("<proxy>http://a:99999</proxy>", "has no valid port"),
        ("<proxy>http://me@a</proxy>", "user name or password"),
        ("<proxy>http://a,http://A/</proxy>", "list it once"),
        ("<proxy rout='x'>http://a</proxy>", "no attribute `rout`; use `route`"),
        ("<proxy route='x'>http://a,http://b</proxy>", "one route is given to several URLs"),
        ("<proxy route='x'>http://a</proxy><proxy route='x'>http://b</proxy>", "route `x`"),
        ("<proxy>http://a</proxy><sticky>jvm-route</sticky>", "has no route"),
        ("<proxy workers='0'>http://a</proxy>", "from 1 to"),
        ("<proxy protocol='h3'>http://a</proxy>", "http2"),
        ("<proxy backup='true'>http://a</proxy>", "every <proxy> is a backup"),
        ("<proxy>unix:</proxy>", "names no socket"),
        ("<proxy>http://a</proxy><hold-streams>some</hold-streams>", "except-events"),
        ("<proxy>http://a</proxy><health-check><path>up</path></health-check>", "/healthz"),
        ("<proxy>http://a</proxy><ca-file>jeus-web-dd.xml</ca-file>", "plain http"),
        (
            "<proxy>https://a</proxy><ca-file>cert.pem</ca-file>",
            "starts at the folder of this file",
        ),
    ] {
        Domain { descriptor: &handler(settings), ..PLAIN }.refuses(words);
    }
}

#[test]
fn a_handler_setting_that_does_nothing_is_a_warning() {
    Domain { descriptor: &handler("<name>demo</name><sticky>none</sticky>"), ..PLAIN }
        .warns("without <proxy>");
}

#[test]
fn wrong_deployments_are_refused() {
    let on_host = "<target-server><name>server1</name>
        <virtual-host><name>nowhere</name></virtual-host></target-server>";
    let target = |kind, name| format!("<target-{kind}><name>{name}</name></target-{kind}>");
    for (deployments, words) in [
        (deployed("shop", "static", ""), "the application id `shop` is already used"),
        (deployed("b", "static", "<context-path>/shop/</context-path>"), "context path `/shop` of"),
        (deployed("b", "static", "<context-path>b</context-path>"), "does not start with `/`"),
        (deployed("b c", "static", ""), "give the application a <context-path>"),
        (deployed("b", "cert.pem", ""), "is a file"),
        (deployed("b", "static", &target("server", "server2")), "change it to `server1`"),
        (deployed("b", "static", &target("server", "server1").repeat(2)), "under another id"),
        (deployed("b", "static", &target("cluster", "c")), "is not a cluster"),
        (deployed("b", "static", on_host), "is not a virtual host of that server"),
    ] {
        Domain { deployments: &deployments, ..PLAIN }.refuses(words);
    }
}

#[test]
fn java_archives_are_skipped_with_a_warning() {
    for (path, kind) in [("a.war", ""), ("a.EAR", ""), ("static", "EAR"), ("cert.pem", "WAR")] {
        let deployments = &deployed("java", path, &format!("<type>{kind}</type>"));
        let domain = Domain { deployments, ..PLAIN };
        domain.warns("application `java` is a Java archive");
        assert_eq!(domain.model().applications.len(), 1);
    }
}

#[test]
fn a_missing_folder_stops_a_server_but_not_a_check() {
    let domain = Domain { deployments: &deployed("b", "gone", ""), ..PLAIN };
    let report = domain.check();
    assert!(report.ok);
    assert_only(&report.warnings, "the folder `gone` of application `b` is missing");
    assert_eq!(domain.loader().load("etc/domain.xml", None).unwrap_err().errors, report.warnings);
}

#[test]
fn a_folder_deployed_twice_has_each_mistake_reported_once() {
    let deployments = &deployed("again", "shop", "");
    Domain { deployments, descriptor: &handler(""), ..PLAIN }.refuses("neither <name> nor <proxy>");
}

#[test]
fn a_folder_loads_alone_for_a_live_deploy() {
    let load = |folder, id, path| loader().load_application(fixture(folder), id, path);
    let application = load("../../../example/apps/shop", "v2", Some("/new/")).unwrap().model;
    assert_eq!(application.context_path, "/new");
    assert_eq!(application.base.unwrap().id, "context/v2/baseThreadPool");
    assert_eq!(
        load("../../../example/apps/shop", "v2", None).unwrap().model.context_path,
        "/testContext"
    );
    assert_eq!(load("../../examples", "bare", None).unwrap().model.context_path, "/bare");
    for (folder, id, path, words) in [
        ("gone", "a", None, "cannot be opened"),
        ("jeus/domain.xml", "a", None, "is a file"),
        ("../../examples", "a/b", None, "cannot be an id"),
        ("../../examples", "a", Some("a"), "does not start with `/`"),
    ] {
        assert_only(&load(folder, id, path).unwrap_err().errors, words);
    }
}

#[test]
fn files_that_web_xml_guards_are_never_made_public() {
    let load = |web_xml: &str, descriptor: &str| {
        let descriptor = format!("<jeus-web-dd>{descriptor}</jeus-web-dd>");
        let files = [("a/WEB-INF/web.xml", web_xml), ("a/WEB-INF/jeus-web-dd.xml", &descriptor)];
        loader().in_memory(files).load_application("a", "a", None)
    };
    let guarded = "<!DOCTYPE web-app>\n<web-app><security-constraint/></web-app>";
    assert_only(&load(guarded, "").unwrap_err().errors, "web.xml:2: <security-constraint>");
    assert!(load("<web-app>< <security-constraint/></web-app>", "").is_err());
    assert!(load(guarded, &handler("<proxy>http://a</proxy>")).is_ok());
    assert!(load("<web-app><!-- <security-constraint/> --></web-app>", "").is_ok());
}
