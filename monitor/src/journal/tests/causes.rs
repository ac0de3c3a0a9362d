//! Which incidents come of which evidence.

use super::*;

fn late(route: &str, upstream: &str, age: u64) -> LateRequest {
    let sample = RequestSample { upstream: Some(upstream.into()), ..sample(route, route, None) };
    LateRequest {
        sample,
        age: Duration::from_secs(age),
        is_unusual: true,
        is_quick: true,
        label: None,
    }
}

fn upstream(address: &str, silence: u64) -> UpstreamReading {
    UpstreamReading {
        address: address.into(),
        is_down: false,
        silence: Duration::from_secs(silence),
    }
}

fn loss(fate: Fate, route: &str) -> Loss {
    Loss { fate, count: 1, route: Some(route.into()), ..Loss::default() }
}

fn hang(route: &str, age: u64) -> Reading {
    let blamed = BlamedLabel { refused: age, ..blame(route, age) };
    Reading {
        late_requests: vec![LateRequest { label: Some(blamed.label), ..late(route, "a", age) }],
        blamed: vec![blamed],
        upstreams: vec![upstream("a", 0)],
        timely_routes: 41,
        refused: 1,
        losses: vec![loss(Fate::Refused, route)],
        ..serving(10, 0)
    }
}

fn frozen(age: u64) -> Reading {
    Reading {
        late_requests: vec![late("GET /x", "a", age), late("GET /y", "a", age)],
        upstreams: vec![upstream("a", age)],
        timely_routes: 5,
        abandoned: 2,
        ..serving(0, 0)
    }
}

impl Timeline {
    fn at_night() -> Self {
        Self { seconds: (3 * 60 + 12) * 60, ..Self::default() }
    }

    /// Gives each reading the age of its trouble.
    fn play(&mut self, seconds: u64, reading: impl Fn(u64) -> Reading) {
        (1..=seconds).for_each(|age| _ = self.run(1, &reading(age)));
    }

    fn stories(&self) -> Vec<(CauseKind, Symptom, u64)> {
        let mut all: Vec<_> =
            self.journal.incidents().map(|it| (it.cause(), it.symptom, it.lost())).collect();
        all.reverse();
        all
    }
}

#[test]
fn a_hang_is_told_in_one_sentence_that_counts_what_the_fence_saved() {
    let mut timeline = Timeline::at_night();
    timeline.play(12, |age| hang("GET /`a`", age));
    let expected = "Requests for `GET /%60a%60` hang since 03:12 UTC. The other 41 routes are well. \
                    12 requests were lost. The fence saved at least 110.";
    assert_eq!(timeline.only_incident().sentence(), expected);
    timeline.run(60, &serving(10, 0));
    assert_eq!(timeline.log.len(), 2, "{:?}", timeline.log);
}

#[test]
fn nothing_counts_as_saved_once_hung_requests_give_their_places_back() {
    let mut timeline = Timeline::at_night();
    timeline.play(12, |age| Reading { late_requests: Vec::new(), ..hang("GET /a", age) });
    assert_eq!(timeline.only_incident().saved, None);
}

#[test]
fn a_frozen_upstream_is_found_in_two_seconds_and_blames_no_route_even_as_it_thaws() {
    let mut timeline = Timeline::at_night();
    timeline.play(20, |age| Reading {
        blamed: Vec::from_iter((age > 2).then(|| blame("GET /x", age - 1))),
        upstreams: vec![upstream("a", age), upstream("b", 0)],
        ..frozen(age)
    });
    assert!(timeline.log[0].contains("`a` does not answer since 03:12 UTC"), "{:?}", timeline.log);
    timeline.play(2, |age| hang("GET /x", 20 + age));
    timeline.run(60, &serving(10, 0));
    assert_eq!(timeline.stories(), [(CauseKind::Upstream, Symptom::Hang, 42)]);
}

#[test]
fn a_freeze_that_first_gets_a_cured_route_blamed_does_not_reopen_its_incident() {
    let mut timeline = Timeline::at_night();
    timeline.play(5, |age| hang("GET /a", age));
    timeline.run(24, &serving(10, 0));
    timeline.play(5, |age| Reading { blamed: vec![blame("GET /a", 29 + age)], ..frozen(age) });
    let incidents = timeline.journal.incidents().map(|it| (it.cause(), it.ended.is_some()));
    assert_eq!(Vec::from_iter(incidents), [(CauseKind::Upstream, false), (CauseKind::Route, true)]);
}

#[test]
fn a_silent_upstream_is_not_frozen_if_its_requests_may_be_long_polls() {
    let mut timeline = Timeline::at_night();
    timeline.play(60, |age| {
        let mut reading = frozen(age);
        reading.late_requests.iter_mut().for_each(|it| it.is_unusual = false);
        reading
    });
    assert_eq!(timeline.stories(), []);
}

#[test]
fn a_later_cause_is_another_incident_and_no_loss_counts_twice() {
    for pause in [0, 24] {
        let mut timeline = Timeline::at_night();
        timeline.play(20, |age| hang("GET /a", age));
        timeline.run(pause, &serving(10, 0));
        timeline.play(10, frozen);
        timeline.run(60, &serving(10, 0));
        let expected =
            [(CauseKind::Route, Symptom::Hang, 20), (CauseKind::Upstream, Symptom::Hang, 20)];
        assert_eq!(timeline.stories(), expected);
    }
}

