//! What the manual promises of the choice, for any state of the upstreams.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use proptest::{bool::weighted, collection::vec, option, sample::select};

use super::{Choice, Criteria, Facts, Failure, STALL};

/// Late enough for every failure to lie before it.
static NOW: LazyLock<Instant> = LazyLock::new(|| Instant::now() + Duration::from_secs(60));

#[derive(Clone, Debug)]
struct Case {
    choice: Choice,
    home: Option<usize>,
    tried: Vec<usize>,
    waited: Duration,
}

impl Case {
    fn request(&self) -> Criteria<'_> {
        Criteria { home: self.home, tried: &self.tried, waiting_since: *NOW - self.waited }
    }

    /// The candidates of a client that is tied to no upstream.
    fn for_new_client(&self) -> Vec<usize> {
        self.choice.candidates(&Criteria { home: None, ..self.request() })
    }

    /// The upstreams that are neither tried nor drained.
    fn open(&self) -> impl Iterator<Item = &Facts> {
        let all = self.choice.upstreams.iter().enumerate();
        all.filter(|(index, it)| !self.tried.contains(index) && !it.is_drained).map(|(_, it)| it)
    }

    fn outcome_after(&self, time: Duration) -> impl PartialEq + std::fmt::Debug {
        let mut later = Choice { now: *NOW + time, ..self.choice.clone() };
        for upstream in later.upstreams.iter_mut().filter(|it| !it.silence.is_zero()) {
            upstream.silence += time;
        }
        // A waiter takes the first worker that is freed, so the order does not matter to it.
        let mut candidates = later.candidates(&self.request());
        candidates.sort_unstable();
        (candidates, later.hinders_others(&self.request()))
    }
}

fn failed_within(upstream: &Facts, failure: Failure, seconds: u64) -> bool {
    upstream.failure.is_some_and(|(it, at)| it == failure && (*NOW - at).as_secs() < seconds)
}

fn is_down(upstream: &Facts) -> bool {
    upstream.is_out || failed_within(upstream, Failure::Unreachable, 10)
}

fn is_last_resort(upstream: &Facts) -> bool {
    is_down(upstream) || failed_within(upstream, Failure::Silent, 4)
}

fn answers(upstream: &Facts) -> bool {
    !is_last_resort(upstream) && upstream.silence < STALL
}

/// Coarse, so that times often fall exactly on a limit.
fn time(most_quarter_seconds: u32) -> impl Strategy<Value = Duration> {
    (0..=most_quarter_seconds).prop_map(|it| it * Duration::from_millis(250))
}

prop_compose! {
    fn facts()(
        (is_backup, is_drained, is_out) in (weighted(0.25), weighted(0.15), weighted(0.1)),
        failure in option::weighted(0.3, (select(&[Failure::Silent, Failure::Unreachable][..]), time(48))),
        silence in option::of(time(6)),
        workers in option::of(1..24_usize),
        (outstanding, places) in (0..24_usize, 0..24_usize),
    ) -> Facts {
        let failure = failure.map(|(failure, ago)| (failure, *NOW - ago));
        let silence = silence.unwrap_or_default();
        Facts { is_backup, is_drained, is_out, failure, silence, workers, outstanding, places }
    }
}

