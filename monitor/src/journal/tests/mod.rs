mod causes;

use super::Health::{Failing, Fenced, Queueing, Refusing, Stuck, Well};
use super::*;

/// One pool of four places, read once a second.
#[derive(Default)]
struct Timeline {
    journal: Journal,
    seconds: u64,
    log: Vec<String>,
}

impl Timeline {
    /// Repeats `reading` for `seconds`, and returns the last verdict.
    fn run(&mut self, seconds: u64, reading: &Reading) -> Health {
        let mut health = Well;
        for _ in 0..seconds {
            self.seconds += 1;
            health = self.journal.record(self.now(), "p", reading);
            let changed = self.journal.finish_round(self.now());
            self.log.extend(changed.iter().map(ToString::to_string));
        }
        health
    }

    fn now(&self) -> Duration {
        Duration::from_secs(self.seconds)
    }

    #[track_caller]
    fn only_incident(&self) -> &Incident {
        assert_eq!(self.journal.incidents().count(), 1, "{:?}", self.log);
        self.journal.incidents().next().unwrap()
    }
}

fn serving(answered: u64, failed: u64) -> Reading {
    Reading { places: 4, running: 1, finished: answered, answered, failed, ..Reading::default() }
}

fn hung() -> Reading {
    Reading { places: 4, running: 4, ..Reading::default() }
}

fn flooded() -> Reading {
    Reading { running: 4, queued: 8, refused: 10, ..serving(30, 0) }
}

fn sample(id: &str, route: &str, status: Option<u16>) -> RequestSample {
    RequestSample { id: id.into(), route: Some(route.into()), status, ..RequestSample::default() }
}

/// `route` is blamed and fenced, and its first late request started `age` seconds ago.
fn blame(route: &str, age: u64) -> BlamedLabel {
    BlamedLabel {
        label: route.bytes().map(u64::from).sum(),
        value: route.into(),
        route: route.into(),
        age: Duration::from_secs(age),
        running: 2,
        is_fenced: true,
        ..BlamedLabel::default()
    }
}

pub(crate) fn hung_route(pool: &str, route: &str) -> Incident {
    let (mut journal, now) = (Journal::default(), Duration::from_secs(9));
    journal.record(now, pool, &Reading { blamed: vec![blame(route, 1)], ..Reading::default() });
    journal.finish_round(now).remove(0)
}

#[test]
fn the_worst_verdict_that_applies_is_given() {
    let blamed = vec![blame("GET /a", 1)];
    for (reading, health) in [
        (serving(30, 15), Well),
        (serving(2, 2), Well),
        (Reading { queued: 1, ..serving(30, 0) }, Queueing),
        (flooded(), Refusing),
        (Reading { blamed: blamed.clone(), ..flooded() }, Fenced),
        (Reading { blamed, failed: 16, ..flooded() }, Failing),
        (Reading { blocked: 1, ..serving(30, 30) }, Stuck),
    ] {
        assert_eq!(Timeline::default().run(1, &reading), health, "{reading:?}");
    }
}

#[test]
fn an_unwatched_pool_is_stuck_once_it_has_been_full_for_ten_seconds_and_finished_nothing() {
    let mut timeline = Timeline::default();
    assert_eq!(timeline.run(60, &serving(0, 0)), Well);
    assert_eq!(timeline.run(10, &hung()), Well);
    assert_eq!(timeline.run(1, &hung()), Stuck);
    assert_eq!(timeline.only_incident().began.as_secs(), 61);
    assert_eq!(timeline.run(1, &Reading { finished: 1, ..hung() }), Well);
}

#[test]
fn failure_shows_at_once_in_a_busy_pool_and_soon_in_a_quiet_one() {
    let mut busy = Timeline::default();
    busy.run(60, &serving(1000, 0));
    assert_eq!(busy.run(1, &serving(50, 50)), Failing);
    assert_eq!(busy.run(1, &serving(50, 0)), Well);

    let mut quiet = Timeline::default();
    assert_eq!(quiet.run(3, &serving(1, 1)), Failing);
    assert_eq!((quiet.only_incident().began.as_secs(), quiet.only_incident().lost()), (0, 3));
    assert_eq!(quiet.run(10, &serving(0, 0)), Well);
}