#[test]
fn routes_that_hang_together_are_one_incident_and_a_late_one_is_its_own() {
    for (delay, incidents) in [(4, 1), (30, 2)] {
        let mut timeline = Timeline::at_night();
        timeline.play(60, |age| {
            let mut reading = hang("GET /a", age);
            reading.blamed.extend((age > delay).then(|| blame("GET /b", age - delay)));
            reading
        });
        assert_eq!(timeline.stories().len(), incidents);
        assert_eq!(timeline.stories()[0].0 == CauseKind::Routes, incidents == 1);
    }
}

#[test]
fn a_route_with_one_long_hang_is_named_beside_a_blamed_route() {
    for (age, names) in [(2, vec!["GET /a"]), (8, vec!["GET /a", "GET /b"])] {
        let mut timeline = Timeline::at_night();
        timeline.play(age, |age| {
            let mut reading = hang("GET /a", age);
            reading.late_requests.push(late("GET /b", "a", age));
            reading
        });
        assert_eq!(Vec::from_iter(timeline.only_incident().values()), names);
    }
}

#[test]
fn one_long_request_is_no_incident_of_its_own_beside_an_old_one() {
    let mut timeline = Timeline::at_night();
    timeline.play(70, |age| {
        let mut reading = hang("GET /a", age);
        reading.late_requests.extend((age > 60).then(|| late("GET /b", "a", age - 60)));
        reading
    });
    assert_eq!(Vec::from_iter(timeline.only_incident().values()), ["GET /a"]);
}

#[test]
fn a_pause_that_got_streams_closed_is_not_put_down_to_them() {
    let (mut timeline, streaming_route) = (Timeline::at_night(), Some("GET /events".to_owned()));
    timeline.play(6, |age| Reading {
        streaming_route: streaming_route.clone(),
        queued: 9,
        ..frozen(age)
    });
    timeline.run(60, &Reading { streaming_route, queued: 1, ..serving(10, 0) });
    assert_eq!(timeline.stories(), [(CauseKind::Upstream, Symptom::Hang, 12)]);
}

#[test]
fn a_route_that_has_used_up_its_share_is_named() {
    let mut timeline = Timeline::at_night();
    let losses = vec![loss(Fate::Refused, "GET /events")];
    timeline.run(5, &Reading { refused: 1, losses, ..serving(10, 0) });
    assert_eq!(timeline.stories(), [(CauseKind::Route, Symptom::Overload, 5)]);
}

#[test]
fn streams_that_seemed_to_freeze_the_application_are_its_one_incident() {
    let mut timeline = Timeline::at_night();
    timeline.play(2, frozen);
    timeline.run(60, &Reading { streaming_route: Some("GET /events".into()), ..serving(10, 0) });
    let expected = "Pool `p` was overloaded for 5 s from 03:12 UTC. \
                    Too many requests for `GET /events` were open. 4 requests were lost.";
    assert_eq!(timeline.only_incident().sentence(), expected);
}

#[test]
fn a_rarely_asked_route_that_only_fails_is_named_and_stray_errors_are_not() {
    for (successes, expected) in [(0, vec![(CauseKind::Route, Symptom::Fail, 12)]), (1, vec![])] {
        let mut timeline = Timeline::at_night();
        timeline.play(60, |age| match age % 5 {
            0 => Reading { losses: vec![loss(Fate::Failed, "GET /a")], ..serving(30, 1) },
            _ => Reading { successes: vec![("GET /a".into(), successes)], ..serving(30, 0) },
        });
        assert_eq!(timeline.stories(), expected);
    }
}

#[test]
fn an_upstream_that_is_down_is_one_incident_for_all_its_pools() {
    let (mut journal, now) = (Journal::default(), Duration::from_secs(9));
    let upstreams = vec![UpstreamReading { is_down: true, ..upstream("a", 0) }];
    for pool in ["p", "q"] {
        journal.record(now, pool, &Reading { upstreams: upstreams.clone(), ..serving(30, 30) });
    }
    let [incident] = &journal.finish_round(now)[..] else { panic!() };
    assert_eq!((incident.upstream(), incident.lost()), (Some("a"), 60));
}

#[test]
fn a_queue_is_an_overload_only_if_requests_wait_long_in_it() {
    for (finished, incidents) in [(5000, 0), (20, 1)] {
        let mut timeline = Timeline::at_night();
        timeline.run(30, &Reading { queued: 60, ..serving(finished, 0) });
        assert_eq!(timeline.stories().len(), incidents);
    }
}

#[test]
fn a_restored_incident_goes_on_or_ends() {
    for (reading, ends) in [(hang("GET /a", 1), false), (serving(10, 0), true)] {
        let mut timeline = Timeline::at_night();
        timeline.journal.restore(timeline.now(), [hung_route("p", "GET /a")]);
        timeline.run(20, &reading);
        assert_eq!(
            (timeline.only_incident().ended.is_some(), timeline.log.len()),
            (ends, ends.into())
        );
    }
}
