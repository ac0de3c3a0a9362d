//! Settings that fail a start or a change.

use cofferdam::{Connector, Server, ServerBuilder, Workers};

use crate::support::get;
use crate::{Gateway, SECRET, TWO_WORKERS, WEBTOB, shop};

fn with(connector: Connector) -> ServerBuilder {
    Server::builder().connector(connector)
}

#[test]
fn without_nio_a_count_that_differs_from_min_or_max_fails_the_boot_and_all_three_are_named() {
    let gateway = Gateway::start(&[]);
    for (count, min, max) in [(3, 2, 3), (2, 2, 3), (4, 3, 3), (2, 3, 3)] {
        let sizes = format!("connection-count {count}, min {min} and max {max}");
        let settings = format!(
            "<use-nio>false</use-nio><connection-count>{count}</connection-count>
             <thread-pool><min>{min}</min><max>{max}</max></thread-pool>"
        );
        let site = shop(&gateway.connector(WEBTOB, "front", &settings));
        let mut engine = site.serve(&[]);
        assert_eq!(engine.exit_code(), Some(1));
        assert!(engine.log().contains(&sizes), "{}", engine.log());

        let connector =
            Connector::webtob("front", gateway.registration, Workers::new(min..=max), SECRET)
                .connection_count(count);
        let error = with(connector.clone().use_nio(false)).start().unwrap_err().to_string();
        assert!(error.contains("webtob-connector `front`") && error.contains(&sizes), "{error}");
        with(connector).test().expect("with use-nio true, they may differ");
    }
    assert_eq!(gateway.registrations("front"), 0);
}

#[test]
fn a_resize_cannot_leave_a_link_without_its_worker() {
    let (gateway, workers) = (Gateway::start(&[]), || Workers::new(2..=2));
    let dials = gateway.registration;
    let server = with(Connector::webtob("blocking", dials, workers(), SECRET).use_nio(false))
        .connector(Connector::tmax("tmax", dials, workers(), SECRET))
        .connector(Connector::webtob("nio", dials, workers(), SECRET))
        .start()
        .unwrap();
    let refusal = |pool, size| server.resize(pool, size).unwrap_err().to_string();
    let error = refusal("connection/blocking", 1..=3);
    assert!(error.contains("connection-count 2, min 1 and max 3"), "{error}");
    let error = refusal("connection/tmax", 1..=1);
    assert!(error.contains("connection-count 2 is above max 1"), "{error}");
    server.resize("connection/tmax", 0..=5).unwrap();
    server.resize("connection/nio", 1..=1).unwrap();
}

/// A test server dials nothing, so these addresses are only ever read.
#[test]
fn mistakes_are_found_before_anything_is_dialled() {
    let to = |gateway| Connector::webtob("front", gateway, Workers::new(1..=1), SECRET);
    let tmax = Connector::tmax("front", "localhost:9900", Workers::new(1..=1), SECRET);
    for (connector, cause) in [
        (to("localhost"), "is not HOST:PORT"),
        (to("localhost:0"), "is not HOST:PORT"),
        (to(":9900"), "is not HOST:PORT"),
        (to("::1:9900"), "is not HOST:PORT"),
        (to("http://localhost:9900"), "is not HOST:PORT"),
        (to("gateway.invalid:9900"), "allow_plain_text"),
        (to("localhost:9900").connection_count(0), "connection-count 0 is not from 1"),
        (to("localhost:9900").connection_count(usize::MAX), "is not from 1 to 32767"),
        (Connector::webtob("front", "localhost:9900", Workers::new(1..=1), ""), "the secret must"),
        (tmax.use_nio(true), "always blocking"),
    ] {
        let error = with(connector).test().unwrap_err().to_string();
        assert!(error.contains("connector `front`") && error.contains(cause), "{error}");
    }
    let elsewhere = to("gateway.invalid:9900");
    for connector in [to("[::1]:9900"), elsewhere.clone().tls(), elsewhere.allow_plain_text()] {
        assert!(!format!("{connector:?}").contains(SECRET));
        with(connector).test().unwrap();
    }
}

#[test]
fn a_wrong_secret_is_logged_at_both_ends_and_shuts_out_that_engine_alone() {
    let gateway = Gateway::start(&[]);
    let connector = |name| gateway.connector(WEBTOB, name, TWO_WORKERS);
    let sites = [shop(&connector("stale").replace(SECRET, "last year")), shop(&connector("fresh"))];
    let stale = sites[0].serve(&[]);
    stale.await_log("the gateway refused the secret");
    gateway.process.await_log("the secret is wrong");
    let refused = get(gateway.public, "/shop/page");
    assert!(refused.status == 503 && refused.header("retry-after").is_some(), "{refused:?}");

    let _fresh = sites[1].serve(&[]);
    gateway.await_engine();
    for _ in 0..10 {
        assert_eq!(get(gateway.public, "/shop/page").json()["pool"], "connection/fresh");
    }
    let logs = stale.log() + &gateway.process.log();
    assert!(!logs.contains(SECRET) && !logs.contains("last year"), "{logs}");
}