#[test]
fn an_incident_records_its_course_and_is_logged_at_its_start_and_end() {
    let mut timeline = Timeline::default();
    let reading = Reading {
        queued: 8,
        refused: 2,
        oldest_requests: vec![sample("1", "GET /a", None), sample("2", "GET /a", None)],
        lost_requests: (3..9).map(|id| sample(&id.to_string(), "GET /b", Some(503))).collect(),
        ..hung()
    };
    timeline.journal.note_action(timeline.now(), None, "before it");
    timeline.run(10, &serving(30, 0));
    timeline.run(20, &reading);
    timeline.journal.note_action(timeline.now(), Some("other"), "elsewhere");
    timeline.journal.note_action(timeline.now(), Some("p"), "resized\np");
    timeline.run(30, &serving(30, 0));

    let incident = timeline.only_incident();
    assert_eq!(incident.peak, Peak { running: 4, blocked: 0, queued: 8 });
    let samples: Vec<_> = incident.samples.iter().map(|it| it.id.as_str()).collect();
    assert_eq!(samples, ["1", "2", "3", "4", "5"]);
    let actions: Vec<_> = incident.actions.iter().map(|it| it.description.as_str()).collect();
    assert_eq!(actions, [r"resized\np"]);
    let expected = [
        "Incident 1 began in pool p: Pool `p` is overloaded since 00:00 UTC. 6 requests were lost.",
        "Incident 1 ended in pool p: Requests for `GET /a` hung for 23 s from 00:00 UTC. 40 requests were lost.",
    ];
    assert_eq!(timeline.log, expected);
}

#[test]
fn flapping_is_one_incident_and_later_trouble_is_another() {
    let mut timeline = Timeline::default();
    for _ in 0..50 {
        timeline.run(2, &flooded());
        timeline.run(30, &serving(30, 0));
    }
    assert_eq!(timeline.only_incident().lost(), 50 * 2 * 10);
    assert!(timeline.log.len() <= 7, "{:?}", timeline.log);

    timeline.run(120, &serving(30, 0));
    timeline.run(3, &flooded());
    assert_eq!(timeline.journal.incidents().count(), 2);
}

#[test]
fn a_removed_pool_ends_its_incident_and_is_forgotten() {
    let mut timeline = Timeline::default();
    timeline.run(3, &flooded());
    for seconds in 4..100 {
        timeline.journal.finish_round(Duration::from_secs(seconds));
    }
    assert_eq!(timeline.only_incident().ended, Some(Duration::from_secs(4)));
    assert!(timeline.journal.history("p").is_none());
}

#[test]
fn the_last_thousand_incidents_are_kept_and_so_is_an_older_one_that_is_open() {
    let mut journal = Journal::default();
    for round in 0..1200 {
        let now = Duration::from_secs(round * 10);
        journal.record(now, "lasting", &serving(9, 9));
        journal.record(now, &format!("brief-{round}"), &serving(9, 9));
        journal.finish_round(now);
    }
    let ids: Vec<_> = journal.incidents().map(|it| it.id).collect();
    assert_eq!((ids.len(), ids[0], ids[998], ids[999]), (1000, 1201, 203, 1));
}

#[test]
fn history_covers_an_hour_and_keeps_a_spike_of_one_second() {
    let mut timeline = Timeline::default();
    timeline.run(4004, &serving(30, 0));
    timeline.run(1, &flooded());
    timeline.run(3000, &serving(30, 0));

    let history = timeline.journal.history("p").unwrap();
    assert_eq!((history.last_hour()[0].at, history.last_minutes()[0].at), (3400, 6886));
    let spike = history.last_hour().iter().find(|point| point.health != Well).unwrap();
    assert_eq!((spike.at, spike.queued, spike.refused, spike.answered), (4000, 8, 10, 300));

    let by_minute = history.columns(timeline.now(), 60, 60);
    let spike = by_minute[9].unwrap();
    assert_eq!((spike.at, spike.seconds, spike.refused, spike.answered), (3960, 60, 10, 1800));
}
