//! Either end goes away and comes back.

use rustix::process::Signal;

use crate::support::{Reply, eventually, get, restart_in_turn_under_load};
use crate::{Gateway, TMAX, TWO_WORKERS, WEBTOB, shop};

#[test]
fn two_engines_behind_the_gateway_restart_in_turn_with_no_failed_request() {
    let gateway = Gateway::start(&[]);
    let sites = [(WEBTOB, "0"), (TMAX, "1")]
        .map(|(element, name)| shop(&gateway.connector(element, name, TWO_WORKERS)));
    let start = |turn: usize| sites[turn].serve(&[]);
    let engines = [0, 1].map(start);
    gateway.await_engine();
    let engine_of = |reply: &Reply| {
        reply.header("x-pool").unwrap().strip_prefix("connection/").unwrap().parse().unwrap()
    };
    restart_in_turn_under_load(gateway.public, engines, start, engine_of);
}

#[test]
fn after_the_gateway_is_killed_and_started_again_the_engines_register_by_themselves() {
    let mut gateway = Gateway::start(&[]);
    let sites = [(WEBTOB, "left"), (TMAX, "right")]
        .map(|(element, name)| shop(&gateway.connector(element, name, TWO_WORKERS)));
    let engines = sites.each_ref().map(|site| site.serve(&[]));
    let await_both = |gateway: &Gateway| {
        for pool in ["connection/left", "connection/right"] {
            eventually(pool, || get(gateway.public, "/shop/page").header("x-pool") == Some(pool));
        }
    };
    await_both(&gateway);

    gateway.process.signal(Signal::KILL);
    assert_eq!(gateway.process.exit_code(), None);
    engines.iter().for_each(|engine| drop(engine.await_log("cannot register; trying again")));
    let (listen, register) = (gateway.public.to_string(), gateway.registration.to_string());
    await_both(&Gateway::run(&mut Gateway::command(&listen, &register)));
}

#[test]
fn an_engine_whose_gateway_has_gone_still_stops_cleanly() {
    let gateway = Gateway::start(&[]);
    let site = shop(&gateway.connector(WEBTOB, "front", TWO_WORKERS));
    let mut engine = site.serve(&[]);
    gateway.await_engine();
    drop(gateway);
    engine.await_log("cannot register; trying again");
    engine.signal(Signal::TERM);
    assert_eq!(engine.exit_code(), Some(0));
}
