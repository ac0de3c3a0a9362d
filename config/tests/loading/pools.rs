//! Pools, their watchdogs, and virtual hosts.

use cofferdam_config::{PoolSettings, Watchdog};

use crate::support::*;

fn sized(settings: &str) -> String {
    format!("<min>2</min><max>4</max>{settings}")
}

fn watched(settings: &str) -> String {
    sized(&format!("<thread-state-notify>{settings}</thread-state-notify>"))
}

fn read(pool: &str) -> PoolSettings {
    Domain { pool, ..PLAIN }.model().connections.remove(0).pool.settings
}

fn watchdog(settings: &str) -> Option<Watchdog> {
    read(&watched(settings)).thread_state_notify
}

#[test]
fn every_setting_of_a_pool_is_read() {
    let pool = read(&sized(
        "<max-idle-time>1</max-idle-time><max-queue>7</max-queue>
        <max-queue-wait>2</max-queue-wait><max-per-client>3</max-per-client>",
    ));
    assert_eq!((pool.min, pool.max, pool.max_queue, pool.max_per_client), (2, 4, Some(7), Some(3)));
    assert_eq!(pool.max_idle_time, Some(1));
    assert_eq!(pool.max_queue_wait, Some(2));
}

#[test]
fn a_queue_is_unbounded_when_absent_or_minus_one() {
    for (setting, expected) in
        [("", None), ("<max-queue>-1</max-queue>", None), ("<max-queue>0</max-queue>", Some(0))]
    {
        let pool = sized(setting);
        assert_eq!(read(&pool).queue_limit(), expected, "{setting}");
        let notes = Domain { pool: &pool, ..PLAIN }.check().notes;
        assert_eq!(notes.iter().any(|it| it.cause.contains("a quarter")), expected.is_none());
    }
}

#[test]
fn wrong_pools_are_refused() {
    for (pool, words) in [
        ("<min>5</min><max>4</max>", "pool `connection/http1` has min 5, which is above its max 4"),
        ("<min>0</min><max>0</max>", "<max> has `0`, which is out of range"),
        ("<min>-1</min><max>4</max>", "from 0 to 1000000"),
        ("<min>1</min><max>99999999999999999999</max>", "out of range"),
        ("<min>1</min><max>1,000</max>", "in digits only"),
        ("<min>1</min>", "has no <max>"),
        ("<min/><max>4</max>", "<min> is empty"),
        ("<min><value>1</value></min><max>4</max>", "<min> holds elements"),
        ("<mni>1</mni><max>4</max>", "no setting <mni>; change it to <min>"),
        (&sized("<max>5</max>"), "has <max> more than once"),
        (&sized("<maxQueue>5</maxQueue>"), "change it to <max-queue>"),
        (&sized("<max-queue-size>5</max-queue-size>"), "the nearest name, <max-queue"),
        (&sized("<max-queue>-2</max-queue>"), "out of range"),
        (&sized("<max-idle-time>5m</max-idle-time>"), "a number of milliseconds"),
        (&sized("<number>4</number>"), "no setting <number>"),
        (&sized("<interrupt-thread/>"), "move it into <thread-state-notify>"),
        (&sized("30"), "holds text outside its settings"),
        (&watched("<max-thread-actve-time>1</max-thread-actve-time>"), "<max-thread-active-time>"),
        (&watched("<interrupt-thread>yes</interrupt-thread>"), "write `true` or `false`"),
        (&watched("<restart-threshold-ratio>1</restart-threshold-ratio>"), "can never be exceeded"),
        (&watched("<restart-threshold-ratio>1.5</restart-threshold-ratio>"), "below 1"),
        (&watched("<notify-threshold-ratio>NaN</notify-threshold-ratio>"), "not a number"),
        (&watched("<notify-threshold-ratio>0,5</notify-threshold-ratio>"), "not a number"),
    ] {
        Domain { pool, ..PLAIN }.refuses(words);
    }
}

#[test]
fn a_setting_written_as_an_attribute_is_not_lost() {
    let xml = PLAIN.xml().replace("<thread-pool>", "<thread-pool max-queue='3'>");
    assert_only(&check(xml).errors, "no attribute `max-queue`; write settings as child elements");
}

#[test]
fn every_setting_of_a_watchdog_is_read() {
    let watchdog = watchdog(
        "<max-thread-active-time>500</max-thread-active-time>
        <interrupt-thread> TRUE </interrupt-thread>
        <active-timeout-notification>1</active-timeout-notification>
        <notify-threshold-ratio>0.1</notify-threshold-ratio>
        <notify-subject>스레드가
            막혔습니다</notify-subject>
        <restart-threshold-ratio>.5</restart-threshold-ratio>
        <restart-subject>Restart</restart-subject>
        <max-replacements>0</max-replacements>",
    )
    .unwrap();
    assert_eq!(watchdog.max_thread_active_time, 500);
    assert!(watchdog.interrupt_thread && watchdog.active_timeout_notification);
    assert_eq!(watchdog.notify_threshold_ratio, Some(0.1));
    assert_eq!(watchdog.notify_subject.as_deref(), Some("스레드가 막혔습니다"));
    assert_eq!(watchdog.restart_threshold_ratio, Some(0.5));
    assert_eq!(watchdog.restart_subject.as_deref(), Some("Restart"));
    assert_eq!(watchdog.max_replacements, Some(0));
}

