//! Leases, waiters and eviction.

use std::sync::{Arc, Barrier, mpsc};
use std::time::Duration;

use cofferdam_connector::client::{ErrorKind, Outcome};
use http::{Method, Request};

use crate::mock::Mock;
use crate::{SHORT, await_rest, eventually, patient, text};

#[test]
fn thousands_of_cancels_at_random_points_leak_nothing() {
    let (server, client) = (Mock::plain(), patient().max_connections(2).build().unwrap());
    let (mut random, (sender, outcomes)) = (fastrand::Rng::with_seed(5), mpsc::channel());
    for _ in 0..750 {
        let mut handles = [(); 4].map(|()| {
            let path = random.choice(["/", "/", "/half", "/stall"]).unwrap();
            let (request, sender) =
                (Request::get(server.url(path)).body("").unwrap(), sender.clone());
            client.send_with(request, move |outcome| sender.send(outcome).unwrap())
        });
        random.shuffle(&mut handles);
        for handle in handles {
            std::thread::sleep(Duration::from_micros(random.u64(0..400).saturating_sub(150)));
            handle.cancel();
        }
    }
    drop(sender);
    let outcomes: Vec<_> = outcomes.iter().collect();
    let count = |kind: fn(&Outcome) -> bool| outcomes.iter().filter(|it| kind(it)).count();
    let cancelled = count(|it| matches!(it, Outcome::Cancelled));
    assert_eq!(cancelled + count(|it| matches!(it, Outcome::Completed(_))), 3000);
    assert!(cancelled > 0);
    await_rest(&client);

    let both = Arc::new(Barrier::new(2));
    let meeting = Mock::start(move |visit| {
        both.wait();
        visit.answer(200, "", "met")
    });
    assert_eq!([(); 2].map(|()| client.get(meeting.url("/"))).map(text), ["met"; 2]);
}

#[test]
fn waiters_are_bounded_and_served_in_order_across_routes() {
    let servers = [Mock::plain(), Mock::plain()];
    let client = patient().max_connections(1).max_waiters(6).build().unwrap();
    let blocker = client.get(servers[0].url("/stall"));
    let (sender, order) = mpsc::channel();
    for (turn, server) in [0, 1, 0, 0, 1, 0].into_iter().enumerate() {
        let (request, sender) = (Request::get(servers[server].url("/")), sender.clone());
        client.send_with(request.body("").unwrap(), move |outcome| {
            sender.send(outcome.into_result().map(|_| turn).unwrap()).unwrap();
        });
    }
    assert_eq!(client.get(servers[0].url("/")).wait().unwrap_err().kind(), ErrorKind::PoolFull);
    assert_eq!((client.stats().leased, client.stats().pending), (1, 6));
    drop((blocker, sender));
    let order: Vec<_> = order.iter().collect();
    assert_eq!(order, [0, 1, 2, 3, 4, 5]);
}

#[test]
fn a_full_route_times_out_its_own_waiters_and_delays_no_other() {
    let (stuck, fine) = (Mock::plain(), Mock::plain());
    let client = patient().max_connections_per_route(1).lease_timeout(SHORT).build().unwrap();
    let [_blocker, waiter] = [(); 2].map(|()| client.get(stuck.url("/stall")));
    assert_eq!(text(client.get(fine.url("/fine"))), "/fine");
    let error = waiter.wait().unwrap_err();
    assert_eq!((error.kind(), error.may_have_been_sent()), (ErrorKind::LeaseTimeout, false));
}

#[test]
fn an_idle_connection_gives_way_to_another_route() {
    let (one, other) = (Mock::plain(), Mock::plain());
    let client = patient().max_connections(1).max_waiters(0).build().unwrap();
    assert_eq!([&one, &other, &one].map(|it| text(client.get(it.url("/")))), ["/"; 3]);
    assert_eq!((client.stats().idle, client.stats().dialled), (1, 3));
}

#[test]
fn a_body_that_follows_a_response_without_one_answers_no_other_call() {
    // The stray body is so late that it comes only after the connection's next request.
    let server = Mock::start(|visit| {
        let Ok(status) = visit.path()[1..].parse::<u16>() else {
            return visit.answer(200, "", "own");
        };
        visit.write(format!("HTTP/1.1 {status} X\r\n\r\n"));
        std::io::BufRead::fill_buf(visit.stream).is_ok() && visit.answer(200, "", "stray")
    });
    let client = patient().build().unwrap();
    for (method, path) in [(Method::HEAD, "/200"), (Method::GET, "/204"), (Method::GET, "/304")] {
        assert_eq!(text(client.request(method, server.url(path)).send()), "");
        assert_eq!(text(client.get(server.url("/"))), "own", "{path}");
    }
}

#[test]
fn a_post_takes_only_a_connection_that_its_server_cannot_be_closing() {
    let server = Mock::start(|visit| match visit.path() {
        "/hint" => visit.answer(200, "Keep-Alive: timeout=60\r\n", ""),
        _ => visit.answer(200, "", ""),
    });
    let cases = [
        (patient(), "/", Method::POST, 2),
        (patient().no_retry(), "/", Method::GET, 2),
        (patient(), "/", Method::GET, 1),
        (patient(), "/hint", Method::POST, 1),
        (patient().keep_alive(|_| Some(Duration::MAX)), "/", Method::POST, 1),
    ];
    let cases = cases.map(|(builder, path, method, dialled)| {
        let client = builder.max_connections(1).max_waiters(0).build().unwrap();
        text(client.get(server.url(path)));
        (client, method, dialled)
    });
    std::thread::sleep(Duration::from_secs(1));
    for (case, (client, method, dialled)) in cases.into_iter().enumerate() {
        text(client.request(method, server.url("/")).send());
        assert_eq!((client.stats().dialled, client.stats().idle), (dialled, 1), "case {case}");
    }
}

#[test]
fn a_connection_is_evicted_for_each_reason() {
    let server = Mock::start(|visit| match visit.path() {
        "/brief" => visit.answer(200, "Keep-Alive: max=9, timeout=1\r\n", ""),
        "/last" => visit.answer(200, "Connection: close\r\n", ""),
        "/closes" => !visit.answer(200, "", ""),
        "/babbles" => visit.answer(200, "", "") && visit.write("more"),
        _ => visit.answer(200, "", ""),
    });
    let lasting = || patient().idle_timeout(Duration::MAX);
    for (builder, path) in [
        (lasting().idle_timeout(SHORT), "/"),
        (lasting().max_age(SHORT), "/"),
        (lasting().keep_alive(|_| Some(SHORT)), "/"),
        (lasting().reuse(|_| false), "/"),
        (lasting(), "/brief"),
        (lasting(), "/last"),
        (lasting(), "/closes"),
        (lasting(), "/babbles"),
    ] {
        let client = builder.build().unwrap();
        text(client.get(server.url(path)));
        eventually(|| client.stats().idle == 0);
        text(client.send(Request::post(server.url("/")).body("").unwrap()));
        assert_eq!(client.stats().dialled, 2, "{path}");
    }
}