prop_compose! {
    fn case()(count in 1..6_usize)(
        upstreams in vec(facts(), count),
        (max, next) in (2..64_usize, 0..=count),
        (home, tried) in (option::of(0..count), vec(0..count, 0..2)),
        waited in time(3),
    ) -> Case {
        Case { choice: Choice { now: *NOW, upstreams, max, next }, home, tried, waited }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_new_client_gets_an_upstream_if_one_is_neither_tried_nor_drained(case in case()) {
        let candidates = case.for_new_client();
        prop_assert_eq!(candidates.is_empty(), case.open().count() == 0);
        for index in candidates {
            prop_assert!(!case.tried.contains(&index) && !case.choice.upstreams[index].is_drained);
        }
    }

    #[test]
    fn a_backup_is_chosen_only_when_no_other_answers(case in case()) {
        if case.for_new_client().iter().any(|it| case.choice.upstreams[*it].is_backup) {
            prop_assert!(case.open().all(|it| it.is_backup || !answers(it)));
        }
    }

    #[test]
    fn a_backup_takes_over_from_upstreams_that_stalled_with_all_their_places(mut case in case()) {
        let max = case.choice.max;
        for upstream in &mut case.choice.upstreams {
            (upstream.silence, upstream.places, upstream.is_backup) = (STALL, max, false);
        }
        let backup = case.choice.upstreams.len();
        case.choice.upstreams.push(Facts { is_backup: true, ..Facts::default() });
        prop_assert_eq!(case.for_new_client(), [backup]);
    }

    #[test]
    fn one_that_failed_is_the_last_resort(case in case()) {
        for chosen in case.for_new_client().into_iter().map(|it| &case.choice.upstreams[it]) {
            prop_assert!(!is_last_resort(chosen) || !case.open().any(answers));
            prop_assert!(!is_down(chosen) || case.open().all(is_down));
        }
    }

    #[test]
    fn of_those_that_answer_the_least_busy_is_first(case in case()) {
        let main = case.open().filter(|it| answers(it) && !it.is_backup);
        if let Some(least) = main.map(|it| it.outstanding).min() {
            let first = &case.choice.upstreams[case.for_new_client()[0]];
            let is_trial = first.outstanding == 1 && first.silence >= 2 * STALL;
            prop_assert!(is_trial || first.outstanding <= least);
            prop_assert!(is_trial || answers(first) || first.outstanding + 8 <= least, "it has stalled");
        }
    }

    #[test]
    fn one_that_is_silent_on_a_lone_request_gets_one_more(mut case in case(), outstanding in 1..3_usize) {
        case.tried.clear();
        let well = Facts { workers: Some(4), ..Facts::default() };
        case.choice.upstreams = vec![well, Facts { outstanding, silence: 2 * STALL, ..well }];
        case.choice.next = 0;
        prop_assert_eq!(case.for_new_client()[0], usize::from(outstanding == 1));
    }

    #[test]
    fn equals_take_turns(mut case in case(), outstanding in 0..9_usize) {
        case.tried.clear();
        for upstream in &mut case.choice.upstreams {
            *upstream = Facts { outstanding, is_drained: upstream.is_drained, ..Facts::default() };
        }
        let mut chosen = Vec::new();
        for _ in 0..case.open().count() {
            let index = case.for_new_client()[0];
            prop_assert!(!chosen.contains(&index));
            chosen.push(index);
            case.choice.next = index + 1;
        }
    }

    #[test]
    fn a_client_stays_at_home_unless_that_is_down_or_tried(case in case()) {
        let stays = |it: &usize| !case.tried.contains(it) && !is_down(&case.choice.upstreams[*it]);
        let expected = case.home.filter(stays).map_or_else(|| case.for_new_client(), |it| vec![it]);
        prop_assert_eq!(case.choice.candidates(&case.request()), expected);
    }

    #[test]
    fn a_client_is_turned_away_only_from_a_stalled_home_for_another_with_room(case in case()) {
        if case.choice.hinders_others(&case.request()) {
            let mut others = case.choice.upstreams.clone();
            let home = others.remove(case.home.unwrap());
            prop_assert!(case.waited >= STALL && home.silence >= STALL);
            prop_assert!(others.iter().any(|it| !is_last_resort(it) && !it.is_full()));
        }
    }

    #[test]
    fn an_upstream_leaves_places_for_its_rivals(case in case()) {
        let Choice { upstreams, max, .. } = &case.choice;
        let all_fit = upstreams.iter().map(|it| it.workers).sum::<Option<usize>>();
        let all_fit = all_fit.is_some_and(|all| all <= *max);
        for (index, own) in upstreams.iter().enumerate() {
            let rivals = case.choice.all_but(index).filter(|it| !is_down(it)).count();
            let most = case.choice.most_places(index);
            if all_fit {
                prop_assert_eq!(Some(most), own.workers);
            } else if rivals == 0 {
                prop_assert!(most >= *max, "places are kept for upstreams that are down");
            } else {
                let workers = own.workers.unwrap_or(usize::MAX);
                let equal_part = (max / (rivals + 1)).clamp(1, workers);
                let taken: usize = case.choice.all_but(index).map(|it| it.places).sum();
                let may_borrow = own.silence < STALL && 4 * (most + taken) <= 3 * max;
                prop_assert!(most < *max && most <= workers);
                let is_idle = |it: &&Facts| !is_down(it) && it.places == 0;
                let idle = case.choice.all_but(index).filter(is_idle).count();
                prop_assert!(most <= equal_part || may_borrow);
                prop_assert!(most >= equal_part || idle > 0 && most + taken + idle >= *max);
                prop_assert!(most == 1 || idle == 0 || most + taken + idle <= *max);
            }
        }
    }

    #[test]
    fn nothing_changes_for_a_waiter_before_its_alarm(case in case()) {
        prop_assume!(!case.choice.candidates(&case.request()).is_empty());
        let alarm = case.choice.until_next_change(&case.request());
        let just_before = alarm.unwrap_or(Duration::from_secs(60)) - Duration::from_millis(1);
        prop_assert_eq!(case.outcome_after(just_before), case.outcome_after(Duration::ZERO));
    }
}