#[test]
fn zero_or_less_switches_a_watchdog_or_a_ratio_off() {
    for off in ["0", "-1"] {
        let limit = format!("<max-thread-active-time>{off}</max-thread-active-time>");
        assert_eq!(watchdog(&limit), None);
        let pool = watched(&(limit + "<interrupt-thread>true</interrupt-thread>"));
        Domain { pool: &pool, ..PLAIN }.warns("its other settings do nothing");

        let watchdog = watchdog(&format!(
            "<max-thread-active-time>9</max-thread-active-time><notify-subject/>
            <notify-threshold-ratio>{off}</notify-threshold-ratio>"
        ));
        let Watchdog { notify_threshold_ratio, notify_subject, .. } = watchdog.unwrap();
        assert_eq!((notify_threshold_ratio, notify_subject), (None, None));
    }
}

fn host(name: &str, rest: &str) -> String {
    format!("<virtual-host><virtual-host-name>{name}</virtual-host-name>{rest}</virtual-host>")
}

#[test]
fn host_names_are_made_canonical() {
    let names = "<host-name>SHOP.Test.</host-name><host-name>0:0::1, 10.0.0.1</host-name>";
    let engine = host("shop", &format!("{names}{POOL}"));
    let host = Domain { engine: &engine, ..PLAIN }.model().hosts.remove(0);
    assert_eq!(host.host_names, ["shop.test", "[::1]", "10.0.0.1"]);
    assert_eq!(host.pool.unwrap().id, "host/shop");
}

#[test]
fn wrong_hosts_are_refused() {
    let named = |name, host_name| host(name, &format!("<host-name>{host_name}</host-name>"));
    for (engine, words) in [
        (host("a", ""), "has no <host-name>"),
        (named("a", "a.test") + &named("a", "b.test"), "virtual host name `a` is already used"),
        (named("a", "a.test") + &named("b", "A.test."), "host name `A.test.` is already used"),
        (named("a", "a.test:http"), "no scheme, path or wildcard"),
        (named("a", "*.test"), "is not a host name"),
        (named("a/b", "a.test"), "cannot be a name"),
        (host("DEFAULT_HOST", POOL), "`DEFAULT_HOST` cannot have a <thread-pool>"),
        (host("SYSTEM_HOST", &format!("<host-name>s</host-name>{POOL}")), "cannot have a"),
    ] {
        Domain { engine: &engine, ..PLAIN }.refuses(words);
    }
}

#[test]
fn fence_by_takes_the_spellings_that_people_try() {
    for (element, header, query) in [
        ("<fence-by>header:X-Tenant</fence-by>", Some("X-Tenant"), None),
        ("<fence-by>Header: X-Tenant</fence-by>", Some("X-Tenant"), None),
        ("<fence-by><header>X-Tenant</header></fence-by>", Some("X-Tenant"), None),
        ("<fence-by header='X-Tenant'/>", Some("X-Tenant"), None),
        ("<fence-by>query:cmd</fence-by>", None, Some("cmd")),
        ("<fence-by>query=cmd</fence-by>", None, Some("cmd")),
        ("<fence-by>?cmd</fence-by>", None, Some("cmd")),
        ("<fence-by><query>cmd</query></fence-by>", None, Some("cmd")),
        ("<fence-by>cmd</fence-by>", Some("cmd"), Some("cmd")),
        ("<fence-by>q[op]</fence-by>", None, Some("q[op]")),
    ] {
        let pool = sized(&format!("<auto-fence>true</auto-fence>{element}"));
        let loaded = Domain { pool: &pool, ..PLAIN }.load();
        let pool = &loaded.model.connections[0].pool.settings;
        let found = (pool.fence_by_header.as_deref(), pool.fence_by_query.as_deref());
        assert_eq!((found, loaded.warnings), ((header, query), vec![]), "{element}");
    }
}

#[test]
fn important_may_repeat() {
    let pool = read(&sized("<important>/up</important><important>POST /a,b</important>"));
    assert_eq!(pool.important, ["/up", "POST /a,b"]);
    Domain { pool: &sized("<important>up</important>"), ..PLAIN }.refuses("names no requests");
}

#[test]
fn observe_and_client_by_are_read() {
    for observe in ["<observe>true</observe>", "<auto-fence>Observe</auto-fence>"] {
        let pool = read(&sized(&format!("{observe}<client-by>cookie:id</client-by>")));
        assert_eq!((pool.observe, pool.client_by.as_deref()), (true, Some("cookie:id")));
    }
    Domain { pool: &sized("<client-by>query:id</client-by>"), ..PLAIN }.refuses("`header:NAME`");
}

#[test]
fn a_wrong_or_idle_fence_by_is_reported() {
    for (content, words) in [
        ("cookie:id", "not the name of one header or query parameter"),
        ("header:", "not the name of one header or query parameter"),
        ("a,b", "not the name of one header or query parameter"),
        ("<header>a</header><query>b</query>", "more than one"),
        ("<heder>a</heder>", "change it to <header>"),
        ("", "<fence-by> is empty"),
    ] {
        let pool = sized(&format!("<auto-fence>true</auto-fence><fence-by>{content}</fence-by>"));
        Domain { pool: &pool, ..PLAIN }.refuses(words);
    }
    Domain { pool: &sized("<fence-by>cmd</fence-by>"), ..PLAIN }.warns("<auto-fence> is off");
}

#[test]
fn a_missing_spool_folder_fails_a_load_and_is_a_warning_in_a_check() {
    let engine = "<spool-dir>static</spool-dir><spool-limit>0</spool-limit>";
    let server = Domain { engine, ..PLAIN }.model();
    assert_eq!((server.spool_dir, server.spool_limit), (Some("etc/static".into()), Some(0)));

    let missing = Domain { engine: "<spool-dir>gone</spool-dir>", ..PLAIN };
    assert_only(&missing.check().warnings, "`gone` is missing on this machine");
    assert!(missing.loader().load("etc/domain.xml", None).is_err());
}
